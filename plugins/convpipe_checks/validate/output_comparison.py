"""Compare one output over all calls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from convpipe import results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.validate import noise
from convpipe_checks.validate.recorded_calls import RecordedCall

_ALL_PAIRS = 16
_UNEXPLAINED = 1.5
"""An error under the limit fails if it is this many times what rounding explains on its call."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    limit: float
    unmeasured: float
    """An error between this and the limit passes only if rounding may have caused it."""
    logits_margin: float = 1.0
    """Logits fail only if they are this many times as far off as rounding explains."""


@dataclass(frozen=True, kw_only=True)
class Series:
    """One tensor, as each model gave it on each call."""

    name: str
    want: Sequence[Array]
    got: Sequence[Array]
    scores: Sequence[Array] | None = None
    """The reference's floats behind a discrete output."""
    logits_of: str | None = None
    """The output whose logits these are. They are empty where they are out of reach."""
    moved: Mapping[int, Array] = field(default_factory=dict)
    """How far rounding moves the reference's answer, on the calls where that was measured."""
    reshaped: Collection[int] = ()
    """The calls on which rounding changes the shape of the reference's answer."""


@dataclass(kw_only=True)
class OutputComparison:
    name: str
    is_float: bool
    is_logits: bool = False
    errors: list[float] = field(default_factory=list)
    """The largest of each call."""
    error: float = 0.0
    """The largest over the calls that were held to the limit."""
    worst: results.WorstElement | None = None
    fault: str | None = None
    failed_calls: list[int] = field(default_factory=list)
    explained_calls: set[int] = field(default_factory=set)
    """The measured calls on which rounding moves the reference as far as the candidate is off."""
    noisy_calls: list[int] = field(default_factory=list)
    """Those of them that are over the limit, and excused."""
    held: float = 0.0
    """How many calls were held to the limit. An excused one counts by its samples within it."""
    near_ties: int = 0
    proven: bool = False


def compare(
    series: Series,
    calls: Sequence[RecordedCall],
    limits: Limits,
    *,
    cleared: Collection[int] = (),
    excuses: bool = True,
) -> OutputComparison:
    """On the `cleared` calls, rounding explains the error of the logits behind this output."""
    result = OutputComparison(name=series.name, is_float=is_float(series.want[0].dtype))
    overall = tensor_error.magnitudes_of(series.want)
    if series.logits_of:  # Their difference is the probabilities' relative error.
        overall, result.is_logits = tensor_error.Magnitudes(1.0), True
    for index, (call, want, got) in enumerate(zip(calls, series.want, series.got, strict=True)):
        mismatch = _mismatch(want, got)
        errors = np.full((), np.inf) if mismatch else tensor_error.errors(want, got, overall)
        if series.scores and not mismatch and errors.any():
            ties = tensor_error.near_ties(want, got, series.scores[index], limits.limit)
            result.near_ties += int((ties & (errors > 0)).sum())
            errors = np.where(ties, 0.0, errors)
        result.errors.append(error := float(errors.max(initial=0.0)))

        allowed, moved, is_faint = limits.limit, series.moved.get(index), False
        alike = want.ndim == got.ndim and tensor_error.kind(want) == tensor_error.kind(got)
        if alike and (index in series.reshaped or index in cleared):
            result.explained_calls.add(index)
        elif not mismatch and moved is not None and moved.shape == want.shape:
            reaches = noise.reach(want, moved, overall)
            if noise.explains(errors, reaches, allowed if error > allowed else allowed / 10):
                result.explained_calls.add(index)
            if series.logits_of:
                is_faint = noise.explains(errors, limits.logits_margin * reaches, allowed)
            explicable = _UNEXPLAINED * float(reaches.max(initial=0))
            allowed = min(allowed, max(limits.unmeasured, explicable))
        if error > allowed:
            # The user's own inputs are never excused, but logits are no output of theirs.
            excusable = index in result.explained_calls and (call.is_excusable or series.logits_of)
            if (excuses and excusable) or (is_faint and error > limits.limit):
                result.noisy_calls.append(index)
                result.held += _share_within(errors, allowed)
                continue
            result.failed_calls.append(index)
        result.held += 1
        if result.failed_calls and result.failed_calls[-1] != index:
            continue

        first_failure = result.failed_calls == [index]
        if errors.size and (
            first_failure or error > result.error or not (result.worst or result.fault)
        ):
            result.error = error
            result.worst = None if mismatch else _worst(index, want, got, errors)
            if result.worst and result.failed_calls:
                result.fault = _fault(result, result.worst, call, allowed, limits.limit)
            elif mismatch:
                result.fault = f"'{series.name}' {mismatch}, on {describe(call)}."
    result.proven = _can_fail(series, overall, limits.limit, result.noisy_calls)
    return result


def excused_calls(compared: Sequence[OutputComparison]) -> set[int]:
    """Those on which rounding excused an output. Logits are none."""
    return {index for one in compared if not one.is_logits for index in one.noisy_calls}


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


def _share_within(errors: Array, limit: float) -> float:
    samples = np.atleast_1d(errors)
    return float((samples.reshape(len(samples), -1).max(1) <= limit).mean()) if errors.size else 0.0


def _worst(call: int, want: Array, got: Array, errors: Array) -> results.WorstElement:
    place = np.unravel_index(errors.argmax(), errors.shape)
    return results.WorstElement(
        call=call,
        index=[int(i) for i in place],
        reference=_shown(want[place]),
        candidate=_shown(got[place]),
    )


def _fault(
    result: OutputComparison,
    worst: results.WorstElement,
    call: RecordedCall,
    allowed: float,
    limit: float,
) -> str:
    want, got = (
        f"{value:.7g}" if isinstance(value, float) else str(value)
        for value in (worst.reference, worst.candidate)
    )
    element = f"At {worst.index} it is {got}, and the reference {want}"
    where = f"on {describe(call)}"
    if not result.is_float:
        return f"'{result.name}' differs. {element}, {where}."
    if np.isinf(result.error):
        return f"'{result.name}' has a NaN or an infinity on one side only. {element}, {where}."
    figures = f"is off by {result.error:.2g}, over the limit of {limit:g}"
    if result.error <= limit:
        figures = f"is off by {result.error:.2g}, and rounding explains at most {allowed:.2g}"
    return f"'{result.name}' {figures}. {element}, {where}."


def _can_fail(
    series: Series, overall: tensor_error.Magnitudes, limit: float, noisy: list[int]
) -> bool:
    """Whether the candidate's answer to one input fails as the answer to another."""
    held = [index for index in range(len(series.want)) if index not in noisy]
    alike = sorted(held, key=lambda index: series.want[index].shape)
    for one, other in (*permutations(held[:_ALL_PAIRS], 2), *pairwise(alike)):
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
