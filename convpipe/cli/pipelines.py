"""`run`, `check` and `graph`."""

import contextlib
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from convpipe.cli.flags import argument, flag, pairs, with_flags
from convpipe.cli.plugins import installed
from convpipe.cli.printing import complain, say, say_json
from convpipe.cli.run_flags import RunFlags, run_and_exit
from convpipe.errors import InputError
from convpipe.files.paths import expand_home

if TYPE_CHECKING:
    from convpipe.pipeline.dag import Pipeline

File = Annotated[Path, argument("FILE", "Give the pipeline's YAML file.")]
Params = Annotated[
    list[str] | None,
    flag(
        "--set",
        "NAME=VALUE",
        "Set one of the parameters that the file lists under `params`.",
        "the file's values",
    ),
]


class Drawing(StrEnum):
    text = "text"
    mermaid = "mermaid"


@with_flags
def run(file: File, params: Params = None, *, flags: RunFlags) -> None:
    """Run a pipeline file.

    A pipeline is a YAML file of steps, called stages, for work that no single command covers.
    Stages whose inputs have not changed come from the cache. To get a file to start from, pass
    --save-pipeline to `convert`. A pipeline can run Python code, so run only files that you trust.
    """
    run_and_exit(file.stem, lambda: (file, pairs(params, "--set")), flags, is_command=False)


def check(
    file: File,
    params: Params = None,
    json: Annotated[
        bool, flag("--json", None, "Print the findings as JSON.", "text for people")
    ] = False,
) -> None:
    """Find the mistakes in a pipeline file, without running it.

    It checks the stages' names, options and connections, and that the files they name exist. It
    exits with 2 if it finds a mistake. To check a model, use `compare` or `verify`.
    """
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
        complain(f"Next: Run it with `convpipe run {shlex.quote(str(file))}`.")


def graph(
    file: File,
    params: Params = None,
    format: Annotated[
        Drawing,
        flag(
            "--format",
            "text|mermaid",
            "Draw it as plain text, or as a Mermaid diagram for a Markdown page.",
            "text",
        ),
    ] = Drawing.text,
) -> None:
    """Draw a pipeline's stages, and what each one feeds.

    It runs nothing, and the models that the pipeline names need not exist.
    """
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
