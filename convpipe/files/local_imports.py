"""Let users' code import the modules beside it, always from their source.

Python's bytecode cache misses an edit that keeps a file's size and time, and a result made from
stale bytecode would be cached under the new code's key.
"""

import os
import sys
import sysconfig
from importlib import machinery
from pathlib import Path
from types import CodeType

ADDED: set[str] = set()
"""The entries of `sys.path` that were put there for users' code."""
STANDARD = sysconfig.get_path("stdlib") + os.sep
_PACKAGES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


class _Again(str):
    """A folder of the search path, repeated at the front for the sake of the code in it."""


def is_installed(path: str) -> bool:
    """Whether it is part of Python or of a library. An editable install's files are not."""
    path += os.sep
    return _PACKAGES[0] in path or _PACKAGES[1] in path or path.startswith(STANDARD)


def search_path() -> list[str]:
    """Where workers look for modules."""
    usual = (entry for entry in sys.path if entry not in ADDED and not isinstance(entry, _Again))
    return list(filter(None, usual))


def compiled(file: str) -> CodeType:
    return compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)


class _FromSource(machinery.SourceFileLoader):
    source = b""

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return compile(self.source, self.path, "exec", dont_inherit=True)

    def is_outdated(self) -> bool:
        return not Path(self.path).is_file() or self.get_data(self.path) != self.source


def _finder(entry: str) -> machinery.FileFinder:
    path = Path(entry)
    if is_installed(entry) or not path.is_dir() or not any(map(path.is_relative_to, ADDED)):
        raise ImportError
    native = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
    return machinery.FileFinder(entry, native, (_FromSource, machinery.SOURCE_SUFFIXES))


def search_first(folder: Path) -> None:
    """Look for modules here first, and forget edited ones, and namesakes from other folders."""
    entry = str(folder.absolute())
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
    if entry in ADDED or entry not in sys.path:
        ADDED.add(entry)
        sys.path[:] = [entry, *(other for other in sys.path if other != entry)]
    elif sys.path[0] != entry:
        others = (other for other in sys.path if other != entry or not isinstance(other, _Again))
        sys.path[:] = [_Again(entry), *others]
    sys.path_importer_cache.pop(entry, None)
    loaders = {
        name: loader
        for name, module in list(sys.modules.items())
        if isinstance(loader := getattr(module, "__dict__", {}).get("__loader__"), _FromSource)
    }
    own = {name for name, loader in loaders.items() if Path(loader.path).is_relative_to(entry)}
    edited = any(loaders[name].is_outdated() for name in own)
    for name in loaders:
        top = name.partition(".")[0]
        is_here = (folder / top).is_dir() or (folder / f"{top}.py").is_file()
        if is_here and (edited or name not in own):
            del sys.modules[name]
