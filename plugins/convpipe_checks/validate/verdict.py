"""From two recordings to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from convpipe import Signature, results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import is_float
from convpipe_checks.pairing import Pairs
from convpipe_checks.validate import recorded_calls
from convpipe_checks.validate.output_comparison import OutputComparison, Series, compare
from convpipe_checks.validate.recorded_calls import RecordedCall
from convpipe_checks.validate.recording import Recording

_LARGE_CALL = 1 << 20
_ENOUGH_ANSWERS = 64
_ASK_FOR_DATA = "Give real inputs with 'example' or 'data' (--example, --data)."


@dataclass(frozen=True)
class Judgement:
    status: Literal["passed", "failed", "inconclusive"]
    message: str
    result: results.Result | None = None


def judge(
    signature: Signature,
    pairs: Pairs,
    expected: Recording | None,
    actual: Recording | None,
    noise: Recording | None,
    limit: float,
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
    noisy = recorded_calls.load(noise.path) if noise else None
    series = list(_series(signature, pairs, want, got, noisy))
    compared = [compare(one, want, limit) for one in series]
    check = _check(compared, want, limit, expected, pairs)

    if failed := [result for result in compared if result.fault]:
        if noise is None and expected.repeatable and _may_be_rounding(failed, want):
            doubtful = sorted({index for one in failed for index in one.failed_calls})
            check = replace(check, may_be_rounding=tuple(doubtful))
        faults = [str(result.fault) for result in failed[:3]]
        return Judgement("failed", "\n".join([*faults, *_swaps(series, failed, limit)]), check)
    if doubt := _doubt(signature, compared, want, expected.has_scores and actual.has_scores):
        return Judgement("inconclusive", f"{doubt} {_ASK_FOR_DATA}", check)
    return Judgement("passed", _summary(check), check)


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
        worst = max(check.outputs.values(), key=lambda output: output.error).worst
    index = worst.call if worst else actual.failed_call if actual else 0
    inputs = recorded_calls.load(expected.path)[index].inputs
    batch = {len(x) if x.ndim else 0 for x in inputs.values()}
    free = all(spec.shape and spec.shape[0] is None for spec in signature.inputs)
    large = sum(x.nbytes for x in inputs.values()) > _LARGE_CALL
    if free and large and worst and worst.index and len(batch) == 1 and (size := batch.pop()) > 2:
        row = worst.index[0] % size
        inputs = {name: x[[row, row - 1]] for name, x in inputs.items()}
    recorded_calls.save_example(folder, inputs)


def _series(
    signature: Signature,
    pairs: Pairs,
    want: list[RecordedCall],
    got: list[RecordedCall],
    noisy: list[RecordedCall] | None,
) -> Iterator[Series]:
    for name in (spec.name for spec in signature.outputs):
        theirs = pairs.outputs[name]
        scores = [call.scores[name] for call in want] if name in want[0].scores else None
        yield Series(
            name=name,
            want=[call.outputs[name] for call in want],
            got=[call.outputs[theirs] for call in got],
            scores=scores,
            noise=[call.outputs[name] for call in noisy] if noisy else None,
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
                    name=f"the floats behind {name}",
                    want=scores,
                    got=[layout for layout in layouts if layout is not None],
                    noise=[call.scores[name] for call in noisy] if noisy else None,
                )


def _may_be_rounding(failed: Sequence[OutputComparison], want: Sequence[RecordedCall]) -> bool:
    indices = {index for result in failed for index in result.failed_calls}
    finite = all(result.is_float and np.isfinite(result.error) for result in failed)
    return finite and all(want[i].made_up for i in indices) and len(want) - len(indices) >= 2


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


def _doubt(
    signature: Signature,
    compared: Sequence[OutputComparison],
    want: Sequence[RecordedCall],
    has_scores: bool,
) -> str | None:
    """Why agreement on these calls shows too little, if it does."""
    if not any(y.size for call in want for y in call.outputs.values()):
        return "Every output was empty, on every input that was tried."
    floats = [result for result in compared if result.is_float]
    if not any(result.proven for result in floats or compared):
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


def _check(
    compared: Sequence[OutputComparison],
    want: Sequence[RecordedCall],
    limit: float,
    expected: Recording,
    pairs: Pairs,
) -> results.Check:
    return results.Check(
        error=max(one.error for one in compared),
        limit=limit,
        outputs={
            one.name: results.CheckedOutput(
                error=one.error,
                limit=limit if one.is_float else 0,
                worst=one.worst,
                proven=one.proven,
                near_ties=one.near_ties,
            )
            for one in compared
        },
        unproven=[one.name for one in compared if not one.proven],
        calls=[
            results.CheckedCall(
                inputs=call.label,
                made_up=call.made_up,
                shapes={name: list(x.shape) for name, x in call.inputs.items()},
            )
            for call in want
        ],
        noisy_calls=sorted({index for one in compared for index in one.noisy_calls}),
        one_size=expected.one_size,
        narrowed=pairs.narrowed,
        state=pairs.state,
        repeatable=expected.repeatable,
    )


def _summary(check: results.Check) -> str:
    held = len(check.calls) - len(check.noisy_calls)
    lines = [
        f"Same answers on {held} calls: the largest error is {check.error:.2g}, "
        f"and the limit {check.limit:g}."
    ]
    if noisy := len(check.noisy_calls):
        lines.append(
            f"On {noisy} more, with made-up inputs, rounding alone explains the difference."
        )
    if check.unproven:
        lines.append(f"Unproven, since they never varied: {', '.join(check.unproven)}.")
    if check.one_size:
        lines.append(f"The reference took just one size of {', '.join(check.one_size)}.")
    return "\n".join(lines)
