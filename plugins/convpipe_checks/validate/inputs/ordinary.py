"""Inputs as a model is likely to meet them: features at their own scale, and rows with padding."""

from dataclasses import replace

import numpy as np

from convpipe import Tensors, TensorSpec
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.validate.input_plan import EVERY_COLUMN
from convpipe_checks.validate.inputs import sizes, values
from convpipe_checks.validate.inputs.sizes import Sizes
from convpipe_checks.validate.inputs.trials import Trials
from convpipe_checks.validate.inputs.value_limits import column_of

_PADDED_ROWS, _LIFELIKE_ROWS = 4, 8


def unpadded(trials: Trials, size: Sizes) -> Tensors:
    """Every position counts, so that none can hide a fault."""
    inputs = trials.draw(size, values.AS_GIVEN if trials.example else trials.styles[0])
    for use in [] if trials.example else trials.plan.of_kind("typical"):
        part, (low, high) = column_of(inputs[use.input], use.column), use.values
        part[...] = trials.rng.normal((low + high) / 2, (high - low) / 4, part.shape)
    for spec in masks(trials):
        mask = inputs[spec.name]
        mask[...] = _keeping(trials, spec)
        if spec.dtype == "bool" and not trials.example and mask.shape[-1] > 1:
            mask[..., -1] = False  # True may mean "padding", and a row of it has no answer.
    for name, longest in _lengths(trials, size).items():
        inputs[name][...] = longest
    return trials.confined(inputs)


def add_calls(trials: Trials) -> None:
    if trials.plan.of_kind("typical") and not trials.example:
        for size in _with_batch(trials, _LIFELIKE_ROWS):
            if call := trials.answered(unpadded(trials, size), "as the graph standardises"):
                trials.calls.append(replace(call, lifelike=True))
                break
    _add_small_integers(trials)
    if trials.plan.ranges:
        trials.keep(_over_the_ranges(trials), "the whole of --range")
    if masks(trials) or trials.plan.of_kind("padding") or _lengths(trials, trials.base):
        for size in _with_batch(trials, _PADDED_ROWS):
            if trials.keep(_padded(trials, size), "padded rows"):
                break


def _add_small_integers(trials: Trials) -> None:
    """Variations keep between the example's integers, and so may never be 0 or 1."""
    sizing = {use.input for use in trials.plan.of_kind("size")}
    for spec in (spec for spec in trials.specs if spec.dtype in ("int32", "int64")):
        example = trials.example.get(spec.name, np.zeros(0))
        if not spec.bounds and spec.name not in sizing and example.size and example.min() > 0:
            inputs = unpadded(trials, trials.base)
            inputs[spec.name].flat[:] = np.arange(example.size) % example.min()
            trials.keep(trials.confined(inputs), "integers below the example's")


def _with_batch(trials: Trials, rows: int) -> list[Sizes]:
    axes = sizes.dynamic_axes(trials.specs, trials.base)
    return [*sizes.with_batch(trials.base, axes, rows), trials.base]


def masks(trials: Trials) -> list[TensorSpec]:
    def has(spec: TensorSpec, *kinds: str) -> bool:
        return any(use.input == spec.name and use.kind in kinds for use in trials.plan.uses)

    def is_mask(spec: TensorSpec) -> bool:
        if len(trials.base[spec.name]) < 2 or spec.dtype == "string":
            return False
        if (example := trials.example.get(spec.name)) is not None and not _is_bits(example):
            return False
        if spec.dtype == "bool" or has(spec, "additive mask") or "mask" in spec.name.lower():
            return True
        seems_one = has(spec, "mask") or (has(spec, "padding") and not is_float(spec.dtype))
        return seems_one and not has(spec, "table", "rows")

    return list(filter(is_mask, trials.specs)) if len(trials.specs) > 1 else []


def _is_bits(x: Array) -> bool:
    return bool(np.isin(x, (0, 1)).all())


def _keeping(trials: Trials, mask: TensorSpec) -> int:
    """The value of a position that is no padding."""
    for use in trials.plan.of_kind("additive mask"):
        if use.input == mask.name:
            return int(use.values[0])
    example = trials.example.get(mask.name)
    return int(example.flat[0]) if example is not None and example.size else 1


def _lengths(trials: Trials, size: Sizes) -> dict[str, int]:
    """The inputs that give each row's length, and the length of a full row."""
    data = max(size.values(), key=lambda shape: (len(shape), np.prod(shape)), default=())
    named = {use.input for use in trials.plan.of_kind("size")}
    rows = {name: size[name][0] for name in named if len(size[name]) == 1 and len(data) > 1}
    return {name: data[1 if data[0] == n else 0] for name, n in rows.items() if n in data[:2]}


def _padded(trials: Trials, size: Sizes) -> Tensors:
    inputs = unpadded(trials, size)

    def kept(rows: int, steps: int) -> Array:
        """The length of each row: a half, all but one, one, a quarter, and so on."""
        return np.resize(np.maximum([steps // 2, steps - 1, 1, steps // 4], 1), rows)

    def pad(x: Array, axis: int, value: float) -> None:
        for row, length in zip(x, kept(len(x), x.shape[axis]), strict=True):
            row.swapaxes(0, axis - 1)[length:] = value

    for use in trials.plan.of_kind("padding"):
        if use.column == EVERY_COLUMN and inputs[use.input].ndim > 1:
            pad(inputs[use.input], 1, use.values[0])
    for spec in masks(trials):
        mask, keeping = inputs[spec.name], _keeping(trials, spec)
        mask[...] = keeping
        pad(mask, mask.ndim - 1 if mask.shape[-1] > 1 else 1, 1 - keeping)
    for name, longest in _lengths(trials, size).items():
        inputs[name][...] = kept(len(inputs[name]), longest)
    return trials.confined(inputs)


def _over_the_ranges(trials: Trials) -> Tensors:
    inputs = unpadded(trials, trials.base)
    for name, (low, high) in trials.plan.ranges.items():
        x, limit = inputs[name], trials.limits[name].of(EVERY_COLUMN)
        if low is not None and high is not None and is_float(x.dtype):
            x[...] = trials.rng.uniform(*limit, x.shape)
        for place, stated, end in ((0, low, limit.low), (-1, high, limit.high)):
            if stated is not None and x.size:
                x.flat[place] = end
    return trials.confined(inputs)
