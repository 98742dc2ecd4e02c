"""File inputs: which files a path stands for, and whether they can be what they claim."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from convpipe.errors import InputError, suggest

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_FORMATS = {
    b"\x89HDF": "an HDF5 file",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"%PDF": "a PDF document",
    b"\x93NUMPY": "a NumPy array",
    b"<!doctype html": "a web page, as a failed download leaves",
    b"<html": "a web page, as a failed download leaves",
    b"<": "XML",
    b"{": "JSON",
}
_NEVER_INPUT = {"__pycache__", ".git"}


@dataclass(frozen=True)
class Companions:
    """Names the files behind a path option: `Annotated[Path, Companions(find)]`.

    `find(path)` returns every file or folder that the stage will read, or raises InputError.
    It runs in the main process, so it imports no framework.
    """

    find: Callable[[Path], Iterable[Path]]


def is_name(path: str | os.PathLike[str]) -> bool:
    """Whether a model is given by a name such as `hf:NAME`, and not by a path."""
    return bool(re.match(r"[a-z]{2,}:\w", os.fspath(path))) and not os.path.lexists(path)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Unlike Path.expanduser, this leaves the name of an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def require(path: Path) -> None:
    """Raise InputError unless the path is a file or a folder."""
    try:
        os.fsencode(path)
        if path.is_file() or path.is_dir():
            return
        if path.exists():
            raise InputError(f"{path} is a pipe or a device. Save its content to a file.")
        if not path.parent.is_dir():
            raise InputError(f"{path} does not exist, nor does its folder. Check the path.")
        beside = [other.name for other in path.parent.iterdir() if other != path]
    except UnicodeEncodeError as error:
        raise InputError(
            f"{path} has a letter that this locale ({error.encoding}) lacks. Set PYTHONUTF8=1."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    advice = suggest(path.name, beside) if beside else "Its folder is empty."
    raise InputError(f"{path} does not exist. {advice}")


def check_file(path: Path) -> None:
    """Raise InputError if the file is missing, unreadable, empty or a Git LFS pointer."""
    require(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file in it.")
    try:
        with path.open("rb") as file:
            head = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if not head:
        raise InputError(f"{path} is empty. Copy or download it again.")
    if head == _LFS_POINTER:
        raise InputError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")


def describe_file(path: Path) -> str:
    """What a file seems to be, such as "a zip archive", for an error about a wrong file."""
    with path.open("rb") as file:
        head = file.read(512)
    for magic, name in _FORMATS.items():
        if head.lstrip().lower().startswith(magic.lower()):
            return name
    is_text = all(byte >= 32 or byte in b"\t\r\n" for byte in head)
    return "text" if is_text else "binary data of another kind, or cut short"


def files_in(path: Path) -> list[Path]:
    """The file itself, or every file below the folder, in a stable order."""
    if not path.is_dir():
        return [path]
    found, seen = [], set()
    for folder, folders, names in os.walk(path, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in folders
            if name not in _NEVER_INPUT and os.path.realpath(Path(folder, name)) not in seen
        ]
        found += [file for name in names if (file := Path(folder, name)).is_file()]
    return sorted(found)


def files_behind(path: Path, companions: Companions | None) -> list[Path]:
    """Every file whose content a stage may read through this path."""
    parts = list(companions.find(path)) if companions else [path]
    for part in parts:
        require(part)
    return sorted({file for part in parts for file in files_in(part)})
