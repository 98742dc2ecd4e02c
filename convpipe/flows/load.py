"""`load`: from any model file to a model artifact. Its options are the hints."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import JsonValue

from convpipe.errors import InputError
from convpipe.files.evidence_file import Evidence
from convpipe.files.user_code import PythonCode, PythonObject
from convpipe.flows.companions import with_companions
from convpipe.flows.flags import EXAMPLE, Flag, flags_of
from convpipe.sdk.artifacts import Model
from convpipe.sdk.context import FlowContext
from convpipe.sdk.parameters import ModelPath
from convpipe.sdk.signatures import InputShapes
from convpipe.sdk.stages import flow

_IF_USEFUL = ("example", "incomplete")
"""A loader that has no use for these may ignore them."""
_NARROW_FLOATS: tuple[Literal["bf16", "f16"], ...] = ("bf16", "f16")


@flow("load")
def load(
    ctx: FlowContext,
    path: ModelPath,
    inputs: Annotated[
        InputShapes | None,
        Flag(
            "--input",
            "texts",
            "NAME[SHAPE]",
            "Name an input tensor, and if need be its shape, with ? for a size that varies: "
            "'x[?,224,224,3]'. A TensorFlow or ONNX graph is cut there.",
            "found from the model",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        Flag(
            "--output",
            "texts",
            "TENSOR",
            "Name an output tensor to keep. A TensorFlow or ONNX graph is cut there. The folder "
            "for the results is -o.",
            "found from the model",
        ),
    ] = None,
    constants: Annotated[
        dict[str, JsonValue] | None,
        Flag(
            "--const",
            "pairs",
            "NAME=VALUE",
            "Fix an input at one value, such as is_training=false or keep_prob=1.0.",
            "only a graph's training switches",
        ),
    ] = None,
    weights: Annotated[
        ModelPath | None,
        Flag(
            "--weights",
            "path",
            "PATH",
            "Take the weights from this checkpoint or weights file.",
            "those in the model's file, or beside it",
        ),
    ] = None,
    weights_key: Annotated[
        str | None,
        Flag(
            "--weights-key",
            "text",
            "KEY",
            "Take the weights under this key of a PyTorch checkpoint, such as ema or nets.g.",
            "the set that fits the model",
        ),
    ] = None,
    partial: Annotated[
        bool,
        Flag(
            "--partial",
            "switch",
            None,
            "Load the weights that fit the model, and leave out the rest.",
            "a weight that does not fit is an error",
        ),
    ] = False,
    model_class: Annotated[
        PythonObject | None,
        Flag(
            "--model-class",
            "path",
            "FILE.py:NAME",
            "Build the model with this class or function, or with package.module:NAME. A PyTorch "
            "checkpoint needs it, as do Keras weights without their architecture.",
            "the model's files describe it",
        ),
    ] = None,
    hparams: Annotated[
        Path | None,
        Flag(
            "--hparams",
            "path",
            "FILE",
            "Give --model-class its arguments from this JSON or YAML file.",
            "a Lightning checkpoint's own, else none",
        ),
    ] = None,
    example: Annotated[Path | None, EXAMPLE] = None,
    signature: Annotated[
        str | None,
        Flag(
            "--signature",
            "text",
            "KEY",
            "Take this signature of a SavedModel or a .tflite file.",
            "the only one, else serving_default",
        ),
    ] = None,
    tags: Annotated[
        list[str] | None,
        Flag(
            "--tags",
            "commas",
            "TAG,TAG",
            "Take the graph with these tags from a SavedModel.",
            "the only one, else serve",
        ),
    ] = None,
    custom_objects: Annotated[
        PythonCode | None,
        Flag(
            "--custom-objects",
            "path",
            "FILE.py",
            "Take a Keras model's custom layers and functions from this file.",
            "only Keras' own are known",
        ),
    ] = None,
    incomplete: bool = False,
    task: Annotated[
        Literal["generate"] | None,
        Flag(
            "--task",
            "text",
            "generate",
            "Treat a language model as one that generates text, with a key-value cache.",
            "only an encoder-decoder generates",
        ),
    ] = None,
    keras_backend: Annotated[
        str | None,
        Flag(
            "--keras-backend",
            "text",
            "NAME",
            "Say whether an old Keras model ran on theano or on tensorflow.",
            "found from the file",
        ),
    ] = None,
    keras_version: Annotated[
        str | None,
        Flag(
            "--keras-version",
            "text",
            "X.Y.Z",
            "Say which release of Keras 1 saved the weights, such as 1.2.2.",
            "found from the file",
        ),
    ] = None,
    bare: bool = False,
) -> Model:
    """Recognise a model by its content, and load it. All hints are optional.

    With `incomplete`, a graph that lacks its weights or whose interface is ambiguous is loaded
    all the same, with a warning. That serves `inspect`. With `bare`, the companions that lie
    beside a model's file are left out. A published model gets the runtime settings of its evidence.
    """
    hints = {n: value for n, value in locals().items() if n not in ("ctx", "path", "bare")}
    source = ctx.detect(path)
    ctx.result["format"] = source.format
    for note in source.notes:
        ctx.note(note)
    loader = ctx.stage(source.stage)
    given = {name: value for name, value in hints.items() if value}
    for name in sorted(given.keys() - {*loader.options, *_IF_USEFUL}):
        flag = flags_of(ctx.stage("load"))[name].spelling
        raise InputError(f"'{name}' ({flag}) does not apply to {source.format}. Leave it out.")
    taken = {name: value for name, value in given.items() if name in loader.options}
    model: Model = ctx.submit(loader, **{**source.arguments, **taken}).result()
    file = Path(source.arguments.get("path", path))
    evidence = Evidence.of(file)
    if evidence and evidence.kind == model.kind:
        model = _as_checked(model, evidence)
    return model if bare else with_companions(ctx, model, file, evidence)


def _as_checked(model: Model, evidence: Evidence) -> Model:
    """A published model runs with the settings that it was checked with."""
    settings = {**model.settings, **evidence.settings}
    model = replace(model, settings=settings, processor_needs=evidence.processor_needs)
    # The settings may lower its arithmetic, and so a check's limit. Stale evidence must not.
    for narrow in _NARROW_FLOATS:
        is_lowered = evidence.arithmetic == narrow and model.arithmetic == "f32"
        if is_lowered and all(map(evidence.is_intact, evidence.graph_files)):
            precision = narrow if model.precision in ("f32", "f16") else model.precision
            return replace(model, precision=precision, arithmetic=narrow)
    return model
