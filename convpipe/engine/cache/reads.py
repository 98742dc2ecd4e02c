"""What a stage read though no option names it, and the state that all of it is in now."""

import contextlib
import os
import re
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import machinery
from pathlib import Path
from typing import Any, TypeAlias

from convpipe.engine.cache.digests import Digests
from convpipe.files import local_imports
from convpipe.files.paths import files_in

Sighting: TypeAlias = list[int] | None
"""What a worker saw at a path: a file's size and times, nothing for a folder, or None."""


@dataclass(kw_only=True)
class Reads:
    named: list[str] = field(default_factory=list)
    """The files and folders that the stage gave to `depends_on`."""
    paths: dict[str, Sighting] = field(default_factory=dict)
    """Those that it opened or looked for, as they were then."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The folders that it listed, with the names in them."""
    modules: dict[str, list[str]] = field(default_factory=dict)
    """The modules that it asked for, each with the folders searched besides the usual ones."""
    releases: dict[str, list[str]] = field(default_factory=dict)
    """For those that are installed, their `NAME-VERSION.dist-info` folders."""

    def __bool__(self) -> bool:
        return bool(self.named or self.paths or self.listings or self.modules)

    def changed_since(self, began_ns: int) -> bool:
        """Whether anything is no longer as the stage found it."""
        named = [path for path in map(Path, self.named) if path.exists()]
        within = (file for path in named for file in files_in(path) if file.exists())
        return (
            any(path.stat().st_ctime_ns > began_ns for path in (*named, *within))
            or any(sighting(path) != seen for path, seen in self.paths.items())
            or any(names_in(folder) != seen for folder, seen in self.listings.items())
        )


def sighting(path: str, _stat: Any = os.stat) -> Sighting:
    """It keeps the real `os.stat`, which a worker replaces."""
    try:
        found = _stat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(found.st_mode)
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns] if is_file else []


def names_in(folder: str) -> list[str]:
    try:
        return sorted(set(os.listdir(folder)) - {"__pycache__"})  # noqa: PTH208
    except (OSError, ValueError):
        return []


@dataclass(frozen=True, kw_only=True)
class State:
    files: dict[str, str]
    """The digest of each file."""
    rest: list[Any]
    """What is missing, what the folders hold, and where each module is found."""


class Surveyor:
    """Tells the state of what stages read. It imports nothing, and serves one run."""

    def __init__(self, digests: Digests) -> None:
        self._digests = digests
        self._search_path = local_imports.search_path()
        self._index = cache(lambda folder, mtime_ns: _importable(folder))
        self._owners = cache(_owners)

    def state(self, reads: Reads) -> State:
        named = [str(file) for path in reads.named for file in files_in(Path(path))]
        seen = {path: sighting(path) for path in (*named, *reads.paths)}
        files = {}
        for path in filter(seen.get, seen):
            with contextlib.suppress(OSError):
                files[path] = self._digests.of_file(Path(path))
        others = {path: seen[path] is not None for path in seen if path not in files}
        listings = {folder: names_in(folder) for folder in reads.listings}
        modules = {
            name: [self._described(place, reads.releases.get(name, [])) for place in places]
            for name, places in self._places(reads.modules)
        }
        return State(files=files, rest=[others, listings, modules])

    def releases(self, reads: Reads) -> dict[str, list[str]]:
        """This reads every library's list of files, so a hit relies on what it gave before."""
        return {
            name: self._owners(os.path.dirname(place)).get(name, [])  # noqa: PTH120
            for name, places in self._places(reads.modules)
            for place in places
            if local_imports.is_installed(place)
        }

    def _places(self, modules: dict[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
        index = cache(self._index_now)

        def found(name: str, folders: Sequence[str]) -> list[str]:
            places: list[str] = []
            for folder in folders:
                places += index(folder).get(name, [])
                if code := list(filter(_code_of, places)):
                    return code
            return [place for place in places if sighting(place) == []]  # A namespace's folders.

        for name, folders in modules.items():
            package, _, own = name.rpartition(".")
            usual = [] if package else found(own, self._search_path) or _editable(own)
            yield name, [*found(own, folders), *usual]

    def _index_now(self, folder: str) -> dict[str, list[str]]:
        try:
            return self._index(folder, Path(folder).stat().st_mtime_ns)
        except OSError:
            return {}

    def _described(self, place: str, releases: list[str]) -> Any:
        if not local_imports.is_installed(place):
            return [place, _code_of(place) is not None]
        if place.startswith(local_imports.STANDARD) and not releases:
            return None
        folder = Path(place).parent
        if releases:
            return [release for release in releases if (folder / release).exists()]
        return (file := _code_of(place)) and self._digests.of_file(Path(file))


def _importable(folder: str) -> dict[str, list[str]]:
    places = defaultdict(list)
    for entry in names_in(folder):
        name, dot, suffix = entry.partition(".")
        if not dot or dot + suffix in machinery.all_suffixes():
            places[name].append(f"{folder}{os.sep}{entry}")
    return places


def _code_of(place: str) -> str | None:
    has_suffix = "." in place.rpartition(os.sep)[2]
    file = place if has_suffix else f"{place}{os.sep}__init__.py"
    return file if sighting(file) else None


def _editable(name: str) -> list[str]:
    """An editable install may bring a finder of its own, in place of a folder on the path."""
    for finder in sys.meta_path:
        if "editable" in repr(finder).lower():
            with contextlib.suppress(Exception):
                if (spec := finder.find_spec(name, None)) and spec.origin:
                    return [spec.origin]
    return []


def _owners(folder: str) -> dict[str, list[str]]:
    owners = defaultdict(list)
    for record in sorted(Path(folder).glob("*.dist-info/RECORD")):
        with contextlib.suppress(OSError):
            for name in set(re.findall(rb"\n(\w+)[/.]", b"\n" + record.read_bytes())):
                owners[name.decode()].append(record.parent.name)
    return owners
