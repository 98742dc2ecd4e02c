from pathlib import Path

import pytest

from convpipe import OnnxModel, Signature, SizeCondition
from convpipe.sdk.artifacts import decode, encode

SIDES = (("image:0", 1), ("image:0", 2))


def test_a_bound_reads_as_python():
    assert str(SizeCondition.bound("x", 2, high=160000)) == "x.shape[2] <= 160000"
    assert str(SizeCondition.bound("x", 0, low=3, high=8)) == "3 <= x.shape[0] <= 8"


@pytest.mark.parametrize(
    ("expression", "inside", "outside"),
    [
        ("s0 * s1 <= 400", (20, 20), (20, 21)),
        ("s0 % 8 == 0 and s1 >= s0", (8, 9), (16, 9)),
        ("4 < max(s0, s1) < 9 or -s0 // 4 == -10", (37, 1), (36, 1)),
        ("s0 // s1 == 0", (1, 2), (1, 0)),
    ],
)
def test_a_signature_holds_for_the_sizes_that_meet_its_conditions(expression, inside, outside):
    signature = Signature(inputs=(), outputs=(), conditions=(SizeCondition(expression, SIDES),))
    assert signature.holds_for({"image:0": (1, *inside)})
    assert not signature.holds_for({"image:0": (1, *outside)})


@pytest.mark.parametrize("expression", ["s2 < 4", "s0 ** 9 < 4", "print(s0, 1)", "s0 < 1.5", "<"])
def test_a_condition_holds_nothing_but_arithmetic_on_its_own_axes(expression):
    with pytest.raises(ValueError, match="condition on sizes"):
        SizeCondition(expression, SIDES)


def test_conditions_travel_with_a_model():
    signature = Signature(inputs=(), outputs=(), conditions=(SizeCondition("s0 < s1", SIDES),))
    model = OnnxModel(Path("here"), signature=signature)
    assert decode(encode(model), model.path) == model
