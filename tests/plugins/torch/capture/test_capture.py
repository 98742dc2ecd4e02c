import numpy as np
import onnx
import pytest
import torch

import torch_models as models
from commands import warm_record_of
from converting import converted, names
from convpipe import ConvpipeError
from torch_models import Dense, Net, loaded, named, same_answer, saved

pytestmark = pytest.mark.slow


def routes(bench):
    return [(route["stages"][0], route["status"]) for route in bench.result["routes"]]


@pytest.mark.floors
def test_outputs_and_inputs_keep_their_names_on_both_routes(bench, tmp_path):
    one = np.ones((1, 4), np.float32)
    np.savez("call.npz", b=one, a=one, unused=one)
    source = loaded(bench, models.Pair, example=tmp_path / "call.npz", constants={"scale": 3})
    assert list(map(str, source.signature.inputs)) == [
        f"{name}[?,4] float32" for name in ("a", "b", "unused")
    ]
    assert names(source.signature.outputs) == ["difference", "more.a", "more.both_0", "more.both_1"]
    traced = bench.run("torch.trace", model=source)
    for result in (*converted(bench, source), *converted(bench, traced)):
        assert bench.run("validate", reference=source, candidate=result).status == "passed"
        assert result.signature == source.signature


def test_only_the_axes_that_were_asked_for_are_dynamic(bench):
    ir, exported = converted(bench, loaded(bench, Net, inputs="image[?,3,8,?]"))
    assert ir.signature.inputs[0].shape == (None, 3, 8, None)
    assert [file.name for file in exported.path.iterdir()] == ["model.onnx"]


@pytest.mark.parametrize("opset", [14, 21])
def test_the_opset_that_was_asked_for_is_written(bench, opset):
    result = bench.run("convert", model=loaded(bench, Net), to="onnx", opset=opset)
    assert onnx.load(result.file).opset_import[0].version == opset


@pytest.mark.parametrize("target", ["openvino", "onnx"])
def test_a_branch_on_the_data_is_kept_by_the_second_route(bench, target):
    model = models.Branching()
    source = bench.run("load", path=saved(model), model_class=named("Branching"), inputs="x[?,4]")
    result = bench.run("convert", model=source, to=target)
    assert routes(bench) == [("torch.export", "failed"), ("torch.trace", "passed")]
    for sign in (1, -1):
        same_answer(bench, result, model, sign * torch.ones(2, 4))


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (models.RareBranch, r"bakes in .* torch_models\.py:\d+: .*x\.max\(\) > 1e6"),
        (models.ThroughNumpy, r"bakes in .*x\.numpy\(\)"),
        (models.BatchLoop, "fixed axis 0 of x"),
    ],
)
def test_what_a_capture_would_bake_in_is_refused(bench, kind, said):
    with pytest.raises(ConvpipeError, match=said):
        bench.run("convert", model=loaded(bench, kind, inputs="x[?,4]"))


def test_a_baked_branch_fails_the_check_on_negative_inputs(bench):
    source = loaded(bench, models.Branching, inputs="x[?,4]")
    baked = bench.run("torch.trace", model=source, bake_branches=True)
    verdict = bench.run("validate", reference=source, candidate=baked)
    assert verdict.status == "failed"
    assert "all negative" in [call["inputs"] for call in verdict.figures["calls"]]


def test_a_check_of_the_input_is_no_branch_and_its_warning_is_shown(bench):
    bench.run("convert", model=loaded(bench, models.Asserting))
    assert routes(bench)[-1] == ("torch.trace", "passed")
    assert any("TracerWarning at torch_models.py" in note for note in bench.notes)


def test_a_transformer_layer_is_traced(bench):
    source = loaded(bench, models.Attention, inputs="x[?,?,8]")
    (ir,) = converted(bench, bench.run("torch.trace", model=source), to=["openvino"])
    assert bench.run("validate", reference=source, candidate=ir).status == "passed"


def test_an_lstm_converts_to_both_targets_in_one_run():
    path = saved(models.Recurrent())
    record = warm_record_of(
        "convert", path, "--model-class", named("Recurrent"), "--to", "openvino,onnx"
    )
    assert [item["verdict"] for item in record["published"]] == ["passed", "passed"]
    (tokens,) = record["stages"][0]["artifact"]["signature"]["inputs"]
    assert (tokens["shape"], tokens["bounds"]) == ([None, None], [0, 10])


def test_labels_alone_are_judged_by_their_scores(bench):
    source = loaded(bench, models.Labels, inputs="x[?,4]")
    (ir,) = converted(bench, source, to=["openvino"])
    verdict = bench.run("validate", reference=source, candidate=ir)
    assert verdict.figures["outputs"]["the floats behind output"]["proven"]


@pytest.mark.parametrize("form", ["script", "trace", "pt2"])
def test_torchscript_and_pt2_files_need_no_class(bench, tmp_path, form):
    model, image = Net().eval(), torch.rand(2, 3, 8, 8)
    if form == "pt2":
        batch = {"image": {0: torch.export.Dim.AUTO}}
        torch.export.save(torch.export.export(model, (image,), dynamic_shapes=batch), "m.pt2")
    else:
        (torch.jit.trace(model, image) if form == "trace" else torch.jit.script(model)).save(
            "m.pt2"
        )
    source = bench.run("load", path=tmp_path / "m.pt2")
    assert names(source.signature.inputs) == ["image"]
    for target in ("openvino", "onnx"):
        result = bench.run("convert", model=source, to=target)
        same_answer(bench, result, model, torch.rand(5, 3, 8, 8))
    bench.run("inspect", model=source)
    assert bench.result["parameters"] == 135
    assert ("head", "Linear") in [(row["name"], row["kind"]) for row in bench.result["layers"]]


def test_a_dict_of_tensors_is_one_argument(bench, tmp_path):
    class Takes(Dense):
        def forward(self, batch: dict[str, torch.Tensor]):
            return self.fc(batch["left"] - batch["right"])

    torch.jit.script(Takes()).save("m.pt")
    source = bench.run(
        "load", path=tmp_path / "m.pt", inputs=["batch.left[?,4]", "batch.right[?,4]"]
    )
    assert names(bench.run("convert", model=source).signature.inputs) == [
        "batch.left",
        "batch.right",
    ]


def test_a_real_state_dict_converts_with_its_class(bench, corpus):
    source = bench.run("load", path=corpus / "pnet_state_dict", model_class=named("PNet"))
    for result in converted(bench, source):
        assert str(result.signature.inputs[0]) == "image[?,3,?,?] float32"
        assert names(result.signature.outputs) == ["boxes", "faces"]


def test_a_size_that_never_changes_may_reach_python(bench):
    source = loaded(bench, models.FixedLength, inputs="x[?,4]")
    traced = bench.run("torch.trace", model=source)
    assert bench.run("validate", reference=source, candidate=traced).status == "passed"


def test_a_unet_that_resizes_only_odd_sizes_converts(bench):
    source = loaded(bench, models.SkipConnection)
    traced = bench.run("torch.trace", model=source)
    for result in converted(bench, traced):
        assert bench.run("validate", reference=source, candidate=result).status == "passed"
