"""What TensorFlow can tell about a graph without its inputs: shapes, and constant values."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import tensorflow as tf

from convpipe import Shape
from convpipe_tensorflow.graph.graph import (
    CALLS,
    PLACEHOLDERS,
    VARIABLES,
    Graph,
    Node,
    data_inputs,
    full,
    make_node,
    make_placeholder,
    node_of,
    op_def,
)
from convpipe_tensorflow.graph.harmless_ops import is_harmless

LARGE = 4096
"""A constant with more elements is a weight: its values never decide a shape."""
SHAPE_OPS = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
"""Their results do not depend on the values that they take."""
_CONTROL_FLOW = ("Switch", "Merge", "Exit", "LoopCond", "NextIteration")
_NEVER_CONSTANT = {*PLACEHOLDERS, "PlaceholderWithDefault", *_CONTROL_FLOW}


def imported(graph: Graph) -> Any:
    return _imported(graph.proto())


def session(graph: Graph) -> Any:
    # The reference is the graph as it stands, and optimising it takes longer than a few calls.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    proto = graph.proto()
    for node in chain(proto.node, *(function.node_def for function in proto.library.function)):
        if node.op in CALLS:  # A call optimises its function by its own settings.
            node.attr["config_proto"].s, node.attr["config"].s = config.SerializeToString(), b""
    config.device_count["GPU"] = 0
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return tf.compat.v1.Session(graph=_imported(proto), config=config)


def _imported(proto: Any) -> Any:
    with tf.Graph().as_default() as result:
        tf.import_graph_def(proto, name="")
    return result


def declared_shape(node: Node) -> Any:
    """The shape of a constant, a variable or a placeholder."""
    if node.op == "Const":
        return tf.TensorShape(node.attr["value"].tensor.tensor_shape)
    return tf.TensorShape(node.attr["shape"].shape if "shape" in node.attr else None)


def is_weight(node: Node) -> bool:
    return bool(node.op == "Const" and declared_shape(node).num_elements() > LARGE)


class Shapes:
    """The static shape of each tensor. Raises ValueError if the graph contradicts itself."""

    def __init__(self, graph: Graph) -> None:
        light = graph.copy()
        for node in filter(is_weight, graph.nodes.values()):
            light.put(make_placeholder(node.name, node.attr["dtype"].type, declared_shape(node)))
        for node in graph.having("Variable"):  # Its shape function ignores the attribute.
            if declared_shape(node).rank:
                light.put(modern := make_node(node.name, "VariableV2"))
                modern.attr.MergeFrom(node.attr)
        for node in graph.nodes.values():
            if not is_harmless(node) and _may_run_on_import(node):
                name, dtype = light.fresh_name(f"{node.name}/unknown"), graph.dtype(node.input[0])
                unknown = light.put(make_placeholder(name, dtype, None))
                light.set_inputs(node, [unknown, *node.input[1:]])
        self._graph = imported(light)

    def __getitem__(self, tensor: str) -> Shape | None:
        return as_shape(self._graph.get_tensor_by_name(full(tensor)).shape)


def as_shape(shape: Any) -> Shape | None:
    return None if shape.rank is None else tuple(shape.as_list())


def constant_values(graph: Graph, tensors: Iterable[str]) -> dict[str, Any]:
    """The value of each of these tensors that is the same on every call."""
    roots = [node.name for node in graph.nodes.values() if not _keeps_constants(node)]
    varying = graph.downstream(roots)
    wanted = [tensor for tensor in dict.fromkeys(tensors) if node_of(tensor) not in varying]
    if not wanted:
        return {}
    part = Graph({}, {}, graph.producer)
    for node in map(graph.nodes.__getitem__, graph.upstream(wanted, control=False)):
        if node.op == "Enter":
            part.put(make_node(node.name, "Identity", node.input[:1], T=node.attr["T"].type))
        elif len(data_inputs(node)) < len(node.input):
            part.set_inputs(node, data_inputs(node))
        else:
            part.put(node)
    with session(part) as running:
        return dict(zip(wanted, running.run([full(t) for t in wanted]), strict=True))


def _keeps_constants(node: Node) -> bool:
    if node.op == "Enter":
        return bool(node.attr["is_constant"].b)
    definition = op_def(node.op)
    if definition is None or definition.is_stateful or node.op in (*_NEVER_CONSTANT, *VARIABLES):
        return False
    calls = any(attribute.type in ("func", "list(func)") for attribute in definition.attr)
    return node.op == "Const" or (bool(data_inputs(node)) and not calls and is_harmless(node))


def _may_run_on_import(node: Node) -> bool:
    """To find a shape, TensorFlow runs any stateless operation whose inputs are all constant."""
    definition = op_def(node.op)
    return bool(definition and not definition.is_stateful and data_inputs(node))
