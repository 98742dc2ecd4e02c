"""Turn fed values and variables into constants."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import UnsupportedError
from convpipe_tensorflow.graph.graph import VARIABLES, Graph, make_constant, make_node
from convpipe_tensorflow.rewrites.notes import count

LARGEST_CONSTANT = (2 << 30) - 1


def bake_constants(graph: Graph, constants: Mapping[str, Any]) -> str | None:
    baked = [f"{name} = {value}"[:80] for name, value in constants.items()]
    for name, value in constants.items():
        graph.put(make_constant(name, value, graph.dtype(name)))
    for node in graph.having("PlaceholderWithDefault"):
        graph.forward(node, node.input[0])
        baked.append(f"the default of {node.name}")
    return f"Baked in {', '.join(baked)}." if baked else None


def freeze(graph: Graph, values: Mapping[str, Any]) -> str | None:
    variables = graph.having(*VARIABLES)
    for name in (variable.name for variable in variables):
        if np.asarray(values[name]).nbytes > LARGEST_CONSTANT:
            raise UnsupportedError(
                f"The variable '{name}' is over 2 GB, too large for a TensorFlow constant."
                "\nSplit it into several, or cut the model behind it with --input."
            )
    consumers = graph.consumers()
    takers = {node.op for variable in variables for node, _ in consumers[variable.name]}
    if takers - {"ReadVariableOp"} and graph.having("VarHandleOp"):
        _freeze_handles_in_tensorflow(graph, values)
    for variable in graph.having(*VARIABLES):
        graph.put(make_constant(variable.name, values[variable.name], variable.attr["dtype"].type))
    for node in graph.having("ReadVariableOp"):
        graph.forward(node, node.input[0])
    for node in graph.having("RefSwitch", "RefEnter", "RefIdentity", "RefMerge"):
        graph.put(plain := make_node(node.name, node.op.removeprefix("Ref"), node.input))
        plain.attr.MergeFrom(node.attr)
    return f"Turned {count(len(variables), 'variable')} into constants." if variables else None


class _Values:
    """Stands in for the session from which TensorFlow's freezing reads the variables."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def run(self, tensors: list[str]) -> list[Any]:
        names = (t.removesuffix(":0").removesuffix("/Read/ReadVariableOp") for t in tensors)
        return [self.values[name] for name in names]


def _freeze_handles_in_tensorflow(graph: Graph, values: Mapping[str, Any]) -> None:
    """Handles that pass into loops, branches or gathers need those retyped too."""
    kept = [tensor.partition(":")[0] for tensor in (*graph.fetches.values(), *graph.feeds.values())]
    frozen = Graph.of(
        tf.compat.v1.graph_util.convert_variables_to_constants(_Values(values), graph.proto(), kept)
    )
    graph.nodes, graph.functions = frozen.nodes, frozen.functions
