"""A graph that was built for one batch size may run at another, and mix the samples.

Comparing cannot show that, since the candidate does the same.
"""

from collections.abc import Container, Sequence
from itertools import islice

import numpy as np

from convpipe import InputError, Predict, Tensors, TensorSpec
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array
from convpipe_checks.validate.recorded_calls import RecordedCall

_SAME_SAMPLE = 1e-3


def demand_separate_samples(
    predict: Predict,
    specs: Sequence[TensorSpec],
    calls: Sequence[RecordedCall],
    rebatched: Sequence[str],
) -> None:
    batched = {*rebatched, *(spec.name for spec in specs if spec.shape and spec.shape[0] is None)}
    batches = (call for call in calls if len(call.inputs[rebatched[0]]) > 1)
    for call in islice(batches, 3):
        size = len(call.inputs[rebatched[0]])
        first, last = (predict(_copies(call.inputs, batched, row, size)) for row in (0, size - 1))
        for name, y in call.outputs.items():
            if not _stays_apart(y, first[name], last[name], size):
                raise InputError(
                    f"The model was built for one batch size of '{rebatched[0]}'. At {size}, "
                    f"'{name}' does not answer each sample on its own. Leave that size as "
                    "it is in --input, or export the model again with a dynamic batch."
                )


def _copies(inputs: Tensors, batched: Container[str], row: int, size: int) -> Tensors:
    return {n: x[[row] * size] if n in batched and len(x) == size else x for n, x in inputs.items()}


def _stays_apart(whole: Array, first: Array, last: Array, size: int) -> bool:
    """`first` and `last` are the answers to batches that hold only copies of that sample."""
    if not whole.shape == first.shape == last.shape:
        return False

    def same(part: Array, other: Array) -> bool:
        return tensor_error.worst(part, other) <= _SAME_SAMPLE

    def along(axis: int) -> bool:
        ours, firsts, lasts = (np.split(y, size, axis) for y in (whole, first, last))
        return same(ours[0], firsts[0]) and same(ours[-1], lasts[-1])

    axes = (axis for axis, length in enumerate(whole.shape) if length % size == 0)
    return (same(whole, first) and same(whole, last)) or any(map(along, axes))
