"""From two recordings to a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from convpipe import Model, Signature, TensorSpec, results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import as_real, is_float
from convpipe_checks.pairing import Pairs
from convpipe_checks.validate import (
    domain,
    figures,
    logits,
    noise,
    recorded_calls,
)
from convpipe_checks.validate.output_comparison import (
    Limits,
    OutputComparison,
    Series,
    compare,
    excused_calls,
)
from convpipe_checks.validate.recorded_calls import RecordedCall
from convpipe_checks.validate.recording import Recording

_LARGE_CALL = 1 << 20
_ENOUGH_ANSWERS = 64
_HELD_SHARE = 0.25
_LEAST_WHOLE = 2
"""This many calls must pass with no excuse at all."""
_BEYOND_ROUNDING = 100
"""Nothing is measured if a call that must be held is this many times over the limit."""
_MEASURED_UNDER_THE_LIMIT = 6
_ASK_FOR_DATA = "Give real inputs with --data or --example."


@dataclass(frozen=True)
class Judgement:
    status: Literal["passed", "failed", "inconclusive"]
    message: str
    result: results.Result | None = None


@dataclass(frozen=True, kw_only=True)
class CloserLook:
    """What was recorded because the first two recordings left a doubt."""

    noise: Recording | None = None
    expected_logits: Recording | None = None
    actual_logits: Recording | None = None
    may_clip: bool = False
    """Whether the candidate is quantised, and so need not take every made-up value."""
    holds_every_call: bool = False
    """Whether the made-up calls count as the user's own, which rounding never excuses."""


def judge(
    reference: Model,
    pairs: Pairs,
    expected: Recording | None,
    actual: Recording | None,
    limits: Limits,
    closer: CloserLook,
) -> Judgement:
    if pairs.fault or expected is None:
        return Judgement("failed", pairs.fault or "Nothing was compared.")
    if expected.problem or actual is None:
        cause = f"The reference took none of the made-up inputs: {expected.problem}"
        return Judgement("inconclusive", f"{cause}\n{_ASK_FOR_DATA}")
    if not expected.repeatable and not pairs.state:
        return Judgement(
            "failed",
            "The reference answered the same input differently twice, so it is stateful or random. "
            "The candidate carries no state. Turn off its training switches with constants "
            "(--const), or make the state an input NAME and an output NAME_next.",
            results.UnrepeatableReference(repeatable=False),
        )
    if actual.problem:
        return Judgement("failed", actual.problem)

    want, got = recorded_calls.load(expected.path), recorded_calls.load(actual.path)
    if closer.holds_every_call:
        want = [replace(call, lifelike=True) for call in want]
    _read_as_real(reference.quantized, pairs, want, got)
    signature = reference.signature
    series = [*_series(signature, pairs, want, got), *_logit_series(pairs, closer)]
    series += _state_series(pairs, want, got)
    if closer.noise:
        series = _with_noise(series, closer.noise)
        if not closer.noise.nudged_weights:  # The inputs alone show too little of the rounding.
            limits = replace(limits, unmeasured=limits.limit)
    compared = _compare_all(series, want, limits, excuses=True)
    if not _enough_held(compared, want):
        compared = _compare_all(series, want, limits, excuses=False)
    clipped = actual.unclipped or ()
    check = figures.as_check(compared, want, limits.limit, expected, pairs, clipped)
    failed = [result for result in compared if result.fault]
    made_up = sorted({i for one in failed for i in one.failed_calls if want[i].made_up})
    if closer.may_clip and actual.unclipped is None and expected.repeatable and made_up:
        check = replace(check, may_be_clipping=tuple(made_up))
    if closer.noise is None and expected.repeatable and _may_be_rounding(failed, want, limits):
        check = replace(check, may_be_rounding=_doubtful_calls(compared, limits))
        if closer.expected_logits is None and not pairs.state:
            check = replace(check, saturated=_saturated(series, compared, limits))

    is_rounding = all(one.explained_calls.issuperset(one.failed_calls) for one in failed)
    if clipped and is_rounding and len(want) - len({*clipped, *check.noisy_calls}) < _LEAST_WHOLE:
        cause = "Nearly all made-up inputs lie beyond what the candidate was calibrated for."
        return Judgement("inconclusive", f"{cause} {_ASK_FOR_DATA}", check)
    if failed:
        repeats = {noise.behind(result.name) for result in failed if result.is_float}
        lines = [
            *[str(result.fault) for result in failed if result.name not in repeats][:3],
            *_swaps(series, failed, limits.limit),
            *domain.range_advice(want, {i for result in failed for i in result.failed_calls}),
        ]
        if is_rounding:
            tolerance = _rounded_up(_least_tolerance(failed, want))
            check = replace(check, passing_tolerance=tolerance)
            advice = (
                f"If that is close enough for you, pass --tolerance {tolerance:g}."
                if tolerance
                else "No tolerance passes that. Judge the candidate by a metric, with `evaluate`."
            )
            if tolerance and tolerance < check.error:
                advice += (
                    " The made-up calls that are further off are then left out of the verdict."
                )
            lines.append(f"Rounding alone moves the reference as far. {advice}")
        return Judgement("failed", "\n".join(lines), check)
    if doubt := _doubt(signature, compared, want, expected.has_scores and actual.has_scores):
        return Judgement("inconclusive", f"{doubt} {_ASK_FOR_DATA}", check)
    return Judgement("passed", figures.summary(check), check)


