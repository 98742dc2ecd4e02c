import argparse
import collections
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from commands import stage_of, warm_record_of, write
from convpipe import InputError
from convpipe.testing import Workbench
from torch_models import Dense, Net, OwnModule, Twice, Unsaved, loaded, named, same_answer, saved

pytestmark = pytest.mark.slow
IMAGE = torch.rand(2, 3, 8, 8)


class Writes:
    def __init__(self, how):
        self.how = how

    def __reduce__(self):
        return self.how


def load(bench, content, kind="Net", **options):
    torch.save(content, "model.pt")
    return bench.run("load", path=Path("model.pt").absolute(), model_class=named(kind), **options)


@pytest.mark.parametrize("form", ["zip", "legacy", "safetensors"])
def test_a_checkpoint_loads_in_eval_mode_whatever_its_file_is_called(bench, form):
    model = Net()
    path = saved(model, "weights.dat", _use_new_zipfile_serialization=form == "zip")
    if form == "safetensors":
        save_file(model.state_dict(), path)
    source = bench.run("load", path=path, model_class=named("Net"))
    assert str(source.signature) == "image[?,3,?,?] float32 -> output[?,3] float32"
    same_answer(bench, source, model, IMAGE)


@pytest.mark.parametrize("legacy", [False, True])
def test_weights_are_found_among_what_training_scripts_save(bench, legacy):
    model = Net()
    content = {
        "args": argparse.Namespace(folder=Path("/data"), rate=np.float64(0.1)),
        "history": collections.defaultdict(list, loss=[np.arange(3)]),
        "scheduler": Writes,
        "optimizer": torch.optim.Adam(model.parameters()).state_dict(),
        "critic": Dense().state_dict(),
        "nets": {"student": model.state_dict()},
    }
    torch.save(content, "all.pth", _use_new_zipfile_serialization=not legacy)
    source = bench.run("load", path=Path("all.pth"), model_class=named("Net"))
    same_answer(bench, source, model, IMAGE)


@pytest.mark.parametrize("inside", [False, True])
def test_a_head_that_the_model_lacks_is_refused_wherever_it_was_saved(bench, inside):
    body, head = Net().state_dict(), torch.nn.Linear(3, 2).state_dict()
    lightning = {f"net.{n}": x for n, x in body.items()} | {f"top.{n}": x for n, x in head.items()}
    content = {"state_dict": lightning} if inside else {"model": body, "top": head}
    with pytest.raises(InputError, match=r"top\.weight, top\.bias"):
        load(bench, content)
    load(bench, content, **{"partial": True} if inside else {"weights_key": "model"})


def test_the_weights_of_a_loss_serve_training_only(bench):
    model = Net()
    source = load(bench, {**model.state_dict(), "criterion.weight": torch.ones(3)})
    same_answer(bench, source, model, IMAGE)


def test_two_sets_of_weights_that_fit_need_a_key(bench):
    content = {"student": Net().state_dict(), "teacher": (model := Net()).state_dict()}
    with pytest.raises(InputError, match="--weights-key student\n  --weights-key teacher"):
        load(bench, content)
    with pytest.raises(InputError, match="Did you mean 'teacher'"):
        load(bench, content, weights_key="teachr")
    same_answer(bench, load(bench, content, weights_key="teacher"), model, IMAGE)


@pytest.mark.parametrize(
    "rename",
    [
        lambda key: f"module.{key}",
        lambda key: f"_orig_mod.module.{key}",
        lambda key: key.replace("body.", "body.module.").replace("head.", "head._orig_mod."),
        lambda key: f"model.module.{key}",
    ],
)
def test_wrappers_leave_no_trace_in_the_keys(bench, rename):
    model = Net()
    weights = {rename(key): value for key, value in model.state_dict().items()}
    same_answer(bench, load(bench, {"state_dict": weights}), model, IMAGE)


def test_a_model_may_have_an_attribute_called_module(bench):
    model = OwnModule()
    source = load(bench, torch.nn.DataParallel(model).state_dict(), "OwnModule")
    same_answer(bench, source, model, torch.rand(2, 4))


