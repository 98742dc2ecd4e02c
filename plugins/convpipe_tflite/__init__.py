"""LiteRT's .tflite files as a source: load them, run them, and convert them to ONNX."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from convpipe import (
    Backend,
    Context,
    Description,
    InputShapes,
    OnnxModel,
    Predict,
    Source,
    Stage,
    TFLiteModel,
    hookimpl,
    stage,
)

IMPORTS = ["ai_edge_litert.interpreter"]


@stage("tflite.load", imports=IMPORTS)
def load(
    ctx: Context,
    path: Path,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    signature: str | None = None,
    incomplete: bool = False,
) -> TFLiteModel:
    """Load a .tflite file. `signature` chooses among several.

    `inputs` and `outputs` may be any tensors: the graph is cut there. With `incomplete`, a model
    that LiteRT cannot run is loaded all the same.
    """
    from convpipe_tflite import loading

    return loading.load(ctx, path, inputs or {}, outputs or [], signature, incomplete)


@stage("tflite.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: TFLiteModel) -> Description:
    """Count a .tflite file's parameters and operations."""
    from convpipe_tflite import loading

    return loading.describe(ctx, model)


@stage("tflite.to_onnx", imports=["tensorflow", "tf2onnx", "onnx", *IMPORTS], role="convert")
def to_onnx(ctx: Context, model: TFLiteModel, opset: int | None = None) -> OnnxModel:
    """Convert a .tflite file to ONNX, with its state as inputs and outputs."""
    from convpipe_tflite import onnx_export

    return onnx_export.to_onnx(ctx, model, opset)


def _open(model: TFLiteModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_tflite import runtime

    if device.lower() != "cpu":
        logging.getLogger("convpipe").warning("LiteRT runs on the CPU: it cannot use %s.", device)
    return runtime.open_model(model, settings)


def _open_scores(model: TFLiteModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_tflite import runtime

    return runtime.open_scores(model, settings)


def _open_logits(model: TFLiteModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_tflite import runtime

    return runtime.open_logits(model, settings)


def _locate(model: TFLiteModel, operations: Sequence[str]) -> dict[str, list[str]]:
    from convpipe_tflite.flatbuffer import Flatbuffer

    graph = Flatbuffer.read(model.file).main
    return {kind: [graph.name(op.outputs[0]) for op in graph.having(kind)] for kind in operations}


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [load, describe, to_onnx]


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(
            model_type=TFLiteModel,
            imports=IMPORTS,
            open=_open,
            open_scores=_open_scores,
            open_logits=_open_logits,
            takes_nudge=True,
            locate=_locate,
        )
    ]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(8)[4:] != b"TFL3":
            return None
    return Source(stage=load.name, arguments={"path": path}, format="a LiteRT model")
