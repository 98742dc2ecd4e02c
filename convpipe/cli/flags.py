"""The flags that say how to read a model, and how to read its data."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from convpipe.cli.pipelines import pairs

ModelFile = Annotated[str, typer.Argument(help="A model's file or folder, or hf:NAME.")]


def flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


def listed(texts: list[str] | None) -> list[str]:
    """The values of a flag that is repeated, or that has commas."""
    return [part.strip() for text in texts or [] for part in text.split(",") if part.strip()]


@dataclass(frozen=True, kw_only=True)
class Hints:
    inputs: Annotated[
        list[str] | None, flag("--input", "NAME[SHAPE]", "An input, such as 'x[?,224,224,3]'.")
    ] = None
    outputs: Annotated[list[str] | None, flag("--output", "NAME", "An output.")] = None
    constants: Annotated[
        list[str] | None, flag("--const", "NAME=VALUE", "Fix an input, such as a training switch.")
    ] = None
    weights: Annotated[str | None, flag("--weights", "PATH", "A checkpoint or weights file.")] = (
        None
    )
    weights_key: Annotated[
        str | None, flag("--weights-key", "KEY", "Where the weights lie in a torch checkpoint.")
    ] = None
    partial: Annotated[
        bool, typer.Option("--partial", help="Load the weights that fit, and leave the rest.")
    ] = False
    model_class: Annotated[
        str | None, flag("--model-class", "FILE.py:NAME", "The class or function that builds it.")
    ] = None
    hparams: Annotated[str | None, flag("--hparams", "FILE", "Arguments for --model-class.")] = None
    example: Annotated[
        list[str] | None, flag("--example", "FILE.npz", "The inputs of one call, by name.")
    ] = None
    data: Annotated[
        str | None, flag("--data", "DATA", "Arrays, a table, images, or FILE.py:FUNCTION.")
    ] = None
    signature: Annotated[str | None, flag("--signature", "KEY", "A SavedModel's signature.")] = None
    tags: Annotated[list[str] | None, flag("--tags", "TAG,TAG", "A SavedModel's tags.")] = None
    custom_objects: Annotated[
        str | None, flag("--custom-objects", "FILE.py", "Custom Keras layers and functions.")
    ] = None

    def options(self) -> dict[str, Any]:
        from convpipe.pipeline.params import typed

        constants = {
            name: typed(text).plain() for name, text in pairs(self.constants, "--const").items()
        }
        return {**dataclasses.asdict(self), "constants": constants, "tags": listed(self.tags)}


@dataclass(frozen=True, kw_only=True)
class DataFlags:
    label_column: Annotated[
        str | None, flag("--label-column", "COLUMN", "By name, or by number from 0.")
    ] = None
    text_columns: Annotated[
        list[str] | None, flag("--text-column", "COLUMN", "One, or two for pairs.")
    ] = None
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether a table has a header.")
    ] = None
    classes: Annotated[
        list[str] | None, flag("--classes", "A,B", "The order of labels that are words.")
    ] = None
    resize: Annotated[
        str | None, flag("--resize", "N|HxW", "An image's shorter side, or its size.")
    ] = None
    crop: Annotated[str | None, flag("--crop", "N|HxW", "Cut out an image's centre.")] = None
    scale: Annotated[str | None, flag("--scale", "X", "Multiply the data, as by 1/255.")] = None
    mean: Annotated[str | None, flag("--mean", "X,X,X", "Then subtract this.")] = None
    std: Annotated[str | None, flag("--std", "X,X,X", "Then divide by this.")] = None
    layout: Annotated[str | None, flag("--layout", "nchw|nhwc", "Of the model's images.")] = None
    bgr: Annotated[bool, typer.Option("--bgr", help="The model takes blue first.")] = False
    tokenizer: Annotated[
        str | None, flag("--tokenizer", "PATH", "A tokenizer.json, or its folder.")
    ] = None
    max_length: Annotated[int | None, flag("--max-length", "N", "Tokens in each text.")] = None
    limit: Annotated[int | None, flag("--limit", "N", "Take this many samples.")] = None

    def options(self) -> dict[str, Any]:
        layout = self.layout and self.layout.lower()
        return {**dataclasses.asdict(self), "classes": listed(self.classes), "layout": layout}
