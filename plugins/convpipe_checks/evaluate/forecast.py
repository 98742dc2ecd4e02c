"""The drop to expect on samples that nobody has seen, and how far a model's answers have moved.

The measured drop of a classifier rests on the few samples near a boundary, and on their luck with
the labels: of 300 samples, each is a third of a point. But every sample shows how far the scores
move, and how close the reference's own calls are. The forecast is made from those.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from convpipe import Dataset, Metric
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.evaluate import intervals, scoring

_ONE_STANDARD_ERROR = 0.84
"""As a quantile. The forecast errs on the safe side by this much."""
_RUNNERS_UP = 8
"""How many classes below those that count are followed."""
_LEAST_SHARE = 0.01
"""Of the best class's."""
_MOST_SAMPLES = 20_000
_MOST_VALUES = 4_000_000
_SHARES_OF_A_LEAD = (np.arange(200) + 0.5) / 200
_SHARPNESS = np.geomspace(0.02, 50, 60)


def expected_drop(
    metric: Metric,
    dataset: Dataset,
    answers: tuple[Iterable[Array], Iterable[Array]] | None,
    scored: tuple[scoring.Scored, scoring.Scored],
    seed: int,
) -> float:
    """The pairs have the reference first. `answers` are None where they are no plain rows."""
    counted = _classes_that_count(metric)
    if answers and counted and (ranked := _ranked(metric, dataset, answers, counted)):
        return _of_classifier(*ranked, counted)
    differences = intervals.resampled(metric, scored[1].of(metric), scored[0].of(metric), seed)
    drops = -differences if metric.higher_is_better else differences
    return float(np.nanquantile(drops, _ONE_STANDARD_ERROR)) + 0.0


def distance(reference: Iterable[Array], answers: Iterable[Array]) -> float | None:
    """The size of the differences over that of the answers, or the share of changed values."""
    moved = size = 0.0
    for want, got in zip(reference, answers, strict=True):
        if np.size(want) != np.size(got):
            return None
        if not (is_float(want.dtype) and is_float(got.dtype)):
            moved, size = moved + np.sum(np.ravel(want) != np.ravel(got)), size + np.size(want)
            continue
        want, got = (np.ravel(side).astype(np.float64) for side in (want, got))
        kept = np.isfinite(want) & np.isfinite(got)
        moved += np.square(got[kept] - want[kept]).sum()
        size += np.square(want[kept]).sum()
    share = float(moved / size) if size else float(moved > 0)
    return share**0.5 if is_float(want.dtype) else share


def _classes_that_count(metric: Metric) -> int | None:
    if top := re.fullmatch(r"top(\d+)", metric.name):
        return int(top[1])
    return 1 if metric.name in ("accuracy", "agreement") else None


def _ranked(
    metric: Metric, dataset: Dataset, answers: tuple[Iterable[Array], Iterable[Array]], counted: int
) -> tuple[Array, Array, Array | None] | None:
    """Both models' logits and which class is the label, in the order of the reference's best."""
    kept: list[tuple[Array, Array, Array]] = []
    are_shares = True
    for pair in islice(zip(*answers, strict=True), _MOST_SAMPLES):
        want, got = (np.squeeze(side) for side in pair)
        if want.ndim > 1 or want.shape != got.shape or not is_float(want.dtype):
            return None
        if want.ndim == 0:  # A lone score, which only labels make into one of two classes.
            if not metric.needs_labels:
                return None
            kept.append((want, got, want))
            are_shares &= bool(0 <= want <= 1)
            continue
        are_shares &= bool(want.min() >= 0 and abs(want.sum() - 1) < 0.05)
        best = np.argsort(-want, kind="stable")[: counted + _RUNNERS_UP]
        kept.append((want[best], got[best], best))
    if len({row[0].shape for row in kept}) > 1:
        return None
    want, got, classes = (np.stack(part) for part in zip(*kept, strict=True))
    want, got = want.astype(np.float64), got.astype(np.float64)
    if want.ndim == 1:
        want, got = (np.stack([are_shares * (1 - x), x], 1) for x in (want, got))
        classes = np.argsort(-want, axis=1, kind="stable")
        want, got = (np.take_along_axis(x, classes, 1) for x in (want, got))
    if are_shares:  # A share that is rounded to 0 or 1 tells nothing of its logit.
        want, got = (np.log(np.maximum(x, _LEAST_SHARE * want[:, :1])) for x in (want, got))
    if not (np.isfinite(want).all() and np.isfinite(got).all()):
        return None
    labels = _labels(dataset, len(want)) if metric.needs_labels else None
    return want, got, None if labels is None else classes == labels[:, None]


