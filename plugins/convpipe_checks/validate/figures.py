"""What a comparison found, as a result and in words."""

import math
from collections.abc import Sequence

from convpipe import results
from convpipe_checks.pairing import Pairs
from convpipe_checks.validate import domain
from convpipe_checks.validate.output_comparison import OutputComparison, excused_calls
from convpipe_checks.validate.recorded_calls import RecordedCall
from convpipe_checks.validate.recording import Recording

_OTHER_ANSWERS = 0.1
"""An error from which on two answers are plainly not the same."""


def as_check(
    compared: Sequence[OutputComparison],
    want: Sequence[RecordedCall],
    limit: float,
    expected: Recording,
    pairs: Pairs,
    clipped: tuple[int, ...],
) -> results.Check:
    noisy = sorted(excused_calls(compared))
    held = [call for index, call in enumerate(want) if index not in (*noisy, *clipped)]
    floats = (one for one in compared if one.is_float and not one.is_logits)
    excused = [one.errors[i] for one in floats for i in one.noisy_calls if i not in clipped]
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
        noisy_calls=[index for index in noisy if index not in clipped],
        noisy_error=max(filter(math.isfinite, excused), default=0.0),
        clipped_calls=clipped,
        one_size=expected.one_size,
        narrowed=pairs.narrowed,
        state=pairs.state,
        repeatable=expected.repeatable,
        domain=domain.of_calls(held, expected.bounds),
        conditions=pairs.conditions,
    )


def summary(check: results.Check) -> str:
    held = len(check.calls) - len(check.noisy_calls) - len(check.clipped_calls)
    lines = [
        f"Same answers on {held} calls: the largest error is {check.error:.2g}, "
        f"and the limit {check.limit:g}.",
        domain.in_one_line(check),
    ]
    if noisy := len(check.noisy_calls):
        lines.append(
            f"On {noisy} more, with made-up inputs, rounding alone explains the difference."
        )
    if clipped := len(check.clipped_calls):
        lines.append(
            f"On {clipped} more, made-up values lie beyond what the candidate was calibrated for. "
            "It is right there only with its clipping taken out."
        )
    if check.unproven:
        lines.append(f"Unproven, since they never varied: {', '.join(check.unproven)}.")
    if check.one_size:
        lines.append(f"The reference took just one size of {', '.join(check.one_size)}.")
    return "\n".join(lines)


def far_off_warning(check: results.Check) -> str | None:
    """Rounding that large could hide any fault, and is no use to the model's callers either."""
    if check.noisy_error <= max(_OTHER_ANSWERS, check.limit):
        return None
    return (
        f"On {len(check.noisy_calls)} of {len(check.calls)} calls, the answers differ by up to "
        f"{check.noisy_error:.2g}. Rounding explains that, so they were left out of the verdict. "
        "If your inputs may lie outside those that it lists, check with --data."
    )
