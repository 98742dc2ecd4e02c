"""Rounding is measured on the reference."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from converting import converted
from convpipe import Nudge
from onnx_models import VECTOR, saved

RNG = np.random.default_rng(0)
W = RNG.normal(size=(8, 8))


def compared(bench, right, wrong, **options):
    pair = [bench.run("load", path=path) for path in (right, wrong)]
    return bench.run("compare", reference=pair[0], candidate=pair[1], **options)


@pytest.mark.parametrize(("gain", "status"), [(1, "passed"), (1.008, "failed")])
def test_f16_weights_excuse_only_what_their_rounding_explains(bench, gain, status):
    w = np.abs(W)
    right = saved("a.onnx", VECTOR, "a = Abs(x) y = MatMul(a, w)", w=w)
    body = "a = Abs(x) w = Cast<to = 1>(h) y = MatMul(a, w)"
    wrong = saved("b.onnx", VECTOR, body, h=(gain * w).astype("f2"))
    verdict = compared(bench, right, wrong)
    assert (verdict.status, verdict.figures["limit"]) == (status, 1e-2)
    assert compared(bench, right, wrong, tolerance=1e-2).status == "passed"


def test_an_own_input_is_never_excused_but_the_tolerance_that_passes_is_named(bench):
    body = "a = MatMul(x, w) y = Sin(a)"
    right, near = (saved(f"{i}.onnx", VECTOR, body, w=W * (1 + i * 3e-7)) for i in range(2))
    np.savez("e.npz", x=RNG.normal(0, 300, (4, 8)))
    verdict = compared(bench, right, near, example=[Path("e.npz")])
    tolerance = verdict.figures["passing_tolerance"]
    assert verdict.status == "failed" and f"--tolerance {tolerance:g}" in verdict.message
    again = compared(bench, right, near, example=[Path("e.npz")], tolerance=tolerance)
    assert again.status == "passed"


def test_no_tolerance_is_named_for_a_small_fault(bench):
    right, wrong = (saved(f"{i}.onnx", VECTOR, "y = Mul(x, k)", k=1 + i * 1e-3) for i in range(2))
    verdict = compared(bench, right, wrong)
    assert verdict.status == "failed" and "--tolerance" not in verdict.message


@pytest.mark.parametrize(("largest", "status"), [(1, "passed"), (0, "failed")])
def test_a_top_k_may_pick_other_rows_only_at_a_tie(bench, largest, status):
    signature = "(float[n,8] x) => (float[n,3] y)"
    top = "s = Min({}, roof) v, i = TopK<largest = {}>(s, k) y = GatherElements<axis = 1>({}, i)"
    weights = {"k": [3], "roof": 100.0, "back": np.arange(8)[::-1]}
    right = saved("a.onnx", signature, top.format("x", 1, "x"), **weights)
    body = "z = Gather<axis = 1>(x, back) " + top.format("z", largest, "z")
    verdict = compared(bench, right, saved("b.onnx", signature, body, **weights))
    assert verdict.status == status
    assert bool(verdict.figures["noisy_calls"]) == (status == "passed")


def test_whole_numbers_are_not_nudged_into_their_neighbours(bench):
    np.savez("e.npz", x=np.full((2, 8), 5.0))
    body = "a = Add(x, shift) y = Floor(a)"
    right, wrong = (saved(f"{i}.onnx", VECTOR, body, shift=-i * 1e-6) for i in range(2))
    verdict = compared(bench, right, wrong, example=[Path("e.npz")])
    assert verdict.status == "failed" and "--tolerance" not in verdict.message


def keras_source(bench):
    import keras

    x = keras.Input((8,), name="x")
    p = keras.layers.Dense(8, "softmax", name="p")(x)
    keras.Model(x, {"p": p, "best": keras.ops.top_k(x, 1)[1]}).save("m.keras")
    return bench.run("load", path=Path("m.keras").absolute())


def saved_model_source(bench):
    import tensorflow as tf

    module = tf.Module()
    module.w = tf.Variable(W.astype("f4"))
    module.serve = tf.function(
        lambda x: {"p": tf.nn.softmax(x @ module.w), "best": tf.argmax(x, 1)},
        input_signature=[tf.TensorSpec((None, 8))],
    )
    tf.saved_model.save(module, "saved", signatures=module.serve)
    return bench.run("load", path=Path("saved").absolute())


def torch_source(bench):
    import torch

    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x).softmax(1), x.argmax(1)

    torch.jit.trace(Net(8, 8), torch.ones(2, 8)).save("m.pt")
    return bench.run("load", path=Path("m.pt").absolute(), inputs="x[?,8]")


def onnx_source(bench):
    signature = "(float[n,8] x) => (float[n,8] p, int64[n,1] best)"
    body = "a = MatMul(x, w) p = Softmax(a) best = ArgMax<axis = 1>(x)"
    return bench.run("load", path=saved("m.onnx", signature, body, w=W))


def ir_source(bench):
    return bench.run("openvino.convert", model=onnx_source(bench))


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", [keras_source, saved_model_source, torch_source, onnx_source, ir_source]
)
def test_each_backend_moves_its_weights_breaks_its_ties_and_shows_its_logits(bench, source):
    model = source(bench)
    p, best = (s.name for s in sorted(model.signature.outputs, key=lambda s: s.dtype))
    nudge = Nudge(weight=lambda w: w * 2 if w.ndim == 2 else w, ties=1e-5, seed=1)
    nudged = replace(model, settings={**model.settings, "nudge": nudge})
    ones, ctx = {"x": np.ones((64, 8), "f4")}, bench._context()
    plain, moved = bench.open(model)(ones), bench.open(nudged)(ones)
    assert np.unique(plain[best]).size == 1 < np.unique(moved[best]).size
    assert not np.allclose(plain[p], moved[p], atol=1e-3)
    logits = np.exp(ctx.open_logits(nudged)(ones)[p])
    np.testing.assert_allclose(logits / logits.sum(1, keepdims=True), moved[p], atol=1e-5)


@pytest.mark.slow
def test_a_detector_whose_scores_saturate_converts(bench):
    import tensorflow as tf

    def detect(x):
        cells = tf.reshape(tf.sigmoid(x @ RNG.normal(size=(8, 12 * 6)).astype("f4")), (-1, 12, 6))
        boxes = tf.concat([cells[..., :2], cells[..., :2] + 0.3 + cells[..., 2:4]], -1)
        found = tf.image.combined_non_max_suppression(boxes[:, :, None], cells[..., 4:], 3, 5)
        return tuple(found)

    module = tf.Module()
    module.serve = tf.function(detect, input_signature=[tf.TensorSpec((None, 8))])
    tf.saved_model.save(module, "saved", signatures=module.serve)
    source = bench.run("load", path=Path("saved").absolute())
    (model,) = converted(bench, source, ["onnx"])
    assert bench.run("validate", reference=source, candidate=model).figures["noisy_calls"]


SQUARES = "s = Mul(x, x) y = MatMul(s, w)"


def quantised(name, body, step):
    """Its squares were calibrated on values within 127 steps of zero."""
    grid = "s = Mul(x, x) q = QuantizeLinear(s, step, zero) z = DequantizeLinear(q, step, zero)"
    return saved(name, VECTOR, f"{grid} {body}", w=W, step=step, zero=np.int8(0), roof=50.0)


@pytest.mark.parametrize("as_ir", [False, True])
@pytest.mark.parametrize(
    ("body", "step", "status"),
    [
        ("y = MatMul(z, w)", 0.03, "passed"),
        ("m = Min(z, roof) y = MatMul(m, w)", 0.03, "failed"),
        ("y = MatMul(z, w)", 1e-4, "inconclusive"),
    ],
)
def test_beyond_its_calibration_a_candidate_is_compared_without_its_clipping(
    bench, body, step, status, as_ir
):
    reference = bench.run("load", path=saved("a.onnx", VECTOR, SQUARES, w=W))
    candidate = bench.run("load", path=quantised("b.onnx", body, step))
    candidate = bench.run("openvino.convert", model=candidate) if as_ir else candidate
    verdict = bench.run("validate", reference=reference, candidate=candidate)
    assert verdict.status == status and verdict.figures["clipped_calls"]


def test_a_stated_range_must_lie_within_the_calibration(bench):
    right = saved("a.onnx", VECTOR, SQUARES, w=W)
    candidate = quantised("b.onnx", "y = MatMul(z, w)", 0.03)
    assert compared(bench, right, candidate, ranges="x=-9:9").status == "failed"


def test_a_nudge_excuses_no_other_comparison_on_a_threshold(bench):
    body = "c = {}(x, edges) f = Cast<to = 1>(c) a = Add(x, f) y = MatMul(a, w)"
    signature, weights = VECTOR.replace("8", "16"), {"w": RNG.normal(size=(16, 16))}
    pair = [
        saved(f"{op}.onnx", signature, body.format(op), edges=np.full(16, 0.3), **weights)
        for op in ("Greater", "GreaterOrEqual")
    ]
    assert compared(bench, *pair).status == "failed"
