"""How far one tensor is from another."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from convpipe_checks.calls import Array, is_float

_OUTLIER = 100


def peak(arrays: Iterable[Array]) -> float:
    """The largest finite magnitude."""
    magnitudes = (np.abs(a[np.isfinite(a)]) for a in arrays if is_float(a.dtype))
    return max((float(m.max()) for m in magnitudes if m.size), default=0.0)


def scale(want: Array, overall_peak: float) -> float:
    """The size of a typical element, which a few huge ones cannot raise.

    Rounding leaves an error that is in proportion to the typical element, also on one that
    happens to be near zero. The floor serves outputs such as a softmax, which are nearly all
    near zero. It is never above 0.1, so it too is safe from a huge element.
    """
    magnitudes = np.abs(want[np.isfinite(want) & (want != 0)]).astype(np.float64)
    floor = 0.1 * min(overall_peak, 1.0) or 0.1
    if not magnitudes.size:
        return floor
    median = np.quantile(magnitudes, 0.5, method="lower")
    bulk = magnitudes[magnitudes <= _OUTLIER * median]
    return max(float(np.quantile(bulk, 0.9, method="lower")), floor)


def errors(want: Array, got: Array, overall_peak: float | None = None) -> Array:
    """Each element's error, relative to itself or to the tensor's scale, whichever is larger.

    It is infinite where discrete values differ, or where just one side is NaN or infinite.
    """
    if not is_float(want.dtype):
        return np.where(want == got, 0.0, np.inf)
    typical = scale(want, peak([want]) if overall_peak is None else overall_peak)
    wide = want.astype(np.result_type(want, np.float64))
    with np.errstate(all="ignore"):
        relative = np.abs(got - wide) / np.maximum(np.abs(wide), typical)
    equal = (want == got) | (np.isnan(want) & np.isnan(got))
    return np.where(equal, 0.0, np.where(np.isnan(relative), np.inf, relative))


def worst(want: Array, got: Array, overall_peak: float | None = None) -> float:
    if want.shape != got.shape or kind(want) != kind(got):
        return float("inf")
    return float(errors(want, got, overall_peak).max(initial=0.0))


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
    margin = 2 * limit * scale(scores, peak([scores]))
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
            return np.asarray(close.reshape(want.shape))
    return none
