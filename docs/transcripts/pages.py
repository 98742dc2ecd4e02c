"""What a page asks its reader to do: save files, and run commands."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(page for page in ROOT.glob("docs/guide/*.md") if page.name != "README.md"),
    ROOT / "docs/plugins.md",
]


@dataclass(frozen=True)
class File:
    """A code block after a paragraph that ends in "as `NAME`:"."""

    name: str
    text: str


@dataclass(frozen=True)
class Command:
    """A line of a `console` block that starts with `$ `, and any that continue it."""

    text: str
    output: str
    output_start: int
    """The number of the page's lines before the output."""


def steps(page: Path) -> Iterator[File | Command]:
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for index, token in enumerate(tokens):
        if token.type != "fence" or not token.map:
            continue
        if token.info == "console":
            yield from _commands(token.content, first_line=token.map[0] + 1)
        elif named := re.search(r"\bas\s+`([^`]+)`:$", tokens[index - 2].content):
            yield File(named[1], token.content)


def _commands(block: str, first_line: int) -> Iterator[Command]:
    for found in re.finditer(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        start = first_line + block.count("\n", 0, found.start(2))
        yield Command(found[1], found[2], start)


def write_outputs(page: Path, outputs: Mapping[Command, str]) -> None:
    lines = page.read_text(encoding="utf-8").splitlines(keepends=True)
    for command in sorted(outputs, key=lambda command: -command.output_start):
        end = command.output_start + command.output.count("\n")
        lines[command.output_start : end] = [outputs[command]]
    page.write_text("".join(lines), encoding="utf-8")
