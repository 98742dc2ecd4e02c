"""Which seed a run has: the flag's, else the variable's, else the pipeline file's."""

import os
import re
import secrets
from typing import Literal

from convpipe.errors import InputError

LIMIT = 2**32
"""NumPy and PYTHONHASHSEED take only seeds below this."""


def parse(value: object, what: str = "The seed") -> int | Literal["random"]:
    text = str(value).strip().lower()
    if text == "random":
        return "random"
    if not re.fullmatch(r"\d{1,10}", text) or int(text) >= LIMIT:
        wanted = f"a whole number from 0 to {LIMIT - 1}, or 'random'"
        raise InputError(f"{what} must be {wanted}, not '{value}'.")
    return int(text)


def number(value: object, what: str = "The seed") -> int:
    """The seed itself, or a new one for `random`."""
    seed = parse(value, what)
    return secrets.randbelow(LIMIT) if seed == "random" else seed


def override(flag: int | str | None) -> int | None:
    """The seed that replaces the pipeline file's, if any does."""
    if flag is not None:
        return number(flag)
    variable = os.environ.get("CONVPIPE_SEED", "").strip()
    return number(variable, "CONVPIPE_SEED") if variable else None