def _labels(dataset: Dataset, count: int) -> Array:
    parts: Sequence[Array] = [
        batch.labels.reshape(len(batch), -1)
        for batch in dataset.batches(32, stop=count)
        if batch.labels is not None
    ]
    return np.concatenate([p.argmax(1) if p.shape[1] > 1 else p[:, 0] for p in parts])


def _of_classifier(want: Array, got: Array, is_label: Array | None, counted: int) -> float:
    """Each sample gets the errors of others, and loses what its new choice is worth less.

    Those others have about the same lead over the runner-up, since errors grow with the scores.
    """
    count, classes = want.shape
    if classes <= counted:
        return 0.0
    worth = np.eye(classes)[[0] * count] if is_label is None else _chances(want, is_label)
    order = np.argsort(want[:, counted - 1] - want[:, counted], kind="stable")
    want, errors, worth = want[order], (got - want)[order], worth[order]
    reach = min(math.isqrt(count), max(_MOST_VALUES // want.size // 2, 4))
    around = np.pad(np.arange(count), reach, "symmetric")
    by_sample, by_error = np.zeros(count), np.zeros(count)
    for lenders in np.lib.stride_tricks.sliding_window_view(around, count):
        chosen = np.argsort(-want - errors[lenders], axis=1, kind="stable")[:, :counted]
        lost = (worth[:, :counted] - np.take_along_axis(worth, chosen, 1)).sum(1) / (2 * reach + 1)
        by_sample += lost
        by_error += np.bincount(lenders, lost, count)
    likely = by_sample.mean() + np.sqrt((by_sample.var() + by_error.var()) / count)
    unseen = _of_a_closer_call(
        want[0], errors[: 2 * reach + 1], worth[0], counted, is_label is None
    )
    return float(likely + unseen / (count + 1))


def _of_a_closer_call(
    want: Array, errors: Array, worth: Array, counted: int, counts_whole: bool
) -> float:
    """The loss on a sample whose lead is anywhere between none and that of the closest one seen.

    One new sample in `count + 1` is such. Without it, a few clear calls would foretell no loss.
    """
    lead, losses = want[counted - 1] - want[counted], []
    for share in _SHARES_OF_A_LEAD:
        closer = want + (1 - share) * lead * (np.arange(len(want)) >= counted)
        chosen = np.argsort(-closer - errors, axis=1, kind="stable")[:, :counted]
        at_stake = 1 if counts_whole else share  # At a tie, either class is as likely the label.
        losses.append(at_stake * (worth[:counted] - worth[chosen]).sum(1).mean())
    return float(np.mean(losses))


def _chances(logits: Array, is_label: Array) -> Array:
    """How likely each class is the true one: a softmax, as sharp as the labels bear out."""
    gaps = logits - logits[:, :1]
    gaps = gaps / (np.abs(gaps[:, 1:2]).mean() or 1)

    def logarithms(sharpness: float) -> Array:
        return np.asarray(sharpness * gaps - np.logaddexp.reduce(sharpness * gaps, 1)[:, None])

    # Of those that fit the labels about as well, the sharpest: it puts the most at stake.
    fits = np.array([logarithms(sharpness)[is_label].sum() for sharpness in _SHARPNESS])
    return np.asarray(np.exp(logarithms(_SHARPNESS[fits >= fits.max() - 0.5][-1])))
