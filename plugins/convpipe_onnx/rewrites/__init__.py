"""Rewrites from one ONNX model to a plainer one, another opset, or f16 weights."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from convpipe import Context, OnnxModel
from convpipe_onnx import protos, reference, size_guard
from convpipe_onnx.rewrites.f16_weights import halve_weights
from convpipe_onnx.rewrites.folding import folded
from convpipe_onnx.rewrites.opset import at_opset


def apply(
    ctx: Context, model: OnnxModel, precision: Literal["f32", "f16"], opset: int | None
) -> OnnxModel:
    proto = protos.read(model.file)
    size_guard.remove(proto)
    protos.set_shapes(proto.graph, model.signature.inputs)
    before = len(protos.nodes(proto.graph))
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        proto = folded(proto, Path(scratch))
        if (after := len(protos.nodes(proto.graph))) < before:
            ctx.note(f"Folded constants: {before} operations became {after}.")
        if opset:
            proto = at_opset(proto, opset)
        if precision == "f16":
            halve_weights(proto)
        size_guard.add(proto, model.signature.conditions)
        protos.check(protos.write(proto, ctx.out))
    return replace(
        model,
        path=ctx.out,
        precision=precision if model.precision == "f32" else model.precision,
        settings=reference.without(model.settings),
    )
