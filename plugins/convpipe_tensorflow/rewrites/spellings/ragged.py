"""The operations of ragged tensors, as gathers from their flat values."""

from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.searches import row_ids
from convpipe_tensorflow.rewrites.spellings.spelling import (
    Options,
    Spelling,
    constant,
    rank,
    require,
    size,
)


def splits_of(lengths: Any) -> Any:
    return tf.cumsum(tf.concat([[0], lengths], 0))


def _narrow(indices: Any) -> Any:
    return tf.reshape(tf.cast(indices, tf.int32), [-1])


def _longest(splits: Any) -> Any:
    return tf.reduce_max(tf.concat([[0], splits[1:] - splits[:-1]], 0))


def _places(splits: Any) -> tuple[Any, Any]:
    """The row of each value, and its place within that."""
    rows = row_ids(splits)
    return rows, tf.range(splits[-1]) - tf.gather(splits, rows)


def _levels(kinds: list[str], partitions: list[Any]) -> list[Any]:
    """The splits of each ragged axis."""
    levels, rows = [], None
    for kind, partition in zip(kinds, map(_narrow, partitions), strict=True):
        if kind == "FIRST_DIM_SIZE":
            rows = partition[0]
            continue
        require(kind == "ROW_SPLITS" or (kind == "VALUE_ROWIDS" and rows is not None))
        if kind == "VALUE_ROWIDS":
            partition = splits_of(
                tf.math.unsorted_segment_sum(tf.ones_like(partition), partition, rows)
            )
        levels.append(partition)
        rows = partition[-1]
    return levels


def _to_tensor(options: Options, shape: Any, values: Any, default: Any, *parts: Any) -> list[Any]:
    """An index one past the last row stands for padding, at each level."""
    levels = _levels(options["row_partition_types"], list(parts))
    inner = [size(values, axis) for axis in range(1, rank(values))]
    if rank(shape) and inner:
        asked = zip(constant(shape)[-len(inner) :], values.shape[1:], strict=True)
        require(all(wanted in (-1, own) for wanted, own in asked))

    def extent(axis: int, natural: Any) -> Any:
        if not rank(shape):
            return natural
        if (fixed := tf.get_static_value(shape)) is not None:
            return natural if fixed[axis] < 0 else int(fixed[axis])
        return tf.where(shape[axis] < 0, natural, tf.cast(shape[axis], tf.int32))

    rows = size(levels[0], 0) - 1
    index = tf.minimum(tf.range(extent(0, rows)), rows)
    for axis, splits in enumerate(levels, 1):
        starts = tf.gather(splits, index)[..., None]
        ends = tf.gather(tf.concat([splits[1:], splits[-1:]], 0), index)[..., None]
        index = starts + tf.range(extent(axis, _longest(splits)))
        index = tf.where(index < ends, index, splits[-1])
    padding = tf.broadcast_to(default, [1, *inner])
    return [tf.gather(tf.concat([values, padding], 0), index)]


def _range(_: Options, *operands: Any) -> list[Any]:
    starts, limits, deltas = (tf.reshape(operand, [-1]) for operand in operands)
    spans = limits - starts
    if spans.dtype.is_floating:
        lengths = tf.math.ceil(spans / deltas)
    else:
        lengths = (spans * tf.sign(deltas) + tf.abs(deltas) - 1) // tf.abs(deltas)
    splits = splits_of(tf.maximum(tf.cast(lengths, tf.int32), 0))
    rows, places = _places(splits)
    starts, deltas = (
        tf.gather(tf.broadcast_to(x, tf.shape(lengths)), rows) for x in (starts, deltas)
    )
    return [splits, starts + tf.cast(places, starts.dtype) * deltas]


def _gather(_: Options, *operands: Any) -> list[Any]:
    *levels, values, indices = operands
    require(rank(indices))
    results, rows = [], size(indices, 0)
    for axis in range(1, rank(indices)):
        results.append(tf.range(rows + 1) * size(indices, axis))
        rows = rows * size(indices, axis)
    picked = _narrow(indices)
    for splits in map(_narrow, levels):
        starts = tf.gather(splits, picked)
        results.append(splits_of(tf.gather(splits, picked + 1) - starts))
        owners, places = _places(results[-1])
        picked = tf.gather(starts, owners) + places
    return [*results, tf.gather(values, picked)]


def _to_sparse(_: Options, *operands: Any) -> list[Any]:
    *partitions, values = operands
    levels, inner = list(map(_narrow, partitions)), values.shape[1:]
    require(inner.is_fully_defined())
    indices = tf.range(size(levels[0], 0) - 1)[:, None]
    for splits in levels:
        rows, places = _places(splits)
        indices = tf.concat([tf.gather(indices, rows), places[:, None]], 1)
    if inner.rank:
        within = np.array(list(np.ndindex(*inner)), "int32")
        flat = tf.range(tf.size(values))
        pair = tf.gather(indices, flat // len(within)), tf.gather(within, flat % len(within))
        indices = tf.concat(pair, 1)
    shape = tf.stack([size(levels[0], 0) - 1, *map(_longest, levels), *inner])
    return [indices, tf.reshape(values, [-1]), shape]


COMMON: dict[str, Spelling] = {
    "RaggedTensorToTensor": _to_tensor,
    "RaggedRange": _range,
    "RaggedGather": _gather,
    "RaggedTensorToSparse": _to_sparse,
}
