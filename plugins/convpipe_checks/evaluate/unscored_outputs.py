"""A metric sees one output. To vouch for a model, its other outputs must hold up too."""

from collections.abc import Iterator, Sequence

import numpy as np

from convpipe import Dataset, InputError, Model
from convpipe_checks import pairing
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.evaluate import likeness
from convpipe_checks.evaluate.scoring import each_answer

_LEAST_LIKENESS = 1 - likeness.CLOSE


def changed_output(
    models: tuple[Model, Model],
    answers: tuple[Sequence[Dataset], Sequence[Dataset]],
    scored: str,
    changed_share: float,
) -> str | None:
    """The first of the reference's other outputs that the candidate lacks, or answers otherwise.

    A discrete output may follow from the scored one, so it may change as often as that did.
    """
    first, second = (model.signature for model in models)
    for spec in (spec for spec in first.outputs if spec.name != scored):
        try:
            theirs = pairing.output_like(first, second, spec.name)
        except InputError:
            return spec.name
        rows = zip(each_answer(answers[0], spec.name), each_answer(answers[1], theirs), strict=True)
        least = _LEAST_LIKENESS - (0 if is_float(spec.dtype) else changed_share)
        if not _likeness(rows) >= least:
            return spec.name
    return None


def _likeness(rows: Iterator[tuple[Array, Array]]) -> float:
    """The mean over the samples. It is NaN if an answer has another shape, or a new NaN."""
    each, lone = [], []
    for want, got in rows:
        if np.shape(want) != np.shape(got):
            return float("nan")
        if not is_float(want.dtype):
            each.append(np.mean(want == got) if want.size else 1.0)
        elif want.size == 1:
            lone.append((want.item(), got.item()))
        else:
            each.append(likeness.of_floats(want, got))
    if lone:
        each += list(likeness.are_close(*np.array(lone).T))
    return float(np.mean(each))
