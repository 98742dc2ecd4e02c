"""Read a file of settings, in JSON or YAML."""

import json
from pathlib import Path
from typing import Any

from convpipe.errors import InputError
from convpipe.files.readers import read_text

_OLD_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def read_settings(path: Path, *, unambiguous: bool = False) -> dict[str, Any]:
    """A mapping from a JSON or YAML file.

    `unambiguous` refuses a bare yes, no, on or off: PyYAML reads a boolean, and YAML 1.2 text.
    """
    from convpipe.files import yaml_document  # Importing the parser would slow every command.

    try:
        settings = json.loads(read_text(path), object_pairs_hook=_once_each)
    except (ValueError, RecursionError):  # YAML's errors come with a line and with advice.
        mistakes = yaml_document.Mistakes(str(path))
        root = yaml_document.read(path, mistakes)
        for item in root.scalars() if unambiguous else ():
            if not item.quoted and (meant := _OLD_BOOLEANS.get(str(item.text).lower())):
                advice = f"Write {meant}, or put it in quotes."
                mistakes.add(item.place, f"{item.text} may be a boolean or text. {advice}")
        settings = root.plain()
        if mistakes.found:
            raise mistakes.error() from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold names with values, in JSON or YAML.")
    return settings


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is set twice")
    return dict(pairs)
