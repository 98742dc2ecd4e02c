import numpy as np
import onnx
import onnxruntime as ort
import openvino as ov

from convpipe_onnx.rewrites.repairing import repaired


def parsed(text, opset=18, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> g {text}')
    for name, value in weights.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return proto


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


def assert_repaired(proto, *calls, reference=None):
    """After its repairs, the model gives in OpenVINO what it gave in ONNX Runtime."""
    reference = reference or ort.InferenceSession(proto.SerializeToString())
    result, notes = repaired(proto, "openvino")
    assert notes
    core = ov.Core()
    network = core.read_model(result.SerializeToString())
    compiled = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for call in calls:
        answers = compiled(call).to_tuple()
        for answer, expected in zip(answers, reference.run(None, call), strict=True):
            np.testing.assert_allclose(answer, expected, rtol=1e-4, atol=1e-5, strict=True)
    return notes
