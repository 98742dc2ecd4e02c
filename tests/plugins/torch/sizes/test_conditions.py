"""A capture says for which sizes it holds."""

import itertools

import pytest
import torch

import sized_models as models
from convpipe import TensorSpec, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.capture import graphs
from convpipe_torch.sizes import conditions
from convpipe_torch.sizes.axes import Axes, holds

BOTH = pytest.mark.parametrize("capture", [graphs.export, graphs.trace])


def axes_of(kind):
    spec = TensorSpec(name="x", dtype="float32", shape=kind.shape)
    return Axes([torch.rand(kind.example)], [spec])


def conditions_of(capture, kind):
    model = flat.Flat(kind().eval(), flat.CallLayout(["x"], [{"$tensor": "x"}], {}))
    found = capture(model.requires_grad_(False), axes_of(kind)).conditions
    return [str(condition).replace("x.shape", "") for condition in found]


@BOTH
@pytest.mark.parametrize(
    ("kind", "either"),
    [
        (models.TenSeconds, ["[2] <= 160000"]),
        (models.PaddedAfterItsCut, ["[2] >= 20", "[2] >= 21"]),
        (models.ByLength, ["[0] <= 100"]),
        (models.Windows, ["[1] <= 128"]),
        (models.Split, ["[1] <= 128"]),
        (models.SingleStep, ["[1] >= 2"]),
        (models.Tiled, ["[2] * [3] <= 90000", "[3] * [2] <= 90000"]),
        (models.Upright, ["[2] * 2 <= 3 * [3]"]),
        (models.DecidingLate, ["[2] <= 200"]),
    ],
)
def test_a_decision_on_a_size_becomes_a_condition(capture, kind, either):
    (condition,) = conditions_of(capture, kind)
    assert condition in either


@BOTH
@pytest.mark.parametrize("kind", [models.Checking, models.Positions, models.DownToOnePixel])
def test_what_torch_assumes_or_the_model_enforces_is_no_condition(capture, kind):
    assert conditions_of(capture, kind) == []


@pytest.mark.parametrize(
    ("kind", "exported"), [(models.Clipped, "[2] <= 999"), (models.PaddedIfNeeded, "[2] % 8 == 0")]
)
def test_a_trace_can_hold_where_an_export_does_not(kind, exported):
    assert conditions_of(graphs.export, kind) == [exported]
    assert conditions_of(graphs.trace, kind) == []


@BOTH
def test_a_size_that_becomes_a_plain_number_is_refused(capture):
    with pytest.raises(UnsupportedError, match=r"fixed axis 2 of x|size at .* int\(x.shape"):
        conditions_of(capture, models.ByInt)


def test_the_models_module_gets_pythons_own_functions_back():
    conditions_of(graphs.export, models.Windows)
    assert not {"len", "range"} & vars(models).keys()


@pytest.mark.parametrize(
    "guard",
    [
        "0.1 * torch.sym_float(s1) <= 3.3",
        "math.sqrt(s1 * s2) < 35.5",
        "40 / max(s1, s2) >= 1.0",
        "math.ceil(s1 / 12) == math.trunc(s2 * 0.1)",
        "abs(s1 - s2) < 3 or not s1 % 5 > 0",
        "s1 - s2 < 4",
        "s1 // 3 != 12",
    ],
)
def test_a_guard_means_the_same_in_whole_numbers(guard):
    (condition,) = conditions.translated([guard], axes_of(models.Image))
    for sizes in itertools.product([2], range(1, 50), range(1, 50)):
        assert condition.holds_for({"x": (2, 3, *sizes[1:])}) == holds(guard, sizes), sizes


def test_a_guard_that_whole_numbers_cannot_express_is_refused():
    with pytest.raises(UnsupportedError, match=r"only where math.log\(x.shape\[2\]\)"):
        conditions.translated(["math.log(s1) < s2"], axes_of(models.Image))
