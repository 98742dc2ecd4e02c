"""An ONNX model as a `convpipe.Graph`."""

import math
from typing import Any

import numpy as np
import onnx

from convpipe import Graph, OnnxModel, Operation
from convpipe_onnx import protos
from convpipe_onnx.weights import external_data

_LARGE = 1 << 14


def read(model: OnnxModel) -> Graph:
    graph = protos.read(model.file).graph
    constants = {tensor.name: _array(tensor) for tensor in graph.initializer}
    operations = []
    for node in graph.node:
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Constant":
            (value,) = attributes.values()
            is_tensor = isinstance(value, onnx.TensorProto)
            constants[node.output[0]] = _array(value) if is_tensor else np.asarray(value)
            continue
        if node.op_type.startswith("TreeEnsemble"):
            tensors = (a for a in node.attribute if a.type == onnx.AttributeProto.TENSOR)
            attributes |= {a.name: onnx.numpy_helper.to_array(a.t) for a in tensors}
        bodies = [value for value in attributes.values() if isinstance(value, onnx.GraphProto)]
        read_within = [name for body in bodies for n in protos.nodes(body) for name in n.input]
        if node.op_type == "Cast":
            attributes["to"] = onnx.helper.tensor_dtype_to_np_dtype(attributes["to"]).name
        inputs = [*node.input, *read_within]
        operations.append(Operation(node.op_type, inputs, list(node.output), attributes))
    return Graph(operations, constants)


def _array(tensor: Any) -> Any:
    may_be_keys = len(tensor.dims) == 1 and tensor.data_type in (tensor.INT32, tensor.INT64)
    is_large = math.prod(tensor.dims) > _LARGE and not may_be_keys
    return np.broadcast_to(np.nan, tensor.dims) if is_large else external_data.array(tensor)
