"""A generator's products become MatMulNBits, however an exporter spelled them."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from convpipe import Decoding, OnnxGenerator, Signature


@pytest.mark.parametrize(
    "products",
    [
        "y = Gemm(x, w, b)",
        "y = Gemm<transB = 1>(x, w, b)",
        "t = Transpose(w) y = MatMul(x, t)",
        "h = MatMul(x, w) g = MatMul(h, w) y = Gemm<transB = 1>(g, w)",
    ],
)
def test_each_form_of_a_product_is_quantised_at_a_width_that_no_group_divides(
    bench, tmp_path, products
):
    rng = np.random.default_rng(0)
    head = '<ir_version: 8, opset_import: ["" : 18]> g (float[2,24] x) => (float[2,24] y)'
    proto = onnx.parser.parse_model(f"{head} {{ {products} }}")
    x, w, b = (rng.normal(size=shape).astype("float32") for shape in ((2, 24), (24, 24), 24))
    proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, (w, b), "wb"))
    (folder := tmp_path / "plain").mkdir()
    onnx.save(proto, folder / "model.onnx")
    Decoding(signature=Signature(inputs=(), outputs=()), vocabulary=5).write(
        folder / "generator.json"
    )
    file = (
        bench.run("onnx_generator.int8", model=OnnxGenerator.from_folder(folder)).path
        / "model.onnx"
    )
    assert {node.op_type for node in onnx.load(file).graph.node} <= {"MatMulNBits", "Add"}
    want, got = (ort.InferenceSession(f).run(None, {"x": x})[0] for f in (folder / file.name, file))
    assert np.abs(got - want).max() < 0.03 * np.abs(want).max()
