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
_CALLS = {
    re.compile(r".*/code/.*\.py"): re.compile(rb"(?<![\w.])ops\.([A-Za-z]\w*)\.(\w+)\("),
    re.compile(r".*/models/\w+\.json"): re.compile(rb'"torch\.ops\.([A-Za-z]\w*)\.(\w+)'),
}
"""By the archive's entry. A class such as `torchvision.ops.misc.MLP` is no operator."""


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
        found = {
            (package.decode(), operator.decode())
            for entries, call in _CALLS.items()
            for entry in filter(entries.fullmatch, archive.namelist())
            for package, operator in call.findall(archive.read(entry))
        }
    return sorted(pair for pair in found if pair[0] not in ("aten", "prim", "higher_order"))
