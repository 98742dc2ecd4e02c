"""The logits behind probabilities, where a saturated sigmoid or softmax would hide an error."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from convpipe import Context, Model
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays
from convpipe_checks.validate import recorded_calls, replay
from convpipe_checks.validate.recorded_calls import RecordedCall

Reading = Callable[[Array], Array]
"""Puts a runtime's logits into a form that does not depend on the converter."""

_SATURATED = 0.01
_LEAST_READABLE = 1e-30
_FILL = 9e3
_SIGMOID_ROUNDING = 2.4e-7
"""ONNX Runtime's sigmoid is a sum with 0.5, so it is as coarse near 0 as float32 is there."""


def are_probabilities(arrays: Sequence[Array]) -> bool:
    return all(a.dtype.kind == "f" and not ((a < 0) | (a > 1.001)).any() for a in arrays)


def may_hide_an_error(want: Sequence[Array], got: Sequence[Array], limit: float) -> bool:
    """Whether these probabilities leave a doubt. Looking behind them runs both models again."""
    pairs = [(a, b) for a, b in zip(want, got, strict=True) if a.size and a.shape == b.shape]
    if not pairs or not any(((a < _SATURATED) | (a > 1 - _SATURATED)).any() for a, _ in pairs):
        return False
    axes = [_softmax_axis(a) for a, _ in pairs]
    if None in axes:
        return _has_blind_channel([np.abs(a - 0.5) < 0.5 - _SATURATED for a, _ in pairs])
    # The logarithm of a softmax is its logits, until it underflows.
    logs = (
        [np.log(np.maximum(p.astype(np.float64), _LEAST_READABLE)) for p in pair] for pair in pairs
    )
    return _has_blind_channel([a > _LEAST_READABLE for a, _ in pairs]) or any(
        tensor_error.errors(a, b, tensor_error.Magnitudes(1.0)).max() > limit for a, b in logs
    )


def record(
    ctx: Context, model: Model, calls: Path, answers: Path, names: Mapping[str, str], limit: float
) -> bool:
    """Save the logits behind a model's `answers` to the `calls`. Returns whether it has any."""
    recorded: list[RecordedCall] = []
    predict = None
    with contextlib.suppress(Exception):  # Then its probabilities are all that can be compared.
        predict = ctx.open_logits(model)
    for call, answer in zip(recorded_calls.load(calls), recorded_calls.load(answers), strict=True):
        inputs, raw = replay.for_candidate(model, names, call.inputs), {}
        with contextlib.suppress(Exception):
            raw = as_arrays(predict(as_arrays(inputs))) if predict else {}
        readings = {name: reading(answer.outputs[name], z, limit) for name, z in raw.items()}
        logits = {name: read(raw[name]) for name, read in readings.items() if read}
        recorded.append(RecordedCall(label=call.label, outputs=logits))
    recorded_calls.save(ctx.out, recorded)
    return any(call.outputs for call in recorded)


def reading(probabilities: Array, raw: Array, limit: float) -> Reading | None:
    """How these logits make these probabilities. None if they do not, and so prove nothing."""
    if raw.size != probabilities.size or not raw.size or raw.dtype.kind != "f" or raw.ndim > 5:
        return None
    shape, axis = probabilities.shape, _softmax_axis(probabilities)
    # Probabilities that are all saturated fit any order, so try first those that give their shape.
    orders = sorted(permutations(range(raw.ndim)), key=lambda o: raw.transpose(o).shape != shape)
    layouts = {
        tuple(axis for axis in order if raw.shape[axis] > 1)
        for order in orders
        if raw.transpose(order).shape == shape
    }
    if len(layouts) > 1 and np.ptp(probabilities) <= _SIGMOID_ROUNDING:
        return None  # Neither their values nor their shape tell which logit makes which.
    for order in orders:
        for across in dict.fromkeys([axis, None]):

            def read(z: Array, order: Sequence[int] = order, across: int | None = across) -> Array:
                z = z.transpose(order).reshape(shape).astype(np.float64)
                with np.errstate(invalid="ignore"):
                    return z if across is None else z - z.max(across, keepdims=True)

            made = _activated(read(raw), across)
            is_rounded = np.allclose(probabilities, made, rtol=limit, atol=_SIGMOID_ROUNDING)
            if is_rounded or tensor_error.worst(probabilities, made) <= limit:
                return read
    return None


def without_fills(want: Array, got: Array) -> Array:
    """The candidate's logits. A mask may fill in -1e4 on one side and -1e9 on the other."""
    return np.where((want < -_FILL) & (got < -_FILL), want, got)


def _activated(logits: Array, axis: int | None) -> Array:
    with np.errstate(all="ignore"):
        if axis is None:
            return np.asarray(1 / (1 + np.exp(-logits)))
        return np.asarray(np.exp(logits) / np.exp(logits).sum(axis, keepdims=True))


def _softmax_axis(probabilities: Array) -> int | None:
    axes = (axis for axis, size in enumerate(probabilities.shape) if size > 1)
    sums = {axis: probabilities.sum(axis, np.float64) for axis in axes}
    return max((axis for axis in sums if np.allclose(sums[axis], 1, atol=0.02)), default=None)


def _has_blind_channel(telling: Sequence[Array]) -> bool:
    """Whether some class, or all of them, never showed its logit."""
    if len({mask.ndim for mask in telling}) > 1 or not any(mask.any() for mask in telling):
        return True
    for axis in range(1, telling[0].ndim):
        seen = [np.moveaxis(mask, axis, 0).reshape(mask.shape[axis], -1).any(1) for mask in telling]
        if len({one.size for one in seen}) == 1 and not np.any(seen, 0).all():
            return True
    return False
