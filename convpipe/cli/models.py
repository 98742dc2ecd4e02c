"""`convert`, `inspect` and `compare`."""

import dataclasses
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe import recipes
from convpipe.cli.output import say, table
from convpipe.cli.pipelines import pairs
from convpipe.cli.running import RunFlags, run_and_exit, with_flags
from convpipe.events import RunRecord
from convpipe.signatures import TensorSpec

ModelFile = Annotated[str, typer.Argument(help="A model's file or folder, or hf:NAME.")]


def _flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


Tolerance = Annotated[
    float | None, _flag("--tolerance", "LIMIT", "Replaces the limit of the check.")
]


@dataclass(frozen=True, kw_only=True)
class Hints:
    inputs: Annotated[
        list[str] | None, _flag("--input", "NAME[SHAPE]", "An input, such as 'x[?,224,224,3]'.")
    ] = None
    outputs: Annotated[list[str] | None, _flag("--output", "NAME", "An output.")] = None
    constants: Annotated[
        list[str] | None, _flag("--const", "NAME=VALUE", "Fix an input, such as a training switch.")
    ] = None
    weights: Annotated[str | None, _flag("--weights", "PATH", "A checkpoint or weights file.")] = (
        None
    )
    weights_key: Annotated[
        str | None, _flag("--weights-key", "KEY", "Where the weights lie in a torch checkpoint.")
    ] = None
    partial: Annotated[
        bool, typer.Option("--partial", help="Load the weights that fit, and leave the rest.")
    ] = False
    model_class: Annotated[
        str | None, _flag("--model-class", "FILE.py:NAME", "The class or function that builds it.")
    ] = None
    hparams: Annotated[str | None, _flag("--hparams", "FILE", "Arguments for --model-class.")] = (
        None
    )
    example: Annotated[
        list[str] | None, _flag("--example", "FILE.npz", "The inputs of one call, by name.")
    ] = None
    data: Annotated[str | None, _flag("--data", "DATA", "Samples along the first axis.")] = None
    signature: Annotated[str | None, _flag("--signature", "KEY", "A SavedModel's signature.")] = (
        None
    )
    tags: Annotated[list[str] | None, _flag("--tags", "TAG,TAG", "A SavedModel's tags.")] = None
    custom_objects: Annotated[
        str | None, _flag("--custom-objects", "FILE.py", "Custom Keras layers and functions.")
    ] = None

    def options(self) -> dict[str, Any]:
        from convpipe.pipeline.params import typed

        constants = {
            name: typed(text).plain() for name, text in pairs(self.constants, "--const").items()
        }
        tags = [tag.strip() for text in self.tags or [] for tag in text.split(",")]
        return {**dataclasses.asdict(self), "constants": constants, "tags": tags}


@with_flags
def convert(
    model: ModelFile,
    to: Annotated[
        list[str] | None,
        _flag(
            "--to", "TARGETS", "openvino (the default), onnx, saved_model, or several with commas."
        ),
    ] = None,
    precision: Annotated[str | None, _flag("--precision", "f32|f16", "Of the weights.")] = None,
    opset: Annotated[int | None, _flag("--opset", "N", "The ONNX opset.")] = None,
    extensions: Annotated[
        list[str] | None, _flag("--extension", "PATH", "Converts operations that OpenVINO lacks.")
    ] = None,
    tolerance: Tolerance = None,
    no_validate: Annotated[
        bool, typer.Option("--no-validate", help="Publish with no check, marked as unverified.")
    ] = False,
    save_pipeline: Annotated[
        Path | None, _flag("--save-pipeline", "FILE", "Also write this run as a pipeline file.")
    ] = None,
    *,
    hints: Hints,
    flags: RunFlags,
) -> None:
    """Convert a model, verify it, and publish it."""

    def build() -> tuple[recipes.Document, dict[str, Any]]:
        options = hints.options() | {
            "precision": precision and precision.lower().replace("fp", "f"),
            "opset": opset,
            "extensions": extensions,
            "tolerance": tolerance,
        }
        document = recipes.convert(model, to or "openvino", options, validate=not no_validate)
        if save_pipeline:
            device = f" --device {flags.device}" * (flags.device not in (None, "cpu"))
            needed = device + " --trust-code" * flags.trust_code
            recipes.save(document, save_pipeline, seed=flags.chosen_seed, flags=needed)
        return document, {}

    run_and_exit("convert", build, flags)


@with_flags
def compare(
    reference: Annotated[str, typer.Argument(help="The source model. The hints apply to it.")],
    candidate: Annotated[str, typer.Argument(help="The model that was converted from it.")],
    rename: Annotated[
        list[str] | None, _flag("--rename", "NAME=NAME", "The candidate's name for a tensor.")
    ] = None,
    tolerance: Tolerance = None,
    *,
    hints: Hints,
    flags: RunFlags,
) -> None:
    """Verify a model that was converted elsewhere against its source."""

    def build() -> tuple[recipes.Document, dict[str, Any]]:
        options = hints.options() | {"rename": pairs(rename, "--rename"), "tolerance": tolerance}
        return recipes.compare(reference, candidate, options), {}

    run_and_exit("compare", build, flags)


@with_flags
def inspect(model: ModelFile, *, hints: Hints, flags: RunFlags) -> None:
    """Show a model's format, interface and operations, and what stands in the way."""
    with tempfile.TemporaryDirectory(prefix="convpipe-") as scratch:
        run_and_exit(
            "inspect",
            lambda: (recipes.inspect(model, hints.options()), {}),
            dataclasses.replace(flags, out=flags.out or Path(scratch)),
            show=_show_findings,
        )


def _show_findings(record: RunRecord) -> None:
    results = {stage["id"]: stage["result"] for stage in record["stages"]}
    facts, rows = results["facts"], [("Format", results["source"]["format"])]
    for side in ("inputs", "outputs"):
        specs = [str(TensorSpec(**spec)) for spec in facts["signature"][side]]
        rows += [(side.title() * (index == 0), text) for index, text in enumerate(specs)]
    if "parameters" in facts:
        counts = ", ".join(f"{name}:{count}" for name, count in facts["operations"].items())
        lines = (line.replace(":", " ") for line in textwrap.wrap(counts, 86))
        rows.append(("Parameters", f"{facts['parameters']:,}"))
        rows += [("Operations" * (index == 0), line) for index, line in enumerate(lines)]
    say(table(rows))
    if layers := facts.get("layers"):
        say("\n" + table([("Layer", "Kind", "Output", "Parameters"), *map(_layer_row, layers)]))
    notes = [text for stage in record["stages"] for text in stage["notes"]][1:]
    warnings = [text for stage in record["stages"] for text in stage["warnings"]]
    for title, texts in (
        ("Decisions", notes),
        ("In the way", [*warnings, *facts.get("obstacles", [])]),
    ):
        if texts:
            say(f"\n{title}\n" + textwrap.indent("\n".join(texts), "  "))


def _layer_row(layer: dict[str, Any]) -> tuple[str, ...]:
    shapes = " ".join(str(shape).replace(" ", "").replace("None", "?") for shape in layer["shapes"])
    return layer["name"], layer["kind"], shapes, f"{layer['parameters']:,}"
