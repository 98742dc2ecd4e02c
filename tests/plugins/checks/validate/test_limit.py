"""The limit follows the arithmetic that reaches the outputs."""

from pathlib import Path

import numpy as np
import pytest

from converting import converted
from onnx_models import VECTOR, saved

W = np.random.default_rng(0).normal(size=(8, 8))
H = W.astype("f2")
BRANCHES = """y = If(yes) <
    then_branch = a () => (float[n,8] p) { p = MatMul(x, w) },
    else_branch = b () => (float[n,8] q) { v = Cast<to = 1>(h) q = MatMul(x, v) }>"""
HALVES = {
    "an unused weight": ("y = MatMul(x, w)", "f32", "f32"),
    "a dead end": ("a = Cast<to = 10>(x) b = MatMul(a, h) y = MatMul(x, w)", "f32", "f32"),
    "a branch never taken": (BRANCHES, "f32", "f32"),
    "a shape": (
        "a = Cast<to = 10>(x) s = Shape(a) b = MatMul(x, w) y = Reshape(b, s)",
        "f32",
        "f32",
    ),
    "a round constant": ("k = Cast<to = 1>(two) a = MatMul(x, w) y = Mul(a, k)", "f32", "f32"),
    "weights": ("v = Cast<to = 1>(h) y = MatMul(x, v)", "f16", "f32"),
    "arithmetic": ("a = Cast<to = 10>(x) b = Tanh(a) y = Cast<to = 1>(b)", "f16", "f16"),
}


def loaded(bench, name, body):
    return bench.run("load", path=saved(name, VECTOR, body, w=W, h=H, two=np.float16(2), yes=True))


@pytest.mark.parametrize("case", HALVES)
def test_f16_in_an_onnx_model_counts_only_if_it_can_round_an_output(bench, case):
    body, *expected = HALVES[case]
    model = loaded(bench, "m.onnx", body)
    assert [model.precision, model.arithmetic] == expected


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("a round constant", ["f32", "f32"]),
        ("weights", ["f16", "f32"]),
        ("arithmetic", ["f16"] * 2),
    ],
)
def test_f16_in_an_ir_counts_only_if_it_can_round_an_output(bench, case, expected):
    import openvino as ov

    path = loaded(bench, "m.onnx", HALVES[case][0]).file
    ov.save_model(ov.Core().read_model(path), "m.xml", compress_to_fp16=False)
    model = bench.run("load", path=Path("m.xml").absolute())
    assert [model.precision, model.arithmetic] == expected


def test_an_unused_f16_weight_lets_no_gain_through(bench):
    right = saved("a.onnx", VECTOR, "y = MatMul(x, w)", w=W)
    wrong = saved("b.onnx", VECTOR, "y = MatMul(x, w)", w=1.008 * W, h=H)
    pair = {"reference": bench.run("load", path=right), "candidate": bench.run("load", path=wrong)}
    verdict = bench.run("compare", **pair)
    assert (verdict.status, verdict.figures["limit"]) == ("failed", 1e-4)


@pytest.mark.parametrize(
    ("case", "plain", "limit"),
    [("weights", "y = MatMul(x, w)", 1e-4), ("arithmetic", "y = Tanh(x)", 1e-2)],
)
def test_a_source_sets_the_limit_by_its_arithmetic_and_not_its_storage(bench, case, plain, limit):
    reference, candidate = loaded(bench, "a.onnx", HALVES[case][0]), loaded(bench, "b.onnx", plain)
    assert bench.run("validate", reference=reference, candidate=candidate).figures["limit"] == limit


@pytest.mark.slow
def test_a_keras_model_of_mixed_precision_converts(bench):
    import keras

    x = keras.Input((8,), name="x")
    hidden = keras.layers.Dense(8, "tanh", dtype="mixed_float16")(x)
    keras.Model(x, keras.layers.Dense(3)(hidden)).save("m.keras")
    source = bench.run("load", path=Path("m.keras").absolute())
    assert source.arithmetic == "f16"
    assert [model.precision for model in converted(bench, source)] == ["f16", "f16"]


@pytest.mark.slow
@pytest.mark.parametrize(("used", "expected"), [(True, "bf16"), (False, "f32")])
def test_a_torch_model_computes_in_the_precision_that_reaches_its_outputs(bench, used, expected):
    import torch

    class Net(torch.nn.Module):
        def forward(self, x):
            aside = x.bfloat16().tanh().float()
            return x + aside if used else x.tanh()

    torch.jit.trace(Net(), torch.ones(2, 8)).save("m.pt")
    assert bench.run("load", path=Path("m.pt").absolute(), inputs="x[?,8]").arithmetic == expected
