"""Operators on numbers that a runtime lacks, and that the standard gives no function for."""

import functools
import itertools
import math

import numpy as np
import onnx_ir as ir

from convpipe_onnx.rewrites.editing import (
    FLOAT,
    INT64,
    Node,
    Value,
    attribute,
    constant,
    moved,
    op,
    rank,
    scalar,
    size,
)

_NEAR_ZERO = 0.25
_LARGEST_DETERMINANT = 5
"""It has a term for each permutation."""


def log1p(node: Node) -> Value:
    """Near zero by a series, since 1 + x would lose the digits of x."""
    x = node.inputs[0]
    ratio = x / (x + 2)
    series = _polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(_terms(x))])
    return op.Where(op.Less(op.Abs(x), _NEAR_ZERO), ratio * series, op.Log(x + 1))


def expm1(node: Node) -> Value:
    x = node.inputs[0]
    series = _polynomial(x, [1 / math.factorial(n + 1) for n in range(_terms(x))])
    # This way round, NaN takes the series. OpenVINO's Exp would make it infinite.
    return op.Where(op.Less(_NEAR_ZERO, op.Abs(x)), op.Exp(x) - 1, x * series)


def _terms(x: Value) -> int:
    return 12 if x.dtype == ir.DataType.DOUBLE else 6


def _polynomial(x: Value, coefficients: list[float]) -> Value:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * total + coefficient
    return total


def floored_remainder(node: Node) -> Value | None:
    value, divisor = node.inputs
    if attribute(node, "fmod") or value.dtype is None or not value.dtype.is_floating_point():
        return None
    rest = op.Mod(value, divisor, fmod=1)
    return op.Where(op.Less(op.Sign(rest) * op.Sign(divisor), 0), rest + divisor, rest)


def cumulative_product(node: Node) -> Value | None:
    """Each result is a product over the whole axis, with ones for the factors that it lacks."""
    x, axis, axes = node.inputs[0], constant(node.inputs[1]), rank(node.inputs[0])
    if axis is None or axes is None:
        return None
    rows = moved(x, axes, axis.item(), -1)
    steps = op.Range(0, scalar(size(rows, -1)), 1)
    ahead = op.Unsqueeze(steps, [1]) - steps
    distance = -ahead if attribute(node, "reverse") else ahead
    counts = op.GreaterOrEqual(distance, attribute(node, "exclusive", 0))
    products = op.ReduceProd(op.Where(counts, op.Unsqueeze(rows, [-2]), 1), [-1], keepdims=0)
    return moved(products, axes, -1, axis.item())


def determinant(node: Node) -> Value | None:
    """By Leibniz's formula."""
    matrices = node.inputs[0]
    side = None if matrices.shape is None else matrices.shape[-1]
    if not isinstance(side, int) or side > _LARGEST_DETERMINANT:
        return None
    orders = np.array(list(itertools.permutations(range(side))), "int64")
    signs = np.linalg.det(np.eye(side)[orders]).round().tolist()
    entries = op.Reshape(matrices, op.Concat(op.Shape(matrices, end=-2), [side * side], axis=0))
    rows = (op.Gather(entries, orders[:, row] + side * row, axis=-1) for row in range(side))
    return op.ReduceSum(functools.reduce(op.Mul, rows, signs), [-1], keepdims=0)


def scattered_mean(node: Node) -> Value | None:
    """The sum over the count. Both include the value that was there."""
    if attribute(node, "reduction") != "mean":
        return None
    data, indices, updates = node.inputs
    settings = {name: a.value for name, a in node.attributes.items()} | {"reduction": "add"}
    scatter, indices = getattr(op, node.op_type), op.Cast(indices, to=INT64)
    data_ones, update_ones = (op.Expand(op.CastLike(1, x), op.Shape(x)) for x in (data, updates))
    total = scatter(data, indices, updates, **settings)
    count = scatter(data_ones, indices, update_ones, **settings)
    return (total - op.Mod(total, count) if data.dtype.is_integer() else total) / count


def bounded_shift(node: Node) -> Value | None:
    """A shift by the type's width or more, or by less than zero, leaves only the sign."""
    value, amount = node.inputs
    maker = amount.producer()
    if value.dtype is None or constant(amount) is not None or (maker and maker.op_type == "Clip"):
        return None
    direction = attribute(node, "direction")
    bounded = op.Clip(amount, 0, value.dtype.bitwidth - 1)
    rest = op.Min(op.Sign(value), 0) if direction == "RIGHT" and value.dtype.is_signed() else 0
    return op.Where(
        op.Equal(bounded, amount), op.BitShift(value, bounded, direction=direction), rest
    )


def exact_normalization(node: Node) -> Value:
    x, axes = node.inputs[0], [attribute(node, "axis", -1)]
    if attribute(node, "p", 2) == 1:
        norm = op.ReduceSum(op.Abs(x), axes)
    else:
        norm = op.Sqrt(op.ReduceSum(x * x, axes))
    return x / op.Where(op.Equal(norm, 0), 1, norm)


def infinite_maximum(node: Node) -> Value | None:
    """Attention finds a fully masked row by comparing its maximum with -inf."""
    x, *axes = node.inputs
    is_tested = any(user.op_type in ("Equal", "IsInf") for user in node.outputs[0].consumers())
    if not is_tested or x.dtype is None or not x.dtype.is_floating_point():
        return None
    settings = {name: a.value for name, a in node.attributes.items()}
    is_masked = op.IsInf(op.Cast(x, to=FLOAT), detect_positive=0)
    others = op.ReduceSum(op.Cast(op.Not(is_masked), to=FLOAT), *axes, **settings)
    return op.Where(op.Greater(others, 0), op.ReduceMax(x, *axes, **settings), -math.inf)
