"""The user's example and data files, as calls that fit a model's inputs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from convpipe import Context, InputError, Tensors, TensorSpec, read_arrays, suggest
from convpipe_checks.calls import Array, Call, as_array, is_float, numpy_dtype

_BATCH = 8


def read_calls(
    ctx: Context,
    specs: Sequence[TensorSpec],
    examples: Sequence[Path],
    data: Path | None,
    samples: int,
) -> list[Call]:
    calls = []
    for path in examples:
        arrays = _by_input(ctx, path, specs)
        inputs = {spec.name: _fitted(arrays[spec.name], spec, path) for spec in specs}
        calls.append(Call(label=path.name, made_up=False, inputs=inputs))
    return calls + (_batches(_by_input(ctx, data, specs), specs, data, samples) if data else [])


def _by_input(ctx: Context, path: Path, specs: Sequence[TensorSpec]) -> Tensors:
    arrays = {name.removesuffix(":0"): array for name, array in read_arrays(path).items()}
    names = {spec.name: spec.name.removesuffix(":0") for spec in specs}
    others = [key for key in arrays if key not in names.values() and key != "labels"]
    if len(specs) == 1 and len(others) == 1 and names[specs[0].name] not in arrays:
        return {specs[0].name: arrays[others[0]]}
    for name, key in names.items():
        if key not in arrays:
            advice = suggest(key, others) if any(others) else "Save one array for each input."
            raise InputError(f"{path} has no array for the input '{name}'. {advice}")
    if others:
        ctx.note(f"Ignored {', '.join(others)} in {path.name}: the model has no such input.")
    return {name: arrays[key] for name, key in names.items()}


def _batches(arrays: Tensors, specs: Sequence[TensorSpec], path: Path, samples: int) -> list[Call]:
    counts = {name: len(array) if array.ndim else 0 for name, array in arrays.items()}
    if len(set(counts.values())) != 1 or not (count := min(counts.values())):
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"{path} must hold as many samples for each input, but {found}.")
    fixed = next((spec.shape[0] for spec in specs if spec.shape and spec.shape[0]), None)
    unbatched = all(arrays[spec.name].ndim == len(spec.shape or ()) + 1 for spec in specs) and all(
        _fits(arrays[spec.name].shape[1:], spec) for spec in specs
    )
    # Spread over the file, since data is often sorted by class.
    rows = np.linspace(0, count - 1, min(count, max(samples, 2 * (fixed or 1)))).astype(int)
    size = 1 if unbatched else fixed or max(1, min(_BATCH, len(rows) // 2))
    calls = []
    for start in range(0, len(rows), size):
        chosen = rows[start : start + size]
        if fixed and not unbatched:
            chosen = np.resize(chosen, size)
        inputs = {}
        for spec in specs:
            batch = arrays[spec.name][chosen[0] if unbatched else chosen]
            inputs[spec.name] = _fitted(_reshaped(np.asarray(batch), spec), spec, path)
        label = f"{path.name}, {len(chosen)} from sample {chosen[0]}"
        calls.append(Call(label=label, made_up=False, inputs=inputs))
    return calls


def _reshaped(batch: Array, spec: TensorSpec) -> Array:
    """Flatten samples, or add and drop axes of size one. Axes are never reordered."""
    if not spec.shape or not batch.ndim or _fits(batch.shape, spec) or None in spec.shape[1:]:
        return batch
    have, want = batch.shape[1:], [size or 0 for size in spec.shape[1:]]
    same_axes = [n for n in have if n != 1] == [n for n in want if n != 1]
    if math.prod(have) == math.prod(want) and (same_axes or 1 in (len(have), len(want))):
        return batch.reshape(len(batch), *want)
    return batch


def _fits(shape: tuple[int, ...], spec: TensorSpec) -> bool:
    if spec.shape is None:
        return True
    sizes = zip(spec.shape, shape, strict=False)
    return len(shape) == len(spec.shape) and all(want in (None, have) for want, have in sizes)


def _fitted(array: Array, spec: TensorSpec, path: Path) -> Array:
    where = f"'{spec.name}' in {path}"
    if not _fits(array.shape, spec):
        raise InputError(f"{where} has the shape {list(array.shape)}, but the model takes {spec}.")
    if (spec.dtype == "string") != (array.dtype.kind in "SU") or array.dtype.kind not in "biufcSU":
        raise InputError(f"{where} holds {array.dtype.name}, but the model takes {spec}.")
    if spec.dtype == "string":
        return as_array(array)
    with np.errstate(all="ignore"):
        cast = array.astype(numpy_dtype(spec.dtype))
    if np.isnan(array).any() or (np.isinf(cast) & np.isfinite(array)).any():
        raise InputError(
            f"{where} holds NaN, or a value too large for {spec.dtype}. Mend the data."
        )
    if not is_float(spec.dtype) and not np.array_equal(cast, array):
        raise InputError(f"{where} holds values that do not fit {spec.dtype}. Mend the data.")
    return cast
