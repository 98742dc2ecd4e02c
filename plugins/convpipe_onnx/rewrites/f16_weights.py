"""Store weights as f16, each behind a cast."""

import math
from typing import Any

import numpy as np
import onnx

from convpipe_onnx import protos
from convpipe_onnx.weights import external_data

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
            name, values = tensor.name, external_data.array(tensor)
            largest = max(values.max(), -values.min())
            if np.finfo(np.float16).tiny < largest <= np.finfo(np.float16).max:
                cast = onnx.helper.make_node("Cast", [f"{name}/f16"], [name], to=tensor.data_type)
                external_data.put(tensor, values.astype(np.float16), cast.input[0])
                graph.node.insert(0, cast)
