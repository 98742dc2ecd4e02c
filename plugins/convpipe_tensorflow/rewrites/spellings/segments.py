"""Reductions over segments, in terms of the unsorted sum, maximum and product."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.spelling import (
    Options,
    Spelling,
    along_rows,
    rank,
    size,
)

Reduction = Callable[[Any, Any, Any], Any]
"""From data, the segment of each row and the number of segments to a row for each segment."""


def _sizes(data: Any, ids: Any, count: Any) -> Any:
    return along_rows(tf.math.unsorted_segment_sum(tf.ones(tf.shape(ids)), ids, count), data)


def _mean(data: Any, ids: Any, count: Any, scale: Callable[[Any], Any] = tf.identity) -> Any:
    sums = tf.math.unsorted_segment_sum(data, ids, count)
    sums = sums if data.dtype.is_floating else tf.cast(sums, tf.float32)
    return sums / tf.cast(scale(tf.maximum(_sizes(data, ids, count), 1)), sums.dtype)


def _with_spare_segment(reduce: Reduction, data: Any, ids: Any, count: Any) -> Any:
    """It takes the rows with a negative id, which converters mishandle, and a row of zeros."""
    inner = [size(data, axis) for axis in range(rank(ids), rank(data))]
    ids, count = tf.cast(tf.reshape(ids, [-1]), tf.int32), tf.cast(count, tf.int32)
    if rank(data) != len(inner) + 1:
        data = tf.reshape(data, [-1, *inner])
    data = tf.concat([data, tf.zeros([1, *inner], data.dtype)], 0)
    return reduce(data, tf.concat([tf.where(ids < 0, count, ids), [count]], 0), count + 1)[:-1]


def _maximum(data: Any, ids: Any, count: Any) -> Any:
    """That of no rows is the lowest finite number, where tf2onnx gives infinity."""
    result = _with_spare_segment(tf.math.unsorted_segment_max, data, ids, count)
    return tf.maximum(result, data.dtype.min) if data.dtype.is_floating else result


def _minimum(data: Any, ids: Any, count: Any) -> Any:
    mirror = 0 if data.dtype.is_floating else -1  # It maps the type's range onto itself.
    return mirror - _maximum(mirror - data, ids, count)


def _or_zero(reduce: Reduction, data: Any, ids: Any, count: Any) -> Any:
    return tf.where(
        _sizes(data, ids, count) > 0, reduce(data, ids, count), tf.zeros((), data.dtype)
    )


def _reduced(reduce: Reduction, _: Options, data: Any, ids: Any, count: Any = None) -> list[Any]:
    if count is None:
        count = tf.reduce_max(tf.concat([ids + 1, tf.zeros(1, ids.dtype)], 0))
    return [reduce(data, ids, count)]


def _sparse(reduce: Reduction, options: Options, data: Any, rows: Any, *ids: Any) -> list[Any]:
    picked = tf.gather(data, tf.reshape(rows, [-1]))
    return _reduced(reduce, options, picked, *ids)


_SPARSE: dict[str, Reduction] = {
    "Sum": tf.math.unsorted_segment_sum,
    "Mean": _mean,
    "SqrtN": partial(_mean, scale=tf.sqrt),
}
COMMON: dict[str, Spelling] = {
    "SegmentMean": partial(_reduced, _mean),
    "SegmentMax": partial(_reduced, partial(_or_zero, _maximum)),
    "SegmentMin": partial(_reduced, partial(_or_zero, _minimum)),
    "SegmentMinV2": partial(_reduced, _minimum),
    "UnsortedSegmentMin": partial(_reduced, _minimum),
    "SegmentMaxV2": partial(_reduced, _maximum),
    "UnsortedSegmentMax": partial(_reduced, _maximum),
    "SegmentSumV2": partial(_reduced, tf.math.unsorted_segment_sum),
    "SegmentProdV2": partial(_reduced, tf.math.unsorted_segment_prod),
    **{
        f"SparseSegment{name}{form}": partial(_sparse, reduce)
        for name, reduce in _SPARSE.items()
        for form in ("", "WithNumSegments")
    },
}
FOR_ONNX: dict[str, Spelling] = {
    operation: partial(_reduced, partial(_with_spare_segment, reduce))
    for operation, reduce in (
        ("UnsortedSegmentSum", tf.math.unsorted_segment_sum),
        ("UnsortedSegmentProd", tf.math.unsorted_segment_prod),
    )
}