def save_worst_call(
    folder: Path,
    signature: Signature,
    expected: Recording,
    actual: Recording | None,
    judgement: Judgement,
) -> None:
    """For `diagnose`. Of a large batch it keeps two samples, the worst first."""
    worst = None
    if isinstance(check := judgement.result, results.Check):
        # Where only the floats behind an output differ, the outputs may show nothing.
        own = (check.outputs[spec.name] for spec in signature.outputs if spec.name in check.outputs)
        wrong = [output for output in own if output.error > output.limit]
        worst = max(wrong or check.outputs.values(), key=lambda output: output.error).worst
    index = worst.call if worst else actual.failed_call if actual else 0
    inputs = recorded_calls.load(expected.path)[index].inputs
    batch = {len(x) if x.ndim else 0 for x in inputs.values()}
    free = all(spec.shape and spec.shape[0] is None for spec in signature.inputs)
    large = sum(x.nbytes for x in inputs.values()) > _LARGE_CALL
    if free and large and worst and worst.index and len(batch) == 1 and (size := batch.pop()) > 2:
        row = worst.index[0] % size
        inputs = {name: x[[row, row - 1]] for name, x in inputs.items()}
    recorded_calls.save_example(folder, inputs)


def _read_as_real(
    steps: Mapping[str, tuple[float, int]],
    pairs: Pairs,
    want: list[RecordedCall],
    got: list[RecordedCall],
) -> None:
    """Only where both sides give the same type. Another type is a fault, and is to show."""
    types = {n: (want[0].outputs[n].dtype, got[0].outputs[pairs.outputs[n]].dtype) for n in steps}
    ours = {name: steps[name] for name, (one, other) in types.items() if one == other}
    theirs = {pairs.outputs[name]: step for name, step in ours.items()}
    for calls, own in ((want, ours), (got, theirs)):
        for call in calls:
            call.outputs = as_real(call.outputs, own)


def _series(
    signature: Signature,
    pairs: Pairs,
    want: list[RecordedCall],
    got: list[RecordedCall],
) -> Iterator[Series]:
    for name in (spec.name for spec in signature.outputs):
        theirs = pairs.outputs[name]
        scores = [call.scores[name] for call in want] if name in want[0].scores else None
        yield Series(
            name=name,
            want=[call.outputs[name] for call in want],
            got=[call.outputs[theirs] for call in got],
            scores=scores,
        )
        # Beside a float output, scores are needed only to tell ties.
        only_discrete = not any(is_float(spec.dtype) for spec in signature.outputs)
        if scores and only_discrete and theirs in got[0].scores:
            pairs_of_scores = zip(scores, got, strict=True)
            layouts = [
                tensor_error.aligned(ours, call.scores[theirs]) for ours, call in pairs_of_scores
            ]
            if all(layout is not None for layout in layouts):
                yield Series(
                    name=noise.behind(name),
                    want=scores,
                    got=[layout for layout in layouts if layout is not None],
                )


def _state_series(pairs: Pairs, want: list[RecordedCall], got: list[RecordedCall]) -> list[Series]:
    """A fault in a long or slow memory would reach the outputs only after the last call."""
    return [
        Series(
            name=name,
            want=[call.outputs[name] for call in want],
            got=[call.outputs[name] for call in got],
        )
        for name in (f"{state}_next" for state in pairs.state)
        if name in want[0].outputs
    ]


def _logit_series(pairs: Pairs, closer: CloserLook) -> Iterator[Series]:
    if not (closer.expected_logits and closer.actual_logits):
        return
    recordings = (closer.expected_logits, closer.actual_logits)
    calls = list(zip(*(recorded_calls.load(one.path) for one in recordings), strict=True))
    for name, theirs in pairs.outputs.items():
        want, got = [], []
        for expected, actual in calls:
            a, b = expected.outputs.get(name), actual.outputs.get(theirs)
            if a is None or b is None or a.shape != b.shape:
                a = b = np.zeros(0)
            want.append(a)
            got.append(logits.without_fills(a, b))
        if any(a.size for a in want):
            yield Series(name=noise.behind(name), want=want, got=got, logits_of=name)


def _with_noise(series: Sequence[Series], recording: Recording) -> list[Series]:
    calls = list(enumerate(recorded_calls.load(recording.path)))
    return [
        replace(
            one,
            moved={i: call.outputs[one.name] for i, call in calls if one.name in call.outputs},
            reshaped={index for index, name in recording.reshaped if name == one.name},
        )
        for one in series
    ]


