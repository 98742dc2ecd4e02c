"""From a captured model to ONNX."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
import torch

from convpipe import (
    Context,
    ExportedProgram,
    Model,
    OnnxModel,
    TensorSpec,
    TorchScript,
    UnsupportedError,
)
from convpipe_torch import programs
from convpipe_torch.load import examples

_OPERATION = r"(?:op='|target=torch\.ops\.|operator '?)(\w+(?:::|\.)\w+)"
_MISSING = (
    r"No ONNX function found|Exporting the operator .* is not supported|unrecognized namespace"
)


def to_onnx(
    ctx: Context, model: ExportedProgram | TorchScript, opset: int | None, program: Any = None
) -> OnnxModel:
    """`program` stands for the model's file."""
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        draft = Path(scratch, "model.onnx")
        try:
            _export(model, program or programs.read(model), draft, opset)
        except Exception as error:
            raise refusal(ctx, model, error) from error
        proto = onnx.load(draft, load_external_data=False)
        written = next(o.version for o in proto.opset_import if o.domain in ("", "ai.onnx"))
        demand_opset(written, opset)
        _drop_source_notes(proto.graph)
        result = OnnxModel(ctx.out, signature=model.signature, precision=model.precision)
        ctx.save(result, proto, weights_in=draft.parent)
    ctx.result["opset"] = written
    return result


def demand_opset(written: int, opset: int | None) -> None:
    if opset and written != opset:
        raise UnsupportedError(f"torch wrote opset {written}, since it cannot write opset {opset}.")


def refusal(ctx: Context, model: Model, error: BaseException) -> UnsupportedError:
    texts = [str(error)]
    while error.__cause__:
        error = error.__cause__
        texts.append(str(error))
    found = (re.search(_OPERATION, text) for text in reversed(texts))
    operations = [match[1] for match in found if match][:1]
    is_missing = operations and re.search(_MISSING, texts[-1])
    cause = "" if is_missing else " ".join(texts[-1].partition("[Caused by")[0].split())[:300]
    return ctx.refusal(model, "torch's ONNX exporter", operations, cause)


def _export(
    model: ExportedProgram | TorchScript, source: Any, file: Path, opset: int | None
) -> None:
    inputs, outputs = model.signature.inputs, model.signature.outputs
    options = {
        "input_names": [spec.name for spec in inputs],
        "output_names": [spec.name for spec in outputs],
        "opset_version": opset,
    }
    if isinstance(model, ExportedProgram):
        exported = torch.onnx.export(source, verbose=False, **options).model
        for weight in exported.graph.initializers.values():
            weight.const_value = _in_rows(weight.const_value)
        ir.save(exported, file, external_data=f"{file.name}.data")
        return
    example = tuple(map(_made_up, inputs, model.sizes))
    axes = {spec.name: _axis_names(spec) for spec in (*inputs, *outputs)}
    module = programs.unguarded_script(source)
    torch.onnx.export(module, example, str(file), dynamo=False, dynamic_axes=axes, **options)


def _in_rows(tensor: Any) -> Any:
    """A folded Transpose is a view, which NumPy would write value by value."""
    values = tensor.raw
    if not isinstance(values, np.ndarray) or values.flags.c_contiguous:
        return tensor

    def copied() -> Any:
        return ir.Tensor(np.ascontiguousarray(values), tensor.dtype, name=tensor.name)

    return ir.LazyTensor(copied, tensor.dtype, tensor.shape, name=tensor.name)


def _made_up(spec: TensorSpec, size: tuple[int, ...]) -> Any:
    tensor = examples.made_up(list(size), getattr(torch, spec.dtype))
    return tensor if spec.end_token is None else tensor.fill_(spec.end_token)


def _axis_names(spec: TensorSpec) -> dict[int, str]:
    return {i: f"{spec.name}_{i}" for i, size in enumerate(spec.shape or ()) if size is None}


def _drop_source_notes(graph: Any) -> None:
    """Drop the notes on where each node was, except for its module's name."""
    for node in graph.node:
        node.ClearField("doc_string")
        kept = [(p.key, p.value) for p in node.metadata_props if p.key.endswith("name_scopes")]
        node.ClearField("metadata_props")
        for key, value in kept:
            node.metadata_props.add(key=key, value=value)
    graph.ClearField("metadata_props")
