"""Spell operations that a converter lacks, or gets wrong, with ones that both know."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph.analysis import Shapes, constant_values
from convpipe_tensorflow.graph.graph import Graph, Node, make_constant
from convpipe_tensorflow.graph.replacement import attributes, replace_node

Options = dict[str, Any]
Spelling = Callable[..., list[Any]]


def replace_rare_ops(graph: Graph) -> str | None:
    shapes = Shapes(graph) if graph.having(*_SIZED) else None
    done: set[str] = set()
    moves: dict[str, str] = {}
    for name in [node.name for node in graph.having(*_PLAIN, *_SIZED)]:
        node = graph[name]
        if node.op in _PLAIN:
            spell: Spelling | None = partial(_PLAIN[node.op], attributes(node))
        else:
            spell = _SIZED[node.op](graph, node, shapes and shapes[node.input[0]])
        if spell:
            moves |= replace_node(graph, node, spell)
            done.add(node.op)
    graph.redirect(moves)
    return f"Spelled {', '.join(sorted(done))} with common operations." if done else None


def dequantize_weights(graph: Graph) -> str | None:
    """TensorFlow's graph transforms store weights in 8 bits, in a type that OpenVINO lacks."""
    weights = constant_values(graph, (node.name for node in graph.having("Dequantize")))
    for name, value in weights.items():
        graph.put(make_constant(name, value, graph.dtype(name)))
    return "Turned 8-bit weights back into floats." if weights else None


def _padded_convolution(options: Options, x: Any, pads: Any, kernel: Any) -> list[Any]:
    padded = tf.raw_ops.MirrorPad(input=x, paddings=pads, mode=options["mode"])
    return [tf.nn.conv2d(padded, kernel, options["strides"], options["padding"])]


def _resized_convolution(options: Options, x: Any, size: Any, pads: Any, kernel: Any) -> list[Any]:
    corners = options["resize_align_corners"]
    resized = tf.raw_ops.ResizeBilinear(images=x, size=size, align_corners=corners)
    return _padded_convolution(options, resized, pads, kernel)


def _global_norm(options: Options, x: Any, *statistics: Any) -> list[Any]:
    mean, variance, beta, gamma = statistics
    scale = gamma if options["scale_after_normalization"] else None
    return [tf.nn.batch_normalization(x, mean, variance, beta, scale, options["variance_epsilon"])]


def _gru_cell(options: Options, x: Any, h: Any, *weights: Any) -> list[Any]:
    w_gates, w_new, b_gates, b_new = weights
    gates = tf.sigmoid(tf.raw_ops.MatMul(a=tf.concat([x, h], 1), b=w_gates) + b_gates)
    reset, update = tf.split(gates, 2, 1)
    new = tf.tanh(tf.raw_ops.MatMul(a=tf.concat([x, h * reset], 1), b=w_new) + b_new)
    return [reset, update, new, update * (h - new) + new]


def _lstm_cell(options: Options, x: Any, c: Any, h: Any, w: Any, *vectors: Any) -> list[Any]:
    *peepholes, bias = vectors

    def gate(value: Any, index: int, cell: Any) -> Any:
        return tf.sigmoid(value + cell * peepholes[index] if options["use_peephole"] else value)

    i, new, f, o = tf.split(tf.raw_ops.MatMul(a=tf.concat([x, h], 1), b=w) + bias, 4, 1)
    i, new, f = gate(i, 0, c), tf.tanh(new), gate(f + options["forget_bias"], 1, c)
    c = new * i + c * f
    if (limit := options["cell_clip"]) > 0:
        c = tf.maximum(tf.minimum(c, limit), -limit)
    o, squashed = gate(o, 2, c), tf.tanh(c)
    return [i, c, f, o, new, squashed, squashed * o]


def _patches(graph: Graph, node: Node, shape: Any) -> Spelling | None:
    """A convolution whose kernel copies each value to a channel of its own."""
    options = attributes(node)
    if not shape or not shape[3] or graph.dtype(node.name) != tf.float32.as_datatype_enum:
        return None
    window = (*options["ksizes"][1:3], shape[3])
    kernel = np.eye(np.prod(window), dtype="float32").reshape(*window, -1)
    layout = options["strides"], options["padding"], "NHWC", options["rates"]
    return lambda x: [tf.nn.conv2d(x, kernel, *layout)]


def _resize(graph: Graph, node: Node, shape: Any) -> Spelling | None:
    """Between fixed sizes, resizing is a matrix for each axis, and TensorFlow can tell which."""
    size = constant_values(graph, node.input[1:2]).get(node.input[1])
    if size is None or not shape or None in shape[1:]:
        return None
    resize = partial(getattr(tf.raw_ops, node.op), **attributes(node))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        matrices = session.run(
            [
                resize(images=tf.eye(old)[:, None, :, None], size=[1, new])[:, 0, :, 0]
                for old, new in zip(shape[1:3], size, strict=True)
            ]
        )

    def spell(x: Any, _: Any) -> list[Any]:
        x = tf.cast(x, tf.float32)
        for matrix in matrices:  # A convolution of one pixel multiplies along the last axis.
            x = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), matrix[None, None], 1, "VALID")
        return [tf.transpose(x, [0, 2, 3, 1])]

    return spell


_PLAIN: dict[str, Spelling] = {
    "Log1p": lambda _, x: [tf.math.log(x + 1)],
    "Expm1": lambda _, x: [tf.exp(x) - 1],
    "Inv": lambda _, x: [1 / x],
    "Snapshot": lambda _, x: [tf.identity(x)],
    "FusedPadConv2D": _padded_convolution,
    "FusedResizeAndPadConv2D": _resized_convolution,
    "BatchNormWithGlobalNormalization": _global_norm,
    "GRUBlockCell": _gru_cell,
    "LSTMBlockCell": _lstm_cell,
}
_SIZED: dict[str, Callable[[Graph, Node, Any], Spelling | None]] = {
    "ExtractImagePatches": _patches,
    "ResizeBicubic": _resize,
    "ResizeArea": _resize,
}
OPS = (*_PLAIN, *_SIZED, "Dequantize")
