"""The `with:` values of a stage, checked against its annotations."""

import contextlib
import os
from pathlib import Path
from typing import Any

from convpipe.files.paths import expand_home, is_name
from convpipe.files.yaml_document import Item
from convpipe.pipeline.dag import Edge
from convpipe.pipeline.params import StagePath
from convpipe.sdk.parameters import MODEL_FILES, Parameter, find


def read_argument(parameter: Parameter, item: Item, folder: Path) -> Any:
    """The value, with edges in place of stage names and with absolute paths.

    Raises ValueError for a wrong value.
    """
    if parameter.accepts:
        return _edges(parameter, item)
    if parameter.companions is MODEL_FILES and item.text and is_name(item.text):
        return Path(item.text)
    if parameter.many and item.value is not None and not isinstance(item.value, list):
        item = Item([item], item.place)
    value = _anchor(parameter.dump(checked(parameter, item)), item, folder)
    if len(find(value, Edge)) != len(find(item.plain(), StagePath)):
        raise ValueError("it is not a path, so it cannot refer to ${stages...}.")
    return value


def checked(parameter: Parameter, item: Item) -> Any:
    try:
        return parameter.check(item.plain())
    except ValueError:
        # A name such as 2024 or 1.10 is text where text is wanted.
        with contextlib.suppress(ValueError):
            return parameter.check(item.plain(as_text=True))
        raise


def locate(text: str, item: Item, folder: Path) -> Path:
    path = (item.base or folder) / expand_home(text)
    if "\\" in text and not os.path.lexists(path):  # Written on Windows.
        return locate(text.replace("\\", "/"), item, folder)
    if ".." in path.parts:  # Tidied by the file system's rules, since folders may be links.
        return path.resolve() if path.name == ".." else path.parent.resolve() / path.name
    return path


def _edges(parameter: Parameter, item: Item) -> Edge | list[Edge] | None:
    if item.value is None and (parameter.optional or parameter.default is None):
        return None
    items = item.value if parameter.many and isinstance(item.value, list) else [item]
    if any(part.text is None or part.value is None for part in items):
        raise ValueError(f"it takes the name of a stage that gives {parameter.wanted}.")
    edges = [Edge(getattr(part.value, "stage", "") + str(part.text)) for part in items]
    return edges if parameter.many else edges[0]


def _anchor(value: Any, item: Item, folder: Path) -> Any:
    """Walk a checked value beside the items that it came from, to place each path."""
    if isinstance(value, Path):
        if isinstance(item.value, StagePath):
            inner = Path(item.value.replace("\\", "/").lstrip("/"))
            if ".." in inner.parts:
                raise ValueError(f"the path leaves the files of stage '{item.value.stage}'.")
            return Edge(item.value.stage, inner)
        if item.text == "":
            raise ValueError("the path is empty.")
        return locate(str(value), item, folder)
    if isinstance(value, dict):
        parts = item.value if isinstance(item.value, dict) else {}
        return {key: _anchor(part, parts.get(key, item), folder) for key, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        aligned = isinstance(item.value, list) and len(item.value) == len(value)
        origins = item.value if aligned else [item] * len(value)
        return [_anchor(part, origin, folder) for part, origin in zip(value, origins, strict=True)]
    return value
