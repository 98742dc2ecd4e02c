"""Let users' code import the modules beside it, always from their source.

Python's bytecode cache misses an edit that keeps a file's size and time, and a result made from
stale bytecode would be cached under the new code's key.
"""

import sys
from importlib import machinery
from pathlib import Path
from types import CodeType

ADDED: set[str] = set()
"""The entries of `sys.path` that were put there for users' code."""


class _FromSource(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _finder(entry: str) -> machinery.FileFinder:
    path = Path(entry)
    installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(
        sys.base_prefix
    )
    if installed or not path.is_dir() or not any(map(path.is_relative_to, ADDED)):
        raise ImportError
    native = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
    return machinery.FileFinder(entry, native, (_FromSource, machinery.SOURCE_SUFFIXES))


def search_first(folder: Path) -> None:
    """Look for modules here first, and forget those of the same name from other such folders."""
    entry = str(folder.absolute())
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
    if entry in ADDED or entry not in sys.path:
        ADDED.add(entry)
        sys.path[:] = [entry, *(other for other in sys.path if other != entry)]
        sys.path_importer_cache.pop(entry, None)
    for name, module in list(sys.modules.items()):
        loader, top = getattr(module, "__dict__", {}).get("__loader__"), name.partition(".")[0]
        elsewhere = isinstance(loader, _FromSource) and not Path(loader.path).is_relative_to(entry)
        if elsewhere and ((folder / top).is_dir() or (folder / f"{top}.py").is_file()):
            del sys.modules[name]