def _compare_all(
    series: Sequence[Series], want: Sequence[RecordedCall], limits: Limits, *, excuses: bool
) -> list[OutputComparison]:
    behind = {one.logits_of: compare(one, want, limits) for one in series if one.logits_of}
    cleared = {name: result.explained_calls for name, result in behind.items()}
    outputs = [
        compare(one, want, limits, cleared=cleared.get(one.name, ()), excuses=excuses)
        for one in series
        if not one.logits_of
    ]
    return [*outputs, *behind.values()]


def _least_held(want: Sequence[RecordedCall]) -> int:
    return max(_LEAST_WHOLE, math.ceil(_HELD_SHARE * len(want)))


def _enough_held(compared: Sequence[OutputComparison], want: Sequence[RecordedCall]) -> bool:
    outputs = [one for one in compared if not one.is_logits]
    excused = excused_calls(compared)
    by_samples = all(one.held >= _least_held(want) for one in outputs)
    return not excused or (by_samples and len(want) - len(excused) >= _LEAST_WHOLE)


def _least_tolerance(failed: Sequence[OutputComparison], want: Sequence[RecordedCall]) -> float:
    """What the calls that are never excused need: the user's own, and enough of the others."""
    errors = [max((one.errors[index] for one in failed), default=0.0) for index in range(len(want))]
    own = (error for error, call in zip(errors, want, strict=True) if not call.is_excusable)
    return max([*own, *sorted(errors)[: _least_held(want)]])


def _may_be_rounding(
    failed: Sequence[OutputComparison], want: Sequence[RecordedCall], limits: Limits
) -> bool:
    is_rare = len({i for one in failed for i in one.failed_calls}) <= _HELD_SHARE * len(want)
    return is_rare or _least_tolerance(failed, want) < min(1, _BEYOND_ROUNDING * limits.limit)


def _doubtful_calls(compared: Sequence[OutputComparison], limits: Limits) -> tuple[int, ...]:
    """Those that failed, and the worst of those that pass only if rounding explains them."""
    failed = {index for one in compared for index in one.failed_calls}
    errors = [max(call) for call in zip(*(one.errors for one in compared), strict=True)]
    close = (i for i, error in enumerate(errors) if error > limits.unmeasured and i not in failed)
    worst = sorted(close, key=lambda index: -errors[index])[:_MEASURED_UNDER_THE_LIMIT]
    return tuple(sorted({*failed, *worst}))


def _saturated(
    series: Sequence[Series], compared: Sequence[OutputComparison], limits: Limits
) -> tuple[str, ...]:
    return tuple(
        one.name
        for one, result in zip(series, compared, strict=True)
        if logits.are_probabilities(one.want)
        and (
            result.fault
            or not result.proven
            or logits.may_hide_an_error(one.want, one.got, limits.unmeasured)
        )
    )


def _rounded_up(needed: float) -> float | None:
    """The next of 1, 2 and 5 times a power of ten, if a tolerance can be that large."""
    round_numbers = (float(f"{digit}e{power}") for power in range(-9, 0) for digit in (1, 2, 5))
    return next((number for number in round_numbers if number >= needed), None)


def _swaps(series: Sequence[Series], failed: Sequence[OutputComparison], limit: float) -> list[str]:
    wrong = [one for one in series if one.name in {result.name for result in failed}]
    for one in wrong:
        for other in (other for other in wrong if other is not one):
            if all(
                tensor_error.worst(a, b) <= limit for a, b in zip(other.want, one.got, strict=True)
            ):
                return [
                    f"The outputs are swapped: '{one.name}' holds the values of '{other.name}'."
                ]
    return []


def _is_always_empty(spec: TensorSpec) -> bool:
    return spec.shape is not None and 0 in spec.shape and None not in spec.shape


def _doubt(
    signature: Signature,
    compared: Sequence[OutputComparison],
    want: Sequence[RecordedCall],
    has_scores: bool,
) -> str | None:
    """Why agreement on these calls shows too little, if it does."""
    if all(map(_is_always_empty, signature.inputs)):
        return None  # It has only one answer, which was compared.
    if not any(y.size for call in want for y in call.outputs.values()):
        if all(map(_is_always_empty, signature.outputs)):
            return None
        return "Every output was empty, on every input that was tried."
    floats = [result for result in compared if result.is_float]
    if not any(result.proven for result in floats or compared):
        if excused := excused_calls(compared):
            return (
                f"On {len(excused)} of {len(want)} calls, rounding alone moves the answers over "
                "the limit. The others are too alike to show that a wrong model would fail."
            )
        return (
            f"The {'float ' if floats and len(floats) < len(compared) else ''}outputs did not vary "
            f"over {len(want)} calls, so a wrong model would have passed too."
        )
    if not floats and (want[0].scores or not has_scores):
        # The first call was made twice.
        real = [call for call in want[:-1] if not call.made_up]
        answers = sum(len(np.atleast_1d(c.outputs[signature.outputs[0].name])) for c in real)
        if answers < _ENOUGH_ANSWERS:
            return (
                "All outputs are discrete, and the floats behind them could not be compared. "
                f"That takes at least {_ENOUGH_ANSWERS} real samples."
            )
    return None
