"""Decision trees as tables, through which all trees take one step at a time, side by side.

The tables grow with the number of nodes, and the graph with the depth alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from convpipe_onnx.rewrites.editing import Value, op, size

TESTS = {
    "BRANCH_LEQ": op.LessOrEqual,
    "BRANCH_LT": op.Less,
    "BRANCH_GTE": op.GreaterOrEqual,
    "BRANCH_GT": op.Greater,
    "BRANCH_EQ": op.Equal,
    "BRANCH_NEQ": lambda x, threshold: op.Not(op.Equal(x, threshold)),
}


@dataclass(frozen=True)
class Forest:
    """Arrays with an entry for each node, but for `roots` and `votes`. A leaf leads to itself."""

    roots: Any
    modes: Any
    features: Any
    thresholds: Any
    if_true: Any
    if_false: Any
    missing_is_true: Any
    votes: tuple[Any, Any, Any]
    """The leaf, the target and the weight of each."""
    targets: int


def predict(forest: Forest, x: Value, aggregate: str) -> Value:
    """[samples, targets]"""
    is_leaf = forest.modes == "LEAF"
    # Leaves come first, so that the table of weights need not cover the branches.
    order = np.argsort(~is_leaf, kind="stable")
    places = np.argsort(order).astype(np.int32)
    trees, depth = _trees_and_depth(forest)
    leaves = _reached(forest, x, order, places, depth)

    nodes, targets, weights = forest.votes
    table = np.zeros((is_leaf.sum(), forest.targets), weights.dtype)
    served = np.zeros((len(forest.roots), forest.targets), weights.dtype)
    served[trees[nodes], targets] = 1
    if aggregate in ("MIN", "MAX"):
        none = np.finfo(weights.dtype).max * (1 if aggregate == "MIN" else -1)
        table[:] = none
        (np.minimum if aggregate == "MIN" else np.maximum).at(
            table, (places[nodes], targets), weights
        )
        reduce = op.ReduceMin if aggregate == "MIN" else op.ReduceMax
        best = reduce(op.Gather(table, leaves), [1], keepdims=0)
        return op.Where(op.Equal(best, none), np.zeros((), weights.dtype), best)
    np.add.at(table, (places[nodes], targets), weights)
    if served.sum(1).max() <= 1:  # Boosting grows each tree for one class.
        total = op.MatMul(op.Gather(table.sum(1), leaves), served)
    else:
        total = op.ReduceSum(op.Gather(table, leaves), [1], keepdims=0)
    return total / weights.dtype.type(len(forest.roots)) if aggregate == "AVERAGE" else total


def _trees_and_depth(forest: Forest) -> tuple[Any, int]:
    """The tree of each node, and the most steps from a root to a leaf."""
    trees, level = np.zeros(len(forest.modes), int), forest.roots
    trees[level] = np.arange(len(level))
    for depth in range(len(trees) + 1):
        if not (level := level[forest.modes[level] != "LEAF"]).size:
            return trees, depth
        trees[forest.if_true[level]] = trees[forest.if_false[level]] = trees[level]
        level = np.union1d(forest.if_true[level], forest.if_false[level])
    raise ValueError("A tree leads in a circle.")


def _reached(forest: Forest, x: Value, order: Any, places: Any, depth: int) -> Value:
    """[samples, trees]: the place of the leaf at which each ends."""

    def table(values: Any) -> Value:
        return op.Identity(values[order])

    is_branch = forest.modes != "LEAF"
    features = table(np.where(is_branch, forest.features, 0).astype(np.int32))
    thresholds = table(forest.thresholds)
    if_true, if_false = table(places[forest.if_true]), table(places[forest.if_false])
    modes = {mode: table(forest.modes == mode) for mode in np.unique(forest.modes[is_branch])}
    missing_is_true = forest.missing_is_true | (forest.modes == "BRANCH_NEQ")
    if_missing = table(places[np.where(missing_is_true, forest.if_true, forest.if_false)])
    # For NaN these are false by themselves, in any runtime.
    minds_missing = missing_is_true[is_branch].any() or set(modes) - {"BRANCH_LEQ", "BRANCH_LT"}

    here = op.Expand(places[forest.roots], op.Concat(size(x, 0), [len(forest.roots)], axis=0))
    for _ in range(depth):
        values = op.GatherElements(x, op.Gather(features, here), axis=1)
        limits, holds = op.Gather(thresholds, here), None
        for mode, has_it in modes.items():
            test = TESTS[mode](values, limits)
            test = op.And(test, op.Gather(has_it, here)) if len(modes) > 1 else test
            holds = test if holds is None else op.Or(holds, test)
        following = op.Where(holds, op.Gather(if_true, here), op.Gather(if_false, here))
        if minds_missing:
            following = op.Where(op.IsNaN(values), op.Gather(if_missing, here), following)
        here = following
    return here
