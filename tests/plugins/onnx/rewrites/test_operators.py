import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_repairs import assert_repaired, normal, parsed

WEIGHTS = {
    "pads": [0, 2, -1, 0, 1, 4],
    "one": 1,
    "five": 5,
    "three": np.float32(-3),
    "end": [3],
    "first": [0],
    "lowest": np.float32("-inf"),
    "tiny": np.float32(1e-5),
}


@pytest.mark.parametrize(
    "body",
    [
        'y = Pad<mode="wrap">(x, pads)',
        "fill = ReduceMax<keepdims=0>(x) y = Pad(x, pads, fill)",
        "y = MaxPool<ceil_mode=1, kernel_shape=[1], strides=[3]>(x)",
        "y = Det(x)",
        "y = CumProd<reverse=1, exclusive=1>(x, one)",
        "y = Mod(x, three)",
        "small = Pow(x, five) size = Abs(small) y = Log1p(size)",
        "y = Expm1(x)",
        "has = OptionalHasElement(x) z = OptionalGetElement(x) y = Where(has, z, three)",
        "s = Less(x, tiny) l = Where(s, lowest, x) m = ReduceMax(l, first) y = IsInf(m)",
        "small = Mul(x, tiny) y = LpNormalization(small)",
        'p = Pow(x, three) i = Cast<to=6>(p) y = BitShift<direction="RIGHT">(i, i)',
        "real = Unsqueeze(x, end) y = DFT<onesided=1>(real, five, one)",
        "u = Unsqueeze(x, end) z = Concat<axis=3>(u, u) y = DFT<onesided=1, inverse=1>(z, five)",
        'n = Sign(x) i = Cast<to=7>(n) y = ScatterElements<axis=2, reduction="mean">(x, i, x)',
        "y = SwiGLU(x, x)",
    ],
)
def test_an_operator_that_openvino_lacks_gives_the_answers_of_the_standard(body):
    opset = onnx.defs.onnx_opset_version()
    proto = parsed(f"(float[n,3,3] x) => (y) {{ {body} }}", opset, **WEIGHTS)
    calls = {"x": normal(2, 3, 3)}, {"x": normal(1, 3, 3)}
    assert_repaired(proto, *calls, reference=ReferenceEvaluator(proto))


@pytest.mark.parametrize(
    "settings",
    [
        'padding_mode="zeros"',
        'padding_mode="reflection", align_corners=1',
        'padding_mode="reflection", mode="nearest"',
    ],
)
def test_a_volume_is_sampled(settings):
    text = (
        f"(float[n,2,d,4,5] x, float[n,3,2,w,3] at) => (y) {{ y = GridSample<{settings}>(x, at) }}"
    )
    assert_repaired(parsed(text, 20), {"x": normal(2, 2, 3, 4, 5), "at": normal(2, 3, 2, 6, 3)})


def test_a_source_too_new_for_onnx_runtime_becomes_a_file_that_it_runs(bench):
    text = "(float[n,4] x) => (float[n,4] y) { h = SwiGLU(x, x) e = Expm1(h) y = Tanh(e) }"
    onnx.save(proto := parsed(text, onnx.defs.onnx_opset_version()), "new.onnx")
    model = bench.run("convert", model=bench.run("load", path="new.onnx"), to="onnx")
    assert any("onnx.reference" in note for note in bench.notes) and not model.settings
    call = {"x": normal(3, 4)}
    expected = ReferenceEvaluator(proto).run(None, call)
    np.testing.assert_allclose(ort.InferenceSession(model.file).run(None, call), expected, 1e-4)
