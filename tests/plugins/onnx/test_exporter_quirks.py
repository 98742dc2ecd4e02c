import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from convpipe_onnx import exporter_quirks
from onnx_repairs import parsed

CLASSIFIER = """(float[n,2] x) => (string[1] label, seq(map(string, float)) scores) {
    label, raw = ai.onnx.ml.LinearClassifier<classlabels_strings=["no", "yes"],
        coefficients=[1.0, -2.0, -1.0, 2.0], intercepts=[0.0, 0.1], post_transform="SOFTMAX">(x)
    scores = ai.onnx.ml.ZipMap<classlabels_strings=["no", "yes"]>(raw)
}"""


@pytest.mark.slow
def test_a_classifier_with_a_zip_map_converts_to_tensors_and_keeps_its_classes(bench):
    proto = parsed(CLASSIFIER, opset=9)
    proto.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(proto, "m.onnx")
    source = bench.run("load", path=Path("m.onnx").absolute())
    (entry,) = onnx.load(source.file).metadata_props
    assert (entry.key, json.loads(entry.value)) == ("scores.classes", ["no", "yes"])
    cut = bench.run("load", path=Path("m.onnx").absolute(), outputs=["raw"])
    assert cut.signature.outputs[0].shape == (None, 2) and onnx.load(cut.file).metadata_props
    converted = bench.run("convert", model=source, to="openvino")
    for model in (source, converted):
        outputs = [(spec.name, spec.dtype, spec.shape) for spec in model.signature.outputs]
        assert outputs == [("label", "string", (None,)), ("scores", "float32", (None, 2))]


def test_sizes_written_as_unknown_are_not_taken_to_be_equal():
    proto = parsed("(float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Relu(x) }")
    assert not exporter_quirks.put_right(proto)
    batch, _, height, width = proto.graph.input[0].type.tensor_type.shape.dim
    batch.dim_value, height.dim_param, width.dim_param = -1, "?", "?"
    assert exporter_quirks.put_right(proto)
    assert [dim.dim_param for dim in (batch, height, width)] == ["x_0", "x_2", "x_3"]


@pytest.mark.slow
def test_a_detector_that_finds_nothing_in_noise_is_judged_by_its_logits(bench):
    text = "(float[n,1,h,w] x) => (float[n,1,h,w] y) { t = Tanh(x) z = Sub(t, b) y = Sigmoid(z) }"
    onnx.save(parsed(text, b=np.float32(14)), "m.onnx")
    bench.run("convert", model=bench.run("load", path=Path("m.onnx").absolute()), to="onnx")
    assert [route["status"] for route in bench.result["routes"]] == ["passed"]
