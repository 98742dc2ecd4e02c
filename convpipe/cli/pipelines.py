"""`run`, `check` and `graph`."""

import contextlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from convpipe.cli.flags import pairs, with_flags
from convpipe.cli.plugins import installed
from convpipe.cli.printing import complain, say, say_json
from convpipe.cli.run_flags import RunFlags, run_and_exit
from convpipe.errors import InputError
from convpipe.files.paths import expand_home

if TYPE_CHECKING:
    from convpipe.pipeline.dag import Pipeline

File = Annotated[Path, typer.Argument(help="A pipeline file.")]
Params = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter.")
]


class Drawing(StrEnum):
    text = "text"
    mermaid = "mermaid"


@with_flags
def run(file: File, params: Params = None, *, flags: RunFlags) -> None:
    """Run a pipeline."""
    run_and_exit(file.stem, lambda: (file, pairs(params, "--set")), flags)


def check(
    file: File,
    params: Params = None,
    json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Find every mistake in a pipeline, without running it."""
    try:
        pipeline = _load(file, params)
    except InputError as error:
        if json:
            say_json({"status": "error", "errors": str(error).splitlines()})
        raise
    if json:
        say_json({"status": "passed", "errors": []})
    else:
        count = len(pipeline.nodes)
        say(f"{file}: no mistakes in its {count} stage{'s' * (count > 1)}.")


def graph(
    file: File,
    params: Params = None,
    format: Annotated[Drawing, typer.Option(help="How to draw it.")] = Drawing.text,
) -> None:
    """Draw a pipeline's stages and edges."""
    from convpipe.pipeline import drawing

    draw = drawing.as_mermaid if format is Drawing.mermaid else drawing.as_text
    say(draw(_load(file, params, check_files=False)))


def _load(file: Path, params: list[str] | None, *, check_files: bool = True) -> "Pipeline":
    from convpipe.pipeline.reader import load

    registry = installed()
    with contextlib.redirect_stdout(sys.stderr):
        pipeline = load(
            expand_home(file), registry, pairs(params, "--set"), check_files=check_files
        )
    for warning in registry.warnings():
        complain(f"Warning: {warning}")
    return pipeline
