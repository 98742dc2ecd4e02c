"""A fake NPU, in the workers too. It refuses f32 as the real one does, and rounds its weights."""

import json
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import stage_of, write
from convpipe_openvino.settings import PRECISION, for_device
from onnx_models import VECTOR, saved

FAKE = """
import sys
from convpipe import hookimpl

@hookimpl
def convpipe_stages():
    return []

if "openvino" in sys.modules and "convpipe.engine.runner" not in sys.modules:
    import openvino as ov
    from convpipe_openvino import f16_weights, runtime

    class WithNpu(ov.Core):
        available_devices = ["CPU", "NPU"]

        def get_property(self, device, name):
            return ov.Type.f16 if device == "NPU" else super().get_property(device, name)

        def compile_model(self, network, device, config):
            if device == "NPU":
                assert config["INFERENCE_PRECISION_HINT"] in ("f16", "i8")
                f16_weights.halve(network)
                config = {**config, "INFERENCE_PRECISION_HINT": "f32"}
            return super().compile_model(network, "CPU", config)

    runtime._core = lambda folder: WithNpu()
"""


@pytest.mark.parametrize(
    ("device", "hint"),
    [("npu.1", "f16"), ("HETERO:NPU,CPU", "f16"), ("AUTO:-NPU", "f32"), ("GPU", "f32")],
)
def test_only_a_device_that_may_be_an_npu_gives_up_f32(device, hint):
    assert for_device({PRECISION: "f32"}, device) == {PRECISION: hint}


@pytest.mark.slow
def test_the_limit_and_the_evidence_follow_what_an_npu_computes_in():
    def run(stages, **options):
        plugins = [str(write("fake_npu.py", FAKE))]
        document = {"version": 1, "plugins": plugins, "stages": stages, **options}
        return convpipe.run(document, device="NPU", output="npu")

    weights = np.random.default_rng(0).normal(size=(8, 8))
    source = saved("m.onnx", VECTOR, "y = MatMul(x, w)", w=weights)
    stages = {
        "source": {"uses": "load", "with": {"path": str(source)}},
        "ir": {"uses": "convert", "with": {"model": "source"}},
        "check": {"uses": "validate", "with": {"reference": "source", "candidate": "ir"}},
    }
    record = run(stages, publish={"model": "ir"})
    evidence = json.loads(Path("npu/model.xml.json").read_text())
    assert (evidence["precision"], evidence["arithmetic"]) == ("f32", "f16")
    assert evidence["settings"] == {PRECISION: "f16"}
    assert 1e-4 < evidence["checks"][0]["error"] < evidence["checks"][0]["limit"] == 1e-2
    assert "NPU cannot compute in f32" in stage_of(record, "check")["warnings"][0]