def test_a_checkpoint_from_a_gpu_loads_on_the_cpu(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
        path = saved(model := Net())
    assert b"cuda:1" in path.read_bytes()
    same_answer(bench, bench.run("load", path=path, model_class=named("Net")), model, IMAGE)


def test_loading_is_strict_and_lists_every_fault(bench):
    weights = {**Net(classes=5).state_dict(), "spare": torch.ones(1)}
    del weights["body.0.bias"]
    with pytest.raises(InputError) as error:
        load(bench, weights)
    assert str(error.value).splitlines()[1:] == [
        "  Missing: body.0.bias",
        "  Unexpected: spare",
        "  Misshapen: head.weight ([5, 4] in the file, [3, 4] in the model), "
        "head.bias ([5] in the file, [3] in the model)",
    ]


def test_loading_nothing_is_an_error_even_if_partial(bench):
    with pytest.raises(InputError, match=r"Nothing in model\.pt fits"):
        load(bench, Dense().state_dict(), partial=True)


def test_a_partial_load_is_recorded_and_published_as_unverified():
    path = saved(Net(classes=5))
    record = warm_record_of(
        "convert", path, "--model-class", named("Net"), "--partial", "-o", "out"
    )
    weights = stage_of(record, "source/torch.load")["result"]["weights"]
    assert weights["initial"] == weights["ignored"] == ["head.weight", "head.bias"]
    assert "body.0.weight" in weights["loaded"]
    assert json.loads(Path("out/model.xml.json").read_text())["verdict"] == "unverified"


def test_random_values_that_the_checkpoint_lacks_are_refused(bench):
    with pytest.raises(InputError, match="draws random values"):
        loaded(bench, Unsaved)
    assert loaded(bench, Unsaved, partial=True).partial


def test_weights_alone_ask_for_the_class(bench):
    with pytest.raises(InputError, match="--model-class"):
        bench.run("load", path=saved(Net()))


def test_clean_weights_are_saved_under_a_key(bench):
    source = load(bench, torch.nn.DataParallel(model := Net()).state_dict())
    files = bench.run("torch.save_checkpoint", model=source, key="net")
    written = torch.load(files.path / "checkpoint.pt")
    torch.testing.assert_close(written, {"net": model.state_dict()})


def test_altered_bytes_are_found(bench):
    path = saved(model := Net())
    weight = model.head.weight.detach().numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(weight, weight[::-1]))
    with pytest.raises(InputError, match="fails its checksum"):
        bench.run("load", path=path, model_class=named("Net"))


def test_a_checkpoint_writes_a_file_only_when_it_is_trusted(bench, tmp_path):
    weights, mark = Net().state_dict(), tmp_path / "mark"
    load(bench, {"model": weights, "extra": Writes((open, (str(mark), "w")))})
    content = {"model": weights, "extra": Writes((os.mkdir, (str(mark),)))}
    with pytest.raises(InputError, match="--trust-code"):
        load(bench, content)
    assert not mark.exists()
    torch.save({"model": weights, "extra": Writes((open, (str(mark), "w")))}, "trusted.pt")
    trusting = Workbench(tmp_path / "trusting", trust_code=True)
    trusting.run("load", path=tmp_path / "trusted.pt", model_class=named("Net"))
    assert mark.exists()


def test_a_whole_pickled_model_needs_trust(bench, tmp_path):
    with pytest.raises(InputError, match=r"whole pickled model.*--trust-code"):
        load(bench, model := Net(width=7))
    trusting = Workbench(tmp_path / "trusting", trust_code=True)
    same_answer(trusting, trusting.run("load", path=tmp_path / "model.pt"), model, IMAGE)


@pytest.mark.parametrize("where", ["pickle", "expression", "name"])
def test_a_pt2_file_is_screened_before_torch_opens_it(bench, tmp_path, where):
    mark, batch = tmp_path / "mark", {"x": {0: torch.export.Dim.AUTO}}
    program = torch.export.export(Dense(), (torch.rand(2, 4),), dynamic_shapes=batch)
    torch.export.save(program, "good.pt2")
    torch.save(Writes((open, (str(mark), "w"))), "payload")
    code = f"open('{mark}', 'w')".encode()
    with zipfile.ZipFile("good.pt2") as good, zipfile.ZipFile("bad.pt2", "w") as bad:
        for name in good.namelist():
            data = good.read(name)
            if where == "pickle" and "sample_inputs" in name:
                data = Path("payload").read_bytes()
            elif where == "expression":
                data = data.replace(b'"expr_str": "', b'"expr_str": "' + code + b" and ")
            elif where == "name":
                data = data.replace(b'_names": ["x', b'_names": ["x=' + code)
            bad.writestr(name, data)
    with pytest.raises(InputError, match="--trust-code"):
        bench.run("load", path=tmp_path / "bad.pt2")
    assert not mark.exists()


def test_torchscript_that_saves_a_file_needs_trust(bench, tmp_path):
    class Saves(torch.nn.Module):
        def forward(self, x):
            torch.save(x, "mark")
            return x

    torch.jit.script(Saves()).save("saves.pt")
    with pytest.raises(InputError, match=r"torch\.save.*--trust-code"):
        bench.run("load", path=tmp_path / "saves.pt", inputs="x[1]")
    assert not Path("mark").exists()


