"""Printing. Names from models and pipelines are shown as text, never as markup or escapes."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: ascii(m[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text))


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def table(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)
