"""How alike two models' float answers are. NaN where the reference has NaN is the same answer."""

import numpy as np

from convpipe_checks.arrays import Array

CLOSE = 0.01


def are_close(want: Array, got: Array) -> Array:
    """For lone floats: within 1% of the reference's, or of its typical one where that is larger."""
    is_finite = np.isfinite(want)
    sizes = np.abs(want[is_finite])
    typical = np.quantile(sizes, 0.9, method="lower") if sizes.size else 0  # Not a huge one.
    with np.errstate(invalid="ignore"):
        close = np.abs(got - want) <= CLOSE * np.maximum(np.abs(want), typical)
    return np.where(is_finite, close, _same(want, got))


def of_floats(want: Array, got: Array) -> float:
    """The cosine where both have one length. Unlike the cosine, it also falls with their ratio."""
    kept = np.isfinite(want) | ~_same(want, got)
    a, b = want[kept].astype(np.float64), got[kept].astype(np.float64)
    with np.errstate(all="ignore"):
        return 1.0 if np.array_equal(a, b) else float(2 * (a @ b) / (a @ a + b @ b))


def _same(want: Array, got: Array) -> Array:
    return np.asarray((want == got) | (np.isnan(want) & np.isnan(got)))
