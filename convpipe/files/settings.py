"""Read a file of settings, in JSON or YAML, and check them against the code that takes them."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from convpipe.errors import InputError
from convpipe.files.readers import read_text

_OLD_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_SWITCH_WORDS = (*_OLD_BOOLEANS, "y", "n", "true", "false", "none", "0", "1")
_SWITCH_TYPE = re.compile(r"<class 'bool'>|bool( \| None)?|(typing\.)?Optional\[bool\]")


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


def check_switches(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Raise InputError if a function or a class would get text for a switch, or for None.

    Python takes any text for true, so "no" would turn a switch on, on both sides of a check.
    """
    texts = {name: value for name, value in given.items() if isinstance(value, str)}
    for parameter in _parameters(function) if texts else ():
        if (text := texts.pop(name := parameter.name, None)) is None:
            continue
        is_declared = _SWITCH_TYPE.fullmatch(str(parameter.annotation))
        is_switch = isinstance(parameter.default, bool) or is_declared
        if is_switch and text.strip().lower() in _SWITCH_WORDS:
            raise InputError(f"'{name}' is a switch, and '{text}' is text. Write true or false.")
        if parameter.default is None and text == "None":
            raise InputError(f"'{name}' would get the text 'None'. Write null.")


def _parameters(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    """With those of the base classes that a constructor's `**kwargs` go on to."""
    bases = function.__mro__ if inspect.isclass(function) else ()
    constructors = [vars(base)["__init__"] for base in bases if "__init__" in vars(base)]
    for one in constructors or [function]:
        parameters = inspect.signature(one).parameters.values()
        yield from parameters
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            return


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is set twice")
    return dict(pairs)
