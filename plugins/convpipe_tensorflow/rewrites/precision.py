"""Lower float64, which OpenVINO runs as float32 anyway and in places cannot compile."""

from copy import deepcopy

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph.graph import Graph, Node

_DOUBLE, _FLOAT = tf.float64.as_datatype_enum, tf.float32.as_datatype_enum


def lower_float64(graph: Graph) -> str | None:
    if not any(map(has_float64, graph.all_nodes())):
        return None
    for node in filter(has_float64, list(graph.nodes.values())):
        _lower(graph.nodes[graph.put(deepcopy(node))])
    for function in map(deepcopy, graph.used_functions()):
        graph.functions[function.signature.name] = function
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.type = _FLOAT if argument.type == _DOUBLE else argument.type
        for node in function.node_def:
            _lower(node)
    return "Lowered float64 to float32."


def has_float64(node: Node) -> bool:
    return any(value.type == _DOUBLE or _DOUBLE in value.list.type for value in node.attr.values())


def _lower(node: Node) -> None:
    node.ClearField("experimental_type")
    for value in node.attr.values():
        if value.type == _DOUBLE:
            value.type = _FLOAT
        elif _DOUBLE in value.list.type:
            value.list.type[:] = [_FLOAT if kind == _DOUBLE else kind for kind in value.list.type]
        elif value.tensor.dtype == _DOUBLE:
            lowered = tf.make_ndarray(value.tensor).astype(np.float32)
            value.tensor.CopyFrom(tf.make_tensor_proto(lowered))
