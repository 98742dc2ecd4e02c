"""Printing. Names from models and pipelines are shown as text, never as markup or escapes."""

import contextlib
import json
import os
import re
import sys
from itertools import zip_longest
from pathlib import Path
from typing import Any

from convpipe.cli.terminal.wrapping import screen_width, wrap


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], text)


def short_paths(text: str) -> str:
    """Those below the working directory become relative."""
    with contextlib.suppress(OSError):
        folder = re.escape(f"{Path.cwd()}{os.sep}")
        return re.sub(rf"(?<![^\s'\"`(=]){folder}(?=\S)", "", text)
    return text


def say(text: str) -> None:
    print(printable(text))


def complain(text: str) -> None:
    """In a log, each line stays whole, for the editors that read its FILE:LINE:COLUMN."""
    text = short_paths(text)
    if width := screen_width(sys.stderr):
        text = "\n".join(wrap(line, width, hanging="  ") for line in text.splitlines())
    print(printable(text), file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def table(rows: Any, indent: str = "") -> str:
    """Rows in columns. A plugin's result may hold anything, and then it gives no text."""
    if not isinstance(rows, list | tuple) or not all(isinstance(r, list | tuple) for r in rows):
        return ""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)
