import numpy as np
import pytest
import torch

import torch_models as models
from converting import names
from convpipe import InputError
from torch_models import Dense, Net, loaded, named, same_answer, saved

pytestmark = pytest.mark.slow


def test_a_missing_argument_is_named(bench):
    with pytest.raises(InputError, match="--const scale=VALUE"):
        loaded(bench, models.Pair, inputs=["a[?,4]", "b[?,4]", "unused[1]"])
    with pytest.raises(InputError, match="Did you mean 'image'"):
        loaded(bench, Net, inputs="images[?,3,8,8]")


@pytest.mark.parametrize(
    ("kind", "second"),
    [
        (models.KeywordsOnly, "b"),
        (models.AnyKeywords, "b"),
        (models.PositionsOnly, "b"),
        (models.Rest, "b"),
        (models.Rest, "rest.0"),
    ],
)
def test_every_kind_of_parameter_takes_an_input(bench, kind, second):
    model, a, b = Dense(), torch.rand(2, 4), torch.rand(2, 4)
    inputs = [f"{second}[?,4]", "a[?,4]"]
    source = bench.run("load", path=saved(model), model_class=named(kind.__name__), inputs=inputs)
    answer = bench.open(source)({"a": a.numpy(), second: b.numpy()})["output"]
    np.testing.assert_allclose(answer, model(a - b).detach(), atol=1e-6)


def test_a_counter_is_refused_only_if_answers_depend_on_it(bench):
    assert names(loaded(bench, models.Counting).signature.inputs) == ["x"]
    for kind in (models.WarmingUp, models.CountingInNumpy):
        with pytest.raises(InputError, match="changes 'calls' with each call"):
            loaded(bench, kind)


def test_a_capture_in_training_mode_is_refused_and_a_script_is_put_in_eval_mode(bench, tmp_path):
    model, image = Net(), torch.rand(2, 3, 8, 8)
    model.body[2].p = 0.0
    torch.jit.trace(model, image).save("traced.pt")
    torch.export.save(torch.export.export(model, (image,)), "exported.pt2")
    for name in ("traced.pt", "exported.pt2"):
        with pytest.raises(InputError, match=r"'body\.1' is fixed in training mode"):
            bench.run("load", path=tmp_path / name)
    torch.jit.script(model).save("scripted.pt")
    same_answer(bench, bench.run("load", path=tmp_path / "scripted.pt"), model, image)


def test_the_sizes_that_a_pt2_file_declares_are_respected(bench, tmp_path):
    batch = {"x": {0: torch.export.Dim("batch", min=4, max=8)}}
    program = torch.export.export(Dense(), (torch.rand(6, 4),), dynamic_shapes=batch)
    torch.export.save(program, "m.pt2")
    (condition,) = bench.run("load", path=tmp_path / "m.pt2").signature.conditions
    assert str(condition) == "4 <= x.shape[0] <= 8"
    with pytest.raises(InputError, match="fixes axis 1 of x at 4"):
        bench.run("load", path=tmp_path / "m.pt2", inputs="x[?,?]")


@pytest.mark.parametrize("inputs", [None, "x[?,4]"])
def test_half_precision_torchscript_takes_half_precision_inputs(bench, tmp_path, inputs):
    torch.jit.script(Dense().half()).save("m.pt")
    source = bench.run("load", path=tmp_path / "m.pt", inputs=inputs)
    assert source.signature.inputs[0].dtype == "float16"


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.rand(3))
        self.lstm = torch.nn.LSTM(3, 8, num_layers=2, batch_first=True)

    def forward(self, x: torch.Tensor, state: tuple[torch.Tensor, torch.Tensor]):
        return self.lstm(x * self.scale, state)


class Masked(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(4, 4)

    def forward(self, x, mask):
        return self.dense(x) * mask


def test_a_scripts_weights_give_the_shapes_of_its_input_and_its_state(bench, tmp_path):
    torch.jit.script(Recurrent()).save("m.pt")
    signature = bench.run("load", path=tmp_path / "m.pt").signature
    state = (2, None, 8)
    shapes = {spec.name: spec.shape for spec in signature.inputs}
    assert shapes == {"x": (None, None, 3), "state.0": state, "state.1": state}
    assert [spec.shape for spec in signature.outputs] == [(None, None, 8), state, state]


def test_a_shape_that_no_weight_fixes_is_not_guessed(bench, tmp_path):
    torch.jit.script(Masked()).save("m.pt")
    with pytest.raises(InputError, match="of unknown shape"):
        bench.run("load", path=tmp_path / "m.pt")
