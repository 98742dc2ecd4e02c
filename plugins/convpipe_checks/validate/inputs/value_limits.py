"""The values that made-up inputs must keep within."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convpipe import InputError, TensorSpec
from convpipe_checks.arrays import Array, is_float, numpy_dtype
from convpipe_checks.validate.input_plan import EVERY_COLUMN, InputPlan


class Limit(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def within(self, other: "Limit") -> "Limit":
        """What both allow. If that is nothing, this one has the say."""
        both = Limit(max(self.low, other.low), min(self.high, other.high))
        return both if both.low <= both.high else self


class ValueLimits:
    """For one input: the user's range first, then the model's tables, masks and quantisers."""

    def __init__(self, spec: TensorSpec, plan: InputPlan) -> None:
        self.spec = spec
        low, high = plan.ranges.get(spec.name, (None, None))
        self.stated = _in_type(
            spec, Limit(-math.inf if low is None else low, math.inf if high is None else high)
        )
        if self.stated.low > self.stated.high:
            raise InputError(f"The model takes {spec}, which has no value in its --range.")
        self.is_mask = False
        self.columns = {EVERY_COLUMN: self.stated.within(Limit(*spec.bounds or ()))}
        uses = plan.of_kind("table", "additive mask")
        if "mask" in spec.name.lower() and not is_float(spec.dtype):
            uses += plan.of_kind("mask", "padding")  # By its use alone, it could be a count.
        uses += [] if spec.name in plan.ranges else plan.of_kind("quantised")
        for use in sorted((u for u in uses if u.input == spec.name), key=lambda u: u.column):
            self.is_mask |= use.kind == "additive mask" and use.column == EVERY_COLUMN
            own = Limit(*use.values) if use.kind in ("table", "quantised") else Limit(0, 1)
            self.columns[use.column] = self.of(use.column).within(_in_type(spec, own))

    def of(self, column: int) -> Limit:
        return self.columns.get(column, self.columns[EVERY_COLUMN])

    def known(self) -> tuple[float | None, float | None] | None:
        """The bounds of the whole input, other than those of its type."""
        widest = _in_type(self.spec, Limit())
        own = self.of(EVERY_COLUMN)
        low, high = (None if end == far else end for end, far in zip(own, widest, strict=True))
        return None if own == widest else (low, high)

    def applied(self, x: Array) -> Array:
        """Values that lie outside are folded back in, so that they still vary."""
        if x.dtype.kind in "Sc":
            return x
        x = np.array(x)
        for column, limit in self.columns.items():
            part = column_of(x, column)
            if (outside := (part < limit.low) | (part > limit.high)).any():
                part[outside] = _folded(part[outside], limit)
        if self.is_mask and is_float(x.dtype) and not np.isin(x, (0, 1)).all():
            x = x.round()
            x[..., :1] = self.of(EVERY_COLUMN).high  # A row that is all masked has no answer.
        return x


def for_inputs(specs: Sequence[TensorSpec], plan: InputPlan) -> dict[str, ValueLimits]:
    return {spec.name: ValueLimits(spec, plan) for spec in specs}


def column_of(x: Array, column: int) -> Array:
    """A view, with all of its axes."""
    return x if column == EVERY_COLUMN else x[..., column : column + 1]


def _in_type(spec: TensorSpec, limit: Limit) -> Limit:
    """Each end moved inwards, to a value that the type holds."""
    dtype = numpy_dtype(spec.dtype)
    if dtype.kind in "biu":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return Limit(math.ceil(max(limit.low, least)), math.floor(min(limit.high, most)))
    if dtype.kind != "f":
        return limit
    with np.errstate(over="ignore"):
        low, high = np.array(limit, dtype)
    return Limit(
        float(np.nextafter(low, high) if float(low) < limit.low else low),
        float(np.nextafter(high, low) if float(high) > limit.high else high),
    )


def _folded(values: Array, limit: Limit) -> Array:
    low, high = limit
    if values.dtype.kind != "f":
        return np.asarray(low + (values.astype(object) - low) % (high - low + 1), values.dtype)
    wide = values.astype(np.float64)
    if math.isfinite(span := high - low) and span:
        inside = high - np.abs(np.nan_to_num(wide - low) % (2 * span) - span)
    else:
        inside = np.where(wide < low, 2 * low - wide, 2 * high - wide)
    return np.asarray(np.clip(inside, low, high))
