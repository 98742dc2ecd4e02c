"""Let a graph with its channels first run on a CPU, where TensorFlow has no kernels for that."""

from functools import partial
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.graph import Graph, Node, op_def
from convpipe_tensorflow.graph.replacement import attributes, replace_node

_IMAGE_AT = {
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative"), 0),
    **dict.fromkeys(("MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"), 0),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), 0),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), 2),
}
_FOR_EACH_AXIS = ("strides", "dilations", "ksize")


def runnable(graph: Graph) -> Graph:
    """The same operations, each between two transposes. Converters never see this graph."""
    if not any(map(needs_gpu, graph.all_nodes())):
        return graph
    flat = functions.inlined(graph)
    for node in list(filter(needs_gpu, flat.nodes.values())):
        replace_node(flat, node, partial(_with_channels_last, node))
    return flat


def needs_gpu(node: Node) -> bool:
    has_layout = node.op in _IMAGE_AT and "data_format" in node.attr
    return has_layout and node.attr["data_format"].s in (b"NCHW", b"NCDHW")


def _with_channels_last(node: Node, *inputs: Any) -> list[Any]:
    options, operands, image = attributes(node), list(inputs), _IMAGE_AT[node.op]
    layout = options["data_format"]
    order = [0, *range(2, len(layout)), 1]
    options["data_format"] = "".join(layout[axis] for axis in order)
    for key in options.keys() & _FOR_EACH_AXIS:
        options[key] = [options[key][axis] for axis in order]
    if pads := options.get("explicit_paddings"):
        options["explicit_paddings"] = [pads[2 * axis + end] for axis in order for end in (0, 1)]
    operands[image] = tf.transpose(operands[image], order)
    if image:  # A transposed convolution takes the shape of its result first.
        operands[0] = tf.gather(operands[0], order)
    names = (argument.name for argument in op_def(node.op).input_arg)
    result = getattr(tf.raw_ops, node.op)(**dict(zip(names, operands, strict=True)), **options)
    return [tf.transpose(result, [order.index(axis) for axis in range(len(order))])]
