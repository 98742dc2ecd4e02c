"""Requests of one sample each, taken from recorded calls, and the batches that a server makes."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import chain, cycle, islice, zip_longest

import numpy as np

from convpipe import Tensors
from convpipe_checks.validate.recorded_calls import RecordedCall

_ROWS_OF_A_CALL = 32
_LARGER_THAN_THE_FIRST = 4
"""A sample that is longer still would take too much memory, once it is in a full batch."""
_FAR_FACTORS = (1e6, -1e6)


def by_shape(calls: Sequence[RecordedCall]) -> list[list[Tensors]]:
    """Groups that a server could join, the first call's first.

    Neighbours in a group come from different calls, so that one's values are unlike the next's.
    """
    groups: dict[object, list[list[Tensors]]] = defaultdict(list)
    for call in calls:
        if rows := _rows(call.inputs):
            groups[tuple(x.shape for x in rows[0].values())].append(rows)
    mixed = [
        _distinct([row for row in chain(*zip_longest(*group)) if row]) for group in groups.values()
    ]
    mixed = [group for group in mixed if len(group) > 1]
    return [g for g in mixed if _size(g[0]) <= _LARGER_THAN_THE_FIRST * _size(mixed[0][0])]


def batches(requests: Sequence[Tensors], largest: int) -> Iterator[list[Tensors]]:
    """Every request once or more, in a full batch and in small ones by turns."""
    endless, taken = cycle(requests), 0
    for turn, size in enumerate(cycle((largest, 2, min(3, largest)))):
        if taken >= len(requests) and turn >= 3:
            return
        taken += size
        yield list(islice(endless, size))


def far_from(request: Tensors, bounded: Container[str]) -> Iterator[Tensors]:
    """The same request, with one input of floats far beyond its usual values."""
    for name, x in request.items():
        for factor in _FAR_FACTORS if x.dtype.kind == "f" and name not in bounded else ():
            top = np.finfo(x.dtype).max
            yield {**request, name: np.clip(x * np.float64(factor), -top, top).astype(x.dtype)}


def joined(requests: Sequence[Tensors]) -> Tensors:
    return {name: np.concatenate([one[name] for one in requests]) for name in requests[0]}


def _rows(inputs: Tensors) -> list[Tensors]:
    """None where the inputs differ in their first axis."""
    counts = {len(x) if x.ndim else 0 for x in inputs.values()}
    count = counts.pop() if len(counts) == 1 else 0
    places = np.linspace(0, count - 1, min(count, _ROWS_OF_A_CALL)).astype(int)
    return [{name: x[place : place + 1] for name, x in inputs.items()} for place in places]


def _distinct(requests: Sequence[Tensors]) -> list[Tensors]:
    return list({tuple(x.tobytes() for x in one.values()): one for one in requests}.values())


def _size(request: Tensors) -> int:
    return sum(x.size for x in request.values())
