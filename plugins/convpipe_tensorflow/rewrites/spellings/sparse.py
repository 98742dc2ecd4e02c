"""The operations of sparse tensors, as feature columns and sparse embeddings use them."""

from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings import ragged, searches
from convpipe_tensorflow.rewrites.spellings.spelling import (
    Options,
    Spelling,
    constant,
    rank,
    require,
    size,
)


def _sizes(shape: Any) -> list[Any]:
    require(rank(shape) == 1 and shape.shape[0])
    return [shape[axis] for axis in range(shape.shape[0])]


def _flat(indices: Any, sizes: list[Any]) -> Any:
    flat = indices[:, 0]
    for axis, extent in enumerate(sizes[1:], 1):
        flat = flat * extent + indices[:, axis]
    return flat


def _order(keys: Any) -> Any:
    """What sorts these keys, keeping equal ones in their order. TopK may not take an empty list."""
    keys = tf.concat([tf.constant([-1], keys.dtype), keys], 0)
    return tf.math.top_k(-keys, tf.size(keys)).indices[1:] - 1


def _reshape(_: Options, indices: Any, shape: Any, wanted: Any) -> list[Any]:
    old, asked = _sizes(shape), _sizes(wanted)
    given = tf.reduce_prod(tf.where(wanted < 0, tf.ones_like(wanted), wanted))
    new = [tf.where(n < 0, tf.reduce_prod(shape) // tf.maximum(given, 1), n) for n in asked]
    rest, columns = _flat(indices, old), []
    for extent in reversed(new[1:]):
        columns.append(rest % tf.maximum(extent, 1))
        rest //= tf.maximum(extent, 1)
    return [tf.stack([rest, *reversed(columns)], 1), tf.stack(new)]


def _fill_empty_rows(_: Options, indices: Any, values: Any, shape: Any, default: Any) -> list[Any]:
    rows, height = tf.cast(indices[:, 0], tf.int32), tf.cast(shape[0], tf.int32)
    lengths = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, height)
    is_empty, total = tf.equal(lengths, 0), tf.size(rows)
    old, new = ragged.splits_of(lengths), ragged.splits_of(tf.maximum(lengths, 1))
    owners, order = searches.row_ids(new), _order(rows)
    place = tf.range(new[-1]) - tf.gather(new - old, owners)
    place = tf.where(tf.gather(lengths, owners) > 0, place, total)
    source = tf.gather(tf.concat([order, [total]], 0), place)
    columns = tf.gather(tf.pad(indices, [[0, 1], [0, 0]]), source)[:, 1:]
    return [
        tf.concat([tf.cast(owners, tf.int64)[:, None], columns], 1),
        tf.gather(tf.concat([values, [default]], 0), source),
        is_empty,
        _order(order) + tf.gather(new - old, rows),
    ]


def _reorder(_: Options, indices: Any, values: Any, shape: Any) -> list[Any]:
    order = _order(_flat(indices, _sizes(shape)))
    return [tf.gather(indices, order), tf.gather(values, order)]


def _summed(indices: Any, values: Any, sizes: list[Any]) -> Any:
    sums = tf.math.unsorted_segment_sum(values, _flat(indices, sizes), tf.reduce_prod(sizes))
    return tf.reshape(sums, sizes)


def _reduce_sum(options: Options, indices: Any, values: Any, shape: Any, axes: Any) -> list[Any]:
    sizes = _sizes(shape)
    reduced = set(np.ravel(constant(axes)) % len(sizes))
    if not (kept := [axis for axis in range(len(sizes)) if axis not in reduced]):
        sums = tf.reduce_sum(values)
    else:
        sums = _summed(tf.gather(indices, kept, axis=1), values, [sizes[axis] for axis in kept])
    for axis in sorted(reduced) if options["keep_dims"] else []:
        sums = tf.expand_dims(sums, axis)
    return [sums]


def _matmul(options: Options, indices: Any, values: Any, shape: Any, dense: Any) -> list[Any]:
    row = int(options["adjoint_a"])
    dense = tf.transpose(dense, [1, 0]) if options["adjoint_b"] else dense
    products = tf.gather(dense, indices[:, 1 - row]) * values[:, None]
    return [tf.math.unsorted_segment_sum(products, indices[:, row], shape[row])]


def _scatter(_: Options, indices: Any, updates: Any, shape: Any) -> list[Any]:
    """TensorFlow adds the updates of an index that repeats. Both converters keep the last."""
    depth, sizes = indices.shape[rank(indices) - 1], _sizes(shape)
    require(depth and updates.dtype not in (tf.bool, tf.string))
    inner = [size(updates, axis) for axis in range(rank(indices) - 1, rank(updates))]
    flat = _flat(tf.reshape(indices, [-1, depth]), sizes[:depth])
    rows = tf.reshape(updates, [-1, *inner])
    return [
        tf.reshape(tf.math.unsorted_segment_sum(rows, flat, tf.reduce_prod(shape[:depth])), shape)
    ]


COMMON: dict[str, Spelling] = {
    "SparseReshape": _reshape,
    "SparseFillEmptyRows": _fill_empty_rows,
    "SparseReorder": _reorder,
    "SparseReduceSum": _reduce_sum,
    "ScatterNd": _scatter,
}
FOR_ONNX: dict[str, Spelling] = {
    "SparseTensorDenseMatMul": _matmul,
    "SparseTensorDenseAdd": lambda _, at, x, shape, dense: [dense + _summed(at, x, _sizes(shape))],
}
