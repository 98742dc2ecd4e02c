"""Pair the steps of two traces: by name where names survive, and else by shape and value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from convpipe import Step
from convpipe_checks.arrays import Array

Steps = Sequence[tuple[Step, Array]]
_ALIKE = 0.3
_TRIES = 6


@dataclass(frozen=True)
class Match:
    key: str
    """The candidate's step."""
    error: float
    by_name: bool


def layouts(ours: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """The reference's tensor in the forms that a converter may give it."""
    if ours.size != np.prod(shape):
        return
    yield ours.reshape(shape)
    if ours.ndim == len(shape) > 1:
        moves = [(-1, 1), (1, -1), *[(0, 1)] * (ours.ndim < 4), *[(1, 2)] * (ours.ndim == 4)]
        turned = (np.moveaxis(ours, *move) for move in moves)
        yield from (array for array in turned if array.shape == shape)


def difference(want: Array, got: Array, *, overall: bool = False) -> float:
    """Relative to the largest value; or, `overall`, the ratio of the root mean squares."""
    if want.shape != got.shape:
        return np.inf
    if want.dtype.kind != "f":
        return float(not np.array_equal(want, got))
    with np.errstate(all="ignore"):
        gaps, sizes = np.abs(want - got), np.abs(want)
    if not np.isfinite(gaps).all():
        same = (want == got) | (np.isnan(want) & np.isnan(got))
        gaps, sizes = np.where(same, 0, gaps), np.where(np.isfinite(sizes), sizes, 0)
    measure = (lambda x: np.linalg.norm(x.astype(np.float64))) if overall else np.max
    gap = float(measure(gaps)) if gaps.size else 0.0
    return np.inf if np.isnan(gap) else gap and gap / (float(measure(sizes)) or 1e-30)


def closest(ours: Array, theirs: Array, *, overall: bool = False) -> tuple[float, Array | None]:
    """The error in the layout that fits best, and the reference's tensor in that layout."""
    tried = ((difference(x, theirs, overall=overall), x) for x in layouts(ours, theirs.shape))
    return min(tried, key=lambda pair: pair[0], default=(np.inf, None))


def tells(value: Array) -> bool:
    """Whether agreeing on it shows anything. Sizes, flags and constant tensors agree by chance."""
    if value.dtype.kind != "f":
        return value.size > 8 and len(np.unique(value)) > 2
    return bool(value.size and value.any() and (value.size == 1 or value.min() != value.max()))


def match(ours: Steps, theirs: Steps, right: float, *, overall: bool) -> dict[str, Match]:
    """A tensor within `right` may stand for several steps. A wrong one stands for just one."""
    by_size = defaultdict(list)
    by_name: dict[str, tuple[Step, Array]] = {}
    for step, value in theirs:
        by_name |= dict.fromkeys(step.names, (step, value))
        if value.size:
            by_size[value.size, value.dtype.kind == "f"].append((step, value, _outline(value)))
    found, doubtful = {}, []
    for step, value in (pair for pair in ours if pair[1].size):
        named = next((by_name[name] for name in step.names if name in by_name), None)
        own, options = _outline(value), by_size[value.size, value.dtype.kind == "f"]
        nearest = sorted(options, key=lambda option: np.abs(option[2] - own).sum())[:_TRIES]
        rivals, tried = [(other, given) for other, given, _ in nearest], []
        for other, given in [named, *rivals] if named and named[1].size else rivals:
            error = closest(value, given, overall=overall)[0]
            is_named = named is not None and other is named[0]
            tried.append(Match(other.key, error, is_named))
            if error <= right / 30 or (is_named and overall and error < _ALIKE):
                break
        best = min(tried, key=lambda one: one.error, default=None)
        if best and best.error <= right:
            found[step.key] = best
        elif tried and tried[0].by_name:
            doubtful.append((-1.0, step.key, tried[0]))
        elif tells(value):
            doubtful += [(one.error, step.key, one) for one in tried if one.error < _ALIKE]
    taken = {one.key for one in found.values()}
    for _, key, one in sorted(doubtful, key=lambda item: item[0]):
        if key not in found and (one.key not in taken or one.by_name):
            found[key] = one
            taken.add(one.key)
    return found


def _outline(value: Array) -> Array:
    """A few figures that no change of layout alters."""
    flat = value.ravel(order="K")
    if flat.dtype.kind != "f" or not np.isfinite(flat).all():
        flat = np.nan_to_num(flat.astype(np.float64), posinf=0, neginf=0)
    spread = np.abs(flat).mean(dtype=np.float64)
    return np.array([flat.mean(dtype=np.float64), spread, flat.min() / 8, flat.max() / 8])
