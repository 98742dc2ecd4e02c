"""The edits of an ONNX graph that faults are made of."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mutation.graphs import tensor

Edit = Callable[[onnx.GraphProto], None]


def planted(model: onnx.ModelProto, fault: Edit) -> onnx.ModelProto:
    """A copy with the fault, and without the nodes and constants that the fault left unused."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    graph = copy.graph
    fault(graph)
    used = {output.name for output in graph.output}
    for node in reversed(list(graph.node)):
        if used.intersection(node.output):
            used.update(node.input)
        else:
            graph.node.remove(node)
    for unused in [x for x in graph.initializer if x.name not in used]:
        graph.initializer.remove(unused)
    return copy


def together(*edits: Edit) -> Edit:
    def edit(graph):
        for each in edits:
            each(graph)

    return edit


def attributes(name: str, **values) -> Edit:
    def edit(graph):
        node = _node(graph, name)
        for old in [a for a in node.attribute if a.name in values]:
            node.attribute.remove(old)
        node.attribute.extend(helper.make_attribute(*item) for item in values.items())

    return edit


def operator(name: str, kind: str, inputs: list[str] | None = None, **values) -> Edit:
    """Make a node another operation, with these attributes alone."""

    def edit(graph):
        node = _node(graph, name)
        node.CopyFrom(helper.make_node(kind, inputs or node.input, node.output, name, **values))

    return edit


def skip(name: str, keep: int = 0) -> Edit:
    """Let a node pass on one of its inputs."""
    return lambda graph: operator(name, "Identity", [_node(graph, name).input[keep]])(graph)


def rewire(name: str, at: int, source: str) -> Edit:
    def edit(graph):
        _node(graph, name).input[at] = source

    return edit


def constant(name: str, at: int, change) -> Edit:
    """Change a node's constant input to a value, or by a function of the old one."""

    def edit(graph):
        stored = next(x for x in graph.initializer if x.name == _node(graph, name).input[at])
        old = numpy_helper.to_array(stored)
        new = change(old.copy()) if callable(change) else np.broadcast_to(change, old.shape)
        stored.CopyFrom(tensor(np.asarray(new, old.dtype), stored.name))

    return edit


def part(name: str, at: int, where, change) -> Edit:
    """Like `constant`, for some of its elements."""

    def changed(array):
        array[where] = change(array[where]) if callable(change) else change
        return array

    return constant(name, at, changed)


def before(name: str, at: int, kind: str, *constants, **values) -> Edit:
    """Put another operation in the way of a node's input."""

    def edit(graph):
        node, new = _node(graph, name), f"{name}_{kind}_{len(graph.node)}"
        names = [f"{new}.{index}" for index in range(len(constants))]
        graph.initializer.extend(map(tensor, constants, names))
        added = helper.make_node(kind, [node.input[at], *names], [new], new, **values)
        node.input[at] = new
        graph.node.insert(list(graph.node).index(node), added)

    return edit


def through(name: str, at: int, narrow: int, wide: int) -> Edit:
    """Cast a node's input to another type, and back."""
    return together(before(name, at, "Cast", to=narrow), before(name, at, "Cast", to=wide))


def blocks(*order: int) -> Callable[[np.ndarray], np.ndarray]:
    """Reorder the gates of a recurrent layer's weights."""
    return lambda w: np.concatenate([np.split(w, len(order), 1)[i] for i in order], 1)


def _node(graph: onnx.GraphProto, name: str) -> onnx.NodeProto:
    return next(node for node in graph.node if node.name == name)
