"""Try the made-up calls on a candidate, and keep for publishing those that it gets right."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from convpipe import Context, Generator, Model, Predict, Tensors, Verdict, results
from convpipe_checks.arrays import as_arrays
from convpipe_checks.validate import replay
from convpipe_checks.verify import replaying, steady_answers, stored_calls
from convpipe_checks.verify.records import FOR_MODEL, MADE_UP, PRIVATE, CandidateCalls
from convpipe_checks.verify.stored_calls import StoredCall, StoredCalls

_ROOM_FOR_ROUNDING = 2
"""Another processor rounds differently, so a call may be this many times as far off there."""


@dataclass(frozen=True, kw_only=True)
class Names:
    """The candidate's name for each of the reference's tensors."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def store(
    ctx: Context, model: Model, predict: Predict, folder: Path, names: Names | None, limit: float
) -> results.AtDefaults | None:
    """Write `FOR_MODEL` from the `MADE_UP` in `folder`. A generator needs no names."""
    is_public = (folder / MADE_UP).exists()
    if not (file := folder / (MADE_UP if is_public else PRIVATE)).exists():
        return None
    answered = list(_answered(model, predict, stored_calls.load(file).calls, names))
    own = [_with_own_answers(call, outputs, limit) for call, outputs in answered]
    has_state = isinstance(model, Generator) or bool(model.state)
    if not has_state:  # A further call would leave its mark on it.
        own = steady_answers.only_steady(ctx, model, predict, own)
        answered = [
            (_cut_like(call, steady), outputs)
            for (call, outputs), steady in zip(answered, own, strict=True)
        ]
    stored = _with_reference_answers(answered, limit) or StoredCalls(own, are_own_answers=True)
    if not has_state:
        stored = replace(stored, calls=[call for call in stored.calls if call.answers])
    if stored.calls and is_public:
        stored_calls.save(ctx.out / FOR_MODEL, stored)
    return replaying.at_defaults(ctx, model, stored.calls)


def attach(ctx: Context, verdict: Verdict, model: Model, found: CandidateCalls) -> Verdict:
    """Put a model's calls into the folder of the stage's verdict, if that has passed."""
    if verdict.status != "passed":
        return verdict
    if (found.path / FOR_MODEL).exists():
        ctx.keep(found.path / FOR_MODEL, verdict.calls_for(model).name)
    else:
        ctx.note("No made-up call could be stored, so `verify` will check only the hashes.")
    replaying.warn_if_over(ctx, found.at_defaults)
    if isinstance(check := verdict.read_figures(), results.Check) and found.at_defaults:
        return replace(verdict, figures=replace(check, at_defaults=found.at_defaults).to_json())
    return verdict


def _answered(
    model: Model, predict: Predict, calls: Sequence[StoredCall], names: Names | None
) -> Iterator[tuple[StoredCall, Tensors]]:
    """Each call as the candidate takes it, and what it gives. The check judges what it refuses."""
    state: Tensors = {}
    for call in calls:
        outputs = None
        with contextlib.suppress(Exception):
            if names:
                inputs = replay.for_candidate(model, names.inputs, call.inputs) | state
                answers = {names.outputs[name]: one for name, one in call.answers.items()}
                call = replace(call, inputs=inputs, answers=answers)
            outputs = as_arrays(predict(as_arrays(call.inputs)))
        if outputs is None and (state or not names):
            return  # The later calls depend on this one.
        if outputs is not None:
            own = call.inputs.keys() - names.inputs.values() if names else ()
            state = {name: outputs[f"{name}_next"] for name in own}
            yield call, {name: outputs[name] for name in call.answers}


def _with_reference_answers(
    answered: Sequence[tuple[StoredCall, Tensors]], limit: float
) -> StoredCalls | None:
    calls = []
    for call, outputs in answered:
        if (error := replaying.difference(call, outputs).error) <= limit:
            calls.append(replace(call, limit=max(limit, _ROOM_FOR_ROUNDING * error)))
        else:
            calls.append(replace(call, answers={}, limit=limit))
    return StoredCalls(calls) if any(call.answers for call in calls) else None


def _with_own_answers(call: StoredCall, outputs: Tensors, limit: float) -> StoredCall:
    """A model that was judged by a metric, or on real data, may be far off on made-up inputs."""
    own = stored_calls.answers_of(outputs)
    for name, answer in call.answers.items():
        if answer.shape == outputs[name].shape:
            own[name] = replace(answer, values=answer.part_of(outputs[name]))
    return replace(call, answers=own, limit=limit)


def _cut_like(call: StoredCall, own: StoredCall) -> StoredCall:
    """The reference's answers, at the places that are left of the model's own."""
    answers = {name: call.answers[name].only_at(a.every_place) for name, a in own.answers.items()}
    return replace(call, answers=answers)
