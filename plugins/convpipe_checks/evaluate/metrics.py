"""The built-in metrics."""

from functools import partial

import numpy as np

from convpipe import Batch, InputError, Metric
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.evaluate import likeness

_ROUNDED_SHARES = 0.01


def built_in() -> list[Metric]:
    with_scale = Metric(name="likeness", measure=_likeness, needs_labels=False)
    return [
        Metric(name="top", measure=_decisions, combine=_accuracy, with_option=_top),
        Metric(name="accuracy", measure=_decisions, combine=_accuracy),
        Metric(name="f1", measure=_decisions, combine=_f1),
        Metric(name="roc_auc", measure=_scores_and_label, combine=_roc_auc),
        Metric(name="mae", measure=partial(_error, power=1), higher_is_better=False),
        Metric(
            name="rmse", measure=partial(_error, power=2), combine=_root, higher_is_better=False
        ),
        Metric(name="dice", measure=partial(_overlap, dice=True), combine=_mean_overlap),
        Metric(name="iou", measure=partial(_overlap, dice=False), combine=_mean_overlap),
        Metric(name="agreement", measure=agreement, needs_labels=False),
        Metric(name="cosine", measure=_cosine, needs_labels=False, guard=with_scale),
        with_scale,
        Metric(name="kl", measure=_divergence, higher_is_better=False, needs_labels=False),
    ]


def agreement(batch: Batch) -> Array:
    """The same class as the reference. A lone float must be within 1% of the reference's."""
    ours, theirs = (_classes_last(x) for x in (batch.output, batch.reference))
    if is_float(ours.dtype) and is_float(theirs.dtype) and ours.shape[-1] == theirs.shape[-1] == 1:
        _demand_one_shape(batch, ours, theirs, "reference's answer")
        return np.asarray(_flat(likeness.are_close(theirs, ours)).mean(1))
    ours, theirs = (_squeezed(x.argmax(-1) if is_float(x.dtype) else x) for x in (ours, theirs))
    _demand_one_shape(batch, ours, theirs, "reference's answer")
    return np.asarray(_flat(ours == theirs).mean(1))


def _classes_last(answers: Array) -> Array:
    """An image of scores has its classes along the shorter of its first axis and its last."""
    squeezed = _squeezed(answers)
    if not is_float(answers.dtype):
        return squeezed
    if answers.ndim > 3 and min(answers.shape[2:-1]) > 1:
        return np.moveaxis(answers, 1, -1) if answers.shape[1] < answers.shape[-1] else answers
    return squeezed if squeezed.ndim > 1 else squeezed[:, None]


def _top(option: str) -> Metric:
    if not option.isdecimal() or not (k := int(option)):
        raise InputError(f"Write top1, top5 and so on, not top:{option}.")
    if k == 1:
        return Metric(name="top1", measure=_decisions, combine=_accuracy)

    def measure(batch: Batch) -> Array:
        scores, labels = _classified(batch)
        if scores.ndim == 1:
            raise InputError(f"top{k} needs a score for each class. Choose one with --score.")
        best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return np.asarray((best == labels[:, None]).any(1), float)

    return Metric(name=f"top{k}", measure=measure)


def _classified(batch: Batch) -> tuple[Array, Array]:
    """A row of scores, a lone score or a class for each sample; and its true class."""
    scores, labels = _squeezed(batch.output), _squeezed(_labels(batch))
    if labels.ndim == 2 and scores.shape[1:] in ((), labels.shape[1:]):
        if (several := np.abs(labels.sum(1) - 1) > _ROUNDED_SHARES).any():
            raise InputError(
                f"The label of {batch.samples.names[int(several.argmax())]} is a row that does "
                "not add up to 1, so it names no one class. Choose another --metric."
            )
        labels = labels.argmax(1)
    if scores.ndim > 2 or labels.ndim > 1 or (scores.ndim == 2 and not is_float(scores.dtype)):
        raise InputError(
            f"{batch.samples.names[0]} has an answer of the shape {list(scores.shape[1:])} and a "
            f"label of the shape {list(labels.shape[1:])}, which is no classification. "
            "Choose another --metric, or another output with --score."
        )
    classes = scores.shape[1] if scores.ndim == 2 else 2 if is_float(scores.dtype) else None
    _demand_in_range(batch, labels, classes)
    return scores, labels.astype(np.int64)


def _decisions(batch: Batch) -> Array:
    """Whether a lone score is a probability or a logit shows only on all samples together."""
    scores, labels = _classified(batch)
    if scores.ndim == 2 or not is_float(scores.dtype):
        # All are int64, since a float among them would round long ids to one another.
        chosen = scores.argmax(1) if scores.ndim == 2 else scores.astype(np.int64)
        return np.stack([chosen, chosen, np.zeros_like(labels), labels], 1)
    return np.stack([scores > 0.5, scores > 0, (scores < 0) | (scores > 1), labels], 1)


def _decided(rows: Array) -> tuple[Array, Array]:
    return rows[:, int(rows[:, 2].any())], rows[:, 3]


def _accuracy(rows: Array) -> float:
    return float(np.equal(*_decided(rows)).mean())


def _f1(rows: Array) -> float:
    """Of class 1 where there are two classes, and otherwise the mean over the classes."""
    classes, codes = np.unique(np.stack(_decided(rows)), return_inverse=True)
    chosen, labels = codes.reshape(2, -1)
    hits = np.bincount(labels[chosen == labels], minlength=len(classes))
    each = 2 * hits / np.bincount(codes.ravel())
    return float(each[classes == 1].sum() if classes.max() <= 1 else each.mean())


