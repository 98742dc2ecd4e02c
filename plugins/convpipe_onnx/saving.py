"""Finish and save the ONNX model that a converter made. `Context.save` leads here."""

import tempfile
from pathlib import Path
from typing import Any

import onnx

from convpipe import OnnxModel, Signature, StageError, TensorSpec, UnsupportedError
from convpipe_onnx import protos, size_guard


def save(
    model: OnnxModel,
    proto: Any,
    *,
    redeclare: bool = False,
    fold: bool = False,
    weights_in: Path | None = None,
) -> None:
    """Give the graph the signature's inputs, axis names and conditions. Write it and check it.

    `redeclare` takes the types and shapes of inputs and outputs from the signature too.
    `fold` folds constants. `weights_in` is the folder of external data that was not loaded.
    """
    if weights_in:
        protos.find_weights(proto, weights_in)
    size_guard.remove(proto)
    if redeclare:
        _redeclare(proto.graph, model.signature)
    # Converters drop an input that no output needs.
    present = {value.name: value for value in proto.graph.input}
    inputs = [present.get(s.name) or _declaration(s, s.shape) for s in model.signature.inputs]
    proto.graph.ClearField("input")
    proto.graph.input.extend(inputs)
    _name_axes(proto.graph, model.signature)
    with tempfile.TemporaryDirectory(dir=model.path.parent) as scratch:
        if fold:  # Only this needs ONNX Runtime, which the torch extra lacks.
            from convpipe_onnx.rewrites.folding import folded

            try:
                proto = folded(proto, Path(scratch))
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


def _name_axes(graph: Any, signature: Signature) -> None:
    """A name also takes the place of the exporter's own symbol, wherever that is used."""
    named = []
    for specs, values in ((signature.inputs, graph.input), (signature.outputs, graph.output)):
        declared = {value.name: value.type.tensor_type.shape.dim for value in values}
        for spec in (spec for spec in specs if len(declared.get(spec.name, ())) == len(spec.axes)):
            pairs = zip(declared.get(spec.name, ()), spec.axes, strict=True)
            named += [(dim, name) for dim, name in pairs if name and not dim.HasField("dim_value")]
    symbols = {dim.dim_param: name for dim, name in reversed(named) if dim.dim_param}
    for value in (*graph.input, *graph.value_info, *graph.output):
        for dim in (dim for dim in value.type.tensor_type.shape.dim if dim.dim_param in symbols):
            dim.dim_param = symbols[dim.dim_param]
    for dim, name in named:
        dim.dim_param = name


def _declaration(spec: TensorSpec, sizes: Any) -> Any:
    kind = {"float32": "FLOAT", "float64": "DOUBLE"}.get(spec.dtype, spec.dtype.upper())
    return onnx.helper.make_tensor_value_info(spec.name, getattr(onnx.TensorProto, kind), sizes)
