"""What classifiers and regressors share: rows of features, post transforms, and labels."""

from typing import Any

import numpy as np
import onnx_ir as ir

from convpipe_onnx.rewrites.editing import FLOAT, INT64, Node, Value, attribute, op, rank

_ROUNDING = 1e-6


def floats(node: Node, name: str, dtype: Any = np.float32) -> Any:
    """A list of numbers, which newer opsets may give as a tensor. Empty if there is none."""
    given = attribute(node, f"{name}_as_tensor", attribute(node, name, ()))
    return np.asarray(given.numpy() if hasattr(given, "numpy") else given, dtype)


def rows(x: Value, dtype: Any = FLOAT) -> Value:
    """A vector is one sample."""
    return op.Cast(op.Unsqueeze(x, [0]) if rank(x) == 1 else x, to=dtype)


def class_labels(node: Node) -> Any:
    if names := attribute(node, "classlabels_strings"):
        return np.array([name.encode() for name in names], object)
    numbers = attribute(node, "classlabels_int64s") or attribute(node, "classlabels_ints", ())
    return np.array(numbers, np.int64)


def looked_up(table: Any, places: Value) -> Value:
    """The table holds numbers, or strings as bytes."""
    if table.dtype == object:
        table = op.Constant(value=ir.StringTensor(list(table), shape=ir.Shape(table.shape)))
    return op.Gather(table, places)


def best_label(labels: Any, scores: Value) -> Value:
    """The first of the best. Equal votes must stay a tie, in whatever order they were added."""
    best = op.ReduceMax(scores, [1])
    is_best = op.GreaterOrEqual(scores, best - op.Abs(best) * np.float32(_ROUNDING))
    return looked_up(labels, op.ArgMax(op.Cast(is_best, to=FLOAT), axis=1, keepdims=0))


def label_by_sign(labels: Any, score: Value, threshold: float = 0.0) -> Value:
    """The second label where a column of scores is over the threshold, and else the first."""
    is_second = op.Greater(op.Cast(score, to=FLOAT), np.float32(threshold))
    return looked_up(labels, op.Reshape(op.Cast(is_second, to=INT64), [-1]))


def for_both_classes(score: Value, transform: str, *, is_probability: bool) -> Value:
    """Two columns from that of the second class."""
    if transform == "LOGISTIC":
        return op.Sigmoid(op.Concat(op.Neg(score), score, axis=1))
    return op.Concat(1.0 - score if is_probability else op.Neg(score), score, axis=1)


def transformed(scores: Value, kind: str) -> Value:
    if kind == "LOGISTIC":
        return op.Sigmoid(scores)
    if kind == "SOFTMAX":
        return op.Softmax(scores, axis=1)
    if kind == "SOFTMAX_ZERO":  # A score of zero stays zero.
        powers = op.Exp(scores - op.ReduceMax(scores, [1]))
        powers = op.Where(op.Greater(op.Abs(scores), 1e-7), powers, 0.0)
        return powers / op.ReduceSum(powers, [1])
    if kind == "PROBIT":
        return _probit(scores)
    return scores


def _probit(p: Value) -> Value:
    """Through Winitzki's approximation of the inverse error function."""
    x, a = p * 2.0 - 1.0, 0.147
    log = op.Log((1.0 - x) * (1.0 + x))
    middle = log * 0.5 + 2 / (np.pi * a)
    return op.Sign(x) * op.Sqrt(op.Sqrt(middle * middle - log / a) - middle) * 2**0.5
