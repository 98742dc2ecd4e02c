"""A saturated sigmoid or softmax hides no fault."""

import numpy as np
import pytest

from convpipe_checks.validate import logits
from onnx_models import VECTOR, saved

W = np.random.default_rng(0).normal(size=(8, 8))
LAST = np.arange(8) == 7


def classifier(bench, name, activation, bias):
    body = f"t = Tanh(x) a = MatMul(t, w) z = Add(a, b) y = {activation}(z)"
    return bench.run("load", path=saved(name, VECTOR, body, w=W, b=bias * LAST))


@pytest.mark.parametrize(
    ("activation", "bias"),
    [("Softmax", -40.0), ("Softmax", -200.0), ("Sigmoid", -40.0), ("Sigmoid", 40.0)],
)
def test_a_shifted_logit_of_a_saturated_class_is_found(bench, activation, bias):
    right = classifier(bench, "a.onnx", activation, bias)
    wrong = classifier(bench, "b.onnx", activation, bias + 1)
    verdict = bench.run("validate", reference=right, candidate=wrong)
    assert verdict.status == "failed" and "the floats behind y" in verdict.message
    ir = bench.run("openvino.convert", model=right)
    assert bench.run("validate", reference=right, candidate=ir).status == "passed"


def test_a_softmax_whose_logarithms_agree_is_not_opened(bench):
    model = classifier(bench, "a.onnx", "Softmax", -20.0)
    assert list(bench.run("validate", reference=model, candidate=model).figures["outputs"]) == ["y"]


def test_two_fill_values_of_a_mask_are_the_same(bench):
    right, other = (classifier(bench, f"{i}.onnx", "Softmax", -(10.0**i)) for i in (9, 4))
    assert bench.run("validate", reference=right, candidate=other).status == "passed"


def test_channels_first_logits_are_read_in_the_layout_of_fully_saturated_probabilities():
    raw = 100 + np.arange(24.0).reshape(1, 2, 3, 4)
    read = logits.reading(np.ones((1, 3, 4, 2)), raw, 1e-4)
    assert np.array_equal(read(raw), raw.transpose(0, 2, 3, 1))


def test_a_lost_transposition_behind_a_saturated_sigmoid_does_not_pass(bench):
    square = "(float[n,3,3] x) => (float[n,3,3] y)"
    body = "t = Tanh(x) z = Sub(t, far) p = Sigmoid(z) y = {}(p)"
    right, wrong = (
        bench.run("load", path=saved(f"{i}.onnx", square, body.format(last), far=22.0))
        for i, last in enumerate(["Transpose<perm=[0,2,1]>", "Identity"])
    )
    assert bench.run("validate", reference=right, candidate=wrong).status == "inconclusive"
