"""TreeEnsembleClassifier, TreeEnsembleRegressor, and TreeEnsemble, which replaces them."""

from typing import Any

import numpy as np
import onnx_ir as ir

from convpipe_onnx.rewrites.classical import forest, scores
from convpipe_onnx.rewrites.classical.forest import Forest
from convpipe_onnx.rewrites.editing import FLOAT, Node, Value, attribute, op

_MODES = (*forest.TESTS, "BRANCH_MEMBER")
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


def regressor(node: Node) -> Value:
    x, dtype = _features(node)
    trees = _listed_forest(node, "target", attribute(node, "n_targets", 1), dtype)
    total = forest.predict(trees, x, attribute(node, "aggregate_function", "SUM"))
    if (base := scores.floats(node, "base_values", dtype)).size:
        total = total + base
    total = op.Cast(total, to=node.outputs[0].dtype or FLOAT)
    return _transformed(total, attribute(node, "post_transform", "NONE"), trees.targets)


def classifier(node: Node) -> list[Value] | None:
    (x, dtype), labels = _features(node), scores.class_labels(node)
    trees = _listed_forest(node, "class", len(labels), dtype)
    total = op.Cast(forest.predict(trees, x, "SUM"), to=FLOAT)
    base, transform = scores.floats(node, "base_values"), attribute(node, "post_transform", "NONE")
    _, classes, weights = trees.votes
    if len(labels) > 2:
        total = total + base if base.size == len(labels) else total
        return [scores.best_label(labels, total), scores.transformed(total, transform)]
    if len(labels) < 2 or base.size > 1 or transform == "PROBIT":
        return None
    total = total + np.array([base.sum(), 0], np.float32)
    if len(set(classes)) == 2:  # Then ONNX Runtime gives 0 or 1, unless the labels are strings.
        labels = labels if labels.dtype == object else np.arange(2)
        label = scores.label_by_sign(labels, op.Gather(total, [1], axis=1))
        return [label, scores.transformed(total, transform)]
    if classes.any():
        return None

    # Most exporters give a binary classifier one score, that of the second class, as class 0's.
    score, is_probability = op.Gather(total, [0], axis=1), (weights >= 0).all()
    label = scores.label_by_sign(labels, score, 0.5 if is_probability else 0.0)
    return [label, scores.for_both_classes(score, transform, is_probability=is_probability)]


def ensemble(node: Node) -> Value:
    x, dtype = _features(node)
    trees = _indexed_forest(node, dtype)
    total = forest.predict(trees, x, _AGGREGATES[attribute(node, "aggregate_function", 1)])
    total = _transformed(total, _TRANSFORMS[attribute(node, "post_transform", 0)], trees.targets)
    return op.CastLike(total, node.inputs[0])


def _features(node: Node) -> tuple[Value, Any]:
    dtype = ir.DataType.DOUBLE if node.inputs[0].dtype == ir.DataType.DOUBLE else FLOAT
    return scores.rows(node.inputs[0], dtype), dtype.numpy()


def _transformed(total: Value, kind: str, targets: int) -> Value:
    """A single target gets no transform but the probit."""
    return scores.transformed(total, kind) if targets > 1 or kind == "PROBIT" else total


def _numbers(node: Node, name: str) -> Any:
    return np.array(attribute(node, name, ()), np.int64)


def _tracks_true(node: Node, count: int) -> Any:
    given = _numbers(node, "nodes_missing_value_tracks_true")
    return given.astype(bool) if given.size else np.zeros(count, bool)


def _listed_forest(node: Node, prefix: str, targets: int, dtype: Any) -> Forest:
    """From the older operators, which know a node by its tree's number and its own."""
    trees, modes = _numbers(node, "nodes_treeids"), np.array(attribute(node, "nodes_modes"))
    keys = (trees << 32) + _numbers(node, "nodes_nodeids")
    order = np.argsort(keys)

    def found(in_trees: Any, name: str) -> Any:
        wanted = (in_trees << 32) + _numbers(node, name)
        return order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]

    own, is_leaf = np.arange(len(keys)), modes == "LEAF"
    voters = found(_numbers(node, f"{prefix}_treeids"), f"{prefix}_nodeids")
    votes = voters, _numbers(node, f"{prefix}_ids"), scores.floats(node, f"{prefix}_weights", dtype)
    counted = is_leaf[voters]
    return Forest(
        roots=np.unique(trees, return_index=True)[1],
        modes=modes,
        features=_numbers(node, "nodes_featureids"),
        thresholds=scores.floats(node, "nodes_values", dtype),
        if_true=np.where(is_leaf, own, found(trees, "nodes_truenodeids")),
        if_false=np.where(is_leaf, own, found(trees, "nodes_falsenodeids")),
        missing_is_true=_tracks_true(node, len(keys)),
        votes=(votes[0][counted], votes[1][counted], votes[2][counted]),
        targets=targets,
    )


def _indexed_forest(node: Node, dtype: Any) -> Forest:
    """From TreeEnsemble, which numbers branches and leaves apart. Here the leaves follow."""
    modes = [_MODES[mode] for mode in attribute(node, "nodes_modes").numpy()]
    weights = scores.floats(node, "leaf_weights", dtype)
    leaves = np.arange(len(weights)) + len(modes)
    if_true, if_false = (
        [
            *_numbers(node, f"nodes_{side}nodeids")
            + len(modes) * _numbers(node, f"nodes_{side}leafs"),
            *leaves,
        ]
        for side in ("true", "false")
    )
    blank = [0] * len(leaves)
    features = [*_numbers(node, "nodes_featureids"), *blank]
    thresholds = [*scores.floats(node, "nodes_splits", dtype), *blank]
    missing = [*_tracks_true(node, len(modes)), *blank]
    modes += ["LEAF"] * len(leaves)

    # A test for membership becomes a chain of tests for equality. A NaN ends each set.
    members = iter(scores.floats(node, "membership_values", dtype))
    for last in [index for index, mode in enumerate(modes) if mode == "BRANCH_MEMBER"]:
        modes[last], thresholds[last] = "BRANCH_EQ", next(members)
        while not np.isnan(thresholds[last]) and not np.isnan(member := next(members, np.nan)):
            for column in (modes, features, if_true, if_false, missing):
                column.append(column[last])
            thresholds.append(member)
            if_false[last] = len(modes) - 1
            last = len(modes) - 1
    return Forest(
        roots=_numbers(node, "tree_roots"),
        modes=np.array(modes),
        features=np.array(features),
        thresholds=np.array(thresholds, dtype),
        if_true=np.array(if_true),
        if_false=np.array(if_false),
        missing_is_true=np.array(missing, bool),
        votes=(leaves, _numbers(node, "leaf_targetids"), weights),
        targets=attribute(node, "n_targets"),
    )
