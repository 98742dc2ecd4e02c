"""`load` and `inspect`: from any model file to a model artifact, and what it holds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from convpipe.errors import InputError
from convpipe.files.json_values import plain
from convpipe.files.paths import ModelPath, Source, check_file, describe_file, is_name, require
from convpipe.files.user_code import PythonCode, PythonObject
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Description, Model
from convpipe.sdk.context import FlowContext
from convpipe.sdk.signatures import InputShapes
from convpipe.sdk.stages import flow

_FLAGS = {"inputs": "--input", "outputs": "--output", "constants": "--const"}
_IF_USEFUL = ("example", "incomplete")
"""A loader that has no use for these may ignore them."""


@flow("load")
def load(
    ctx: FlowContext,
    path: ModelPath,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    weights: ModelPath | None = None,
    weights_key: str | None = None,
    partial: bool = False,
    model_class: PythonObject | None = None,
    hparams: Path | None = None,
    example: Path | None = None,
    signature: str | None = None,
    tags: list[str] | None = None,
    custom_objects: PythonCode | None = None,
    incomplete: bool = False,
) -> Model:
    """Recognise a model by its content, and load it. All hints are optional.

    With `incomplete`, a graph that lacks its weights or whose interface is ambiguous is loaded
    all the same, with a warning. That serves `inspect`.
    """
    hints: dict[str, Any] = {
        "inputs": inputs,
        "outputs": outputs,
        "constants": constants,
        "weights": weights,
        "weights_key": weights_key,
        "partial": partial,
        "model_class": model_class,
        "hparams": hparams,
        "example": example,
        "signature": signature,
        "tags": tags,
        "custom_objects": custom_objects,
        "incomplete": incomplete,
    }
    source = _detect(ctx._registry, path)
    ctx.result["format"] = source.format
    for note in (
        f"{path if is_name(path) else path.name or path} is {source.format}.",
        *source.notes,
    ):
        ctx.note(note)
    loader = ctx._registry.stage(source.stage)
    given = {name: value for name, value in hints.items() if value}
    for name in sorted(given.keys() - loader._parameters.keys() - set(_IF_USEFUL)):
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        raise InputError(f"'{name}' ({flag}) does not apply to {source.format}. Leave it out.")
    taken = {name: value for name, value in given.items() if name in loader._parameters}
    model: Model = ctx.submit(loader, **{**source.arguments, **taken}).result()
    return model


@flow("inspect")
def inspect(ctx: FlowContext, model: Model) -> Model:
    """Put a model's signature, parameter count and operations into the record."""
    ctx.result.update(type=model.kind, precision=model.precision, signature=plain(model.signature))
    for stage in ctx.find("describe", type(model))[:1]:
        assert stage.subject
        found: Description = ctx.submit(stage, **{stage.subject: model}).result()
        operations = dict(sorted(found.operations.items(), key=lambda item: (-item[1], item[0])))
        ctx.result.update(
            parameters=found.parameters,
            operations=operations,
            obstacles=found.obstacles,
            layers=found.layers,
        )
    return model


def _detect(registry: Registry, path: Path) -> Source:
    if path.is_file():
        check_file(path)
    if source := registry.detect(path):
        return source
    if is_name(path):
        raise InputError(f"{path} is no file, and no plugin knows such names.{registry.faults()}")
    require(path)
    if path.is_file():
        raise InputError(
            f"{path} is no model that convpipe knows: it is {describe_file(path)}. "
            f"Check the file, or install a plugin for its format.{registry.faults()}"
        )
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.stat().st_size]
    found: dict[str, tuple[Path, Source]] = {}
    for file in files:
        if source := registry.detect(file):  # Two files of one model give the same arguments.
            found.setdefault(repr((source.stage, source.arguments)), (file, source))
    if len(found) == 1:
        file, source = found.popitem()[1]
        return replace(source, notes=[f"Took {file.name}, the one model in it.", *source.notes])
    if not found:
        raise InputError(f"{path} holds no model that convpipe knows.{registry.faults()}")
    listed = "".join(f"\n  {file}" for file, _ in list(found.values())[:10])
    raise InputError(f"{path} holds several models. Name one of them:{listed}")
