"""Disturb an ONNX model by about as much as rounding does."""

from typing import Any

import onnx
from onnx import helper, numpy_helper

from convpipe import Nudge
from convpipe_onnx import protos

_RANKED_INPUT = {"ArgMax": 0, "ArgMin": 0, "Hardmax": 0, "TopK": 0, "NonMaxSuppression": 1}
_OFF_ZERO = 1e-20


def apply(proto: Any, nudge: Nudge) -> None:
    """The proto must hold its weights."""
    for tensor in protos.tensors(proto.graph):
        if tensor.data_type in (*protos.FLOATS, onnx.TensorProto.BFLOAT16):
            moved = nudge.weight(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(moved, tensor.name))
    if any(node.op_type in _RANKED_INPUT for node in protos.nodes(proto.graph)):
        _break_ties(proto, nudge)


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
