"""How far one tensor is from another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from convpipe_checks.arrays import Array, is_float

_OUTLIER = 100
_ROWS_TO_TELL = 5
_LEAST_FILL = 9e3


@dataclass(frozen=True)
class Magnitudes:
    """What all calls together show of one output's sizes."""

    floor: float
    """The least scale. It serves outputs such as a softmax, which are nearly all near zero."""
    channels: Array | None = None
    """The largest magnitude at each place of the last axis, where that tells anything."""


def magnitudes_of(arrays: Sequence[Array]) -> Magnitudes:
    if not is_float(arrays[0].dtype):
        return Magnitudes(0.0)
    magnitudes = [np.where(np.isfinite(a), np.abs(a), 0) for a in arrays]
    # Only elements up to 1 set the floor, so a huge one cannot raise it.
    floor = 0.1 * max(float(m.max(initial=0, where=m <= 1)) for m in magnitudes) or 0.1
    widths = {m.shape[-1] if m.ndim else 0 for m in magnitudes}
    if len(widths) > 1 or not (width := widths.pop()):
        return Magnitudes(floor)
    rows = [m.reshape(-1, width) for m in magnitudes if m.size]
    if sum(map(len, rows)) < _ROWS_TO_TELL:
        return Magnitudes(floor)
    # A channel that a ReLU clips may be small by chance, and not by nature.
    clipped = np.any([(m == 0).any(0) for m in rows], 0)
    return Magnitudes(floor, np.where(clipped, np.inf, np.max([m.max(0) for m in rows], 0)))


def scale(want: Array, overall: Magnitudes) -> Array:
    """The size of a typical element, which a few huge ones cannot raise.

    Rounding leaves an error in proportion to the typical element, also on one that happens to
    be near zero. A channel that is always smaller, such as a score beside a box's coordinates,
    has a scale of its own.
    """
    magnitudes = _unmasked(np.abs(want[np.isfinite(want) & (want != 0)]).astype(np.float64))
    typical = 0.0
    if magnitudes.size:
        bulk = magnitudes[magnitudes <= _OUTLIER * np.quantile(magnitudes, 0.5, method="lower")]
        typical = float(np.quantile(bulk, 0.9, method="lower"))
    own = np.asarray(typical) if overall.channels is None else np.minimum(typical, overall.channels)
    return np.asarray(np.maximum(own, overall.floor))


def _unmasked(magnitudes: Array) -> Array:
    """Without a mask's fill value, such as -1e4 or -1e9, which may stand in most places."""
    if (top := magnitudes.max(initial=0)) < _LEAST_FILL:
        return magnitudes
    rest: Array = magnitudes[magnitudes < 0.99 * top]
    return rest if rest.size and rest.max() < top / _OUTLIER else magnitudes


def errors(want: Array, got: Array, overall: Magnitudes | None = None) -> Array:
    """Each element's error, relative to itself or to the tensor's scale, whichever is larger.

    It is infinite where discrete values differ, or where just one side is NaN or infinite.
    """
    if not is_float(want.dtype):
        return np.where(want == got, 0.0, np.inf)
    typical = scale(want, overall or magnitudes_of([want]))
    wide = want.astype(np.result_type(want, np.float64))
    with np.errstate(all="ignore"):
        relative = np.abs(got - wide) / np.maximum(np.abs(wide), typical)
    equal = (want == got) | (np.isnan(want) & np.isnan(got))
    return np.where(equal, 0.0, np.where(np.isnan(relative), np.inf, relative))


def worst(want: Array, got: Array) -> float:
    if want.shape != got.shape or kind(want) != kind(got):
        return float("inf")
    return float(errors(want, got).max(initial=0.0))


def kind(array: Array) -> str:
    if is_float(array.dtype):
        return "floats"
    return {"b": "booleans", "S": "strings"}.get(array.dtype.kind, "integers")


def aligned(want: Array, got: Array) -> Array | None:
    """An inner tensor in the reference's layout, which a converter is free to change."""
    if got.shape == want.shape:
        return got
    if got.size != want.size or got.ndim > 5:
        return None
    layouts = [got.transpose(order) for order in permutations(range(got.ndim))]
    fitting = [got.reshape(want.shape), *(a for a in layouts if a.shape == want.shape)]
    return min(fitting, key=lambda layout: worst(want, layout))


def near_ties(want: Array, got: Array, scores: Array, limit: float) -> Array:
    """Where two indices into `scores`, from an argmax or a top-k, point at all but equal values."""
    none = np.zeros(want.shape, bool)
    if want.dtype.kind not in "iu" or not want.size:
        return none
    margin = 2 * limit * scale(scores, Magnitudes(magnitudes_of([scores]).floor))
    for axis in reversed(range(scores.ndim)):
        around = (*scores.shape[:axis], 1, *scores.shape[axis + 1 :])
        if not scores.size or want.size % (scores.size // scores.shape[axis]):
            continue
        shape = (*around[:axis], -1, *around[axis + 1 :])
        picks = [side.reshape(shape) for side in (want, got)]
        if any(((pick < 0) | (pick >= scores.shape[axis])).any() for pick in picks):
            continue
        ours, theirs = (np.take_along_axis(scores, pick, axis) for pick in picks)
        best = np.take(ours, [0], axis)
        ends = (scores.max(axis, keepdims=True), scores.min(axis, keepdims=True))
        if any(np.array_equal(best, end) for end in ends):  # It really is an argmax on this axis.
            close = np.abs(ours - theirs) <= np.maximum(margin, 2 * limit * np.abs(ours))
            return np.asarray((close & np.isfinite(ours)).reshape(want.shape))
    return none
