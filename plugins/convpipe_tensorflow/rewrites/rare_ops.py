"""Spell operations that a converter lacks, or gets wrong, with ones that both know."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph.analysis import Shapes, constant_values
from convpipe_tensorflow.graph.graph import Graph, Node, make_constant
from convpipe_tensorflow.graph.replacement import attributes, replace_node
from convpipe_tensorflow.rewrites.spellings import (
    arithmetic,
    fake_quant,
    images,
    ragged,
    recurrent,
    searches,
    segments,
    sparse,
)
from convpipe_tensorflow.rewrites.spellings.spelling import Options, Spelling, respell


def replace_rare_ops(graph: Graph) -> str | None:
    done = respell(graph, _PLAIN) | respell(graph, _COMMON)
    shapes = Shapes(graph) if graph.having(*_SIZED) else None
    for node in graph.having(*_SIZED):
        if spell := _SIZED[node.op](graph, node, shapes and shapes[node.input[0]]):
            replace_node(graph, node, spell)
            done.add(node.op)
    return f"Spelled {', '.join(sorted(done))} with common operations." if done else None


def replace_for_onnx(graph: Graph) -> str | None:
    """OpenVINO has these operations, and does better with them as they are."""
    done = respell(graph, _FOR_ONNX) | respell(graph, segments.FOR_ONNX)
    return f"Spelled {', '.join(sorted(done))} anew for tf2onnx." if done else None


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
}
_SIZED: dict[str, Callable[[Graph, Node, Any], Spelling | None]] = {
    "ExtractImagePatches": _patches,
    "ResizeBicubic": _resize,
    "ResizeArea": _resize,
}
_COMMON = {
    **arithmetic.COMMON,
    **images.COMMON,
    **ragged.COMMON,
    **recurrent.COMMON,
    **searches.COMMON,
    **segments.COMMON,
    **sparse.COMMON,
}
_FOR_ONNX = {
    **arithmetic.FOR_ONNX,
    **fake_quant.FOR_ONNX,
    **images.FOR_ONNX,
    **recurrent.FOR_ONNX,
    **sparse.FOR_ONNX,
}
OPS = (*_PLAIN, *_COMMON, *_SIZED, "Dequantize")
