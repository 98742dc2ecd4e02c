"""Find the published models that a path stands for, though some of their files may be gone."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from convpipe.files.evidence_file import CALLS_ENDING, EVIDENCE_ENDING, Evidence, beside
from convpipe.files.json_values import read_json

LEDGER = Path(".convpipe", "published.json")
"""An output folder's list of what was published in it."""
_MACOS_ATTRIBUTES = "._"
"""An archive or a USB drive that was filled on a Mac has such a twin of every file."""
_DEEPEST_FILE = 3
"""How far below its evidence a file may lie, as `model/variables/variables.index` does."""


def at(path: Path) -> list[Path]:
    """The model that this file belongs to, or every model in this folder."""
    if any(beside(path, ending).exists() for ending in (EVIDENCE_ENDING, CALLS_ENDING)):
        return [path]
    if path.is_dir():
        return sorted({model for folder in _folders(path) for model in _in_folder(folder)})
    for folder in path.parents[:_DEEPEST_FILE]:
        with contextlib.suppress(OSError):
            if owners := {model for model in _in_folder(folder) if _owns(model, path)}:
                return sorted(owners)
    return [path]


def _folders(top: Path) -> Iterator[Path]:
    """Each one once. A server's repository is often made of links to its models."""
    seen = set()
    for folder, inner, _ in os.walk(top, followlinks=True):
        real = Path(folder).resolve()
        if real in seen or real in top.resolve().parents:
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        yield Path(folder)


def _in_folder(folder: Path) -> Iterator[Path]:
    """Each is known in three ways, so that one missing or damaged file hides none."""
    for file in folder.iterdir():
        if file.name.startswith(_MACOS_ATTRIBUTES):
            continue
        if name := _without(file.name, CALLS_ENDING):
            yield folder / name
        name = _without(file.name, EVIDENCE_ENDING)
        if name and Evidence.of(folder / name):
            yield folder / name
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        for target, files in read_json(folder / LEDGER)["published"].items():
            if target + EVIDENCE_ENDING in files and (folder / target).exists():
                yield folder / target


def _without(name: str, ending: str) -> str:
    return name.removesuffix(ending) if name.endswith(ending) else ""


def _owns(model: Path, file: Path) -> bool:
    if file in (beside(model, EVIDENCE_ENDING), beside(model, CALLS_ENDING)):
        return True
    evidence = Evidence.of(model)
    return evidence is not None and file in evidence.digests
