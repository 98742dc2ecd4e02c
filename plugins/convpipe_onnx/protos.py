"""Walk, read the signature of, and write an ONNX model."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx

from convpipe import OnnxModel, Shape, Signature, TensorSpec, UnsupportedError

FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
ONE_FILE = (2 << 30) - (64 << 20)
"""Protobuf's limit, less room for the graph."""
_SMALL = 1024
_NO_NAMES = ("", "?", "-1", "None")


def graphs(graph: Any) -> Iterator[Any]:
    """A graph, and the branches and loop bodies within it."""
    yield graph
    for attribute in (a for node in graph.node for a in node.attribute):
        for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield from graphs(inner)


def nodes(graph: Any) -> list[Any]:
    return [node for part in graphs(graph) for node in part.node]


def tensors(graph: Any) -> Iterator[Any]:
    for part in graphs(graph):
        yield from part.initializer
        yield from (a.t for node in part.node for a in node.attribute if a.HasField("t"))


def opset_of(proto: Any) -> int:
    """That of the standard operators, or 0 if the model has none."""
    return next((o.version for o in proto.opset_import if o.domain in ("", "ai.onnx")), 0)


def without_weights(proto: Any) -> Any:
    """A copy in which the large weights are inputs, to try the operators on."""
    graph, make = proto.graph, onnx.helper
    large = [t for t in graph.initializer if math.prod(t.dims) > _SMALL]
    names = {tensor.name for tensor in large}
    inputs = [value for value in graph.input if value.name not in names]
    inputs += [make.make_tensor_value_info(t.name, t.data_type, t.dims) for t in large]
    small = [tensor for tensor in graph.initializer if tensor.name not in names]
    return make.make_model(
        make.make_graph(graph.node, "bare", inputs, graph.output, small),
        ir_version=proto.ir_version,
        opset_imports=proto.opset_import,
        functions=proto.functions,
    )


def real_inputs(graph: Any) -> list[Any]:
    """Old models list their weights among the inputs."""
    stored = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in stored]


def signature_of(graph: Any) -> Signature:
    return Signature(
        inputs=tuple(map(_spec, real_inputs(graph))), outputs=tuple(map(_spec, graph.output))
    )


def set_shape(value: Any, shape: Shape) -> None:
    """Give an input this shape. A dynamic axis keeps its name."""
    dims = value.type.tensor_type.shape.dim
    names = [dim.dim_param for dim in dims] if len(dims) == len(shape) else [""] * len(shape)
    value.type.tensor_type.shape.Clear()
    value.type.tensor_type.shape.SetInParent()
    for axis, (size, name) in enumerate(zip(shape, names, strict=True)):
        dim = value.type.tensor_type.shape.dim.add(dim_value=size)
        if size is None:
            dim.dim_param = name or f"{value.name}_{axis}"


def set_shapes(graph: Any, specs: Sequence[TensorSpec]) -> None:
    wanted, changed = {spec.name: spec.shape for spec in specs}, False
    for value in real_inputs(graph):
        if (shape := wanted.get(value.name)) is not None and shape != _spec(value).shape:
            set_shape(value, shape)
            changed = True
    if changed:
        del graph.value_info[:]


def write(proto: Any, folder: Path) -> Path:
    """One file where that can be. Otherwise the weights' file is named after its content, so
    that it can be published under any name, and beside any other model."""
    file = folder / OnnxModel.entry
    # ByteSize() fails on a tensor that is over the limit by itself.
    if sum(len(t.raw_data) or t.ByteSize() for t in tensors(proto.graph)) < ONE_FILE:
        onnx.save(proto, file)
        return file
    digest = hashlib.sha256()
    for tensor in tensors(proto.graph):
        digest.update(tensor.raw_data)
    location = f"weights-{digest.hexdigest()[:16]}.data"
    onnx.save(proto, file, save_as_external_data=True, location=location, convert_attribute=True)
    return file


def check(file: Path) -> None:
    try:
        onnx.checker.check_model(file)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(f"The converted model is invalid: {str(error)[:300]}") from error


def _spec(value: Any) -> TensorSpec:
    kind = value.type.tensor_type
    sizes = (
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None
        for d in kind.shape.dim
    )
    names = tuple(None if d.dim_param in _NO_NAMES else d.dim_param for d in kind.shape.dim)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name
    return TensorSpec(
        name=value.name,
        dtype="string" if dtype == "object" else dtype,
        shape=tuple(sizes) if kind.HasField("shape") else None,
        axes=names if any(names) else (),
    )
