"""Metrics: fed batch by batch, and able to say how sure a difference is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from convpipe.sdk.backends import Predict
from convpipe.sdk.datasets import Samples

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Batch:
    """What a metric is fed."""

    samples: Samples
    """The inputs, their names and their labels."""
    output: NDArray[Any]
    """The model's answers, one row for each sample."""
    reference: NDArray[Any]
    """The same from the first model."""
    predict: Predict
    """Runs the model, for a metric that makes calls of its own."""
    source: Callable[[], Any] = lambda: None
    """Gives the first model as its framework's own object, or None."""


def _mean(rows: NDArray[Any]) -> float:
    return float(rows.mean())


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A named measure of a model's answers."""

    name: str
    measure: Callable[[Batch], NDArray[Any]]
    """Gives a small row for each sample. Intervals come from resampling these rows."""
    combine: Callable[[NDArray[Any]], float] = _mean
    """Gives the value for the rows of all batches."""
    higher_is_better: bool = True
    needs_labels: bool = True
    with_option: Callable[[str], Metric] | None = None
    """Gives the metric that `NAME:OPTION` stands for, and `NAME5` for a number."""
    guard: Metric | None = None
    """A metric that sees what this one cannot. A limit on this one's drop holds for it too."""
