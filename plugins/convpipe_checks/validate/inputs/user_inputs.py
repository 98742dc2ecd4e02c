"""The user's examples and data, as calls that fit a model's inputs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from convpipe import Context, Dataset, InputError, Model, TensorSpec, read_arrays
from convpipe_checks.data.fitting import cast, keys_for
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
