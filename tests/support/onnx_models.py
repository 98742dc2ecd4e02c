from pathlib import Path

import numpy as np
import onnx
from onnx import parser

VECTOR = "(float[n,8] x) => (float[n,8] y)"


def saved(name, signature, body, **weights):
    """An ONNX file from its text. Weights of float64 are stored as float32."""
    proto = parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 17]> g {signature} {{ {body} }}'
    )
    for key, value in weights.items():
        value = np.asarray(value)
        value = value.astype("f4") if value.dtype == "f8" else value
        proto.graph.initializer.append(onnx.numpy_helper.from_array(value, key))
    onnx.save(proto, name)
    return Path(name).absolute()
