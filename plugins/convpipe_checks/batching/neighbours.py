"""Give a sample other neighbours in a batch of the same size, and see whether its answer moves.

The sizes stay the same, and so does the order of every sum. So rounding hides very little here.
"""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from convpipe import Predict, Tensors
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array


@dataclass(frozen=True)
class AmongCopies:
    """The answers to batches that hold only copies of one batch's first, and last, sample."""

    first: Tensors
    last: Tensors
    size: int

    @classmethod
    def of(
        cls, predict: Predict, inputs: Tensors, batched: Container[str], size: int
    ) -> "AmongCopies":
        def copies(row: int) -> Tensors:
            repeated = (n for n, x in inputs.items() if n in batched and len(x) == size)
            return {**inputs, **{name: inputs[name][[row] * size] for name in repeated}}

        return cls(predict(copies(0)), predict(copies(size - 1)), size)

    def change(self, name: str, whole: Array, axis: int | None) -> float:
        """How far those two samples' parts of an output are from theirs in the mixed batch.

        The samples lie along `axis`. With None, the output is one for the whole batch.
        """
        first, last = self.first[name], self.last[name]
        if not whole.shape == first.shape == last.shape:
            return float("inf")
        if axis is None:
            return max(tensor_error.worst(whole, first), tensor_error.worst(whole, last))
        ours, firsts, lasts = (np.split(y, self.size, axis) for y in (whole, first, last))
        return max(tensor_error.worst(ours[0], firsts[0]), tensor_error.worst(ours[-1], lasts[-1]))
