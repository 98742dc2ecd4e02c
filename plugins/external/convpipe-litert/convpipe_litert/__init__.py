"""LiteRT as a source and a target."""

from pathlib import Path
from typing import Any, Literal

from convpipe import (
    Backend,
    Context,
    Description,
    Model,
    Predict,
    SavedModel,
    Source,
    Stage,
    hookimpl,
    stage,
)

IMPORTS = ["ai_edge_litert.interpreter"]


class LiteRTModel(Model):
    """A .tflite file."""

    kind = "litert"
    entry = "model.tflite"


@stage("litert.convert", imports=["tensorflow"], role="convert")
def convert(
    ctx: Context, model: SavedModel, precision: Literal["f32", "f16"] = "f32"
) -> LiteRTModel:
    """Convert a SavedModel to built-in LiteRT operations. `precision` is that of the weights."""
    from convpipe_litert import converting

    (ctx.out / LiteRTModel.entry).write_bytes(converting.to_flatbuffer(model, precision))
    return LiteRTModel(ctx.out, signature=model.signature, precision=precision)


@stage("litert.load", imports=IMPORTS)
def load(ctx: Context, path: Path) -> LiteRTModel:
    """Read a .tflite file."""
    from convpipe_litert import runtime

    signature, precision = runtime.examine(path)
    ctx.keep(path, LiteRTModel.entry)
    return LiteRTModel(ctx.out, signature=signature, precision=precision)


@stage("litert.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: LiteRTModel) -> Description:
    """Count a LiteRT model's parameters and operations."""
    from convpipe_litert import flatbuffer

    content = flatbuffer.read(model.file)
    parameters = sum(flatbuffer.weights(content).values())
    return Description(ctx.out, parameters=parameters, operations=flatbuffer.operations(content))


def open_model(model: LiteRTModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_litert import runtime

    return runtime.open_model(model.file, settings)


def open_scores(model: LiteRTModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_litert import runtime

    return runtime.open_scores(model.file)


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [convert, load, describe]


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(model_type=LiteRTModel, imports=IMPORTS, open=open_model, open_scores=open_scores)
    ]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(8)[4:] == b"TFL3":
                return Source(stage=load.name, arguments={"path": path}, format="a LiteRT model")
    return None
