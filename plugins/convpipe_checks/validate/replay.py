"""Run recorded calls again: on the candidate, or slightly disturbed on the reference."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Tensors
from convpipe_checks.arrays import Array, as_arrays, is_float, numpy_dtype
from convpipe_checks.validate import recorded_calls
from convpipe_checks.validate.recorded_calls import RecordedCall

_ROUNDING = {"f32": 2.0**-21, "f16": 2.0**-11, "bf16": 2.0**-8, "int8": 2.0**-8}
_JITTERS = 8


def record_candidate(
    ctx: Context, model: Model, folder: Path, names: Mapping[str, str]
) -> dict[str, Any]:
    """Save the answers in `ctx.out`, and return the recording's fields."""
    state: Tensors = {}
    answered: list[RecordedCall] = []
    predict, wanted = ctx.open(model), recorded_calls.load(folder)
    for call in wanted:
        try:
            inputs = for_candidate(model, names, call.inputs) | state
            outputs = as_arrays(predict(as_arrays(inputs)))
        except Exception as error:
            recorded_calls.save(ctx.out, [])
            shapes = ", ".join(f"{name}{list(x.shape)}" for name, x in call.inputs.items())
            cause = " ".join(str(error).split())[-400:]
            problem = f"The candidate fails on {shapes} ({call.label}): {cause}"
            return {"problem": problem, "failed_call": len(answered)}
        answered.append(RecordedCall(label=call.label, inputs=inputs, outputs=outputs))
        state = {name: outputs[f"{name}_next"] for name in inputs if name not in names.values()}
        ctx.progress(len(answered), len(wanted))
    has_scores = recorded_calls.add_scores(ctx, model, answered)
    recorded_calls.save(ctx.out, [replace(call, inputs={}) for call in answered])
    return {"has_scores": has_scores}


def for_candidate(model: Model, names: Mapping[str, str], inputs: Tensors) -> Tensors:
    """The reference's inputs under the candidate's names, with zeros for its state."""
    given = {names[name]: x for name, x in inputs.items()}
    return {
        spec.name: _cast(given[spec.name], spec.dtype)
        if spec.name in given
        else np.zeros([size or 1 for size in spec.shape or ()], numpy_dtype(spec.dtype))
        for spec in model.signature.inputs
    }


def record_noise(ctx: Context, model: Model, folder: Path, precision: str, only: list[int]) -> None:
    """Record, for each element, the farthest answer to inputs that differ by rounding alone."""
    rng, step = np.random.default_rng(ctx.seed), _ROUNDING[precision]
    predict, noisy = ctx.open(model), recorded_calls.load(folder)

    def nudged(x: Array) -> Array:
        if not is_float(x.dtype):
            return x
        return np.asarray(x * (1 + step * rng.choice([-1, 1], x.shape)), x.dtype)

    for index, call in enumerate(noisy):
        tries = [
            RecordedCall(
                label=call.label, inputs={name: nudged(x) for name, x in call.inputs.items()}
            )
            for _ in range(_JITTERS if index in only else 0)
        ]
        for attempt in tries:
            attempt.outputs = as_arrays(predict(attempt.inputs))
        if tries and call.scores:
            recorded_calls.add_scores(ctx, model, tries)
        call.outputs = _farthest(call.outputs, [attempt.outputs for attempt in tries])
        call.scores = _farthest(call.scores, [attempt.scores for attempt in tries])
        call.inputs = {}
    recorded_calls.save(ctx.out, noisy)


def _farthest(centre: Tensors, others: list[Tensors]) -> Tensors:
    far = dict(centre)
    for name, y in centre.items():
        for other in (o[name] for o in others if is_float(y.dtype) and o[name].shape == y.shape):
            with np.errstate(invalid="ignore"):
                farther = np.isfinite(other) & (np.abs(other - y) > np.abs(far[name] - y))
            far[name] = np.where(farther, other, far[name])
    return far


def _cast(value: Array, dtype: str) -> Array:
    cast = value.astype(numpy_dtype(dtype))
    if not is_float(dtype) and not np.array_equal(cast, value):
        raise InputError(f"its {dtype} input cannot hold the reference's {value.dtype} values.")
    return cast
