"""A graph that was built for one batch size may run at another, and mix the samples.

Comparing cannot show that, since the candidate does the same.
"""

from collections.abc import Sequence
from itertools import islice

from convpipe import InputError, Predict, TensorSpec
from convpipe_checks.batching.neighbours import AmongCopies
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
        copies = AmongCopies.of(predict, call.inputs, batched, size)
        for name, y in call.outputs.items():
            axes = (axis for axis, length in enumerate(y.shape) if length % size == 0)
            if all(copies.change(name, y, axis) > _SAME_SAMPLE for axis in (None, *axes)):
                raise InputError(
                    f"The model was built for one batch size of '{rebatched[0]}'. At {size}, "
                    f"'{name}' does not answer each sample on its own. Leave that size as "
                    "it is in --input, or export the model again with a dynamic batch."
                )
