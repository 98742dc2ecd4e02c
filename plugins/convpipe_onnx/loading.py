"""Take in an ONNX file, cut it at its interface, and describe it."""

import contextlib
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from convpipe import (
    Context,
    Description,
    InputError,
    OnnxModel,
    Shape,
    StageError,
    TensorSpec,
    check_file,
    describe_file,
    suggest,
)
from convpipe_onnx import (
    exporter_quirks,
    precision,
    protos,
    reference,
    runtime,
    size_guard,
)
from convpipe_onnx.weights import external_data


def load(
    ctx: Context,
    path: Path,
    inputs: Mapping[str, Shape | None],
    outputs: Sequence[str],
    constants: Mapping[str, Any],
) -> OnnxModel:
    proto, has_side_files = _read(ctx, path)
    conditions = size_guard.conditions_of(proto)
    size_guard.remove(proto)
    for note in (quirks := exporter_quirks.put_right(proto)):
        ctx.note(note)
    own = [value.name for value in protos.real_inputs(proto.graph)]
    if outputs or not inputs.keys() <= set(own):
        proto = _cut(proto, list(inputs), outputs or [value.name for value in proto.graph.output])
    for name, value in constants.items():
        _fix(proto.graph, name, value)
    graph = proto.graph
    ends = (*protos.real_inputs(graph), *graph.output)
    if odd := [value.name for value in ends if not value.type.tensor_type.elem_type]:
        raise InputError(
            f"'{odd[0]}' is a sequence or a map. Name tensors with --input and --output."
        )
    declared = {spec.name: spec for spec in protos.signature_of(graph).inputs}
    changed = {n: declared[n].overridden_by(s) for n, s in inputs.items() if n in declared}
    protos.set_shapes(graph, [TensorSpec(name=n, dtype="", shape=s) for n, s in inputs.items()])
    if any(changed.values()):
        _infer_outputs(proto)
    signature = protos.signature_of(graph)
    bounded = tuple(replace(spec, bounds=_bounds(graph, spec.name)) for spec in signature.inputs)
    names = {spec.name for spec in bounded}
    conditions = tuple(c for c in conditions if names.issuperset(name for name, _ in c.axes))
    signature = replace(signature, inputs=bounded, conditions=conditions)
    lowest, arithmetic = precision.of(graph)
    if has_side_files or quirks or inputs or outputs or constants:
        size_guard.add(proto, signature.conditions)
        protos.write(proto, ctx.out)
    else:
        ctx.keep(path, OnnxModel.entry)
    model = OnnxModel(
        ctx.out,
        signature=signature,
        precision=lowest,
        arithmetic=arithmetic,
        settings=_settings(ctx, proto),
        rebatched=tuple(name for name, axes in changed.items() if 0 in axes),
    )
    if fixed := ", ".join(str(declared[name]) for name, axes in changed.items() if axes):
        try:
            runtime.open_model(model, "cpu", {})
        except StageError as error:
            raise InputError(
                f"{path.name} takes {fixed}, and not the shape of --input. {error}"
            ) from error
        if any(axis for axes in changed.values() for axis in axes):
            ctx.warn(
                f"{path.name} fixes {fixed}. No check can show that it is right at other sizes."
            )
    return model


def _settings(ctx: Context, proto: Any) -> dict[str, Any]:
    bare = protos.without_weights(proto)
    if (
        runtime.loads(bare)
        or not reference.can_run(bare)
        or runtime.loads(ctx.out / OnnxModel.entry)
    ):
        return {}
    ctx.note("ONNX Runtime cannot run this model, so onnx's own evaluator, onnx.reference, does.")
    return dict(reference.SETTINGS)


def _infer_outputs(proto: Any) -> None:
    """The sizes that the outputs declare held for the file's own inputs."""
    for value in proto.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            dim.ClearField("dim_value")
    with contextlib.suppress(onnx.shape_inference.InferenceError, ValueError):
        inferred = onnx.shape_inference.infer_shapes(proto).graph.output
        for value, found in zip(proto.graph.output, inferred, strict=True):
            value.CopyFrom(found)


