"""`convert`: try the routes to a target until one verifies."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from convpipe.files.readers import read_arrays
from convpipe.files.user_code import PythonCode
from convpipe.flows.flags import EXAMPLE, Flag
from convpipe.flows.route_attempts import RouteAttempts
from convpipe.sdk.artifacts import Model
from convpipe.sdk.context import FlowContext
from convpipe.sdk.datasets import DataPath, Dataset
from convpipe.sdk.parameters import Target
from convpipe.sdk.signatures import TensorSpec, ValueRanges
from convpipe.sdk.stages import flow


def _precision_name(text: str) -> str:
    return text.lower().replace("fp", "f")


@flow("convert")
def convert(
    ctx: FlowContext,
    model: Model,
    to: Target = "openvino",
    precision: Annotated[
        Literal["f32", "f16"],
        Flag(
            "--precision",
            "text",
            "f32|f16",
            "Store the weights as f32, or as f16 in about half the space. For int8, use `convpipe "
            "optimize`.",
            "f32",
            tidy=_precision_name,
        ),
    ] = "f32",
    opset: Annotated[
        Annotated[int, Field(ge=7)] | None,
        Flag(
            "--opset",
            "count",
            "N",
            "Write this version of ONNX's operator set.",
            "17 from TensorFlow, torch's choice from PyTorch, an ONNX file's own",
        ),
    ] = None,
    extensions: Annotated[
        list[PythonCode] | None,
        Flag(
            "--extension",
            "paths",
            "PATH",
            "Convert operations that OpenVINO lacks with this Python file, folder of them, or "
            "shared library.",
            "none",
        ),
    ] = None,
    example: Annotated[list[Path] | None, EXAMPLE] = None,
    data: Annotated[
        DataPath | None,
        Flag(
            "--data",
            "path",
            "DATA",
            "Check on your own samples too: an .npz or .npy file, a CSV table, a folder of "
            "images, or FILE.py:FUNCTION.",
            "only made-up inputs",
            for_check=True,
        ),
    ] = None,
    dataset: Dataset | None = None,
    tolerance: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None,
        Flag(
            "--tolerance",
            "number",
            "LIMIT",
            "Pass the check if the error, relative to the size of the output, is within this "
            "limit.",
            "1e-4 for f32, 1e-2 for f16, 5e-2 for bf16, 0.1 for int8",
            for_check=True,
        ),
    ] = None,
    validate: bool = True,
    ranges: Annotated[
        ValueRanges | None,
        Flag(
            "--range",
            "texts",
            "NAME=LOW:HIGH",
            "Say which values an input takes, such as image=0:255. The check makes up none "
            "outside them.",
            "several ranges, of both signs",
            for_check=True,
        ),
    ] = None,
    store_calls: bool = True,
) -> Model:
    """Convert a model to a target type, by the first route whose result verifies.

    A route that fails is tried again with the stages that have the role `rewrite`.
    `precision`, `opset` and `extensions` go to the converters that have those options. `example`,
    `data`, `dataset`, `ranges`, `tolerance` and `store_calls` go to `validate`. To publish the
    result, add a `validate` stage with the same options: it reuses the check that was made here.
    """
    inputs = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
    demands = [] if precision == "f32" else ["precision"]
    if opset and to == "onnx":
        demands.append("opset")
    checking = {**inputs, "tolerance": tolerance, "store_calls": store_calls}
    attempts = RouteAttempts(
        ctx,
        source=model,
        to=to,
        options={"precision": precision, "opset": opset, "extensions": extensions},
        checking=checking if validate else None,
        may_rewrite_result=not demands,
    )
    found = ctx.routes(type(model), to, demands)
    ctx.result["routes"] = attempts.tried
    if validate:
        ctx.prefetch("validate.ahead", reference=model, **inputs)
    for start in _ever_narrower(model, example):
        if converted := attempts.best(start, found if start is model else found[:1]):
            if start is not model:
                fixed = ", ".join(map(str, start.signature.inputs))
                ctx.warn(f"No route to {to} kept every dynamic axis. It takes only {fixed}.")
            attempts.note_detours()
            return converted
    raise attempts.failure()


def _ever_narrower(model: Model, examples: list[Path] | None) -> Iterator[Model]:
    """The model; then, since some operations convert only so, with the examples' fixed sizes."""
    yield model
    calls = [read_arrays(path) for path in examples or []]
    seen = [model.signature.inputs]

    def narrowed(spec: TensorSpec, first_axis: int) -> TensorSpec:
        alone = len(model.signature.inputs) == 1
        arrays = (
            a
            for call in calls
            for n, a in call.items()
            if n.removesuffix(":0") == spec.name or (alone and len(call) == 1)
        )
        shapes = {array.shape for array in arrays}
        if len(shapes) != 1 or spec.shape is None or len(shape := shapes.pop()) != len(spec.shape):
            return spec
        return replace(spec, shape=(*spec.shape[:first_axis], *shape[first_axis:]))

    for first_axis in (1, 0):
        inputs = tuple(narrowed(spec, first_axis) for spec in model.signature.inputs)
        if inputs not in seen:
            seen.append(inputs)
            yield replace(model, signature=replace(model.signature, inputs=inputs))
