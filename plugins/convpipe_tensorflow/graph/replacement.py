"""Put other operations, written as ordinary TensorFlow code, in a node's place."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from convpipe import Shape
from convpipe_tensorflow.graph.graph import Graph, Node, control_inputs, data_inputs, short


def replace_node(
    graph: Graph,
    node: Node,
    build: Callable[..., Sequence[Any]],
    shapes: Sequence[Shape | None] = (),
    constants: Mapping[int, Any] | None = None,
    dtypes: Mapping[int, int] | None = None,
) -> dict[str, str]:
    """`build` takes the node's inputs and gives its outputs. The first keeps the node's name.

    The other arguments tell `build` more about the inputs, by their positions.
    Returns where the other outputs moved, for `Graph.redirect`.
    """

    def stand_in(position: int, tensor: str) -> Any:
        dtype = tf.as_dtype((dtypes or {}).get(position) or graph.dtype(tensor))
        if constants and position in constants:
            return tf.constant(constants[position], dtype)
        return tf.compat.v1.placeholder(dtype, shapes[position] if shapes else None)

    inputs = data_inputs(node)
    in_loop = bool(graph.having("Enter")) and node.name in graph.within_control_flow()
    scope = graph.fresh_name(f"{node.name}/respelled")
    with tf.Graph().as_default() as scratch, scratch.name_scope(scope):
        stand_ins = [stand_in(position, tensor) for position, tensor in enumerate(inputs)]
        pivot = tf.identity(stand_ins[0]).op.name
        first, *others = (short(result.name) for result in build(*stand_ins))
    outside = {given.op.name: t for given, t in zip(stand_ins, inputs, strict=True)}
    proto = scratch.as_graph_def()
    graph.functions.update((f.signature.name, f) for f in proto.library.function)
    for made in proto.node:
        if made.name not in outside:
            # A constant is in a loop only if it waits for something that is.
            waits = [f"^{pivot}"] if in_loop and not made.input else []
            graph.set_inputs(made, [*(outside.get(t, t) for t in made.input), *waits])
    graph.set_inputs(graph[first], [*graph[first].input, *control_inputs(node)])
    graph.forward(node, first)
    return {f"{node.name}:{port}": tensor for port, tensor in enumerate(others, 1)}


def attributes(node: Node) -> dict[str, Any]:
    """A node's numbers, words and lists of those, as the arguments of its operation."""

    def plain(value: Any) -> Any:
        kind = value.WhichOneof("value")
        if kind == "list":
            return [*value.list.i, *value.list.f, *(word.decode() for word in value.list.s)]
        return value.s.decode() if kind == "s" else getattr(value, kind)

    return {
        key: plain(value)
        for key, value in node.attr.items()
        if key[0] != "_" and value.WhichOneof("value") in ("list", "s", "i", "f", "b")
    }
