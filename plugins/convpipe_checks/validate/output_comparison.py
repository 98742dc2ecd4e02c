"""Compare one output over all calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from convpipe import results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.validate.recorded_calls import RecordedCall

_NOISE_MARGIN = 8


@dataclass(frozen=True, kw_only=True)
class Series:
    """One tensor, as each model gave it on each call."""

    name: str
    want: Sequence[Array]
    got: Sequence[Array]
    scores: Sequence[Array] | None = None
    """The reference's floats behind a discrete output."""
    noise: Sequence[Array] | None = None
    """The reference's answers to inputs that differ by rounding."""


@dataclass(kw_only=True)
class OutputComparison:
    name: str
    is_float: bool
    error: float = 0.0
    """The largest over the calls that were held to the limit."""
    worst: results.WorstElement | None = None
    fault: str | None = None
    failed_calls: list[int] = field(default_factory=list)
    noisy_calls: list[int] = field(default_factory=list)
    """Made-up calls on which rounding moves the reference as far as the candidate is off."""
    near_ties: int = 0
    proven: bool = False


def compare(series: Series, calls: Sequence[RecordedCall], limit: float) -> OutputComparison:
    result = OutputComparison(name=series.name, is_float=is_float(series.want[0].dtype))
    overall = tensor_error.magnitudes_of(series.want)
    for index, (call, want, got) in enumerate(zip(calls, series.want, series.got, strict=True)):
        if mismatch := _mismatch(want, got):
            result.error, result.worst = float("inf"), None
            result.fault = f"'{series.name}' {mismatch}, on {describe(call)}."
            result.failed_calls.append(index)
            break
        errors = tensor_error.errors(want, got, overall)
        if series.scores and errors.any():
            ties = tensor_error.near_ties(want, got, series.scores[index], limit) & (errors > 0)
            result.near_ties += int(ties.sum())
            errors = np.where(ties, 0.0, errors)
        error = float(errors.max(initial=0.0))
        if error > limit and series.noise and call.made_up and result.is_float:
            noise = tensor_error.errors(want, series.noise[index], overall)
            if (errors <= np.maximum(limit, _NOISE_MARGIN * noise)).all():
                result.noisy_calls.append(index)
                continue
        if error > limit:
            result.failed_calls.append(index)
        if errors.size and (result.worst is None or error > result.error):
            place = np.unravel_index(errors.argmax(), errors.shape)
            result.error = error
            result.worst = results.WorstElement(
                call=index,
                index=[int(i) for i in place],
                reference=_shown(want[place]),
                candidate=_shown(got[place]),
            )
    if result.failed_calls and result.worst:
        result.fault = _fault(result, result.worst, calls, limit)
    result.proven = _can_fail(series, overall, limit, result.noisy_calls)
    return result


def describe(call: RecordedCall) -> str:
    shapes = ", ".join(f"{name}{list(x.shape)}" for name, x in call.inputs.items())
    return f"{shapes.replace(', ', ',').replace('],', '], ')} ({call.label})"


def _mismatch(want: Array, got: Array) -> str | None:
    if want.shape != got.shape:
        return f"has the shape {list(got.shape)}, but the reference's has {list(want.shape)}"
    if tensor_error.kind(want) != tensor_error.kind(got):
        return (
            f"holds {tensor_error.kind(got)}, but the reference's holds {tensor_error.kind(want)}"
        )
    return None


def _fault(
    result: OutputComparison,
    worst: results.WorstElement,
    calls: Sequence[RecordedCall],
    limit: float,
) -> str:
    want, got = (
        f"{value:.7g}" if isinstance(value, float) else str(value)
        for value in (worst.reference, worst.candidate)
    )
    element = f"At {worst.index} it is {got}, and the reference {want}"
    where = f"on {describe(calls[worst.call])}"
    if not result.is_float:
        return f"'{result.name}' differs. {element}, {where}."
    if np.isinf(result.error):
        return f"'{result.name}' has a NaN or an infinity on one side only. {element}, {where}."
    figures = f"is off by {result.error:.2g}, over the limit of {limit:g}"
    return f"'{result.name}' {figures}. {element}, {where}."


def _can_fail(
    series: Series, overall: tensor_error.Magnitudes, limit: float, noisy: list[int]
) -> bool:
    """Whether the candidate's answer to one input fails as the answer to another."""
    held = [index for index in range(len(series.want)) if index not in noisy]
    for one, other in permutations(held, 2):
        want, got = series.want[other], series.got[one]
        if _mismatch(want, got) is None:
            errors = tensor_error.errors(want, got, overall)
            usable = np.isfinite(want) & np.isfinite(got) if is_float(want.dtype) else True
            if ((errors > limit) & usable).any():
                return True
    return False


def _shown(value: Any) -> Any:
    item = value.item()
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return str(item) if isinstance(item, complex) else item
