"""For a negative index, TensorFlow's OneHot sets nothing, and ONNX's counts from the end."""

from functools import partial
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.graph.graph import Graph
from convpipe_tensorflow.graph.replacement import replace_node


def move_negative_indices(graph: Graph) -> str | None:
    """They go beyond the last class, where neither sets anything."""
    signed = [
        n for n in graph.having("OneHot") if not tf.as_dtype(graph.dtype(n.input[0])).is_unsigned
    ]
    for node in signed:
        axis = node.attr["axis"].i if "axis" in node.attr else -1
        replace_node(graph, node, partial(_one_hot, axis))
    return "Made OneHot set nothing for a negative index, as in TensorFlow." if signed else None


def _one_hot(axis: int, indices: Any, depth: Any, on: Any, off: Any) -> list[Any]:
    moved = tf.where(indices < 0, tf.cast(depth, indices.dtype), indices)
    return [tf.raw_ops.OneHot(indices=moved, depth=depth, on_value=on, off_value=off, axis=axis)]
