"""Where to cut a graph, so that it takes numbers in place of text."""

from collections.abc import Collection
from itertools import islice

import tensorflow as tf

from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of

_STRING = tf.string.as_datatype_enum
_STEPS_TO_A_CUT = 60


def takers(graph: Graph, operations: Collection[str]) -> list[Node]:
    """The nodes of these kinds that take text."""
    return [node for node in graph.having(*operations) if _texts(graph, node)]


def behind(graph: Graph, operations: Collection[str]) -> list[str]:
    cuts = (_cut_behind(graph, node) for node in takers(graph, operations))
    return list(dict.fromkeys(filter(None, cuts)))


def _texts(graph: Graph, node: Node) -> set[str]:
    return {node_of(tensor) for tensor in data_inputs(node) if graph.dtype(tensor) == _STRING}


def _cut_behind(graph: Graph, node: Node) -> str | None:
    """The nearest numbers that replace the node's text altogether, or else the node's own."""
    consumers, reached = graph.consumers(), [str(node.name)]
    numbers = []
    for tensor in islice(reached, _STEPS_TO_A_CUT):
        reached += [taker.name for taker, _ in consumers[tensor] if taker.name not in reached]
        if graph.dtype(tensor) != _STRING:
            cut = graph.copy()
            cut.set_inputs(graph[tensor], [])
            left = cut.upstream(cut.fetches.values())
            if not left & _texts(graph, node):
                return tensor
            numbers += [tensor] if node.name not in left else []
    return next(iter(numbers), None)
