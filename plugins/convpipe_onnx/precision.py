"""The precision of the weights and of the arithmetic that reach a model's outputs."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import onnx

from convpipe_onnx import protos
from convpipe_onnx.weights import external_data

Floats = Literal["f32", "bf16", "f16"]

_QUANTISED = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinearConv"}
_HALVES: dict[int, Floats] = {onnx.TensorProto.BFLOAT16: "bf16", onnx.TensorProto.FLOAT16: "f16"}
_OF_SHAPES = ("Shape", "Size")
_AT_ONCE = 1 << 20


def of(graph: Any) -> tuple[Literal["f32", "bf16", "f16", "int8"], Floats]:
    """A model's `precision` and `arithmetic`."""
    constants = _constants(graph)
    needed = {value.name for value in graph.output}
    nodes = list(_reaching(graph, needed, constants))
    inputs = protos.real_inputs(graph)
    kinds = {name: tensor.data_type for name, tensor in constants.items()}
    kinds |= {value.name: value.type.tensor_type.elem_type for value in (*inputs, *graph.output)}
    varying = {value.name for value in inputs}
    varying |= {value.name for part in list(protos.graphs(graph))[1:] for value in part.input}
    computed = {kinds[value.name] for value in (*inputs, *graph.output) if value.name in needed}
    stored = {
        tensor.data_type
        for name, tensor in constants.items()
        if name in needed and tensor.data_type in _HALVES and not _is_round(tensor)
    }
    for node in reversed(nodes):
        if node.op_type == "CastLike" and node.input[0] in varying:
            computed.add(kinds.get(node.input[1], 0))
        to = {a.i for a in node.attribute if node.op_type == "Cast" and a.name == "to"}
        if varying.intersection(node.input) or _bodies(node):
            varying.update(node.output)
            computed |= to
        elif to & _HALVES.keys() and not _is_round(constants.get(node.input[0])):
            stored |= to
    if any(node.op_type in _QUANTISED for node in nodes):
        return "int8", _lowest(computed)
    return _lowest(stored | computed), _lowest(computed)


def _constants(graph: Any) -> dict[str, Any]:
    stored = {tensor.name: tensor for part in protos.graphs(graph) for tensor in part.initializer}
    spelled = (node for node in protos.nodes(graph) if node.op_type == "Constant")
    return stored | {n.output[0]: a.t for n in spelled for a in n.attribute if a.HasField("t")}


def _reaching(graph: Any, needed: set[str], constants: dict[str, Any]) -> Iterator[Any]:
    """The nodes whose values reach the needed tensors, last first. It adds to `needed`."""
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output) or node.op_type in _OF_SHAPES:
            continue
        yield node
        bodies = _bodies(node)
        if node.op_type == "If" and node.input[0] in constants:
            taken = onnx.numpy_helper.to_array(constants[node.input[0]]).all()
            del bodies["else_branch" if taken else "then_branch"]
        for body in bodies.values():
            needed.update(value.name for value in body.output)
            yield from _reaching(body, needed, constants)
        needed.update(filter(None, node.input[:1] if node.op_type == "CastLike" else node.input))


def _bodies(node: Any) -> dict[str, Any]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def _is_round(tensor: Any) -> bool:
    """Whether all values are such as 0, 1 and 0.75, which no rounding has made."""
    with contextlib.suppress(Exception):  # It is no stored tensor of numbers.
        values = external_data.array(tensor).ravel()
        parts = np.array_split(values, values.size // _AT_ONCE + 1)
        sixteenths = (np.frexp(part.astype(np.float32))[0] * 16 for part in parts)
        return all((part == np.round(part)).all() for part in sixteenths)
    return False


def _lowest(kinds: set[int]) -> Floats:
    return next((name for kind, name in _HALVES.items() if kind in kinds), "f32")