def _scores_and_label(batch: Batch) -> Array:
    scores, labels = _classified(batch)
    if not is_float(scores.dtype):
        raise InputError("roc_auc needs scores, not classes. Choose an output with --score.")
    return np.column_stack([scores, labels]).astype(np.float64)


def _roc_auc(rows: Array) -> float:
    """With more than two classes, the mean of each class against the rest."""
    scores, labels = rows[:, :-1], rows[:, -1].astype(int)
    if scores.shape[1] > 1 and (scores.min() < 0 or not np.allclose(scores.sum(1), 1, atol=0.05)):
        scores = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    present = np.unique(labels)
    if len(present) < 2:
        return float("nan")
    areas = []
    for label in present if scores.shape[1] > 2 else [1]:
        column = scores[:, min(label, scores.shape[1] - 1)]
        own, rest = column[labels == label], np.sort(column[labels != label])
        below = np.searchsorted(rest, own, "left") + np.searchsorted(rest, own, "right")
        areas.append(below.mean() / 2 / len(rest))
    return float(np.mean(areas))


def _error(batch: Batch, power: int) -> Array:
    output, labels = _squeezed(batch.output), _squeezed(_labels(batch))
    _demand_one_shape(batch, output, labels, "label")
    return np.asarray(_flat(np.abs(output.astype(np.float64) - labels) ** power).mean(1))


def _root(rows: Array) -> float:
    return float(np.sqrt(rows.mean()))


def _overlap(batch: Batch, dice: bool) -> Array:
    """Each sample's mean over the classes above 0 that its mask or its answer has."""
    output, masks = _squeezed(batch.output), _squeezed(_labels(batch))
    classes, outside = None, np.zeros(len(masks))
    if output.ndim == masks.ndim + 1:
        axis = 1 if output.shape[2:] == masks.shape[1:] else -1
        classes, answers = output.shape[axis], [output.argmax(axis)] * 2
    elif is_float(output.dtype):
        classes, answers = 2, [output > 0.5, output > 0]
        outside = np.asarray(_flat((output < 0) | (output > 1)).any(1))
    else:
        answers = [output] * 2
    _demand_one_shape(batch, answers[0], masks, "label")
    _demand_in_range(batch, masks, classes)

    def score(answer: Array, mask: Array) -> float:
        sides = [(answer == k, mask == k) for k in np.union1d(answer, mask) if k]
        both = np.array([(a & b).sum() for a, b in sides])
        total = np.array([a.sum() + b.sum() for a, b in sides])
        return float(np.mean(2 * both / total if dice else both / (total - both))) if sides else 1.0

    return np.column_stack([*(list(map(score, answer, masks)) for answer in answers), outside])


def _mean_overlap(rows: Array) -> float:
    return float(rows[:, int(rows[:, 2].any())].mean())


def _cosine(batch: Batch) -> Array:
    _demand_one_shape(batch, batch.output, batch.reference, "reference's answer")
    ours, theirs = (_flat(x).astype(np.float64) for x in (batch.output, batch.reference))
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    same = (ours == theirs).all(1)
    return np.where(same, 1.0, (ours * theirs).sum(1) / np.maximum(lengths, 1e-300))


def _likeness(batch: Batch) -> Array:
    _demand_one_shape(batch, batch.output, batch.reference, "reference's answer")
    return np.array(list(map(likeness.of_floats, _flat(batch.reference), _flat(batch.output))))


def _divergence(batch: Batch) -> Array:
    """Kullback-Leibler, in nats, from the reference's distribution over the classes."""
    _demand_one_shape(batch, batch.output, batch.reference, "reference's answer")
    ours, theirs = (_classes_last(x) for x in (batch.output, batch.reference))
    if not is_float(theirs.dtype) or theirs.shape[-1] == 1:
        raise InputError("kl needs a score for each class. Choose an output with --score.")
    both = np.stack([ours, theirs]).astype(np.float64)
    if theirs.min() >= 0 and np.allclose(theirs.sum(-1), 1, atol=0.05):
        both = np.log(np.maximum(both, 1e-30))
    own, wanted = both - np.logaddexp.reduce(both, axis=-1, keepdims=True)
    return np.asarray(_flat((np.exp(wanted) * (wanted - own)).sum(-1)).mean(1))


def _labels(batch: Batch) -> Array:
    assert batch.samples.labels is not None
    return batch.samples.labels


def _squeezed(array: Array) -> Array:
    return array.reshape(len(array), *(size for size in array.shape[1:] if size != 1))


def _flat(array: Array) -> Array:
    return array.reshape(len(array), -1)


def _demand_one_shape(batch: Batch, answers: Array, others: Array, what: str) -> None:
    if answers.shape != others.shape:
        raise InputError(
            f"{batch.samples.names[0]} has an answer of the shape {list(answers.shape[1:])}, but "
            f"its {what} has {list(others.shape[1:])}. Choose another --metric, or another "
            "output with --score."
        )


def _demand_in_range(batch: Batch, labels: Array, classes: int | None) -> None:
    wrong = (labels < 0) | (labels % 1 != 0) | (labels >= (classes or np.inf))
    if wrong.any():
        known = f"0 to {classes - 1}" if classes else "whole numbers from 0"
        name = batch.samples.names[int(_flat(wrong).any(1).argmax())]
        raise InputError(
            f"{name} has the label {labels[wrong][0]:g}, but the classes are {known}. "
            "Mend the data, or check --label-column and --metric."
        )
