"""The packages that own a graph's operators. torch opens the graph only once they are imported."""

import importlib
import re
import sys
import zipfile
from pathlib import Path

import torch

from convpipe import InputError

TRUSTED = ("torchvision", "torch_scatter", "torch_sparse", "torch_cluster", "torch_spline_conv")
"""A file may have these imported without --trust-code."""
_CALL = re.compile(rb"\bops\.([A-Za-z]\w*)\.(\w+)")
_GRAPH_ENTRY = re.compile(r".*/(code/.*\.py|models/\w+\.json)")


def import_for(file: Path, name: str, *, trusted: bool) -> None:
    """A package has the name of its operators' namespace. `name` is the user's for the file."""
    for package, operator in _operators_in(file):
        if hasattr(getattr(torch.ops, package), operator):
            continue
        needs = f"{name} has the operator {package}::{operator}, from the package {package}."
        if package not in TRUSTED and not trusted:
            raise InputError(f"{needs} If you trust its author, pass --trust-code to import that.")
        try:
            importlib.import_module(package)
        except Exception as error:
            advice = f"Install a release of it that suits torch {torch.__version__}."
            raise InputError(f"{needs} It cannot be imported: {error}. {advice}") from error


def imported_for(file: Path) -> tuple[str, ...]:
    """The packages that gave this process the operators of a graph that it has saved."""
    packages = {package for package, _ in _operators_in(file)}
    return tuple(sorted(packages & sys.modules.keys()))


def _operators_in(file: Path) -> list[tuple[str, str]]:
    with zipfile.ZipFile(file) as archive:
        graphs = (archive.read(e) for e in archive.namelist() if _GRAPH_ENTRY.fullmatch(e))
        found = {(a.decode(), b.decode()) for text in graphs for a, b in _CALL.findall(text)}
    return sorted(pair for pair in found if pair[0] not in ("aten", "prim", "higher_order"))
