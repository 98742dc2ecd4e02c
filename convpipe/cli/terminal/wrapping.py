"""Fit text to the screen. A path, a flag or a command in backticks is never broken."""

import os
import re
import shutil
import textwrap
from collections.abc import Callable
from typing import TextIO

LOG_WIDTH = 80
_WIDEST = 120
_KEPT_WHOLE = (
    r"`[^`]*`",
    r"\[[\d, ]+\]",
    r"--[\w-]+ (?=[A-Z]{2}|[\d']|\S*[/=])",
    r"pip install ",
)
"""A command, an index, a flag with its value, and the advice to install something."""
_WORD = re.compile(rf"(?:{'|'.join(_KEPT_WHOLE)}|\S)+", re.ASCII)
_SENTENCE = re.compile(r"\S.*?(?:\.(?= +[A-Z'])|$)")


def screen_width(stream: TextIO) -> int | None:
    """None in a log, whose reader may have any width."""
    if "COLUMNS" in os.environ:
        return min(shutil.get_terminal_size().columns, _WIDEST)
    if stream.isatty():
        return min(os.get_terminal_size(stream.fileno()).columns or LOG_WIDTH, _WIDEST)
    return None


def wrap(text: str, width: int | None, indent: str = "", hanging: str = "") -> str:
    """Each line after the first gets `hanging` besides the indent.

    With no width, a line breaks only between sentences, so that a search of the log finds them.
    A line that is indented already is code or a list, and stays whole.
    """
    split: Callable[[str], list[str]] = (_WORD if width else _SENTENCE).findall
    room = (width or LOG_WIDTH) - len(indent)
    lines: list[str] = []
    for paragraph in text.splitlines():
        lead = hanging if lines else ""
        first, *others = [paragraph] if paragraph[:1] in ("", " ") else split(paragraph) or [""]
        lines.append(lead + first)
        for piece in others:
            if len(lines[-1]) + 1 + len(piece) <= room:
                lines[-1] += f" {piece}"
            else:
                lines.append(hanging + piece)
    return textwrap.indent("\n".join(lines), indent)
