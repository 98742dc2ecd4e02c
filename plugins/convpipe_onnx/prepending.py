"""Put a graph of plain operations before one of a model's inputs."""

from typing import Any

import numpy as np
import onnx

from convpipe import Context, Graph, OnnxModel, Operation
from convpipe_onnx import protos, saving, size_guard
from convpipe_onnx.rewrites.opset import at_opset

PREFIX = "prepended/"
"""Of the nodes' names. The OpenVINO plugin's quantiser looks for it too."""
_OPSET = 13


def prepend(ctx: Context, model: OnnxModel, front: Graph, result: OnnxModel) -> OnnxModel:
    proto = protos.read(model.file)
    size_guard.remove(proto)
    if not (opset := protos.opset_of(proto)):
        proto.opset_import.add(domain="", version=_OPSET)
    elif opset < _OPSET:
        proto = at_opset(proto, _OPSET)
        ctx.warn(f"Moved from opset {opset} to {_OPSET}, which the preprocessing needs.")
    proto.ir_version = max(proto.ir_version, 4)  # Before that, a constant had to be an input.
    graph = proto.graph
    read = {name for operation in front.operations for name in operation.inputs}
    (spec,) = (spec for spec in result.signature.inputs if spec.name in read)
    _feed(graph, spec.name, front.operations[-1].outputs[0])
    for index, operation in enumerate(front.operations):
        graph.node.insert(index, _node(operation))
    graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in front.constants.items())

    # An inner tensor's `height` is no longer the input's, and ONNX Runtime trusts such names.
    del graph.value_info[:]
    (old,) = (value for value in graph.input if value.name == spec.name)
    batch = old.type.tensor_type.shape.dim[0].dim_param if old.type.tensor_type.shape.dim else ""
    for value in (value for part in protos.graphs(graph) for value in (*part.input, *part.output)):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in spec.axes[1:]:
                dim.dim_param = f"resized_{dim.dim_param}"
    sizes = [size or name for size, name in zip(spec.shape or (), spec.axes, strict=True)]
    sizes[0] = batch or sizes[0]
    old.CopyFrom(onnx.helper.make_tensor_value_info(spec.name, _type(spec.dtype), sizes))
    saving.save(result, proto)
    return result


def node_names(proto: Any) -> list[str]:
    """Of the nodes that were put before the model."""
    return [node.name for node in proto.graph.node if node.name.startswith(PREFIX)]


def _feed(graph: Any, old: str, new: str) -> None:
    for node in protos.nodes(graph):
        if old in node.input:
            node.input[:] = [new if name == old else name for name in node.input]


def _node(operation: Operation) -> Any:
    kind, inputs, outputs, attributes = operation
    if kind == "Cast":
        attributes = {"to": _type(attributes["to"])}
    return onnx.helper.make_node(kind, inputs, outputs, PREFIX + outputs[0], **attributes)


def _type(dtype: str) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
