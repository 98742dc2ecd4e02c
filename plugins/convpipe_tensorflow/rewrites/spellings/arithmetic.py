"""Small operations on numbers, shapes and matrices."""

import math
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.spelling import (
    Options,
    Spelling,
    constant,
    rank,
    require,
    size,
)

_STIRLING_FROM = 8


def _zero_where_zero(x: Any, value: Any) -> list[Any]:
    return [tf.where(tf.equal(x, 0), tf.zeros((), x.dtype), value)]


def _in_top_k(_: Options, scores: Any, targets: Any, k: Any) -> list[Any]:
    is_target = tf.equal(tf.range(size(scores, 1)), tf.cast(targets, tf.int32)[:, None])
    own = tf.reduce_sum(tf.where(is_target, scores, 0.0), 1, keepdims=True)
    return [tf.reduce_sum(tf.cast(scores > own, k.dtype), 1) < k]


def _log_gamma(_: Options, x: Any) -> list[Any]:
    """Stirling's series, some steps further up, and the reflection formula below zero."""
    positive = tf.where(x < 0, 1 - x, x)
    z = positive + _STIRLING_FROM
    series = (
        (z - 0.5) * tf.math.log(z) - z + math.log(math.tau) / 2 + (1 - 1 / (30 * z * z)) / (12 * z)
    )
    value = series - sum(tf.math.log(positive + step) for step in range(_STIRLING_FROM))
    reflected = tf.math.log(math.pi / tf.abs(tf.sin(math.pi * (x - tf.round(x))))) - value
    return [tf.where(x < 0, reflected, value)]


def _set_diagonal(_: Options, x: Any, diagonal: Any, offset: Any = None) -> list[Any]:
    require(offset is None or not constant(offset).any())
    rows, columns = tf.range(size(x, -2))[:, None], tf.range(size(x, -1))
    values = tf.gather(diagonal, tf.minimum(rows, size(diagonal, -1) - 1), axis=rank(diagonal) - 1)
    return [tf.where(tf.equal(rows, columns), values, x)]


def _cumulative_product(options: Options, x: Any, axis: Any) -> list[Any]:
    """Each product is that of a row of a triangle, with ones elsewhere."""
    at = int(constant(axis)) % rank(x)
    places = tf.range(size(x, at)) * (-1 if options["reverse"] else 1)
    counts = places + int(options["exclusive"]) <= places[:, None]
    counts = counts[(..., *[None] * (rank(x) - at - 1))]
    return [tf.reduce_prod(tf.where(counts, tf.expand_dims(x, at), tf.ones((), x.dtype)), at + 1)]


def _inverse(options: Options, x: Any) -> list[Any]:
    """Gauss-Jordan elimination, in which the largest entry of a column is its pivot."""
    order = x.shape[rank(x) - 1]
    require(order and order <= 16)
    x = tf.linalg.matrix_transpose(x) if options["adjoint"] else x
    places = tf.range(order)[:, None]
    rows = tf.concat(
        [x, tf.zeros_like(x) + tf.cast(tf.equal(places, tf.range(order)), x.dtype)], -1
    )
    for step in range(order):
        sizes = tf.where(places >= step, tf.abs(rows[..., step : step + 1]), -1)
        best = tf.cast(tf.argmax(sizes, rank(x) - 2), tf.int32)[..., None]
        is_pivot = tf.equal(places, best)
        pivot = tf.reduce_sum(rows * tf.cast(is_pivot, x.dtype), -2, keepdims=True)
        rows = tf.where(is_pivot, rows[..., step : step + 1, :], rows)
        pivot = pivot / pivot[..., step : step + 1]
        rows = tf.where(tf.equal(places, step), pivot, rows - rows[..., step : step + 1] * pivot)
    return [rows[..., order:]]


def _unravel(_: Options, flat: Any, sizes: Any) -> list[Any]:
    require(rank(sizes) and sizes.shape[0])
    places = []
    for axis in reversed(range(sizes.shape[0])):
        places.append(flat % sizes[axis])
        flat //= sizes[axis]
    return [tf.stack(places[::-1])]


def _broadcast_shape(_: Options, a: Any, b: Any) -> list[Any]:
    length = tf.maximum(tf.size(a), tf.size(b))
    a, b = (tf.concat([tf.ones([length - tf.size(s)], s.dtype), s], 0) for s in (a, b))
    return [tf.where(tf.equal(a, 1), b, a)]


def _linear_space(_: Options, start: Any, stop: Any, count: Any) -> list[Any]:
    step = (stop - start) / tf.cast(tf.maximum(count - 1, 1), start.dtype)
    return [start + step * tf.cast(tf.range(count), start.dtype)]


def _truncated_remainder(_: Options, x: Any, y: Any) -> list[Any]:
    return [tf.sign(x) * (tf.abs(x) % tf.abs(y))]


def _norm(options: Options, x: Any, axes: Any) -> list[Any]:
    require(x.dtype.is_floating)
    return [tf.sqrt(tf.reduce_sum(x * x, axes, options["keep_dims"]))]


COMMON: dict[str, Spelling] = {
    "InTopKV2": _in_top_k,
    "Lgamma": _log_gamma,
    "Cumprod": _cumulative_product,
    "MatrixSetDiag": _set_diagonal,
    "MatrixSetDiagV2": _set_diagonal,
    "MatrixSetDiagV3": _set_diagonal,
}
FOR_ONNX: dict[str, Spelling] = {
    "Xlogy": lambda _, x, y: _zero_where_zero(x, x * tf.math.log(y)),
    "Xlog1py": lambda _, x, y: _zero_where_zero(x, x * tf.math.log(y + 1)),
    "Xdivy": lambda _, x, y: _zero_where_zero(x, x / y),
    "MulNoNan": lambda _, x, y: _zero_where_zero(y, x * y),
    "L2Loss": lambda _, x: [tf.reduce_sum(x * x) / 2],
    "EuclideanNorm": _norm,
    "MatrixInverse": _inverse,
    "Mod": _truncated_remainder,
    "TruncateMod": _truncated_remainder,
    "UnravelIndex": _unravel,
    "LinSpace": _linear_space,
    "BroadcastArgs": _broadcast_shape,
    "ShapeN": lambda _, *tensors: [tf.shape(tensor) for tensor in tensors],
    "Rank": lambda _, x: [tf.size(tf.shape(x))],
}
