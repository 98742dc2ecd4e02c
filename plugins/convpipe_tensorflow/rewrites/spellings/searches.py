"""Buckets, searches in sorted values, and counts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.spelling import Options, Spelling, rank, size

_FEW_BOUNDS = 128


def count_before(bounds: Any, values: Any, is_before: Callable[..., Any]) -> Any:
    """For each value, how many of the sorted `bounds` come before it. Their number is fixed."""
    total = bounds.shape[0]
    if total <= _FEW_BOUNDS:
        return tf.reduce_sum(tf.cast(is_before(bounds, tf.expand_dims(values, -1)), tf.int32), -1)
    bounds, found = tf.convert_to_tensor(bounds), tf.zeros(tf.shape(values), tf.int32)
    for bit in reversed(range(total.bit_length())):
        further = tf.minimum(found + 2**bit, total)
        found = tf.where(is_before(tf.gather(bounds, further - 1), values), further, found)
    return found


def _not_above(bound: Any, value: Any) -> Any:
    """Unlike `<=`, it puts NaN into the last bucket, as TensorFlow does."""
    return tf.logical_not(tf.less(value, bound))


def _bucketize(options: Options, x: Any) -> list[Any]:
    if not options["boundaries"]:
        return [tf.zeros(tf.shape(x), tf.int32)]
    return [count_before(np.float32(options["boundaries"]), tf.cast(x, tf.float32), _not_above)]


def _search(is_before: Callable[..., Any], _: Options, bounds: Any, values: Any) -> list[Any]:
    if bounds.shape.rank and bounds.shape[0] == 1 and bounds.shape[1]:
        return [count_before(bounds[0], values, is_before)]
    before = is_before(tf.expand_dims(bounds, 1), tf.expand_dims(values, 2))
    return [tf.reduce_sum(tf.cast(before, tf.int32), 2)]


def _counted(options: Options, bins: Any, total: Any, weights: Any) -> Any:
    """Weights are either one for each of the flat `bins`, or empty."""
    count, is_binary = tf.size(bins), options.get("binary_output")
    if is_binary or weights.shape.num_elements() == 0:
        weights = tf.ones([count], weights.dtype)
    else:
        weights = tf.concat([tf.reshape(weights, [-1]), tf.ones([count], weights.dtype)], 0)[:count]
    counts = tf.math.unsorted_segment_sum(weights, bins, total)
    return tf.minimum(counts, 1) if is_binary else counts


def _counted_by_row(options: Options, rows: Any, height: Any, *operands: Any) -> Any:
    values, width, weights = operands
    is_counted = values < tf.cast(width, values.dtype)
    values, width = tf.cast(values, tf.int32), tf.cast(width, tf.int32)
    bins = tf.reshape(tf.where(is_counted, rows * width + values, -1), [-1])
    return tf.reshape(_counted(options, bins, height * width, weights), [height, width])


def _bincount(options: Options, values: Any, width: Any, weights: Any) -> list[Any]:
    return [_counted_by_row(options, 0, 1, values, width, weights)[0]]


def _dense_bincount(options: Options, values: Any, width: Any, weights: Any) -> list[Any]:
    if rank(values) < 2:
        return _bincount(options, values, width, weights)
    height = size(values, 0)
    return [_counted_by_row(options, tf.range(height)[:, None], height, values, width, weights)]


def _sparse_bincount(options: Options, indices: Any, values: Any, *rest: Any) -> list[Any]:
    shape, width, weights = rest
    if shape.shape == [1]:
        return _bincount(options, values, width, weights)
    rows, height = tf.cast(indices[:, 0], tf.int32), tf.cast(shape[0], tf.int32)
    return [_counted_by_row(options, rows, height, values, width, weights)]


def row_ids(splits: Any) -> Any:
    """The row of each value of a ragged tensor."""
    ends = tf.cast(splits[1:], tf.int32)
    total = tf.cast(splits[-1], tf.int32)
    return tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1))[:-1]


def _ragged_bincount(options: Options, splits: Any, *operands: Any) -> list[Any]:
    return [_counted_by_row(options, row_ids(splits), size(splits, 0) - 1, *operands)]


def _histogram(_: Options, values: Any, limits: Any, count: Any) -> list[Any]:
    values, limits = tf.cast(tf.reshape(values, [-1]), tf.float32), tf.cast(limits, tf.float32)
    last = tf.cast(count - 1, tf.float32)
    places = (tf.maximum(values, limits[0]) - limits[0]) / ((limits[1] - limits[0]) / (last + 1))
    bins = tf.cast(tf.minimum(places, last), tf.int32)
    return [tf.math.unsorted_segment_sum(tf.ones_like(bins), bins, count)]


COMMON: dict[str, Spelling] = {
    "Bucketize": _bucketize,
    "LowerBound": partial(_search, tf.less),
    "UpperBound": partial(_search, _not_above),
    "Bincount": _bincount,
    "DenseBincount": _dense_bincount,
    "SparseBincount": _sparse_bincount,
    "RaggedBincount": _ragged_bincount,
    "HistogramFixedWidth": _histogram,
}
