"""Run recorded calls again, on the candidate."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Tensors
from convpipe_checks.arrays import Array, as_arrays, is_float, numpy_dtype
from convpipe_checks.validate import loudness, recorded_calls
from convpipe_checks.validate.recorded_calls import RecordedCall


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
    if silent := loudness.fault(predict, model.signature, answered[0].inputs):
        recorded_calls.save(ctx.out, [])
        return {"problem": silent}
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


def _cast(value: Array, dtype: str) -> Array:
    cast = value.astype(numpy_dtype(dtype))
    if not is_float(dtype) and not np.array_equal(cast, value):
        raise InputError(f"its {dtype} input cannot hold the reference's {value.dtype} values.")
    return cast
