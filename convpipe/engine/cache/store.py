"""The cache on disk. An entry is built aside, committed by one rename, and never changed."""

import contextlib
import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from convpipe.engine.cache import digests
from convpipe.errors import DISK_FULL, MAKE_ROOM, InputError, StageError
from convpipe.files.json_values import read_json, write_json
from convpipe.files.paths import expand_home

FORMAT = "v1"


@dataclass(kw_only=True)
class Outcome:
    """What one call of a stage came to. Workers send it, and entries hold it."""

    artifact: dict[str, Any] | None = None
    files: dict[str, str] = field(default_factory=dict)
    origin: str = ""
    """Stands for the code that made it, and that made its inputs. It enters later keys."""
    result: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    reads: dict[str, Any] = field(default_factory=dict)
    """What else the worker read, as the fields of a `Reads`."""
    error: str | None = None
    error_type: str | None = None


def default_folder() -> Path:
    chosen = os.environ.get("CONVPIPE_CACHE_DIR")
    return expand_home(chosen or platformdirs.user_cache_dir("convpipe")).absolute()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / FORMAT
        self.entries, self.locks, self.runs, self.dependencies, memos = (
            self.root / name for name in ("entries", "locks", "runs", "dependencies", "digests")
        )
        self.digests = digests.Digests(memos)
        with self.writable():
            for part in (self.entries, self.locks, self.runs, self.dependencies, memos):
                part.mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for one run. While the run holds it, `prune` spares all that the run uses."""
        folder = self.runs / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        lease = FileLock(folder.with_suffix(".lease"))
        with self.writable():
            lease.acquire()
            folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lease.release()
            folder.with_suffix(".lease").unlink(missing_ok=True)

    @contextlib.contextmanager
    def locked(self, key: str, stop: threading.Event) -> Iterator[None]:
        """Hold a key, so that equal calls in other runs wait for this one's entry."""
        lock = FileLock(self.locks / key)
        while not lock.is_locked:
            with self.writable(), contextlib.suppress(Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.02)
            if stop.is_set() and not lock.is_locked:
                raise StageError("It was stopped while it waited for another run.")
        try:
            yield
        finally:
            lock.release()

    def files(self, key: str) -> Path:
        return self.entries / key / "files"

    def get(self, key: str) -> Outcome | None:
        """The entry, if it is there and whole. A damaged one is removed."""
        entry = self.entries / key
        with contextlib.suppress(OSError):  # Marked as used first, which holds off `prune`.
            os.utime(entry, ns=(now := time.time_ns(), now))
        if outcome := self.read(key, self.digests.of_folder):
            return outcome
        self.remove(key)
        return None

    def read(self, key: str, hasher: Callable[[Path], dict[str, str]]) -> Outcome | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = read_json(self.entries / key / "entry.json")
            outcome = Outcome(**saved["outcome"])
            whole = saved["sha256"] == digests.of_value([key, saved["outcome"]])
            if whole and self.files(key).is_dir() and hasher(self.files(key)) == outcome.files:
                return outcome
        return None

    def put(self, key: str, outcome: Outcome, files: Path) -> None:
        draft = files.with_name("entry")
        draft.mkdir()
        files.rename(draft / "files")
        saved = asdict(outcome)
        write_json(
            draft / "entry.json", {"outcome": saved, "sha256": digests.of_value([key, saved])}
        )
        os.utime(draft, ns=(now := time.time_ns(), now))
        draft.rename(self.entries / key)

    def remove(self, key: str) -> None:
        doomed = self.runs / f"0-{uuid.uuid4().hex}"
        with contextlib.suppress(FileNotFoundError):
            (self.entries / key).rename(doomed)
            shutil.rmtree(doomed, ignore_errors=True)

    @contextlib.contextmanager
    def writable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in DISK_FULL
            raise (StageError if full else InputError)(
                f"The cache folder {self.folder} cannot be written: {error.strerror}. "
                + (
                    MAKE_ROOM
                    if full
                    else "Set CONVPIPE_CACHE_DIR to another folder, or pass --no-cache."
                )
            ) from error
