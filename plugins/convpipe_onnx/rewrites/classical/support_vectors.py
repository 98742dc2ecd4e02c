"""SVMClassifier and SVMRegressor."""

from itertools import combinations
from typing import Any

import numpy as np
import onnx_ir as ir

from convpipe_onnx.rewrites.classical import scores
from convpipe_onnx.rewrites.editing import (
    BOOL,
    FLOAT,
    INT64,
    Node,
    Value,
    attribute,
    loose_nodes,
    op,
)

_HARMLESS_CANCELLATION = 50
"""Up to this exponent, a distance may be worked out from squares, by one matrix product."""


def regressor(node: Node) -> Value:
    x, weights = scores.rows(node.inputs[0]), scores.floats(node, "coefficients")[:, None]
    if count := attribute(node, "n_supports", 0):
        x = _kernels(node, x, count)
    total = op.MatMul(x, weights) + scores.floats(node, "rho")[:1]
    if attribute(node, "one_class", 0):
        return op.Where(op.Greater(total, 0.0), np.float32(1), np.float32(-1))
    return total


def classifier(node: Node) -> list[Value] | None:
    x, labels = scores.rows(node.inputs[0]), scores.class_labels(node)
    sizes, transform = (
        attribute(node, "vectors_per_class", ()),
        attribute(node, "post_transform", "NONE"),
    )
    if not sum(sizes) or len(labels) < 2:
        return None
    pairs = list(combinations(range(len(labels)), 2))
    coefficients = scores.floats(node, "coefficients").reshape(-1, sum(sizes))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    columns = [
        coefficients[j - 1] * (owners == i) + coefficients[i] * (owners == j) for i, j in pairs
    ]
    duels = op.MatMul(_kernels(node, x, sum(sizes)), np.stack(columns, 1)) + scores.floats(
        node, "rho"
    )

    first, second = np.eye(len(labels), dtype=np.float32)[np.transpose(pairs)]
    wins = op.Cast(op.Greater(duels, 0.0), to=FLOAT)
    label = scores.best_label(labels, op.MatMul(wins, first - second) + second.sum(0))
    if (slopes := scores.floats(node, "prob_a")).size:
        odds = op.Sigmoid(duels * -slopes - scores.floats(node, "prob_b"))
        odds = op.Clip(odds, np.float32(1e-7), np.float32(1 - 1e-7))
        return [label, scores.transformed(_coupled(odds, first, second), transform)]
    if len(labels) > 2:
        return [label, scores.transformed(duels, transform)]
    return [label, op.Concat(op.Neg(duels), duels, axis=1)] if transform == "NONE" else None


def _kernels(node: Node, x: Value, count: int) -> Value:
    """[samples, support vectors]"""
    vectors = scores.floats(node, "support_vectors").reshape(count, -1)
    kind = attribute(node, "kernel_type", "LINEAR")
    gamma, offset, degree = np.array(attribute(node, "kernel_params") or (0, 0, 0), np.float32)
    if kind == "RBF":
        return op.Exp(_square_distances(x, vectors, gamma) * -gamma)
    products = op.MatMul(x, vectors.T.copy())
    if kind == "POLY":
        return op.Pow(products * gamma + offset, degree)
    return op.Tanh(products * gamma + offset) if kind == "SIGMOID" else products


def _square_distances(x: Value, vectors: Any, gamma: float) -> Value:
    centre = vectors.mean(0)
    squares = np.square(vectors - centre).sum(1)
    if gamma * squares.max() > _HARMLESS_CANCELLATION:
        return op.ReduceSumSquare(op.Unsqueeze(x, [1]) - vectors, [2], keepdims=0)
    x = x - centre
    return op.ReduceSumSquare(x, [1]) + op.MatMul(x, -2 * (vectors - centre).T.copy()) + squares


def _coupled(odds: Value, first: Any, second: Any) -> Value:
    """The probabilities of the classes from those of their pairs, by Wu, Lin and Weng's method.

    libsvm stops long before that converges, so each sample must stop where it does there.
    """
    classes, against = first.shape[1], 1.0 - odds

    def spread(values: Value, rows: Any, columns: Any) -> Value:
        return op.MatMul(values, np.einsum("pi,pj->pij", rows, columns).reshape(len(rows), -1))

    mixed = against * odds
    matrix = spread(against * against, first, first) + spread(odds * odds, second, second)
    matrix = matrix - spread(mixed, first, second) - spread(mixed, second, first)
    matrix = op.Reshape(matrix, [-1, classes, classes])
    even = op.Gather(matrix, [0], axis=2) * 0.0 + 1 / classes
    found, _ = op.Loop(100, True, even, matrix, body=_coupling_round(classes), outputs=2)
    return op.Reshape(found, [-1, classes])


def _coupling_round(classes: int) -> Any:
    def declared(value: Value, dtype: Any, *shape: int | None) -> Value:
        value.dtype, value.shape = dtype, ir.Shape(shape)
        return value

    given = [
        declared(ir.Value(name="round"), INT64),
        declared(ir.Value(name="goes_on"), BOOL),
        start := declared(ir.Value(name="estimate"), FLOAT, None, classes, 1),
        matrix := declared(ir.Value(name="couplings"), FLOAT, None, classes, classes),
    ]

    def residual(estimate: Value) -> Value:
        product = op.MatMul(matrix, estimate)
        return op.ReduceSum(estimate * product, [1]) - product

    units = np.eye(classes, dtype=np.float32)
    diagonal, estimate = op.ReduceSum(matrix * units, [2]), start
    for unit in units:
        change = residual(estimate) / diagonal * unit[:, None]
        estimate = (estimate + change) / (op.ReduceSum(change, [1]) + 1.0)
    is_open = op.GreaterOrEqual(op.ReduceMax(op.Abs(residual(start)), [1]), 0.005 / classes)
    results = [
        declared(op.Greater(op.ReduceSum(op.Cast(is_open, to=FLOAT), keepdims=0), 0.0), BOOL),
        declared(op.Where(is_open, estimate, start), FLOAT, None, classes, 1),
        declared(op.Identity(matrix), FLOAT, None, classes, classes),
    ]
    return ir.Graph(given, results, nodes=loose_nodes(results), name="coupling_round")
