"""Run a model over one replica's share of a data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from convpipe import Context, InputError, Model, Tensors, TensorSpec
from convpipe_checks import gathering
from convpipe_checks.calls import Array, as_array
from convpipe_checks.userdata import _by_input, _fits, _fitted, _reshaped


def read_samples(ctx: Context, path: Path, specs: Sequence[TensorSpec]) -> tuple[Tensors, int]:
    """An array of samples for each input, and their number."""
    arrays = _by_input(ctx, path, specs)
    counts = {name: len(array) if array.ndim else 0 for name, array in arrays.items()}
    found = ", ".join(f"{name} has {count}" for name, count in counts.items())
    if not any(counts.values()):
        raise InputError(f"{path} holds no samples. Save them along the first axis.")
    if len(set(counts.values())) != 1:
        raise InputError(f"{path} must hold as many samples for each input, but {found}.")
    return arrays, max(counts.values())


def run_share(
    ctx: Context, model: Model, data: Path, index: int, replicas: int, batch_size: int
) -> tuple[int, int]:
    """Write the outputs into `ctx.out`, and return the numbers of samples and of batches."""
    specs = model.signature.inputs
    arrays, count = read_samples(ctx, data, specs)
    first, end = (min(count, count * n // replicas) for n in (index, index + 1))
    # With one axis more than the model takes, each sample is a whole call.
    whole = all(s.shape is not None and _fits(arrays[s.name].shape[1:], s) for s in specs)
    fixed = None if whole else next((s.shape[0] for s in specs if s.shape and s.shape[0]), None)
    size = 1 if whole else fixed or batch_size
    starts = range(first, end, size)
    if not starts:
        return 0, 0
    ctx.progress(0, end - first)
    predict = ctx.open(model)
    for start in starts:
        rows = np.arange(start, min(start + size, end))
        fed = np.resize(rows, fixed or len(rows))  # Repeats fill a fixed size.
        inputs = {}
        for spec in specs:
            array = arrays[spec.name]
            batch = np.asarray(array[start]) if whole else _reshaped(array[fed], spec)
            inputs[spec.name] = _fitted(batch, spec, data)
        answers = predict(inputs)
        for number, spec in enumerate(model.signature.outputs):
            output = as_array(answers[spec.name])
            output = output[None] if whole else _by_sample(spec.name, output, len(fed))
            gathering.append(ctx.out, number, output[: len(rows)])
        ctx.progress(start + len(rows) - first, end - first)
    return end - first, len(starts)


def _by_sample(name: str, output: Array, samples: int) -> Array:
    if output.shape[:1] != (samples,):
        raise InputError(
            f"The output '{name}' has the shape {list(output.shape)} for a batch of {samples}, "
            "so it has no row for each sample. Load the model without that output, or give the "
            "data one more axis in front, so that each sample is a whole call."
        )
    return output
