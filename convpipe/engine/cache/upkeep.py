"""Measure, prune and verify the cache. All of it is safe beside running pipelines."""

import contextlib
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from convpipe.engine.cache import digests
from convpipe.engine.cache.store import Store
from convpipe.files.paths import files_in


@dataclass(frozen=True)
class Usage:
    entries: int
    bytes: int


def usage(store: Store) -> Usage:
    entries = list(store.entries.iterdir())
    return Usage(len(entries), sum(_sizes(entries).values()))


def prune(store: Store, *, older_than_s: float, max_bytes: int | None) -> int:
    """Remove the entries not used for that long, then the least recently used down to a size."""
    in_use_since = _sweep_runs(store)
    cutoff = time.time_ns() - older_than_s * 1e9
    kept: dict[int, int] = {}
    removed, full = 0, False
    for entry in sorted(store.entries.iterdir(), key=_last_used, reverse=True):
        kept |= _sizes([entry])
        full = full or (max_bytes is not None and sum(kept.values()) > max_bytes)
        if full or _last_used(entry) < cutoff:
            with contextlib.suppress(Timeout), FileLock(store.locks / entry.name, timeout=0):
                if _last_used(entry) < in_use_since:
                    store.remove(entry.name)
                    removed += 1
    for folder in (store.digests.folder, store.dependencies):
        for memo in folder.iterdir():
            if _last_used(memo) < min(cutoff, in_use_since):
                memo.unlink(missing_ok=True)
    return removed


def verify(store: Store) -> list[str]:
    """Read every entry in full, and remove the damaged ones. Returns their keys."""
    damaged = []
    for entry in sorted(store.entries.iterdir()):
        if store.read(entry.name, digests.of_folder) is None and entry.exists():
            store.remove(entry.name)
            damaged.append(entry.name)
    return damaged


def _sweep_runs(store: Store) -> int:
    """Remove what killed runs left behind. Returns when the oldest live run started."""
    oldest = time.time_ns()
    for name in {path.stem for path in store.runs.iterdir()}:
        lease = store.runs / f"{name}.lease"
        started = int(name.partition("-")[0]) if name[0].isdigit() else 0
        try:
            if time.time_ns() - started < 1e9:  # It may be about to take its lease.
                raise Timeout(str(lease))
            with FileLock(lease, timeout=0):
                shutil.rmtree(store.runs / name, ignore_errors=True)
            lease.unlink(missing_ok=True)
        except Timeout:
            oldest = min(oldest, started)
    return oldest


def _last_used(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def _sizes(entries: Iterable[Path]) -> dict[int, int]:
    """Sizes by inode, since entries share files."""
    sizes = {}
    for file in (file for entry in entries for file in files_in(entry)):
        with contextlib.suppress(FileNotFoundError):
            stat = file.stat()
            sizes[stat.st_ino] = stat.st_size
    return sizes
