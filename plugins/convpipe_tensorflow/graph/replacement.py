"""Put other operations, written as ordinary TensorFlow code, in a node's place."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.graph.graph import Graph, Node, control_inputs, data_inputs, short


def replace_node(graph: Graph, node: Node, build: Callable[..., Sequence[Any]]) -> dict[str, str]:
    """`build` takes the node's inputs and gives its outputs. The first keeps the node's name.

    Returns where the other outputs moved, for `Graph.redirect`.
    """
    inputs = data_inputs(node)
    in_loop = bool(graph.having("Enter")) and node.name in graph.within_control_flow()
    scope = graph.fresh_name(f"{node.name}/respelled")
    with tf.Graph().as_default() as scratch, scratch.name_scope(scope):
        stand_ins = [tf.compat.v1.placeholder(tf.as_dtype(graph.dtype(t))) for t in inputs]
        pivot = tf.identity(stand_ins[0]).op.name
        first, *others = (short(result.name) for result in build(*stand_ins))
    outside = {stand_in.op.name: t for stand_in, t in zip(stand_ins, inputs, strict=True)}
    for made in scratch.as_graph_def().node:
        if made.name not in outside:
            # A constant is in a loop only if it waits for something that is.
            waits = [f"^{pivot}"] if in_loop and not made.input else []
            graph.set_inputs(made, [*(outside.get(t, t) for t in made.input), *waits])
    graph.set_inputs(graph[first], [*graph[first].input, *control_inputs(node)])
    graph.forward(node, first)
    return {f"{node.name}:{port}": tensor for port, tensor in enumerate(others, 1)}


def attributes(node: Node) -> dict[str, Any]:
    """A node's numbers, words and lists of integers, as the arguments of its operation."""

    def plain(value: Any) -> Any:
        kind = value.WhichOneof("value")
        if kind == "list":
            return list(value.list.i)
        return value.s.decode() if kind == "s" else getattr(value, kind)

    return {
        key: plain(value)
        for key, value in node.attr.items()
        if key[0] != "_" and value.WhichOneof("value") in ("list", "s", "i", "f", "b")
    }
