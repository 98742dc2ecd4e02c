"""Disturb an ONNX model by about as much as rounding does."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convpipe import Nudge
from convpipe_onnx import protos
from convpipe_onnx.weights import external_data

_RANKED_INPUT = {"ArgMax": 0, "ArgMin": 0, "Hardmax": 0, "TopK": 0, "NonMaxSuppression": 1}
_OFF_ZERO = 1e-20
_MAY_END_IN_RELU = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Add", "BatchNormalization")
"""A quantiser that follows one of these may stand for a ReLU or a ReLU6 as well."""


def apply(proto: Any, nudge: Nudge) -> None:
    # Ties first: they need inference, which moved weights could make the model too large for.
    if nudge.ties and any(node.op_type in _RANKED_INPUT for node in protos.nodes(proto.graph)):
        _break_ties(proto, nudge)
    for tensor in protos.tensors(proto.graph):
        if tensor.data_type in (*protos.FLOATS, onnx.TensorProto.BFLOAT16):
            stored = external_data.array(tensor)
            if (moved := nudge.weight(stored)) is not stored:
                external_data.put(tensor, moved, tensor.name)
    if nudge.unclipped:
        _unclip(proto.graph)
    if nudge.logarithms:
        _shake_logarithms(proto, nudge)


def _shake_logarithms(proto: Any, nudge: Nudge) -> None:
    for graph in list(protos.graphs(proto.graph)):
        for place, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "Log":
                name, node.output[0] = node.output[0], f"{node.output[0]}/still"
                steps = _shaken(node.output[0], name, nudge.logarithms, nudge.seed + place)
                for made in reversed(steps):
                    graph.node.insert(place + 1, made)


def _break_ties(proto: Any, nudge: Nudge) -> None:
    inferred = protos.graphs(onnx.shape_inference.infer_shapes(proto).graph)
    values = (
        value for graph in inferred for value in (*graph.input, *graph.value_info, *graph.output)
    )
    kinds = {value.name: value.type.tensor_type.elem_type for value in values}
    for graph in list(protos.graphs(proto.graph)):
        for place, node in reversed(list(enumerate(graph.node))):
            position = _RANKED_INPUT.get(node.op_type)
            if position is None or kinds.get(ranked := node.input[position]) not in protos.FLOATS:
                continue
            name = node.input[position] = f"{node.output[0]}/nudged"
            graph.value_info.append(helper.make_tensor_value_info(name, kinds[ranked], None))
            for made in reversed(_shaken(ranked, name, nudge.ties, nudge.seed + place)):
                graph.node.insert(place, made)


def _shaken(source: str, name: str, share: float, seed: int) -> list[Any]:
    def random(output: str, low: float, high: float) -> Any:
        options: dict[str, Any] = {"low": low, "high": high, "seed": float(seed % 2**20)}
        return helper.make_node("RandomUniformLike", [source], [output], **options)

    return [
        random(f"{name}/factor", 1 - share, 1 + share),
        random(f"{name}/offset", 0.0, _OFF_ZERO),
        helper.make_node("Mul", [source, f"{name}/factor"], [f"{name}/scaled"]),
        helper.make_node("Add", [f"{name}/scaled", f"{name}/offset"], [name]),
    ]


def _unclip(graph: Any) -> None:
    """Feed what takes a dequantised activation with the rounded activation itself."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    for place, node in reversed(list(enumerate(graph.node))):
        quantiser = makers.get(node.input[0]) if node.op_type == "DequantizeLinear" else None
        if not quantiser or quantiser.op_type != "QuantizeLinear" or quantiser.input[0] in stored:
            continue
        source, *grid = quantiser.input
        if len(grid) != 2 or grid != node.input[1:] or not all(name in stored for name in grid):
            continue
        step, zero = (external_data.array(stored[name]) for name in grid)
        if step.size > 1 or zero.dtype.kind not in "iu":
            continue
        name, ends = node.output[0], np.iinfo(zero.dtype)
        low, high = (step * (end - zero.astype(step.dtype)) for end in (ends.min, ends.max))
        is_relu = low == 0 and source in makers and makers[source].op_type in _MAY_END_IN_RELU
        bounds = {
            "low": low if is_relu else -np.inf,
            "high": high if is_relu and np.isclose(high, 6, rtol=0.01) else np.inf,
        }
        for key, bound in bounds.items():
            value = np.asarray(bound, step.dtype)
            graph.initializer.append(numpy_helper.from_array(value, f"{name}/{key}"))
        steps = [
            helper.make_node("Div", [source, grid[0]], [f"{name}/steps"]),
            helper.make_node("Round", [f"{name}/steps"], [f"{name}/whole"]),
            helper.make_node("Mul", [f"{name}/whole", grid[0]], [f"{name}/rounded"]),
            helper.make_node("Max", [f"{name}/rounded", f"{name}/low"], [f"{name}/raised"]),
            helper.make_node("Min", [f"{name}/raised", f"{name}/high"], [name]),
        ]
        node.output[0] = f"{name}/clipped"
        for made in reversed(steps):
            graph.node.insert(place, made)
