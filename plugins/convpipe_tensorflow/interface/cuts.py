"""Cut a graph at its inputs, constants and outputs."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import InputError, Shape, suggest
from convpipe_tensorflow.graph.analysis import Shapes, as_shape, declared_shape
from convpipe_tensorflow.graph.graph import (
    PLACEHOLDERS,
    Graph,
    make_placeholder,
    node_of,
    op_def,
    output_types,
    port_of,
    short,
)
from convpipe_tensorflow.interface.completion import Interface
from convpipe_tensorflow.interface.roles import NodeRoles

_KNOWS_SCALARS = 22
"""Before this version of GraphDef, a placeholder's shape [] also meant "unknown"."""


def find_tensor(graph: Graph, name: str, role: str, keys: Iterable[str] = ()) -> str:
    """A tensor that the user named, in the graph's spelling."""
    node, _, port = name.strip().partition(":")
    if node not in graph.nodes:
        raise InputError(
            f"The graph has no node '{node}' for {role}. {suggest(node, [*keys, *graph.nodes])}"
        )
    count = len(output_types(graph[node]))
    if not (port or "0").isdecimal() or (op_def(graph[node].op) and int(port or 0) >= count):
        has = f"The {graph[node].op} node '{node}' has {count} output{'s' * (count != 1)}"
        raise InputError(f"{has}, so '{name}' cannot be {role}.")
    return short(f"{node}:{int(port or 0)}")


def signature_inputs(graph: Graph, given: Interface) -> list[str]:
    """The inputs of the graph's signature that the outputs still need, besides those given.

    If they lead into a front end, such as parsing, the inputs are found behind that instead.
    """
    roles = NodeRoles(graph, [*given.inputs, *graph.feeds.values()], given.constants)
    needed = roles.needed_sources(given.outputs)
    other_inputs = set(given.inputs) - set(graph.feeds.values())
    cut_elsewhere = other_inputs or given.outputs != list(graph.fetches.values())
    own = (t for t in graph.feeds.values() if t not in given.inputs and t not in given.constants)
    if any(node_of(source) in roles.front_ends for source in needed):
        return []
    return [tensor for tensor in own if tensor in needed or not cut_elsewhere]


def known_shape(graph: Graph, tensor: str, recorded: Mapping[str, Any]) -> Shape | None:
    """All that the file and TensorFlow's inference know of a tensor's shape."""
    node, port = graph[tensor], port_of(tensor)
    if node.op in (*PLACEHOLDERS, "PlaceholderWithDefault"):
        shape = as_shape(declared_shape(node))
        return None if shape == () and is_ambiguous_scalar(graph, tensor) else shape
    found = list(recorded.get(node.name, [])[port : port + 1])
    if node.op.startswith("QueueDequeue") and "shapes" in graph[node.input[0]].attr:
        batch = [None] if "Many" in node.op or "UpTo" in node.op else []
        items = graph[node.input[0]].attr["shapes"].list.shape[port : port + 1]
        found += [tf.TensorShape(batch).concatenate(tf.TensorShape(item)) for item in items]
    with contextlib.suppress(ValueError, tf.errors.OpError):  # The part cut off need not import.
        found.append(tf.TensorShape(Shapes(graph.only([tensor]))[tensor]))
    merged = tf.TensorShape(None)
    for shape in reversed(found):
        merged = merged.merge_with(shape) if merged.is_compatible_with(shape) else merged
    return as_shape(merged)


def is_ambiguous_scalar(graph: Graph, tensor: str) -> bool:
    node = graph[tensor]
    is_old = graph.producer < _KNOWS_SCALARS
    return is_old and node.op == "Placeholder" and declared_shape(node).rank == 0


def allow_scalars(graph: Graph) -> None:
    """Raise an old graph's version so that [] means a scalar, if its operations allow that."""
    definitions = (op_def(node.op) for node in graph.nodes.values())
    if not any(d and 0 < d.deprecation.version <= _KNOWS_SCALARS for d in definitions):
        graph.producer = max(graph.producer, _KNOWS_SCALARS)


def cut_at(graph: Graph, tensor: str, shape: Shape | None) -> str:
    """Put a placeholder in a tensor's place, and return its name."""
    dtype = graph.dtype(tensor)
    if not dtype or dtype in (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum):
        raise InputError(f"'{tensor}' is not a tensor that can be fed. Cut at the node after it.")
    if len(output_types(graph[tensor])) == 1:
        return graph.put(make_placeholder(node_of(tensor), dtype, shape))
    name = graph.put(make_placeholder(graph.fresh_name(f"{tensor}_input"), dtype, shape))
    graph.redirect({tensor: name})
    return name


def fix_at(graph: Graph, tensor: str, value: Any) -> str:
    """Put a placeholder for a constant in a tensor's place, or in that of a variable's reads."""
    if graph[tensor].op != "VarHandleOp":
        return cut_at(graph, tensor, np.shape(value))
    name = graph.put(make_placeholder(tensor, graph[tensor].attr["dtype"].type, np.shape(value)))
    for read in (node for node in graph.having("ReadVariableOp") if node.input[0] == tensor):
        graph.forward(read, name)
    return name


def constant_value(graph: Graph, tensor: str, value: Any) -> Any:
    """The user's value for a tensor, as an array of its dtype. Nothing is rounded away."""
    dtype = tf.as_dtype(graph.value_dtype(tensor) or tf.float32)
    try:
        if dtype == tf.string:
            return np.asarray(value, str)
        given = np.asarray(value)
        if given.dtype.kind in "biuf":
            cast = given.astype(dtype.as_numpy_dtype)
            if np.array_equal(cast, given) or (dtype.is_floating and given.dtype.kind != "b"):
                return cast
    except ValueError:
        pass
    raise InputError(f"'{tensor}' takes {dtype.name}, so its constant cannot be {value!r}.")
