"""Finish and save the ONNX model that a converter made. `Context.save` leads here."""

from typing import Any

import onnx

from convpipe import OnnxModel, Signature, StageError, TensorSpec, UnsupportedError
from convpipe_onnx import protos, size_guard


def save(model: OnnxModel, proto: Any, *, redeclare: bool = False, fold: bool = False) -> None:
    """Give the graph the signature's inputs, in order, and its conditions. Write it and check it.

    `redeclare` takes the types and shapes of inputs and outputs from the signature too.
    `fold` folds constants.
    """
    size_guard.remove(proto)
    if redeclare:
        _redeclare(proto.graph, model.signature)
    # Converters drop an input that no output needs.
    present = {value.name: value for value in proto.graph.input}
    inputs = [present.get(s.name) or _declaration(s, s.shape) for s in model.signature.inputs]
    proto.graph.ClearField("input")
    proto.graph.input.extend(inputs)
    if fold:  # Only this needs ONNX Runtime, which the torch extra lacks.
        from convpipe_onnx.rewrites.folding import folded

        try:
            proto = folded(proto, model.path.parent)
        except StageError as error:
            raise UnsupportedError(str(error)) from error
    size_guard.add(proto, model.signature.conditions)
    protos.check(protos.write(proto, model.path))


def _redeclare(graph: Any, signature: Signature) -> None:
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.output}
    for specs, values in ((signature.inputs, graph.input), (signature.outputs, graph.output)):
        del values[:]
        for spec in specs:
            shape = (None,) * ranks.get(spec.name, 0) if spec.shape is None else spec.shape
            sizes = [f"{spec.name}_{axis}" if n is None else n for axis, n in enumerate(shape)]
            values.append(_declaration(spec, sizes))


def _declaration(spec: TensorSpec, sizes: Any) -> Any:
    kind = {"float32": "FLOAT", "float64": "DOUBLE"}.get(spec.dtype, spec.dtype.upper())
    return onnx.helper.make_tensor_value_info(spec.name, getattr(onnx.TensorProto, kind), sizes)
