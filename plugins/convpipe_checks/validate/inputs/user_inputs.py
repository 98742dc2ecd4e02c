"""The user's examples and data, as calls that fit a model's inputs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from convpipe import Context, Dataset, InputError, Model, TensorSpec, read_arrays, suggest
from convpipe_checks.arrays import Array, as_array, is_float, numpy_dtype
from convpipe_checks.validate.recorded_calls import RecordedCall

_BATCH = 8


def read_examples(
    ctx: Context, specs: Sequence[TensorSpec], paths: Sequence[Path]
) -> list[RecordedCall]:
    calls = []
    for path in paths:
        arrays, inputs = read_arrays(path), {}
        keys = keys_for(ctx, path, list(arrays), specs)
        for spec in specs:
            array, where = arrays[keys[spec.name]], f"'{spec.name}' in {path}"
            if not spec.takes(array.shape):
                shape = list(array.shape)
                raise InputError(f"{where} has the shape {shape}, but the model takes {spec}.")
            inputs[spec.name] = cast(array, spec, where)
        calls.append(RecordedCall(label=path.name, made_up=False, inputs=inputs))
    return calls


def some_calls(
    data: Dataset, model: Model, specs: Sequence[TensorSpec], samples: int
) -> list[RecordedCall]:
    """Batches from all over the data, since it is often sorted by class."""
    narrowed = replace(model, signature=replace(model.signature, inputs=tuple(specs)))
    fixed = next((spec.shape[0] for spec in specs if spec.shape and spec.shape[0]), None)
    size = 1 if data.whole_calls else fixed or max(1, min(_BATCH, min(samples, data.samples) // 2))
    total, wanted = -(-data.samples // size), max(2, samples // size)
    starts = (size * int(n) for n in np.linspace(0, total - 1, min(total, wanted)))
    return [
        RecordedCall(label=f"{len(batch)} from {batch.names[0]}", made_up=False, inputs=inputs)
        for start in starts
        for inputs, batch in data.calls(narrowed, size, start=start, stop=start + size)
    ]


def keys_for(
    ctx: Context, path: Path, offered: Sequence[str], specs: Sequence[TensorSpec]
) -> dict[str, str]:
    """The name of each input's array."""
    keys = {key.removesuffix(":0"): key for key in offered}
    names = {spec.name: spec.name.removesuffix(":0") for spec in specs}
    others = [key for key in keys if key not in names.values() and key != "labels"]
    if len(specs) == 1 and len(others) == 1 and names[specs[0].name] not in keys:
        return {specs[0].name: keys[others[0]]}
    for name, key in names.items():
        if key not in keys:
            advice = suggest(key, others) if any(others) else "Save one array for each input."
            raise InputError(f"{path} has no array for the input '{name}'. {advice}")
    if others:
        ctx.note(f"Ignored {', '.join(others)} in {path.name}: the model has no such input.")
    return {name: keys[key] for name, key in names.items()}


def cast(array: Array, spec: TensorSpec, where: str) -> Array:
    if (spec.dtype == "string") != (array.dtype.kind in "SU") or array.dtype.kind not in "biufcSU":
        raise InputError(f"{where} holds {array.dtype.name}, but the model takes {spec}.")
    if spec.dtype == "string":
        return as_array(array)
    with np.errstate(all="ignore"):
        result = array.astype(numpy_dtype(spec.dtype))
    if np.isnan(array).any() or (np.isinf(result) & np.isfinite(array)).any():
        raise InputError(
            f"{where} holds NaN, or a value too large for {spec.dtype}. Mend the data."
        )
    if not is_float(spec.dtype) and not np.array_equal(result, array):
        raise InputError(f"{where} holds values that do not fit {spec.dtype}. Mend the data.")
    return result
