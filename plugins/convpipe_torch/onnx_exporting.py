"""From a captured model to ONNX."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import onnx
import torch

from convpipe import (
    Context,
    ExportedProgram,
    OnnxModel,
    Signature,
    TensorSpec,
    TorchScript,
    UnsupportedError,
)
from convpipe_torch.load import examples

_ONE_FILE = (2 << 30) - (64 << 20)


def to_onnx(ctx: Context, model: ExportedProgram | TorchScript, opset: int | None) -> OnnxModel:
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        draft = Path(scratch, "model.onnx")
        try:
            _export(model, draft, opset)
        except Exception as error:
            while error.__cause__ and isinstance(error.__cause__, Exception):
                error = error.__cause__
            cause = " ".join(str(error).split())[:400]
            raise UnsupportedError(f"torch cannot write the model as ONNX: {cause}") from error
        proto = onnx.load(draft)
        size = sum(file.stat().st_size for file in Path(scratch).iterdir())
    written = next(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))
    if opset and written != opset:
        raise UnsupportedError(f"torch wrote opset {written}, since it cannot write opset {opset}.")
    _declare(proto.graph, model.signature)
    file = ctx.out / OnnxModel.entry
    if size < _ONE_FILE:
        onnx.save(proto, file)
    else:
        digest = hashlib.sha256()
        for tensor in proto.graph.initializer:
            digest.update(tensor.raw_data)
        location = f"weights-{digest.hexdigest()[:16]}.data"
        onnx.save(proto, file, save_as_external_data=True, location=location)
    try:
        onnx.checker.check_model(file)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(f"torch wrote an invalid ONNX model: {error}") from error
    ctx.result["opset"] = written
    return OnnxModel(ctx.out, signature=model.signature, precision=model.precision)


def _export(model: ExportedProgram | TorchScript, file: Path, opset: int | None) -> None:
    inputs, outputs = model.signature.inputs, model.signature.outputs
    options = {
        "input_names": [spec.name for spec in inputs],
        "output_names": [spec.name for spec in outputs],
        "opset_version": opset,
    }
    if isinstance(model, ExportedProgram):
        torch.onnx.export(torch.export.load(model.file), f=file, verbose=False, **options)
        return
    example = tuple(
        examples.made_up(list(size), getattr(torch, spec.dtype))
        for spec, size in zip(inputs, model.sizes, strict=True)
    )
    axes = {spec.name: _axis_names(spec) for spec in (*inputs, *outputs)}
    module = torch.jit.load(model.file)
    torch.onnx.export(module, example, str(file), dynamo=False, dynamic_axes=axes, **options)


def _axis_names(spec: TensorSpec) -> dict[int, str]:
    return {i: f"{spec.name}_{i}" for i, size in enumerate(spec.shape or ()) if size is None}


def _declare(graph: Any, signature: Signature) -> None:
    """Give back the inputs that no output needs, and drop the notes on where each node was."""
    present = {value.name: value for value in graph.input}
    inputs = [
        present.get(spec.name)
        or onnx.helper.make_tensor_value_info(
            spec.name, getattr(onnx.TensorProto, _onnx_type(spec.dtype)), spec.shape
        )
        for spec in signature.inputs
    ]
    copies = [onnx.ValueInfoProto.FromString(value.SerializeToString()) for value in inputs]
    del graph.input[:]
    graph.input.extend(copies)
    for node in graph.node:
        node.ClearField("doc_string")
        kept = [(p.key, p.value) for p in node.metadata_props if p.key.endswith("name_scopes")]
        node.ClearField("metadata_props")
        for key, value in kept:
            node.metadata_props.add(key=key, value=value)
    graph.ClearField("metadata_props")


def _onnx_type(dtype: str) -> str:
    return {"float32": "FLOAT", "float64": "DOUBLE"}.get(dtype, dtype.upper())
