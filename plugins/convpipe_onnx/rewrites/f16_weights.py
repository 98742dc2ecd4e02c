"""Store weights as f16, each behind a cast."""

import math
from typing import Any

import numpy as np
import onnx

from convpipe_onnx import protos

_WORTH_HALVING = 16


def halve_weights(proto: Any) -> None:
    """A weight that f16 cannot hold stays as it is.

    So does a vector. It saves no room, and may be a mean or a frequency that needs every digit.
    """
    for graph in list(protos.graphs(proto.graph)):
        listed = {value.name for value in graph.input}
        for tensor in graph.initializer:
            is_weight = tensor.data_type == onnx.TensorProto.FLOAT and tensor.name not in listed
            is_vector = sum(size > 1 for size in tensor.dims) < 2
            if not is_weight or is_vector or math.prod(tensor.dims) < _WORTH_HALVING:
                continue
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
            if np.finfo(np.float16).tiny < np.abs(values).max() <= np.finfo(np.float16).max:
                halved = onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}/f16")
                cast = onnx.helper.make_node("Cast", [halved.name], [name], to=tensor.data_type)
                tensor.CopyFrom(halved)
                graph.node.insert(0, cast)
