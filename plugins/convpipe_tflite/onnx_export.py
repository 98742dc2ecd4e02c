"""From a .tflite file to ONNX, through tf2onnx."""

import contextlib
import logging
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import tf2onnx

from convpipe import Context, InputError, OnnxModel, Signature, TFLiteModel, UnsupportedError
from convpipe_tflite import obstacles, onnx_functions, rewrites
from convpipe_tflite.flatbuffer import Flatbuffer

_DEFAULT_OPSET = 17
_OPSETS = range(13, 19)
_BACKUPS = "TF2ONNX_CATCH_ERRORS"


def to_onnx(ctx: Context, model: TFLiteModel, opset: int | None) -> OnnxModel:
    if (opset := opset or _DEFAULT_OPSET) not in _OPSETS:
        raise InputError(f"A .tflite file converts to opsets {_OPSETS[0]} to {_OPSETS[-1]}.")
    file = Flatbuffer.read(model.file)
    if obstacle := obstacles.of_custom_operators(file):
        raise UnsupportedError(obstacle)
    ctx.result["rewrites"] = rewrites.for_onnx(file)
    for note in ctx.result["rewrites"]:
        ctx.note(note)
    file.keep_only(0)
    taken: set[str] = set()
    for place, graph in enumerate(file.graphs):
        graph.table.name = f"graph_{place}".encode()
        graph.name_apart(taken)
    # It logs a traceback for each operator that it leaves, and those are handled below.
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        (draft := Path(scratch, "model.tflite")).write_bytes(file.to_bytes())
        try:
            proto = _through_tf2onnx(draft, opset)
        except Exception as error:
            raise ctx.refusal(model, "tf2onnx", (), obstacles.gist(error)) from error
    proto, lacking = onnx_functions.fill_in(proto, opset)
    if lacking:
        raise ctx.refusal(model, "tf2onnx", lacking)
    proto.graph.doc_string = ""  # It holds a path of this machine.
    # Widening a weight is exact, so only quantised arithmetic sets the two models apart.
    result = OnnxModel(ctx.out, signature=_with_state(ctx, model), precision=model.arithmetic)
    ctx.save(result, proto, redeclare=True)
    ctx.result["opset"] = opset
    return result


def _through_tf2onnx(file: Path, opset: int) -> Any:
    """It copies the graph before each optimiser, in case that fails. Pay only if one does."""
    os.environ[_BACKUPS] = "false"
    try:
        with contextlib.suppress(Exception):
            return tf2onnx.convert.from_tflite(str(file), opset=opset)[0]
    finally:
        del os.environ[_BACKUPS]
    return tf2onnx.convert.from_tflite(str(file), opset=opset)[0]


def _with_state(ctx: Context, model: TFLiteModel) -> Signature:
    if model.state:
        ctx.warn(
            f"The model has state: {', '.join(spec.name for spec in model.state)}. Feed each as "
            "zeros on the first call, and from then on as the last call's output NAME_next. "
            "Zeros on every call are what resetting the interpreter's variables gives."
        )
    following = (replace(spec, name=f"{spec.name}_next") for spec in model.state)
    inputs, outputs = (
        tuple(replace(spec, aliases=()) for spec in specs)
        for specs in (
            (*model.signature.inputs, *model.state),
            (*model.signature.outputs, *following),
        )
    )
    return replace(model.signature, inputs=inputs, outputs=outputs)
