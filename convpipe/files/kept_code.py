"""Users' code in an artifact. It runs from its own folder for as long as that has the same code.

Only there does it find the files beside it, and the modules that it imports by a computed name.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from convpipe.files.json_values import read_json, write_json

FOLDER = "code"
_HOMES = ".homes.json"


def remember_home(artifact: Path, home: Path, files: Sequence[Path]) -> None:
    record = artifact / FOLDER / _HOMES
    homes = read_json(record) if record.is_file() else {}
    names = homes.setdefault(str(home.absolute()), [])
    names += [os.path.relpath(file, home) for file in files]
    write_json(record, homes)


def home_of(copy: Path) -> Path | None:
    """The folder that a kept file was taken from, unless the code there has changed."""
    for kept in (folder for folder in copy.parents if folder.name == FOLDER):
        with contextlib.suppress(OSError, ValueError):
            for home, names in read_json(kept / _HOMES).items():
                if os.path.relpath(copy, kept) in names and all(
                    Path(home, name).read_bytes() == (kept / name).read_bytes() for name in names
                ):
                    return Path(home)
    return None
