import onnx
import pytest

from convpipe import UnsupportedError


def test_a_refusal_names_the_operation_its_nodes_and_the_target(bench, tmp_path):
    proto = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[3,3] x) => (float[3,3] y) {
            [head] inverse = com.microsoft.Inverse(x)
            y = com.microsoft.Inverse(inverse)
        }"""
    )
    onnx.save(proto, tmp_path / "m.onnx")
    with pytest.raises(UnsupportedError) as refusal:
        bench.run("convert", model=bench.run("load", path=tmp_path / "m.onnx"))
    what, next_step = str(refusal.value).split("\n", 1)
    assert what == (
        "No route to openvino worked. OpenVINO cannot convert these operations: "
        "com.microsoft.Inverse (in the node head, and 1 more)."
    )
    assert all(way in next_step for way in ("--to", "--output", "rewrite", "--extension"))
