"""Run recorded calls again, on the candidate."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Nudge, Predict, Tensors
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays, is_float, numpy_dtype
from convpipe_checks.validate import loudness, recorded_calls
from convpipe_checks.validate.recorded_calls import RecordedCall

_CLIPS = 0.03
"""Answers that differ by less may differ by the order in which a runtime rounds."""


class RememberingModel:
    """Keeps its calls, since most of those to be published are among the check's."""

    def __init__(self, predict: Predict) -> None:
        self._predict = predict
        self._calls: list[tuple[Tensors, Tensors]] = []

    def run(self, inputs: Tensors) -> Tensors:
        self._calls.append((as_arrays(inputs), outputs := as_arrays(self._predict(inputs))))
        return outputs

    def recall_or_run(self, inputs: Tensors) -> Tensors:
        for earlier, outputs in self._calls:
            if all(np.array_equal(x, inputs[name]) for name, x in earlier.items()):
                return outputs
        return self._predict(inputs)


def record_candidate(
    ctx: Context, model: Model, predict: Predict, folder: Path, names: Mapping[str, str]
) -> dict[str, Any]:
    """Save the answers in `ctx.out`, and return the recording's fields."""
    state: Tensors = {}
    answered: list[RecordedCall] = []
    wanted = recorded_calls.load(folder)
    for call in wanted:
        try:
            inputs = for_candidate(model, names, call.inputs) | state
            outputs = as_arrays(predict(as_arrays(inputs)))
        except Exception as error:
            recorded_calls.save(ctx.out, [])
            shapes = ", ".join(f"{name}{list(x.shape)}" for name, x in call.inputs.items())
            cause = " ".join(str(error).split())[-400:]
            problem = f"The candidate fails on {shapes} ({call.label}): {cause}"
            if isinstance(error, InputError) and call.made_up:  # It cannot hold such values.
                problem += (
                    "\nIf they never occur, say so with --range, or give real ones with --example."
                )
            return {"problem": problem, "failed_call": len(answered), "refused_sizes": shapes}
        answered.append(RecordedCall(label=call.label, inputs=inputs, outputs=outputs))
        state = {name: outputs[f"{name}_next"] for name in inputs if name not in names.values()}
        ctx.progress(len(answered), len(wanted))
    if silent := loudness.fault(predict, model.signature, answered[0].inputs):
        recorded_calls.save(ctx.out, [])
        return {"problem": silent}
    has_scores = recorded_calls.add_scores(ctx, model, answered)
    recorded_calls.save(ctx.out, [replace(call, inputs={}) for call in answered])
    return {"has_scores": has_scores}


def record_unclipped(
    ctx: Context,
    model: Model,
    calls: Path,
    answers: Path,
    names: Mapping[str, str],
    only: Sequence[int],
) -> tuple[int, ...]:
    """Save a quantised model's `answers`, but for `only` these calls as if it clipped nothing.

    It clips what lies beyond the values that it was calibrated on, as many made-up ones do.
    Without that, such a call still shows any other fault. Returns the calls that this changed.
    """
    wanted, answered = recorded_calls.load(calls), recorded_calls.load(answers)
    changed = []
    if ctx.backend(model).takes_nudge:
        free = replace(model, settings={**model.settings, "nudge": Nudge(unclipped=True)})
        with contextlib.suppress(Exception):  # Then its own answers stand.
            predict = ctx.open(free)
            for index in only:
                inputs = as_arrays(for_candidate(model, names, wanted[index].inputs))
                again = RecordedCall(label=wanted[index].label, inputs=inputs)
                again.outputs, own = as_arrays(predict(inputs)), answered[index].outputs
                if any(tensor_error.worst(y, own[n]) > _CLIPS for n, y in again.outputs.items()):
                    recorded_calls.add_scores(ctx, free, [again])
                    answered[index] = replace(again, inputs={})
                    changed.append(index)
    recorded_calls.save(ctx.out, answered)
    return tuple(changed)


def for_candidate(model: Model, names: Mapping[str, str], inputs: Tensors) -> Tensors:
    """The reference's inputs under the candidate's names, with zeros for its state."""
    given = {names[name]: x for name, x in inputs.items()}
    return {
        spec.name: _cast(given[spec.name], spec.dtype)
        if spec.name in given
        else np.zeros([size or 1 for size in spec.shape or ()], numpy_dtype(spec.dtype))
        for spec in model.signature.inputs
    }


def _cast(value: Array, dtype: str) -> Array:
    cast = value.astype(numpy_dtype(dtype))
    if not is_float(dtype) and not np.array_equal(cast, value):
        raise InputError(f"its {dtype} input cannot hold the reference's {value.dtype} values.")
    return cast
