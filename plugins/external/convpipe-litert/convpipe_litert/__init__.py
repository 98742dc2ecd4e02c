"""LiteRT as a source and a target."""

import logging
from pathlib import Path
from typing import Any, Literal

from convpipe import (
    Backend,
    Context,
    Description,
    InputError,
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
    """A .tflite file, and the signature to run. An old file has none."""

    kind = "litert"
    entry = "model.tflite"

    signature_key: str | None = None


@stage("litert.convert", imports=["tensorflow", "ai_edge_litert"], role="convert")
def convert(
    ctx: Context, model: SavedModel, precision: Literal["f32", "f16"] = "f32"
) -> LiteRTModel:
    """Convert a SavedModel to built-in LiteRT operations. `precision` is that of the weights."""
    from convpipe_litert import converting, flatbuffer

    content = flatbuffer.in_order(converting.to_flatbuffer(model, precision), model.signature)
    (ctx.out / LiteRTModel.entry).write_bytes(content)
    return LiteRTModel(
        ctx.out, signature=model.signature, precision=precision, signature_key=model.signature_key
    )


@stage("litert.load", imports=IMPORTS)
def load(ctx: Context, path: Path, signature: str | None = None) -> LiteRTModel:
    """Read a .tflite file. `signature` chooses among several."""
    from convpipe_litert import runtime

    keys = runtime.signature_keys(path)
    key = signature or (keys[0] if len(keys) == 1 else "serving_default" if keys else None)
    if key is not None and key not in keys:
        choices = "".join(f"\n  --signature {name}" for name in keys)
        advice = f"Choose one:{choices}" if keys else "Leave --signature out."
        raise InputError(f"{path} has no signature '{key}'. {advice}")
    if len(keys) > 1:
        ctx.note(f"Took the signature '{key}', of {len(keys)}. Override: --signature KEY")
    interface, precision = runtime.examine(path, key)
    ctx.keep(path, LiteRTModel.entry)
    return LiteRTModel(ctx.out, signature=interface, precision=precision, signature_key=key)


@stage("litert.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: LiteRTModel) -> Description:
    """Count a LiteRT model's parameters and operations."""
    from convpipe_litert import flatbuffer

    content = flatbuffer.read(model.file)
    parameters = sum(flatbuffer.weights(content).values())
    return Description(ctx.out, parameters=parameters, operations=flatbuffer.operations(content))


def open_model(model: LiteRTModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_litert import runtime

    if device.lower() != "cpu":
        logging.getLogger("convpipe").warning("LiteRT runs on the CPU: it cannot use %s.", device)
    return runtime.open_model(model.file, model.signature_key, settings)


def open_scores(model: LiteRTModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_litert import runtime

    return runtime.open_scores(model.file, model.signature_key)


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
