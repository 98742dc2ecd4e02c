"""A converted model is right at every size, or raises an error outside its conditions."""

import numpy as np
import pytest
import torch

import convpipe
import sized_models as models
from convpipe import InputError
from torch_models import saved

pytestmark = pytest.mark.slow


def source_of(bench, model):
    model_class = f"{models.__file__}:{type(model).__name__}"
    inputs = {"x": list(model.shape)}
    return bench.run("load", path=saved(model), model_class=model_class, inputs=inputs)


def assert_right(bench, result, model, *shape):
    x = torch.randn(shape) * torch.linspace(0.3, 2, shape[-1])
    (answer,) = bench.open(result)({"x": x.numpy()}).values()
    np.testing.assert_allclose(answer, model(x).detach().numpy(), atol=1e-3)


def assert_loud(bench, result, *shape):
    with pytest.raises(Exception, match="this model needs"):
        bench.open(result)({"x": np.ones(shape, "float32")})


@pytest.mark.parametrize("target", ["openvino", "onnx"])
def test_a_route_that_holds_for_all_sizes_comes_first(bench, target):
    result = bench.run("convert", model=source_of(bench, model := models.TenSeconds()), to=target)
    assert not result.signature.conditions
    assert_right(bench, result, model, 1, 1, 200_000)


@pytest.mark.parametrize("target", ["openvino", "onnx"])
def test_otherwise_the_model_is_bounded_and_loud(bench, target):
    result = bench.run("convert", model=source_of(bench, model := models.Windows()), to=target)
    assert_right(bench, result, model, 1, 128, 8)
    assert_loud(bench, result, 1, 129, 8)


def test_a_route_that_claims_all_sizes_is_checked_on_the_other_path(bench):
    source = source_of(bench, models.TenSeconds())
    edge = bench.run("torch.export", model=source).signature.conditions
    candidate = bench.run("torch.script", model=source)
    verdict = bench.run("validate", reference=source, candidate=candidate, edges=list(edge))
    assert [1, 1, 160_001] in [call.shapes["x"] for call in verdict.read_figures().calls]


def test_a_size_that_is_rounded_from_a_float_is_not_left_to_a_converter(bench):
    result = bench.run("convert", model=source_of(bench, model := models.Shrunk()))
    assert "computed in floats" in bench.result["routes"][0]["error"]
    assert_right(bench, result, model, 1, 3, 100, 90)
    assert_loud(bench, result, 1, 3, 103, 90)


def test_a_traced_file_holds_for_as_many_windows_as_it_was_traced_with(bench, tmp_path):
    torch.jit.trace(model := models.Split(), torch.rand(2, 32, 8)).save("m.pt")
    result = bench.run(
        "convert", model=bench.run("load", path=tmp_path / "m.pt", inputs="x[?,?,8]")
    )
    assert_right(bench, result, model, 1, 128, 8)
    assert_loud(bench, result, 1, 129, 8)


@pytest.mark.parametrize("target", ["pt2", "torchscript"])
def test_a_published_capture_is_loud_and_gives_its_conditions_back(bench, target):
    result = bench.run("convert", model=source_of(bench, model := models.Windows()), to=target)
    plain = (
        torch.export.load(result.file).module() if target == "pt2" else torch.jit.load(result.file)
    )
    assert plain(torch.ones(2, 128, 8))[0].shape == (2, 128, 8)
    with pytest.raises(Exception, match="128"):
        plain(torch.ones(2, 129, 8))
    name = "inputs_0" if target == "pt2" else plain.forward.schema.arguments[1].name
    again = bench.run("load", path=result.file, inputs=f"{name}[?,?,8]")
    assert [c.expression for c in again.signature.conditions] == ["s0 <= 128"]
    (answer,) = bench.open(again)({name: np.ones((1, 5, 8), "f")}).values()
    np.testing.assert_allclose(answer, model(torch.ones(1, 5, 8)).detach(), atol=1e-5)


def program_file(tmp_path, model, dynamic):
    example = (torch.rand(model.example),)
    program = torch.export.export(model.eval(), example, dynamic_shapes={"x": dynamic})
    torch.export.save(program, tmp_path / "m.pt2")
    return tmp_path / "m.pt2"


def test_the_bounds_of_a_pt2_axis_are_kept(bench, tmp_path):
    model = models.TenSeconds()
    path = program_file(tmp_path, model, {2: torch.export.Dim.AUTO})
    result = bench.run("convert", model=bench.run("load", path=path))
    assert list(map(str, result.signature.conditions)) == ["x.shape[2] <= 160000"]
    assert_right(bench, result, model, 2, 1, 160_000)
    assert_loud(bench, result, 2, 1, 160_001)
    with pytest.raises(InputError, match=r"holds only where x.shape\[2\] <= 160000"):
        bench.run("load", path=path, inputs="x[2,1,170000]")


def test_a_pt2_axis_that_is_a_multiple_stays_one(bench, tmp_path):
    path = program_file(tmp_path, models.PaddedIfNeeded(), {2: 8 * torch.export.Dim("rows")})
    signature = bench.run("load", path=path).signature
    assert [n for n in range(10, 40) if signature.holds_for({"x": (2, 3, n, 32)})] == [16, 24, 32]


def test_a_live_model_is_published_bounded_and_loud(bench, tmp_path):
    model, example = models.Tiled(), torch.rand(1, 3, 16, 16)
    record = convpipe.convert(model, example=example, inputs="x[?,3,?,?]", output="out")
    assert "<= 90000" in record["warnings"][0]
    published = bench.run("load", path=tmp_path / "out/model.xml")
    assert_right(bench, published, model, 1, 3, 300, 300)
    assert_loud(bench, published, 1, 3, 300, 301)


def test_an_accelerated_model_converts_again_outside_its_conditions():
    class LargeBatches(torch.nn.Module):
        def forward(self, x, **unscriptable):
            return x.tanh() if len(x) < 20 else -x

    fast = convpipe.accelerate(model := LargeBatches())
    for x in (torch.randn(size, 4) for size in (2, 19, 20)):
        torch.testing.assert_close(fast(x), model(x))