def test_editing_a_module_that_the_class_imports_invalidates_the_cache():
    write("heads.py", "def finish(y):\n    return y[:, :1]\n")
    write(
        "net.py",
        """
        import torch
        from heads import finish

        class Net(torch.nn.Linear):
            def forward(self, x):
                return finish(super().forward(x))

        def build():
            return torch.nn.DataParallel(Net(4, 3))
        """,
    )
    command = ["inspect", saved(torch.nn.Linear(4, 3)), "--model-class", "net.py:build"]
    warm_record_of(*command)
    assert stage_of(warm_record_of(*command), "source")["status"] == "cached"
    write("heads.py", "def finish(y):\n    return y[:, :2]\n")
    facts = stage_of(warm_record_of(*command), "facts")["result"]
    assert facts["signature"]["outputs"][0]["shape"][-1] == 2
    assert facts["layers"] == [
        {"name": "(model)", "kind": "Net", "shapes": [[2, 2]], "parameters": 15}
    ]


def test_tied_weights_need_one_value(bench):
    model = Twice()
    once = {name: value for name, value in model.state_dict().items() if name != "b.weight"}
    for content in (model.state_dict(), once):
        same_answer(bench, load(bench, content, "Twice"), model, torch.rand(2, 4))
    with pytest.raises(InputError, match=r"ties b\.weight to a\.weight"):
        load(bench, Twice(tied=False).state_dict(), "Twice")


def test_half_precision_weights_load_and_quantised_ones_do_not(bench):
    model = Dense().half()
    content = model.state_dict()
    same_answer(bench, load(bench, content, "Dense"), model.float(), torch.rand(2, 4))
    content["fc.weight"] = (content["fc.weight"] * 127).to(torch.int8)
    with pytest.raises(InputError, match="int8 in the file, float32 in the model"):
        load(bench, content, "Dense")


def test_weights_are_found_in_a_list(bench):
    model = Net()
    same_answer(bench, load(bench, [7, model.state_dict(), {"rate": 0.1}]), model, IMAGE)


def test_what_cannot_be_loaded_or_called_is_the_inputs_fault(bench, tmp_path):
    with pytest.raises(InputError, match="weights cannot be loaded"):
        load(bench, Dense().to("meta").state_dict(), "Dense")
    torch.jit.script(torch.nn.Module()).save("m.pt")
    with pytest.raises(InputError, match="has no `forward`"):
        bench.run("load", path=tmp_path / "m.pt")


SWITCHES = """
import torch

class Net(torch.nn.Linear):
    def __init__(self, shift=True, note=""):
        super().__init__(4, 3)
        self.shift = shift

    def forward(self, x, soft=True, mask=None):
        y = super().forward(x) + bool(self.shift) + (mask is not None)
        return y.softmax(-1) if soft else y
"""


def test_text_never_stands_in_for_a_switch(bench):
    torch.save(torch.nn.Linear(4, 3).state_dict(), "switches.pth")
    hints = {"path": Path("switches.pth"), "model_class": f"{write('switches.py', SWITCHES)}:Net"}
    for wrong, message in (
        ({"hparams": write("a.yaml", "shift: no")}, r"a\.yaml:1:8: no may be a boolean or text"),
        ({"hparams": write("b.json", '{"shift": "false"}')}, "'shift' is a switch"),
        ({"constants": {"soft": "off"}}, "'soft' is a switch"),
        ({"constants": {"mask": "None"}}, "Write null"),
    ):
        with pytest.raises(InputError, match=message):
            bench.run("load", **hints, **wrong)
    right = write("c.yaml", "shift: false\nnote: 'no'")
    bench.run("load", **hints, hparams=right, constants={"soft": False, "mask": None})


def test_an_argument_within_a_section_does_not_leave_its_default_in_place(bench):
    torch.save(torch.nn.Linear(4, 3).state_dict(), "switches.pth")
    hints = {"path": Path("switches.pth"), "model_class": f"{write('switches.py', SWITCHES)}:Net"}
    with pytest.raises(InputError, match=r"'model\.init_args\.shift' within a section"):
        bench.run("load", **hints, hparams=write("a.yaml", "model: {init_args: {shift: false}}"))
    bench.run("load", **hints, hparams=write("b.yaml", "shift: false\ndata: {shift: 3, size: 8}"))


def test_a_default_that_the_training_scripts_arguments_contradict_gets_a_warning(bench):
    args = argparse.Namespace(shift=False, note="", epochs=3)
    torch.save({"args": args, "model": torch.nn.Linear(4, 3).state_dict()}, "switches.pth")
    hints = {"path": Path("switches.pth"), "model_class": f"{write('switches.py', SWITCHES)}:Net"}
    bench.run("load", **hints, hparams=write("a.yaml", "shift: false"))
    assert not bench.warnings
    bench.run("load", **hints)
    assert "shift is True, but the checkpoint's 'args' has False. Choose" in bench.warnings[0]
