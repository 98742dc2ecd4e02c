"""A large model is exported and converted in one worker. Here every model counts as large."""

from dataclasses import replace

import numpy as np
import openvino as ov
import pytest
import torch

import sized_models
import torch_models as models
from convpipe import CheckError, UnsupportedError
from convpipe.engine.workbench import Workbench
from convpipe.flows import route_attempts
from torch_models import loaded, saved

pytestmark = pytest.mark.slow


@pytest.fixture
def ran(monkeypatch):
    """The converters that are called."""
    names, run = [], Workbench.run

    def noting(bench, stage, /, **arguments):
        if (found := bench.stage(stage)).role in ("convert", "shortcut"):
            names.append(found.name)
        return run(bench, stage, **arguments)

    monkeypatch.setattr(route_attempts, "_WORTH_A_SHORTCUT", 0)
    monkeypatch.setattr(Workbench, "run", noting)
    return names


@pytest.mark.parametrize(
    ("to", "shortcut", "second"),
    [
        ("openvino", "openvino.export_torch", "openvino.convert_torch"),
        ("onnx", "torch.export_to_onnx", "torch.to_onnx"),
    ],
)
def test_it_gives_the_route_s_result_and_writes_no_program(bench, ran, to, shortcut, second):
    source = loaded(bench, models.Net, inputs="image[?,3,8,?]")
    result = bench.run("convert", model=source, to=to)
    assert bench.result["routes"] == [{"stages": ["torch.export", second], "status": "passed"}]
    assert ran == [shortcut] and result.converted and result.signature == source.signature
    assert not list(source.path.parents[1].rglob("*.pt2"))


def test_an_export_that_fails_is_not_tried_twice(bench, ran):
    bench.run("convert", model=loaded(bench, models.Branching), to="openvino")
    first, *_, last = bench.result["routes"]
    assert "torch.export cannot capture" in first["error"] and last["status"] == "passed"
    assert "torch.export" not in ran


def test_a_program_with_conditions_is_kept_until_no_route_does_without(bench, ran, tmp_path):
    kind = f"{sized_models.__file__}:TenSeconds"
    path = saved(sized_models.TenSeconds())
    source = bench.run("load", path=path, model_class=kind, inputs="x[?,1,?]")
    program = bench.run("openvino.export_torch", model=source)
    assert [str(one) for one in program.signature.conditions] == ["x.shape[2] <= 160000"]
    assert torch.export.load(program.file).state_dict


def test_a_failed_second_step_is_explained_by_its_own_stage(bench, ran, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("No conversion rule found for operations: aten.linear.default")

    monkeypatch.setattr("openvino.convert_model", refuse)
    with pytest.raises(UnsupportedError, match=r"aten.linear.default \(in the layer fc at"):
        bench.run("convert", model=loaded(bench, models.Dense), to="openvino")
    assert ran[:2] == ["openvino.export_torch", "openvino.convert_torch"]


def test_a_result_that_fails_its_check_is_checked_once_and_laid_to_the_right_step(
    bench, ran, monkeypatch
):
    torch.manual_seed(0)
    source, save = loaded(bench, models.Dense), ov.save_model
    monkeypatch.setattr(ov, "save_model", lambda *given, **_: save(*given, compress_to_fp16=True))
    searches, failure = [], route_attempts.RouteAttempts.failure
    monkeypatch.setattr(
        route_attempts.RouteAttempts, "failure", lambda own: searches.append(own) or failure(own)
    )
    with pytest.raises(CheckError):
        bench.run("convert", model=source, to="openvino", tolerance=1e-6)
    routes = [route["stages"] for route in searches[0].tried]
    assert routes.count(["torch.export", "openvino.convert_torch"]) == 1
    made = bench.run("openvino.export_torch", model=source)
    bench.run("diagnose", reference=source, candidate=made, tolerance=1e-6)
    assert bench.result["origin"] == {"kind": "converter", "stage": "openvino.convert_torch"}


def test_fixed_sizes_are_tried_after_a_dynamic_result_has_failed(bench, ran, monkeypatch, tmp_path):
    check = route_attempts.RouteAttempts._check

    def only_fixed_sizes(attempts, converted):
        verdict = check(attempts, converted)
        is_fixed = None not in converted.signature.inputs[0].shape
        return verdict if is_fixed else replace(verdict, status="failed")

    monkeypatch.setattr(route_attempts.RouteAttempts, "_check", only_fixed_sizes)
    np.savez(example := tmp_path / "call.npz", x=np.ones((2, 4), "float32"))
    result = bench.run("convert", model=loaded(bench, models.Dense), example=[example])
    assert result.signature.inputs[0].shape == (2, 4)
