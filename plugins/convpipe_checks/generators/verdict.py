"""Compare a generator's logits with the reference's, turn by turn."""

import gc
import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from convpipe import Context, Model, Nudge, Predict, Tensors, Verdict, results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array
from convpipe_checks.generators.records import Difference, Transcript, Turn
from convpipe_checks.generators.transcripts import calls_of, that_count
from convpipe_checks.validate import noise

_NUDGES = 2
_LEAST_UNEXCUSED = 2
_MOST_EXCUSED = 100
"""Beyond this many times the limit, a call is too unstable to show anything."""


def differences(
    predict: Predict, transcript: Transcript, only: Collection[str] | None = None
) -> list[Difference]:
    """With `only`, of those episodes. It stops at a call that the model does not take."""
    found: list[Difference] = []
    for index, (inputs, want) in enumerate(calls_of(transcript)):
        if only is not None and transcript.turns[index].episode not in only:
            continue
        try:
            got = that_count(inputs, predict(inputs)["logits"])
            if got.shape != want.shape:
                raise ValueError(f"its logits have the shape {got.shape}, not {want.shape}.")
        except Exception as error:
            cause = " ".join(str(error).split())[-300:]
            return [*found, Difference(turn=index, error=math.inf, failure=cause)]
        # What all tokens' logits share changes no answer, and would hide a difference.
        shared = np.median(want, axis=-1, keepdims=True)
        plain = tensor_error.errors(want, got)
        centred = tensor_error.errors(want - shared, got - np.median(got, axis=-1, keepdims=True))
        errors = np.maximum(plain, centred)
        place = np.unravel_index(errors.argmax(), errors.shape)
        worst = results.WorstElement(
            call=index,
            index=list(map(int, place)),
            reference=float(want[place]),
            candidate=float(got[place]),
        )
        largest, plain_error = float(errors[place]), float(plain.max())
        found.append(Difference(turn=index, error=largest, plain_error=plain_error, worst=worst))
    return found


def rounding(
    ctx: Context, reference: Model, transcript: Transcript, only: Collection[str], precision: str
) -> dict[str, float]:
    """For each of these episodes, the largest error that rounding explains."""
    reach = dict.fromkeys(only, 0.0)
    rng = np.random.default_rng(ctx.seed)
    coarse, fine = (noise.weight_nudger(rng, own) for own in (precision, reference.arithmetic))

    def moved(weight: Array) -> Array:
        """Vectors are stored whole. To move a rotation's frequencies would excuse its faults."""
        return (coarse if weight.squeeze().ndim > 1 else fine)(weight)

    for _ in range(_NUDGES if ctx.backend(reference).takes_nudge else 0):
        gc.collect()  # The last copy of the model may hang in a cycle.
        nudge = Nudge(weight=moved)
        nudged = replace(reference, settings={**reference.settings, "nudge": nudge})
        for one in differences(ctx.open(nudged), transcript, only):
            episode = transcript.turns[one.turn].episode
            reach[episode] = max(reach[episode], noise.MARGIN * one.error)
    return reach


def judge(
    ctx: Context,
    transcript: Transcript,
    found: Sequence[Difference],
    limit: float,
    reach: dict[str, float] | None,
) -> Verdict:
    """Without `reach`, a failure that rounding might explain is not final."""
    turns = transcript.turns
    over = [one for one in found if one.error > limit]
    near = [one.turn for one in over if one.error <= _MOST_EXCUSED * limit]
    rounded = [t for t in near if reach and found[t].error <= reach.get(turns[t].episode, 0)]
    # The user's own calls must keep the limit by the measure that holds for any model.
    excused = [t for t in rounded if turns[t].made_up or found[t].plain_error <= limit]
    if sum(min(one.error, one.plain_error) <= limit for one in found) < _LEAST_UNEXCUSED:
        excused = []
    wrong = [one for one in over if one.turn not in excused]
    worst = max(
        (one for one in found if one.turn not in excused),
        key=lambda one: one.error,
        default=found[0],
    )
    check = _as_check(transcript, worst, limit, excused)
    if reach is None and len(near) == len(over):
        check = replace(check, may_be_rounding=tuple(near))
    if wrong and len(rounded) == len(over):
        check = replace(check, passing_tolerance=float(f"{1.2 * worst.error:.2g}"))

    if wrong:
        message = _failure(turns, wrong[0], check)
        return Verdict(ctx.out, status="failed", message=message, figures=check.to_json())
    if check.unproven:
        message = "The reference's logits are the same whatever it is fed, so they prove nothing."
        return Verdict(ctx.out, status="inconclusive", message=message, figures=check.to_json())
    lines = [
        f"Same logits on {len(found) - len(excused)} calls: the largest error is "
        f"{worst.error:.2g}, and the limit {limit:g}.",
        f"Tried {'; '.join(dict.fromkeys(t.episode if t.made_up else 'your own' for t in turns))}.",
    ]
    if excused:
        lines.append(f"On {len(excused)} more, rounding alone explains the difference.")
    return Verdict(ctx.out, status="passed", message="\n".join(lines), figures=check.to_json())


def _failure(turns: Sequence[Turn], first: Difference, check: results.Check) -> str:
    turn = turns[first.turn]
    if first.failure:
        return f"The candidate fails on {turn}: {first.failure}"
    lines = [f"The logits differ by {first.error:.2g} on {turn}. The limit is {check.limit:g}."]
    if check.passing_tolerance:
        lines.append(f"Rounding alone explains it. --tolerance {check.passing_tolerance:g} passes.")
    elif turn.number:
        lines.append("Its first call was right, so look at the cache and the positions.")
    return "\n".join(lines)


def _as_check(
    transcript: Transcript, worst: Difference, limit: float, excused: list[int]
) -> results.Check:
    calls: list[Tensors] = []
    glimpses = set()
    for inputs, logits in calls_of(transcript):
        calls.append(inputs)
        glimpses.add(np.nan_to_num(logits[-1] - logits[-1, 0]).tobytes())
    proven = len(glimpses) > 1
    output = results.CheckedOutput(
        error=worst.error, limit=limit, worst=worst.worst, proven=proven, near_ties=0
    )
    return results.Check(
        error=worst.error,
        limit=limit,
        outputs={"logits": output},
        unproven=[] if proven else ["logits"],
        calls=[
            results.CheckedCall(
                inputs=str(turn),
                made_up=turn.made_up,
                shapes={name: list(x.shape) for name, x in inputs.items()},
            )
            for turn, inputs in zip(transcript.turns, calls, strict=True)
        ],
        noisy_calls=excused,
        one_size=(),
        narrowed={},
        state=(),
        repeatable=True,
        domain={name: _domain([c[name] for c in calls if name in c]) for name in calls[0]},
    )


def _domain(arrays: Sequence[Array]) -> results.InputDomain:
    sizes = [(min(axis), max(axis)) for axis in zip(*(x.shape for x in arrays), strict=True)]
    values = (min(x.min() for x in arrays).item(), max(x.max() for x in arrays).item())
    return results.InputDomain(sizes=sizes, values=values, bounds=None)
