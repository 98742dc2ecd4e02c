"""Spell complex arithmetic and real FFTs with pairs of real tensors, which every target has."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph.analysis import Shapes, constant_values
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, make_node, node_of, short

Pair: TypeAlias = tuple[Any, Any]
_COMPLEX: int = tf.complex64.as_datatype_enum
_LONGEST = 4096
"""A transform becomes a product with a matrix, whose size grows with the square of its length."""
_EACH_PART = ("Identity", "Neg", "Reshape", "Transpose", "Squeeze", "ExpandDims")


def lower_complex(graph: Graph) -> str | None:
    def is_complex(tensor: str) -> bool:
        return graph.dtype(tensor) == _COMPLEX

    touched = {
        n.name: n
        for n in graph.nodes.values()
        if is_complex(n.name) or any(map(is_complex, data_inputs(n)))
    }
    at_the_edge = any(map(is_complex, (*graph.feeds.values(), *graph.fetches.values())))
    if (
        not touched
        or at_the_edge
        or any(node.op not in (*_RULES, *_EACH_PART, "Const") for node in touched.values())
    ):
        return None
    lengths = constant_values(graph, (n.input[1] for n in touched.values() if "FFT" in n.op))
    if any(
        not 0 < lengths.get(n.input[1], [0])[0] <= _LONGEST
        for n in touched.values()
        if "FFT" in n.op
    ):
        return None
    shapes, scope = Shapes(graph), graph.fresh_name("real")
    order = nx.DiGraph(
        (node_of(t), name) for name, n in touched.items() for t in n.input if node_of(t) in touched
    )
    order.add_nodes_from(touched)

    made: dict[str, Any] = {}
    outside: dict[str, str] = {}
    with tf.Graph().as_default() as scratch, scratch.name_scope(scope):

        def operand(tensor: str) -> Any:
            if tensor in lengths:
                return int(lengths[tensor][0])
            if not is_complex(tensor):
                stand_in = tf.compat.v1.placeholder(graph.dtype(tensor), shapes[tensor])
                outside[stand_in.op.name] = tensor
                return stand_in
            return made[tensor]

        for node in (touched[name] for name in nx.lexicographical_topological_sort(order)):
            made[node.name] = _lowered(node, [operand(tensor) for tensor in data_inputs(node)])

    for node in Graph.of(scratch.as_graph_def()).nodes.values():
        graph.put(node)
    for name, tensor in outside.items():
        graph.forward(graph[name], tensor)
    for name, result in made.items():
        if not isinstance(result, tuple):
            graph.put(
                make_node(name, "Identity", [short(result.name)], T=result.dtype.as_datatype_enum)
            )
    return "Spelled complex numbers and FFTs with real tensors."


def _lowered(node: Node, operands: list[Any]) -> Any:
    if node.op == "Const":
        value = tf.make_ndarray(node.attr["value"].tensor)
        return tf.constant(value.real), tf.constant(value.imag)
    if node.op == "Squeeze":
        return tuple(
            tf.squeeze(part, list(node.attr["squeeze_dims"].list.i)) for part in operands[0]
        )
    if node.op in _EACH_PART:
        function = {"Neg": tf.negative, "ExpandDims": tf.expand_dims}.get(node.op) or getattr(
            tf, node.op.lower()
        )
        return tuple(function(part, *operands[1:]) for part in operands[0])
    return _RULES[node.op](*operands)


def _fitted(x: Any, length: int) -> Any:
    """The last axis, cut or padded with zeros."""
    if x.shape[-1] == length:
        return x
    return tf.pad(x, [[0, 0]] * (x.shape.rank - 1) + [[0, length]])[..., :length]


def _angles(length: int) -> Any:
    return 2 * np.pi * np.outer(np.arange(length), np.arange(length // 2 + 1)) / length


def _times(x: Any, matrix: Any) -> Any:
    return tf.tensordot(x, np.where(np.abs(matrix) < 1e-12, 0, matrix).astype(np.float32), 1)


def _rfft(x: Any, length: int) -> Pair:
    x = _fitted(x, length)
    return _times(x, np.cos(_angles(length))), _times(x, -np.sin(_angles(length)))


def _irfft(z: Pair, length: int) -> Any:
    bins = np.arange(length // 2 + 1)
    share = np.where((bins == 0) | (2 * bins == length), 1, 2) / length
    real, imaginary = (_fitted(part, len(bins)) for part in z)
    cosines, sines = ((wave(_angles(length)) * share).T for wave in (np.cos, np.sin))
    return _times(real, cosines) - _times(imaginary, sines)


def _angle(z: Pair) -> Any:
    real, imaginary = z
    slope = tf.atan(imaginary / tf.where(tf.equal(real, 0.0), 1e-30, real))
    return slope + tf.cast(real < 0, tf.float32) * (
        math.pi - 2 * math.pi * tf.cast(imaginary < 0, tf.float32)
    )


def _cast(x: Any) -> Any:
    return x[0] if isinstance(x, tuple) else (tf.cast(x, tf.float32), tf.zeros_like(x, tf.float32))


_RULES: dict[str, Callable[..., Any]] = {
    "RFFT": _rfft,
    "IRFFT": _irfft,
    "Angle": _angle,
    "Cast": _cast,
    "Complex": lambda real, imaginary: (real + 0 * imaginary, imaginary + 0 * real),
    "Real": lambda z: z[0],
    "Imag": lambda z: z[1],
    "Conj": lambda z: (z[0], -z[1]),
    "ComplexAbs": lambda z: tf.sqrt(z[0] * z[0] + z[1] * z[1]),
    "Exp": lambda z: (tf.exp(z[0]) * tf.cos(z[1]), tf.exp(z[0]) * tf.sin(z[1])),
    "Mul": lambda a, b: (a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]),
    "AddV2": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "Sub": lambda a, b: (a[0] - b[0], a[1] - b[1]),
}
