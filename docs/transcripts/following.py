"""Follow a page from top to bottom, in a copy of the examples."""

import contextlib
import platform
import runpy
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from transcripts.pages import ROOT, Command, File, steps
from transcripts.terminal import Terminal


@dataclass(frozen=True)
class Outcome:
    command: Command
    output: str
    status: int
    failed: bool
    """It gave another exit status than 0, and the page does not show that with `echo $?`."""


def make_examples(folder: Path) -> None:
    """In this process, since a test's has mostly imported the frameworks already."""
    runpy.run_path(str(ROOT / "docs/guide/make_examples.py"))["write_examples"](folder)


def follow(page: Path, examples: Path, scratch: Path) -> Iterator[Outcome]:
    folder = shutil.copytree(examples, scratch.resolve() / "examples")
    terminal = Terminal(scratch.resolve() / "environment")
    with contextlib.chdir(folder):
        for step, following in pairwise([*steps(page), None]):
            if isinstance(step, File):
                Path(step.name).parent.mkdir(parents=True, exist_ok=True)
                Path(step.name).write_text(step.text, encoding="utf-8")
            elif step:
                output = _tidy(terminal.run(step.text), folder)
                is_shown = isinstance(following, Command) and following.text == "echo $?"
                yield Outcome(step, output, terminal.status, terminal.status != 0 and not is_shown)


def _tidy(printed: str, folder: Path) -> str:
    """Without the scratch folder's path, and the machine's name that `bench` gives."""
    text = printed.replace(f"{folder}/", "").replace(f" on {platform.node()}.", " on localhost.")
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())
