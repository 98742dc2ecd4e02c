import itertools
import subprocess
import sys

import pytest

import twins

pytestmark = pytest.mark.slow
SOURCES = [twins.graph, twins.saved_model, twins.keras_model, twins.torch_model, twins.onnx_model]
CASES = [
    pytest.param(source, target, fault, id=f"{source.__name__}-{target}-{fault}")
    for (source, target, _), fault in zip(
        itertools.product(SOURCES, ("openvino", "onnx"), range(2)),
        itertools.islice(itertools.cycle(twins.FAULTS), 0, None, 3),
        strict=False,
    )
]


@pytest.mark.parametrize(("source", "target", "fault"), CASES)
def test_the_layer_with_the_planted_fault_is_named(bench, source, target, fault):
    reference = bench.run("load", **source(None))
    candidate = bench.run(
        "convert", model=bench.run("load", **source(fault)), to=target, validate=False
    )
    files = bench.run("diagnose", reference=reference, candidate=candidate)
    result = bench.result
    first = result["first_divergence"]
    assert first, result["message"]
    assert first["layer"].strip("/").split("/")[0] == fault, result["message"]
    assert f"'{first['layer']}'" in result["message"] and result["pattern"] == "jump"
    assert first["before"] < 1e-5 and float(first["after"]) > 1e-3
    assert result["matched"]["by_name"] + result["matched"]["by_value"] > 0
    if source is twins.keras_model:
        script = files.path / "reproduce.py"
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
        assert float(done.stdout.split("difference:")[1].split()[0]) > 1e-3
        assert "convpipe" not in script.read_text()
