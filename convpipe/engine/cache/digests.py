"""SHA-256 of files and of JSON values. A large file is read once for as long as it is unchanged."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from convpipe.files.json_values import read_json, write_json
from convpipe.files.paths import files_in

_WORTH_REMEMBERING = 1 << 20


def of_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_folder(folder: Path, each: Callable[[Path], str] = of_file) -> dict[str, str]:
    return {f.relative_to(folder).as_posix(): each(f) for f in files_in(folder)}


def stamp(path: Path) -> list[int]:
    """Changes whenever the file does. A program can set the mtime back, but not the ctime."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ino, stat.st_dev, stat.st_ctime_ns]


class Digests:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of_file(self, path: Path) -> str:
        before = stamp(path)
        if before[0] < _WORTH_REMEMBERING or os.name == "nt":  # There, ctime is the creation time.
            return of_file(path)
        memo = self.folder / f"{before[3]}-{before[2]}"
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            known = read_json(memo)
            if known["check"] == of_value([before, known["sha256"]]):
                return str(known["sha256"])
        settled = _has_settled(before[-1])
        digest = of_file(path)
        if settled and stamp(path) == before:
            with contextlib.suppress(OSError):
                write_json(memo, {"sha256": digest, "check": of_value([before, digest])})
        return digest

    def of_folder(self, folder: Path) -> dict[str, str]:
        return of_folder(folder, self.of_file)


def _has_settled(ctime_ns: int) -> bool:
    """Whether another write would get another ctime. Some file systems count whole seconds."""
    tick_ns = 20_000_000 if ctime_ns % 1_000_000_000 else 2_000_000_000
    return time.time_ns() - ctime_ns > tick_ns
