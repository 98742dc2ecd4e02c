"""Choose the calls to publish, and store the reference's answers to them."""

from dataclasses import replace

import numpy as np

from convpipe import Context, Model
from convpipe_checks.arrays import Array, as_arrays
from convpipe_checks.validate.inputs.trials import Trials, elements, sizes_of
from convpipe_checks.validate.recorded_calls import RecordedCall
from convpipe_checks.verify import stored_calls
from convpipe_checks.verify.records import MADE_UP, PRIVATE
from convpipe_checks.verify.stored_calls import StoredCall, StoredCalls

_MOST_CALLS, _MOST_LARGE_CALLS = 5, 3
_LARGEST_INPUT = stored_calls.MOST_BYTES // 4
_PERIOD = 2039
"""A prime number of values, few enough for the compression to see them repeat."""


def record(ctx: Context, model: Model, trials: Trials, *, has_state: bool) -> None:
    """Write `MADE_UP`, if there are any calls. `trials` must never have seen the user's data."""
    assert not trials.example
    calls = _small_enough(trials)
    if has_state:  # Only these calls may leave their mark on it.
        fresh = ctx.open(model)
        calls = [replace(c, outputs=as_arrays(fresh(as_arrays(c.inputs)))) for c in calls]
    save(ctx, model, calls, has_state=has_state)


def save(ctx: Context, model: Model, calls: list[RecordedCall], *, has_state: bool) -> None:
    """Write `MADE_UP` from as many of these calls as there is room for."""
    stored = [_as_stored(call, model) for call in calls]
    groups = [stored] if has_state else [[call] for call in stored]
    if fitting := list(stored_calls.that_fit(groups)):
        stored_calls.save(ctx.out / MADE_UP, StoredCalls(fitting))


def record_private(ctx: Context, model: Model, call: RecordedCall) -> None:
    if not (ctx.out / MADE_UP).exists():
        stored_calls.save(ctx.out / PRIVATE, StoredCalls([_as_stored(call, model)]))


def _as_stored(call: RecordedCall, model: Model) -> StoredCall:
    outputs = {spec.name: call.outputs[spec.name] for spec in model.signature.outputs}
    answers = {
        name: replace(answer, step=model.quantized.get(name))
        for name, answer in stored_calls.answers_of(outputs).items()
    }
    return StoredCall(label=call.label, inputs=call.inputs, answers=answers)


def _small_enough(trials: Trials) -> list[RecordedCall]:
    """The smallest calls, those of new sizes first. One on a threshold is too fragile."""
    usable = (call for call in trials.calls if not call.exact)
    by_size = sorted(usable, key=lambda call: elements(sizes_of(call.inputs)))
    first_of_size = {repr(sizes_of(call.inputs)): call for call in reversed(by_size)}
    by_size.sort(key=lambda call: first_of_size[repr(sizes_of(call.inputs))] is not call)
    chosen: list[RecordedCall] = []
    room = stored_calls.MOST_BYTES * 3 // 4
    for call in by_size[:_MOST_CALLS]:
        size = sum(x.nbytes for x in call.inputs.values())
        if size <= min(room, _LARGEST_INPUT):
            room -= size
            chosen.append(call)
        elif len(chosen) < _MOST_LARGE_CALLS:
            inputs = trials.confined({name: _repeating(x) for name, x in call.inputs.items()})
            chosen += filter(None, [trials.answered(inputs, f"{call.label}, repeating")])
    return chosen


def _repeating(x: Array) -> Array:
    """Noise does not compress. A short stretch of it, over and over, does."""
    return np.resize(x.ravel()[:_PERIOD], x.shape) if x.nbytes > _LARGEST_INPUT // 8 else x
