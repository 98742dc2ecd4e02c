"""Users' converters for operations that OpenVINO lacks."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import openvino as ov

from convpipe import Context, InputError, check_file, import_file
from convpipe_openvino.runtime import LIBRARY_SUFFIXES, gist

_HOW = "Make one at the top level: cross = openvino.frontend.ConversionExtension('Cross', convert)."


def load(paths: Sequence[Path]) -> dict[Path, list[Any]]:
    """What each file offers. OpenVINO itself takes neither a folder nor a .py file."""
    found: dict[Path, list[Any]] = {}
    for path in paths:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        offered = {file: items for file in files if (items := _offered_by(file, file == path))}
        if not offered:
            raise InputError(f"{path} defines no OpenVINO extension. {_HOW}")
        found |= offered
    return found


@contextlib.contextmanager
def warn_if_unused(ctx: Context, extensions: dict[Path, list[Any]]) -> Iterator[None]:
    """OpenVINO ignores an extension that matches nothing, so watch whose code it calls."""
    scripts = [file for file, items in extensions.items() if _converts_in_python(items)]
    called: set[Path] = set()

    def watch(frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and not frame.f_code.co_filename.startswith(sys.base_prefix):
            called.add(Path(frame.f_code.co_filename))

    sys.setprofile(watch if scripts else None)
    try:
        yield
    finally:
        sys.setprofile(None)
    helpers = {file.parent for file in called if file not in scripts}
    for file in scripts:
        if file not in called and file.parent not in helpers:
            ctx.warn(f"The extension {file.name} matched no operation of the model.")


def _converts_in_python(items: list[Any]) -> bool:
    return all("Conversion" in type(item).__name__ for item in items)


def _offered_by(file: Path, named: bool) -> list[Any]:
    if file.suffix in LIBRARY_SUFFIXES:
        check_file(file)
        try:
            ov.Core().add_extension(str(file))
        except RuntimeError as error:
            raise InputError(f"{file} is not an OpenVINO extension: {gist(error)}") from error
        return [str(file)]
    if file.suffix != ".py" and named:
        raise InputError(f"{file} is not a Python file, a folder or a shared library.")
    if file.suffix != ".py" or not (named or file.stat().st_size):
        return []
    values = vars(import_file(file)).values()
    items = (i for value in values for i in (value if isinstance(value, list | tuple) else [value]))
    return list({id(item): item for item in items if isinstance(item, ov.Extension)}.values())
