"""How sure the difference between two models' scores is, for the number of samples."""

from collections.abc import Sequence

import numpy as np

from convpipe import Metric
from convpipe_checks.arrays import Array

_DRAWS = 20_000
_BASE = 300
_PROBES = 64


def resampled(metric: Metric, ours: Array, theirs: Array, seed: int) -> Array:
    """The differences in a paired bootstrap: both models are scored on the same draws."""
    if ours.dtype != object and np.array_equal(ours, theirs):
        return np.zeros(1)
    rng = np.random.default_rng(seed)
    count = 200 if ours.dtype == object else int(np.clip(5e7 // ours.size, 200, 2000))
    draws = (rng.integers(len(ours), size=len(ours)) for _ in range(count))
    return np.array([metric.combine(ours[rows]) - metric.combine(theirs[rows]) for rows in draws])


def interval(
    metric: Metric, ours: Array, theirs: Array, wrong: Array, seed: int
) -> tuple[float, float]:
    """95%. `wrong` are the rows of a model that answers badly.

    A bootstrap cannot draw a change that no sample shows. So each end allows for one more sample,
    which changes by as much as a sample can (Gaffke's bound). For an accuracy with no sample
    changed, that is the exact binomial bound, about 3.7 / n.
    """
    rng = np.random.default_rng(seed)
    loss, gain = _largest_changes(metric, theirs, [ours, wrong], rng)
    down, up = (loss, gain) if metric.higher_is_better else (gain, loss)
    # The extra sample's weight, at evenly spread quantiles of its Beta(1, n) distribution.
    weight = 1 - ((np.arange(_DRAWS) + 0.5) / _DRAWS) ** (1 / len(ours))
    seen = (1 - weight) * rng.choice(resampled(metric, ours, theirs, seed), _DRAWS)
    low = np.nanquantile(seen - weight * down, 0.025)
    high = np.nanquantile(seen + weight * up, 0.975)
    return float(low), float(high)


def _largest_changes(
    metric: Metric, theirs: Array, others: Sequence[Array], rng: np.random.Generator
) -> tuple[float, float]:
    """What one sample can lose and gain, judged by how far single rows pull the metric."""
    base = theirs[rng.permutation(len(theirs))[:_BASE]]
    value, sign = metric.combine(base), 1 if metric.higher_is_better else -1

    def pulls(rows: Array) -> list[float]:
        probes = (rows[index : index + 1] for index in rng.permutation(len(rows))[:_PROBES])
        moves = (metric.combine(np.concatenate([base, row])) - value for row in probes)
        return [sign * move * (len(base) + 1) for move in moves if np.isfinite(move)] or [0.0]

    own = pulls(theirs)
    every = [*own, *(pull for rows in others for pull in pulls(rows))]
    # Where all rows are alike, the data shows no scale, and that of a share is taken.
    loss = max(every) - min(every) or 1.0
    # Nothing agrees with the first model better than it does itself.
    return loss, loss if metric.needs_labels else max(every) - min(own)
