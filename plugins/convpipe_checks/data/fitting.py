"""Fit raw samples to a model's inputs, or name the sample that does not fit."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from convpipe import Context, InputError, Samples, TensorSpec, suggest
from convpipe_checks.arrays import Array, as_array, is_float, numpy_dtype
from convpipe_checks.data.options import Options


class Fitter:
    def __init__(
        self,
        ctx: Context,
        path: Path,
        specs: Sequence[TensorSpec],
        options: Options,
        first: Samples,
    ) -> None:
        self.specs, self.options = specs, options
        self.keys = keys_for(ctx, path, list(first.tensors), specs)
        shapes = ((s, first.tensors[self.keys[s.name]].shape[1:]) for s in specs)
        self.whole = all(spec.shape is not None and spec.takes(shape) for spec, shape in shapes)
        """With one axis more than the model takes, each sample is a whole call."""
        scaled = options.scale not in (None, 1) or options.mean or options.std
        if scaled and not any(is_float(spec.dtype) for spec in specs):
            ctx.warn(f"--scale, --mean and --std are for floats, and the model takes {specs[0]}.")
        elif (options.scale or 0) >= 2:
            ctx.warn(f"The data is multiplied by {options.scale:g}. To divide, write 1/255.")

    def fit(self, part: Samples) -> Samples:
        tensors = {}
        for spec in self.specs:
            if (array := part.tensors.get(self.keys[spec.name])) is None:
                raise InputError(f"{part.names[0]} has no '{self.keys[spec.name]}'.")
            array = array if self.whole else self._shaped(array, spec, part.names[0])
            if is_float(spec.dtype) and array.dtype.kind in "biuf":
                array = normalised(array, self.options, spec)
            tensors[spec.name] = _cast_samples(array, spec, part.names)
        labels = part.labels if self.options.labels else None
        if labels is not None and labels.dtype.kind not in "biuf":
            raise InputError(f"The label of {part.names[0]} is {labels.dtype.name}. Save numbers.")
        if labels is not None and not (finite := np.isfinite(labels)).all():
            name = part.names[int(np.argwhere(~finite)[0][0])]
            raise InputError(f"The label of {name} is NaN or infinite. Mend the data.")
        return Samples(names=part.names, tensors=tensors, labels=labels)

    def _shaped(self, batch: Array, spec: TensorSpec, name: str) -> Array:
        """Flatten samples, or add and drop axes of size one. Axes are never reordered."""
        if spec.shape is None:
            return batch
        have, want = batch.shape[1:], spec.shape[1:]
        if spec.shape and spec.takes((spec.shape[0] or 1, *have)):
            return batch
        sizes = [size or 0 for size in want]
        same_axes = [n for n in have if n != 1] == [n for n in sizes if n != 1]
        if math.prod(have) == math.prod(sizes) and (same_axes or 1 in (len(have), len(sizes))):
            return batch.reshape(len(batch), *sizes)
        raise InputError(f"{name} has the shape {list(have)}, but the model takes {spec}.")


def normalised(array: Array, options: Options, spec: TensorSpec) -> Array:
    if options.scale is None and not options.mean and not options.std:
        return array
    if 0 in (options.std or []):
        raise InputError("'std' (--std) cannot be 0.")
    mean, std = (
        _spread(v, array, options, spec) for v in (options.mean or [0], options.std or [1])
    )
    return np.asarray(
        (array * np.float64(1 if options.scale is None else options.scale) - mean) / std
    )


def _spread(values: Sequence[float], array: Array, options: Options, spec: TensorSpec) -> Array:
    """One value for all, or one for each channel."""
    first = options.layout == "nchw" or (not options.layout and array.shape[-1] != len(values))
    axis = 1 if first and array.ndim > 1 else array.ndim - 1
    if len(values) not in (1, array.shape[axis]):
        raise InputError(f"'mean' or 'std' has {len(values)} values, but the model takes {spec}.")
    return np.reshape(values, [-1 if index == axis else 1 for index in range(array.ndim)])


def _cast_samples(array: Array, spec: TensorSpec, names: Sequence[str]) -> Array:
    try:
        return cast(array, spec, names[0])
    except InputError:
        for row, name in enumerate(names):
            cast(array[row : row + 1], spec, name)
        raise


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
