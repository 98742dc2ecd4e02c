"""Disturb a graph by about as much as rounding does."""

from functools import partial
from typing import Any

import tensorflow as tf

from convpipe import Nudge
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.graph import VARIABLES, Graph, full, make_constant, make_node
from convpipe_tensorflow.graph.replacement import replace_node

_RANKED_INPUT = {
    **dict.fromkeys(("ArgMax", "ArgMin", "TopK", "TopKV2"), 0),
    **dict.fromkeys(("NonMaxSuppression", "CombinedNonMaxSuppression"), 1),
    **dict.fromkeys((f"NonMaxSuppressionV{version}" for version in range(2, 6)), 1),
}
_OFF_ZERO = 1e-20


def nudged(graph: Graph, nudge: Nudge) -> Graph:
    """A copy with other constants, that breaks ties at random outside its loops and branches."""
    graph = functions.inlined(graph)
    for node in graph.having("Const"):
        if _is_float(kind := node.attr["dtype"].type):
            moved = nudge.weight(tf.make_ndarray(node.attr["value"].tensor))
            graph.set_inputs(make_constant(node.name, moved, kind), node.input)
    for place, node in enumerate(graph.having(*_RANKED_INPUT)):
        inputs, position = list(node.input), _RANKED_INPUT[node.op]
        if _is_float(kind := graph.dtype(ranked := inputs[position])):
            name = graph.fresh_name(f"{node.name}/nudged")
            inputs[position] = graph.put(make_node(name, "Identity", [ranked], T=kind))
            replace_node(graph, graph[name], partial(_shaken, nudge.ties, nudge.seed + place))
            graph.set_inputs(node, inputs)
    for place, node in enumerate(graph.having("Log") if nudge.logarithms else ()):
        if _is_float(node.attr["T"].type):
            replace_node(graph, node, partial(_shaken_log, nudge.logarithms, nudge.seed + place))
    return graph


def move_variables(session: Any, graph: Graph, nudge: Nudge) -> None:
    """In a session that has loaded them."""
    needed = graph.only(graph.fetches.values()).having(*VARIABLES)
    floats = [node for node in needed if _is_float(node.attr["dtype"].type)]
    targets, reads = [], {}
    with session.graph.as_default():
        for node in floats:
            variable = session.graph.get_tensor_by_name(full(node.name))
            given = tf.compat.v1.placeholder(dtype := tf.as_dtype(node.attr["dtype"].type))
            if node.op == "VarHandleOp":
                reads[given] = tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype)
                targets.append(tf.raw_ops.AssignVariableOp(resource=variable, value=given))
            else:
                reads[given] = variable
                targets.append(tf.raw_ops.Assign(ref=variable, value=given, validate_shape=False))
    values = map(nudge.weight, session.run(list(reads.values())))
    session.run(targets, dict(zip(reads, values, strict=True)))


def _shaken(share: float, seed: int, x: Any) -> list[Any]:
    random = tf.random.stateless_uniform(tf.shape(x), [seed, 0], -1.0, 1.0)
    return [x * tf.cast(1 + share * random, x.dtype) + tf.cast(_OFF_ZERO * random, x.dtype)]


def _shaken_log(share: float, seed: int, x: Any) -> list[Any]:
    return _shaken(share, seed, tf.math.log(x))


def _is_float(kind: int) -> bool:
    return bool(kind and tf.as_dtype(kind).is_floating)
