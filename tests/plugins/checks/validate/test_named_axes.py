import pytest

from onnx_models import saved

pytestmark = pytest.mark.usefixtures("short_budgets")


@pytest.fixture
def short_budgets(monkeypatch):
    monkeypatch.setattr("convpipe_checks.validate.inputs.long_axes.LONG", 1)


def checked(bench, signature, right, wrong=None):
    reference = bench.run("load", path=saved("right.onnx", signature, right))
    candidate = bench.run("load", path=saved("other.onnx", signature, wrong or right))
    return bench.run("validate", reference=reference, candidate=candidate)


def test_a_candidate_that_ties_axes_of_different_names_fails(bench):
    signature = "(float[texts,4] a, float[images,4] b) => (float[texts,images] y)"
    product = "t = Transpose(b) p = MatMul(a, t)"
    tied = "n = Shape<end=1>(a) m = Shape<end=1>(b) s = Concat<axis=0>(m, n) y = Reshape(p, s)"
    assert checked(bench, signature, f"{product} y = Identity(p)").status == "passed"
    verdict = checked(bench, signature, f"{product} y = Identity(p)", f"{product} {tied}")
    assert verdict.status == "failed"


def test_axes_of_one_name_vary_together_wherever_they_lie(bench):
    signature = "(float[batch,time] a, float[time,batch] b) => (float[batch,time] y)"
    verdict = checked(bench, signature, "t = Transpose(b) y = PRelu(a, t)")
    shapes = [call["shapes"]["a"] for call in verdict.figures["calls"]]
    assert verdict.status == "passed"
    assert any(batch > 8 * time > 8 for batch, time in shapes)
    assert any(time > 8 * batch > 8 for batch, time in shapes)


@pytest.mark.parametrize("inputs", ["float[k,l] a, float[m,n] b", "float[n,n] a, float[n,n] b"])
def test_names_that_mislead_neither_refuse_a_model_nor_narrow_its_check(bench, inputs):
    source = bench.run(
        "load", path=saved("m.onnx", f"({inputs}) => (float[?,?] y)", "y = Add(a, b)")
    )
    ir = bench.run("openvino.convert", model=source)
    verdict = bench.run("validate", reference=source, candidate=ir)
    assert verdict.status == "passed"
    assert any(len(set(call["shapes"]["a"])) == 2 for call in verdict.figures["calls"])


def test_a_mask_is_not_made_larger_than_what_it_masks(bench):
    signature = "(float[rows,4] x, float[others,4] mask) => (float[rows,4] y)"
    cut = "z = Constant<value_ints=[0]>() n = Shape<end=1>(x) m = Slice(mask, z, n) y = Mul(x, m)"
    assert checked(bench, signature, cut, "y = Mul(x, mask)").status == "passed"


def test_the_first_call_keeps_to_the_names_though_the_model_takes_others(bench):
    signature = "(float[batch,time] x, float[batch,time] y) => (float[batch] z)"
    body = (
        "i = Constant<value_int=40>() late = Gather<axis=1>(x, i) "
        "most = ReduceMax(y) z = Mul(late, most)"
    )
    first = checked(bench, signature, body).figures["calls"][0]["shapes"]
    assert first["x"] == first["y"]
