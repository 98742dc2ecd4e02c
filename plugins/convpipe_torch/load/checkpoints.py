"""Read a checkpoint onto the CPU without running code from it."""

import argparse
import pathlib
import pickle
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from convpipe import InputError
from convpipe_torch.detection import format_of

_MOST_STAND_INS = 200


class StandIn:
    """Takes the place of a pickled class or function, and does nothing."""

    name = ""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.is_module = isinstance(state, dict) and "_parameters" in state


def check_archive(path: Path) -> None:
    """torch reads altered bytes without a word."""
    try:
        with zipfile.ZipFile(path) as archive:
            # torch can be told to write no checksums.
            damaged = any(entry.CRC for entry in archive.infolist()) and archive.testzip()
    except zipfile.BadZipFile as error:
        damaged = str(error)
    if damaged:
        raise InputError(f"{path} is damaged: {damaged} fails its checksum. Copy it again.")


def read(path: Path, name: str, *, trusted: bool) -> Any:
    """The checkpoint's content. `name` is the user's name for the file."""
    try:
        if format_of(path) == "safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        if trusted:
            return torch.load(path, map_location="cpu", weights_only=False)
        return _read_as_data(path, name)
    except InputError:
        raise
    except (ImportError, AttributeError) as error:
        advice = "Install its package, or name the file that defines it with --model-class."
        raise InputError(f"{name} needs code that is not here: {error}. {advice}") from error
    except Exception as error:
        raise InputError(f"{name} is cut short or damaged: {error} Copy it again.") from error


def stand_ins(value: Any) -> list[str]:
    """The names of the classes and functions that are missing from a value."""
    if isinstance(value, StandIn) or (isinstance(value, type) and issubclass(value, StandIn)):
        return [value.name]
    value = vars(value) if isinstance(value, argparse.Namespace) else value
    parts = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list | tuple)
    return [name for part in parts for name in stand_ins(part)] if nested else []


def _read_as_data(path: Path, name: str) -> Any:
    allowed = _plain_types()
    for _ in range(_MOST_STAND_INS):
        try:
            with torch.serialization.safe_globals(allowed):
                return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"GLOBAL (\S+) was not an allowed global", str(error))
            if not found:
                cause = re.search(r"GLOBAL \S+|Unsupported operand \d+|Can only .*", str(error))
                detail = f" ({cause[0]})" if cause else ""
                raise InputError(
                    f"{name} cannot be read without running code from it{detail}. "
                    "If you trust its author, pass --trust-code."
                ) from error
            full = found[1] if "." in found[1] else f"builtins.{found[1]}"
            allowed.append((_stand_in(full), full))
    raise InputError(f"{name} is full of pickled code. If you trust its author, pass --trust-code.")


def _stand_in(name: str) -> type:
    if name.lower().endswith("dict"):  # torch fills nothing but plain mappings.
        return type("Mapping", (), {"__new__": lambda cls, *arguments: OrderedDict()})
    return type("StandIn", (StandIn,), {"name": name})


def _plain_types() -> list[Any]:
    """What checkpoints commonly hold beside tensors, under its old and its new names."""
    array, number = np.zeros(1).__reduce__()[0], np.float32(0).__reduce__()[0]
    named = {
        **{f"numpy.{core}.multiarray._reconstruct": array for core in ("core", "_core")},
        **{f"numpy.{core}.multiarray.scalar": number for core in ("core", "_core")},
        **{
            f"{module}.{kind}": pathlib.PureWindowsPath if "Windows" in kind else pathlib.Path
            for module in ("pathlib", "pathlib._local")
            for kind in ("PosixPath", "WindowsPath")
        },
    }
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDSU"}
    return [argparse.Namespace, np.ndarray, np.dtype, *dtypes, *((v, k) for k, v in named.items())]
