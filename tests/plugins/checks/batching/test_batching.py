import numpy as np
import pytest
from onnxruntime.quantization import quantize_dynamic

from onnx_models import VECTOR, saved

RNG = np.random.default_rng(0)
WEIGHTS = {
    "w": RNG.normal(size=(8, 8)),
    "tiny": 1e-4,
    "high": 200.0,
    "half": 0.5,
    "top": 255.0,
    "huge": 5000.0,
    "first": np.array(0),
}


def batching(bench, signature, body, **options):
    used = {name: value for name, value in WEIGHTS.items() if name in body}
    model = bench.run("load", path=saved("model.onnx", signature, body, **used))
    return bench.run("batching", model=model, **options)


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (VECTOR, "h = MatMul(x, w) y = Softmax(h)"),
        ("(float[n,8] x) => (int64[n] y)", "y = ArgMax<axis=1, keepdims=0>(x)"),
        ("(float[n,t,8] x) => (float[n,8] y)", "y = ReduceMax<axes=[1], keepdims=0>(x)"),
        ("(string[n] x) => (string[n] y)", "y = Identity(x)"),
    ],
)
def test_requests_may_be_joined_where_each_sample_is_answered_on_its_own(bench, signature, body):
    found = batching(bench, signature, body, largest=5)
    assert (found.largest, found.obstacle) == (5, None)
    assert found.requests >= 10


MIXING = {
    "a trace of the batch's mean": "m = ReduceMean<axes=[0]>(x) s = Mul(m, tiny) y = Add(x, s)",
    "the batch's maximum": "m = ReduceMax(x) y = Div(x, m)",
    "batch norm in training": """
        m = ReduceMean<axes=[0]>(x) d = Sub(x, m) q = Mul(d, d) v = ReduceMean<axes=[0]>(q)
        e = Add(v, tiny) s = Sqrt(e) y = Div(d, s)""",
    "time first": "y = CumSum(x, first)",
    "pixels scaled only where any is bright": """
        m = ReduceMax(x) c = Greater(m, high) s = Div(x, top) y = Where(c, s, x)""",
    "the batch's size": "n = Size(x) f = Cast<to=1>(n) y = Div(x, f)",
}


@pytest.mark.parametrize("body", MIXING.values(), ids=MIXING)
def test_requests_are_not_joined_where_samples_affect_each_other(bench, body):
    found = batching(bench, VECTOR, body)
    assert found.largest == 0
    assert "a sample's 'y' changes by" in found.obstacle


def test_mixing_that_takes_very_large_values_counts_unless_a_range_rules_them_out(bench):
    body = "m = ReduceMax(x) c = Greater(m, huge) s = Div(x, m) y = Where(c, s, x)"
    assert "beside one of very large values" in batching(bench, VECTOR, body).obstacle
    assert batching(bench, VECTOR, body, ranges={"x": (0, 255)}).largest == 8


def test_a_model_that_drops_outliers_has_no_row_for_each_request(bench):
    body = "m = ReduceMax<axes=[1], keepdims=0>(x) c = Less(m, huge) y = Compress<axis=0>(x, c)"
    assert "the shape of 'y'" in batching(bench, "(float[n,8] x) => (float[k,8] y)", body).obstacle


def test_slight_mixing_shows_behind_an_argmax(bench):
    body = """m = ReduceMean<axes=[0]>(x) s = Mul(m, tiny) h = Add(x, s)
        y = ArgMax<axis=1, keepdims=0>(h)"""
    found = batching(bench, "(float[n,8] x) => (int64[n] y)", body)
    assert "the scores behind 'y' change" in found.obstacle


def test_dynamic_quantisation_mixes_samples_though_within_the_limit_for_int8(bench):
    quantize_dynamic(saved("f32.onnx", VECTOR, "y = MatMul(x, w)", w=WEIGHTS["w"]), "int8.onnx")
    found = bench.run("batching", model=bench.run("load", path="int8.onnx"))
    assert "with the others in its batch" in found.obstacle


@pytest.mark.parametrize(
    ("signature", "body", "obstacle"),
    [
        ("(float[1,8] x) => (float[1,8] y)", "y = Relu(x)", "x[1,8] float32 has a fixed size"),
        ("(float[n,8] x) => (float y)", "y = ReduceSum<keepdims=0>(x)", "'y' is a scalar"),
        ("(float[n,8] x) => (float[8,n] y)", "y = Transpose(x)", "y[8,?] float32 has a fixed"),
        ("(float[n,t] x) => (float[t,n] y)", "y = Transpose(x)", "no row for each sample"),
        (
            "(float[n,8] x) => (int64[k,2] y)",
            "c = Greater(x, half) i = NonZero(c) y = Transpose(i)",
            "no row for each sample",
        ),
        (VECTOR, "r = RandomUniformLike(x) y = Add(x, r)", "gets different answers"),
    ],
)
def test_the_reason_is_given_where_answers_cannot_be_split(bench, signature, body, obstacle):
    found = batching(bench, signature, body)
    assert found.largest == 0
    assert obstacle in found.obstacle
