"""Read, walk and write an ONNX model. Large weights stay on the disk: see `external_data`."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx

from convpipe import OnnxModel, Shape, Signature, TensorSpec, UnsupportedError
from convpipe_onnx.weights import external_data, single_file
from convpipe_onnx.weights.external_data import Place

FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
ONE_FILE = (2 << 30) - (64 << 20)
"""Protobuf's limit, less room for the graph."""
_SMALL = 1024
"""Fewer values may be sizes or axes, which shape inference can read only within the model."""
_ALIGNMENT = 64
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


def all_tensors(proto: Any) -> Iterator[Any]:
    """Also those of functions, lists and sparse tensors."""
    parts = [part for top in (proto.graph, *proto.functions) for part in graphs(top)]
    attributes = [a for part in parts for node in part.node for a in node.attribute]
    attributes += [a for function in proto.functions for a in function.attribute_proto]
    sparse = [a.sparse_tensor for a in attributes if a.HasField("sparse_tensor")]
    for part in (part for part in parts if isinstance(part, onnx.GraphProto)):
        yield from part.initializer
        sparse += part.sparse_initializer
    for attribute in attributes:
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        sparse += attribute.sparse_tensors
    yield from (half for tensor in sparse for half in (tensor.values, tensor.indices))


def _weights(graph: Any) -> Iterator[Any]:
    """The tensors that every runtime can read from another file."""
    for part in graphs(graph):
        constants = (a.t for n in part.node if n.op_type == "Constant" for a in n.attribute)
        yield from (t for t in (*part.initializer, *constants) if math.prod(t.dims) >= _SMALL)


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


def read(file: Path) -> Any:
    """Weights in other files stay there, so those files must outlast the result."""
    proto = onnx.load(file, load_external_data=False)
    find_weights(proto, file.parent)
    return proto


def find_weights(proto: Any, folder: Path) -> None:
    """Tie a model to the folder that its external data is in."""
    outside = list(filter(onnx.external_data_helper.uses_external_data, all_tensors(proto)))
    for tensor in outside:
        external_data.refer(tensor, external_data.declared_place(tensor, folder))
    weights = {id(tensor): tensor for tensor in _weights(proto.graph)} if outside else {}
    for tensor in (tensor for tensor in outside if id(tensor) not in weights):
        external_data.take_in(tensor)


def take_in_weights(proto: Any) -> None:
    for tensor in _weights(proto.graph):
        external_data.take_in(tensor)


def can_serialise(proto: Any) -> bool:
    held = (tensor for tensor in tensors(proto.graph) if not tensor.external_data)
    return sum(map(external_data.size, held)) < ONE_FILE


def serialised(proto: Any, folder: Path) -> bytes:
    """As a file in this folder, which must hold the weights that are on the disk."""
    places = [(t, place) for t in _weights(proto.graph) if (place := external_data.place_of(t))]
    for tensor, place in places:
        external_data.declare(tensor, place, folder)
    content: bytes = proto.SerializeToString()
    for tensor, place in places:
        external_data.refer(tensor, place)
    return content


def write(proto: Any, folder: Path) -> Path:
    """One file where that can be. From then on, the model needs no file outside this folder."""
    file = folder / OnnxModel.entry
    if sum(map(external_data.size, tensors(proto.graph))) >= ONE_FILE:
        _write_weights(proto, folder)
        file.write_bytes(serialised(proto, folder))
        return file
    streamed = {id(t): t for t in proto.graph.initializer if external_data.place_of(t)}
    for tensor in (tensor for tensor in _weights(proto.graph) if id(tensor) not in streamed):
        external_data.take_in(tensor)
    if streamed:
        single_file.write(proto, file)
    else:
        file.write_bytes(proto.SerializeToString())
    return file


def _write_weights(proto: Any, folder: Path) -> None:
    """The file is named after its content, so that the model can be published under any name,
    and beside any other model."""
    raw = (t for t in _weights(proto.graph) if t.HasField("raw_data") or external_data.place_of(t))
    draft, digest, spans = folder / "weights.draft", hashlib.sha256(), []
    with draft.open("wb") as stream:
        for tensor in raw:
            stream.write(bytes(-stream.tell() % _ALIGNMENT))
            offset = stream.tell()
            for piece in external_data.pieces(tensor):
                digest.update(piece)
                stream.write(piece)
            spans.append((tensor, offset, stream.tell() - offset))
    file = draft.replace(folder / f"weights-{digest.hexdigest()[:16]}.data")
    for tensor, offset, length in spans:
        external_data.refer(tensor, Place(file, offset, length))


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
