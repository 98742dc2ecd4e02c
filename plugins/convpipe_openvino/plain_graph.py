"""An IR as a `convpipe.Graph`, whose vocabulary is ONNX's."""

import math
from typing import Any

import numpy as np
import openvino as ov

from convpipe import Graph, OpenVINOModel, Operation
from convpipe_openvino import runtime

_LARGE = 1 << 14
_IN_ONNX = {
    "Broadcast": "Expand",
    "Ceiling": "Ceil",
    "Convert": "Cast",
    "ConvertLike": "Identity",
    "Convolution": "Conv",
    "Divide": "Div",
    "FloorMod": "Mod",
    "GRUSequence": "GRU",
    "GreaterEqual": "GreaterOrEqual",
    "Interpolate": "Resize",
    "LSTMSequence": "LSTM",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Maximum": "Max",
    "Minimum": "Min",
    "Multiply": "Mul",
    "Negative": "Neg",
    "NotEqual": "Equal",
    "Power": "Pow",
    "RNNSequence": "RNN",
    "Select": "Where",
    "ShapeOf": "Shape",
    "Subtract": "Sub",
    "TensorIterator": "Scan",
}


def read(model: OpenVINOModel) -> Graph:
    network, specs = runtime.read(model.file), model.signature.inputs
    ports = {spec.name: runtime.position(network.inputs, specs, spec) for spec in specs}
    inputs = {network.input(i).get_node().get_name(): n for n, i in ports.items() if i is not None}

    def name_of(port: Any) -> str:
        node = port.get_node().get_name()
        return inputs.get(node, f"{node}.{port.get_index()}")

    operations, constants = [], {}
    for node in network.get_ordered_ops():
        outputs = [name_of(port) for port in node.outputs()]
        if node.get_type_name() == "Constant":
            constants[outputs[0]] = _array(node)
        elif node.get_type_name() not in ("Parameter", "Result"):
            operands = [name_of(port) for port in node.input_values()]
            operations.append(_operation(node, operands, outputs, constants))
    return Graph(operations, constants)


def _operation(
    node: Any, inputs: list[str], outputs: list[str], constants: dict[str, Any]
) -> Operation:
    kind, attributes = node.get_type_name(), {}
    if kind == "Convert":
        to = node.get_output_element_type(0)
        attributes["to"] = "bool" if to == ov.Type.boolean else "float" if to.is_real() else "int"
    elif kind == "Clamp":
        kind, attributes = "Clip", node.get_attributes()
    elif kind == "Concat":
        attributes = node.get_attributes()
    elif kind == "Gather" and inputs[2] in constants:
        attributes["axis"] = constants[inputs[2]].item()
    elif kind in ("Split", "VariadicSplit") and inputs[1] in constants:
        kind, attributes, inputs = "Split", {"axis": constants[inputs[1]].item()}, inputs[::2]
    elif kind == "Slice":  # ONNX has the axes before the steps.
        inputs = [*inputs[:3], inputs[4] if inputs[4:] else "", inputs[3]]
    elif kind == "StridedSlice":
        attributes = node.get_attributes()
    return Operation(_IN_ONNX.get(kind, kind), inputs, outputs, attributes)


def _array(constant: Any) -> Any:
    shape, kind = list(constant.get_output_shape(0)), constant.get_element_type()
    may_be_keys = len(shape) == 1 and kind in (ov.Type.i32, ov.Type.i64)
    is_large = math.prod(shape) > _LARGE and not may_be_keys
    if is_large or kind.bitwidth < 8 or kind in (ov.Type.string, ov.Type.bf16):
        return np.broadcast_to(np.nan, shape)
    return np.array(constant.get_data()).reshape(shape)
