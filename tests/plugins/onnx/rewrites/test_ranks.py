import pytest

from onnx_repairs import assert_repaired, normal, parsed

SQUEEZE_IF_ONE = """
    shape = Shape(x)
    width = Gather(shape, two)
    single = Equal(width, one)
    kept = If(single) <then_branch = a () => (p) { p = Squeeze(x, two) },
                       else_branch = b () => (q) { q = Identity(x) }>"""


def model(output, body, **weights):
    text = f"(float[n,4,t] x) => ({output} y) {{ {body} }}"
    return parsed(text, 17, one=[1], two=[2], **weights)


def test_an_if_keeps_the_branch_whose_rank_the_next_node_takes():
    flat = model("float[n,3]", SQUEEZE_IF_ONE + "y = Gemm(kept, w)", w=normal(4, 3))
    assert_repaired(flat, {"x": normal(2, 4, 1)}, {"x": normal(1, 4, 1)})
    whole = model("float[n,3,t]", SQUEEZE_IF_ONE + "y = Conv(kept, w)", w=normal(3, 4, 1))
    assert_repaired(whole, {"x": normal(2, 4, 5)})


def test_sizes_that_take_the_other_branch_raise_an_error():
    proto = model("float[n,3,t]", SQUEEZE_IF_ONE + "y = Conv(kept, w)", w=normal(3, 4, 1))
    with pytest.raises(RuntimeError, match="Reshape"):
        assert_repaired(proto, {"x": normal(2, 4, 1)})


def test_an_if_that_asks_for_the_rank_of_an_earlier_one_is_folded():
    restore = """
        sizes = Shape(kept)
        axes = Shape(sizes)
        flat = Equal(axes, two)
        whole = If(flat) <then_branch = c () => (r) { r = Unsqueeze(kept, two) },
                          else_branch = d () => (s) { s = Identity(kept) }>
        y = Conv(whole, w)"""
    proto = model("float[n,3,1]", SQUEEZE_IF_ONE + restore, w=normal(3, 4, 1))
    notes = assert_repaired(proto, {"x": normal(2, 4, 1)})
    assert any("condition is constant" in note for note in notes)


@pytest.mark.parametrize(
    ("output", "body", "shape"),
    [
        ("float[n,4]", "m = ReduceMax<axes=[2]>(x) s = Squeeze(m) y = Relu(s)", (2, 4, 3)),
        ("float[n,4]", "s = Squeeze(x) y = Relu(s)", (2, 4, 1)),
        ("float[4]", "s = Squeeze(x) y = Relu(s)", (1, 4, 1)),
    ],
)
def test_a_squeeze_without_axes_gets_a_rank(output, body, shape):
    assert_repaired(model(output, body), {"x": normal(*shape)})


def test_a_length_of_one_that_the_squeeze_would_have_dropped_raises_an_error():
    proto = model("float[n,t]", "m = ReduceMax<axes=[1]>(x) s = Squeeze(m) y = Relu(s)")
    assert_repaired(proto, {"x": normal(2, 4, 3)})
    with pytest.raises(RuntimeError, match="Reshape"):
        assert_repaired(proto, {"x": normal(2, 4, 1)})
