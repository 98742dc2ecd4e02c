"""Log what users' code reads in a worker, so that a cache hit can be checked against it.

The log is a file, which the worker's forks share: a data loader reads its samples in those.
"""

import functools
import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

from convpipe.engine.cache.reads import Reads, names_in, sighting
from convpipe.files import local_imports
from convpipe.files.user_code import IMPORT_EVENT

_Kind = Literal["path", "listing", "module", "made"]
_SYSTEM = ("/proc/", "/sys/", "/dev/")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_BOOKKEEPERS = ("importlib", "linecache", "inspect", "pkgutil", "tempfile", "zipimport")
"""Modules of Python's that look at files for their own purposes."""
_NATIVE_READERS = {
    "safetensors.torch": ("load_file", 0),
    "safetensors.numpy": ("load_file", 0),
    "h5py": ("File.__init__", 1),
}
"""Functions that open weights where Python does not see it, and which argument is the path."""


class ReadLog:
    """Watches this process from now on. `keyed` are files and folders that the key covers."""

    def __init__(self, file: Path, keyed: Iterable[Path]) -> None:
        self.saw_users_code = False
        self._file, self._began = file, time.time_ns()
        self._log = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self._ignored = (*_SYSTEM, *(f"{path}{os.sep}" for path in keyed))
        self._usual_folders = Counter(sys.path)
        self._logged: set[tuple[str, str, str]] = set()
        self._mentioned: set[str] = set()
        self._busy = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "exec": self._executed,
            IMPORT_EVENT: self._asked_for,
            "pickle.find_class": self._unpickled,
            "ctypes.dlopen": self._loaded,
            "sqlite3.connect": self._read,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "os.mkdir": self._made,
            "tempfile.mkdtemp": self._made_temporary,
            **dict.fromkeys(("os.rename", "os.link", "os.symlink"), self._moved),
        }
        self._install()

    def close(self, plugins: Iterable[Path]) -> Reads:
        """`plugins` are loaded in every worker, so that alone does not make them count."""
        always = tuple(f"{plugin}{os.sep}" for plugin in plugins)
        for name, module in list(sys.modules.items()):
            # Some were loaded before the log began, and an extension module is never opened.
            if (file := _file_of(module)) and not f"{file}{os.sep}".startswith(always):
                self._read(file)
            if name in self._mentioned:
                self.find_spec(name, None)
        self._handlers.clear()
        reads = Reads()
        made: set[str] = set()
        for kind, name, seen in map(json.loads, self._file.read_bytes().splitlines()):
            if kind == "module":
                reads.modules[name] = list(dict.fromkeys([*reads.modules.get(name, []), *seen]))
            elif kind == "made":
                made.add(name)
            elif name not in made and not self._is_ignored(name):
                (reads.paths if kind == "path" else reads.listings).setdefault(name, seen)
        for path, seen in list(reads.paths.items()):
            if seen is None and path in made:  # Such as a download, which the next run will find.
                reads.paths[path] = sighting(path)
            elif seen and seen[-1] > self._began and sighting(path) is None:  # A temporary file.
                del reads.paths[path]
        return reads

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """As the first of the import hooks, it hears of each module, found or not."""
        added = Counter(map(str, sys.path)) - self._usual_folders
        folders = [own for entry in path or added if (own := self._watched(entry or "."))]
        if folders or path is None:
            self._write("module", name, lambda: folders, variant=str(folders))
        if name not in _NATIVE_READERS or name in sys.modules:
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self._watch_reader(name)

            loader.exec_module = exec_module
        return spec

    def _install(self) -> None:
        handlers, from_bytecode = self._handlers, SourceFileLoader.get_code

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:  # It is called for each `id()` too, so this must be quick.
                self._guarded(handlers[event], *arguments)

        def get_code(loader: Any, name: str) -> CodeType | None:
            if self._is_ignored(str(loader.path)):
                return from_bytecode(loader, name)
            return local_imports.compiled(loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment]
        for name in ("stat", "access"):  # Python raises no event for these.
            real = getattr(os, name)
            setattr(os, name, watched := self._reporting(real, 0, self._looked_for))
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if real in able:
                    able.add(watched)
        for name in _NATIVE_READERS.keys() & sys.modules.keys():
            self._watch_reader(name)
        sys.meta_path.insert(0, self)
        sys.addaudithook(hear)

    def _watch_reader(self, module: str) -> None:
        function, position = _NATIVE_READERS[module]
        *owners, name = function.split(".")
        owner = functools.reduce(getattr, owners, sys.modules[module])
        if real := getattr(owner, name, None):
            setattr(owner, name, self._reporting(real, position, self._read))

    def _reporting(self, real: Any, position: int, handler: Callable[[Any], None]) -> Any:
        @functools.wraps(real)
        def reporting(*arguments: Any, **options: Any) -> Any:
            given = [*arguments, *options.values()][position:]
            if given and self._handlers and options.get("dir_fd") is None:
                self._guarded(handler, given[0])
            return real(*arguments, **options)

        return reporting

    def _guarded(self, handler: Callable[..., None], *arguments: Any) -> None:
        """What the log itself looks at is not logged."""
        if not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                handler(*arguments)
            finally:
                self._busy.now = False

    def _opened(self, path: Any, mode: str | None, flags: int) -> None:
        (self._made if flags & _WRITING else self._read)(path)

    def _read(self, path: Any) -> None:
        if name := self._watched(path):
            self._write("path", name, lambda: sighting(name))

    def _loaded(self, library: Any) -> None:
        if os.sep in str(library):
            self._read(library)

    def _looked_for(self, path: Any) -> None:
        """A file that is found counts as read, since native code may open it next."""
        if self._watched(path) and self._serves_users_code():
            self._read(path)

    def _listed(self, path: Any) -> None:
        if (name := self._watched("." if path is None else path)) and self._serves_users_code():
            self._write("listing", name, lambda: names_in(name))

    def _made(self, path: Any, *_: Any) -> None:
        if name := self._watched(path):
            self._write("made", name, lambda: None)

    def _moved(self, source: Any, target: Any, *_: Any) -> None:
        self._made(target)

    def _made_temporary(self, folder: Any) -> None:
        if name := self._watched(folder):
            self._ignored += (f"{name}{os.sep}",)

    def _executed(self, code: Any) -> None:
        if isinstance(code, CodeType) and self._is_users(code) and sighting(code.co_filename):
            self.saw_users_code = True
            # Importing a module that is loaded already raises no event.
            self._mentioned.update(name.partition(".")[0] for name in _names_used_by(code))

    def _asked_for(self, module: str) -> None:
        self.saw_users_code = True
        self._mentioned.add(module.partition(".")[0])

    def _unpickled(self, module: str, name: str) -> None:
        """A local plugin may have loaded the class's module already."""
        if self._watched(_file_of(sys.modules.get(module))):
            self._asked_for(module)

    def _serves_users_code(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package in _BOOKKEEPERS:
                return False
            if self._is_users(frame.f_code):
                return True
            frame = frame.f_back
        return False

    def _is_users(self, code: CodeType) -> bool:
        return not code.co_filename.startswith("<") and not self._is_ignored(code.co_filename)

    def _is_ignored(self, path: str) -> bool:
        return (
            f"{path}{os.sep}".startswith(self._ignored)
            or local_imports.is_installed(path)
            or "__pycache__" in path
        )

    def _watched(self, path: Any) -> str | None:
        """The absolute path, unless it is ignored, or is no path at all."""
        try:
            name = os.fsdecode(path)
            name = name if self._is_ignored(name) else str(Path(name).absolute())
        except (TypeError, OSError):
            return None
        return None if self._is_ignored(name) else name

    def _write(self, kind: _Kind, name: str, look: Callable[[], Any], variant: str = "") -> None:
        if self._handlers and (kind, name, variant) not in self._logged:
            self._logged.add((kind, name, variant))
            os.write(self._log, json.dumps([kind, name, look()]).encode() + b"\n")


def _file_of(module: object) -> str | None:
    """Asking a lazy module for an attribute would load it."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return file if isinstance(file, str) and os.sep in file else None


def _names_used_by(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used_by(constant)
