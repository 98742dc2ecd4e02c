"""Nodes that make a SavedModel raise an error for sizes outside its signature's conditions."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from convpipe import SizeCondition
from convpipe_tensorflow.graph.graph import Graph

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": tf.add,
    "-": tf.subtract,
    "*": tf.multiply,
    "//": tf.math.floordiv,
    "%": tf.math.floormod,
    "<": tf.less,
    "<=": tf.less_equal,
    ">": tf.greater,
    ">=": tf.greater_equal,
    "==": tf.equal,
    "!=": tf.not_equal,
    "and": tf.logical_and,
    "or": tf.logical_or,
    "min": tf.minimum,
    "max": tf.maximum,
}


def add(graph: Graph, conditions: Sequence[SizeCondition]) -> None:
    """Make each output wait for an assertion of each condition."""
    with tf.Graph().as_default() as guard:
        inputs = {
            name: tf.compat.v1.placeholder(graph.dtype(tensor), name=tensor)
            for name, tensor in graph.feeds.items()
        }
        assertions = []
        with tf.name_scope(graph.fresh_name("size_conditions")):
            for condition in conditions:
                holds = condition.fold(
                    lambda name, axis: tf.shape(inputs[name], tf.int64)[axis],
                    lambda number: tf.constant(number, tf.int64),
                    lambda symbol, left, right: _OPERATIONS[symbol](left, right),
                )
                assertions.append(tf.Assert(holds, [f"The model holds only where {condition}."]))
    for node in Graph.of(guard.as_graph_def()).nodes.values():
        if node.op != "Placeholder":
            graph.put(node)
    for tensor in graph.fetches.values():
        graph.set_inputs(graph[tensor], [*graph[tensor].input, *(f"^{a.name}" for a in assertions)])