def describe(ctx: Context, model: OnnxModel) -> Description:
    graph = onnx.load(model.file, load_external_data=False).graph
    nodes = protos.nodes(graph)
    weights = (t for t in protos.tensors(graph) if t.data_type in protos.FLOATS or len(t.dims) > 1)
    foreign = sorted({n.op_type for n in nodes if n.domain not in ("", "ai.onnx")})
    return Description(
        ctx.out,
        parameters=sum(math.prod(tensor.dims) for tensor in weights),
        operations=Counter(node.op_type for node in nodes if node.op_type != "Constant"),
        obstacles=(f"Operations outside the standard: {', '.join(foreign)}.",) if foreign else (),
    )


def _read(ctx: Context, path: Path) -> tuple[Any, bool]:
    check_file(path)
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} cannot be read as ONNX: it is {describe_file(path)}.") from error
    if not proto.graph.node or not proto.opset_import:
        raise InputError(f"{path} has no nodes or no opset: it is cut short, or is not ONNX.")
    outside = list(filter(onnx.external_data_helper.uses_external_data, protos.all_tensors(proto)))
    entries = (entry for tensor in outside for entry in tensor.external_data)
    side_files = {path.parent / entry.value for entry in entries if entry.key == "location"}
    for file in sorted(side_files):
        if not Path(os.path.normpath(file)).is_relative_to(os.path.normpath(path.parent)):
            raise InputError(f"{path.name} takes its weights from {file}, outside its own folder.")
        if not file.exists():
            raise InputError(f"{path.name} keeps its weights in {file}. Copy that file there.")
        check_file(file)
        ctx.depends_on(file)
    for tensor in outside:
        place = external_data.declared_place(tensor, path.parent)
        if not 0 <= place.offset <= place.offset + place.length <= place.file.stat().st_size:
            raise InputError(f"{place.file} is cut short: it lacks '{tensor.name}'. Copy it again.")
    protos.find_weights(proto, path.parent)
    return proto, bool(side_files)


def _cut(proto: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
    graph = proto.graph
    own = [value.name for value in protos.real_inputs(graph)]
    known = [*own, *(name for node in graph.node for name in node.output)]
    known += [value.name for value in graph.output]  # One may be a stored tensor.
    for name in {*inputs, *outputs}.difference(known):
        raise InputError(f"The model has no tensor '{name}'. {suggest(name, known)}")
    try:
        extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(proto))
        cut = extractor.extract_model(list(dict.fromkeys([*inputs, *own])), list(outputs))
    except (KeyError, ValueError) as error:
        raise InputError(f"The model cannot be cut there, for lack of a type: {error}") from error
    # The extractor keeps only the stored tensors that a node reads.
    unread = set(outputs) - {tensor.name for tensor in cut.graph.initializer}
    cut.graph.initializer.extend(tensor for tensor in graph.initializer if tensor.name in unread)
    used = {name for node in protos.nodes(cut.graph) for name in node.input}
    for value in [v for v in cut.graph.input if v.name not in {*used, *inputs, *outputs}]:
        cut.graph.input.remove(value)
    cut.ClearField("metadata_props")
    cut.metadata_props.extend(proto.metadata_props)
    cut.doc_string, cut.model_version = proto.doc_string, proto.model_version
    return cut


def _fix(graph: Any, name: str, value: Any) -> None:
    specs = {spec.name: spec for spec in protos.signature_of(graph).inputs}
    if name not in specs:
        raise InputError(f"The model has no input '{name}' to fix. {suggest(name, specs)}")
    try:
        array = np.asarray(value, object if specs[name].dtype == "string" else specs[name].dtype)
        if array.dtype.kind in "biu" and not np.array_equal(array, value):
            raise ValueError(value)
        if not array.ndim:
            array = np.broadcast_to(array, [n or 1 for n in specs[name].shape or ()])
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"The model takes {specs[name]}, which cannot be {value!r}.") from None
    graph.input.remove(next(given for given in graph.input if given.name == name))
    graph.node.insert(
        0, onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(array))
    )


def _bounds(graph: Any, name: str) -> tuple[int, int] | None:
    """The valid values of an input that picks rows of a table."""
    rows = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    gathers = (n for n in graph.node if n.op_type == "Gather" and n.input[1] == name)
    sizes = [
        rows[n.input[0]]
        for n in gathers
        if n.input[0] in rows and not any(a.i for a in n.attribute)
    ]
    return (0, min(sizes) - 1) if sizes else None
