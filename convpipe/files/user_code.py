"""Users' Python files: import them, and find the local modules that they import."""

import ast
import gc
import hashlib
import importlib.metadata
import importlib.util
import itertools
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeAlias

from convpipe.errors import InputError, suggest, summarise
from convpipe.files import kept_code, local_imports
from convpipe.files.paths import Companions, check_file, files_in, require

IMPORT_EVENT = "convpipe.import"
"""The audit event which says that a user's module is asked for, though it may be loaded."""
_PARSING = threading.Lock()


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module. The modules beside it can be imported from it."""
    check_file(path)
    if home := kept_code.home_of(path):
        path = home / path.name
    source = path.read_bytes()
    # Named by content: an artifact type defined here keeps its name wherever the file lies.
    stem = re.sub(r"\W", "_", path.stem)
    name = f"convpipe_local_{stem}_{hashlib.sha256(source).hexdigest()[:12]}"
    module = ModuleType(name)
    module.__file__ = str(path)
    module.__spec__ = importlib.util.spec_from_loader(name, loader=None, origin=str(path))
    local_imports.search_first(path.parent)
    sys.modules[name] = module
    try:
        # Compiled here, since cached bytecode misses an edit that keeps the size and the time.
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{path} failed to import. {summarise(error)}") from error
    return module


def with_local_imports(path: Path) -> list[Path]:
    """A file, or a folder's files, and the modules beside them that they import, at any depth."""
    require(path)
    return _closure(files_in(path), path if path.is_dir() else path.parent)


def _closure(start: list[Path], root: Path) -> list[Path]:
    found, pending = set(), list(start)
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _imported_by(file, root) if file.suffix == ".py" else []
    return sorted(found)


def parse(source: str | bytes, mode: str = "exec") -> Any:
    """Python 3.11 raises a SystemError if another thread builds a syntax tree meanwhile.

    Even a traceback builds one. Only a finaliser that the collector runs lets that thread in.
    """
    with _PARSING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source, mode=mode)
        finally:
            if collecting:
                gc.enable()


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # Importing it will say what is wrong.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            base, modules = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            modules = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for module in modules:
            yield from _local_module(base, module)


def import_object(reference: Path | str, *, folder: Path | None = None) -> Any:
    """What a PythonObject option names. Within an artifact, pass that artifact's `folder`."""
    root, module, name = _split((folder or Path()) / reference)
    if module.endswith(".py"):
        found: Any = import_file(root / module)
    else:
        if local := _local_module(root, module):
            local_imports.search_first(kept_code.home_of(local[0]) or root)
        sys.audit(IMPORT_EVENT, module)
        try:
            found = importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f"{module} failed to import. {summarise(error)}") from error
    for part in name.split("."):
        if not hasattr(found, part):
            public = (known for known in dir(found) if not known.startswith("_"))
            raise InputError(f"{module} has no '{name}'. {suggest(part, public)}")
        found = getattr(found, part)
    return found


def portable(code: Path) -> tuple[Path, list[Path], str]:
    """The folder that imports start from, the files to take along, and the reference from there."""
    if code.exists():
        return code.parent, with_local_imports(code), code.name
    root, module, _ = _split(code)
    if module.endswith(".py"):
        return root, with_local_imports(root / module), code.name
    return root, _closure(_local_module(root, module), root), code.name


def files_of_object(reference: Path) -> list[Path]:
    root, module, _ = _split(reference)
    if local := portable(reference)[1]:
        return local
    spec = importlib.util.find_spec(top := module.partition(".")[0])
    if spec is None:
        raise InputError(f"There is no module '{top}', in {root} or installed. Install it.")
    home = Path(spec.origin or next(iter(spec.submodule_search_locations or [])))
    if local_imports.is_installed(str(home)):
        # An installed package's record holds the hash of each of its files.
        owners = importlib.metadata.packages_distributions().get(top, [])
        listed = (file for owner in owners for file in importlib.metadata.files(owner) or [])
        return [Path(str(file.locate())) for file in listed if file.name == "RECORD"]
    folders = map(Path, spec.submodule_search_locations or [])
    return [file for folder in folders for file in folder.rglob("*.py")] or [home]


def _split(reference: Path) -> tuple[Path, str, str]:
    module, _, name = reference.name.rpartition(":")
    if not module or not name:
        raise InputError(f"Write file.py:Name or package.module:Name, not '{reference.name}'.")
    return reference.parent, module, name


def _local_module(root: Path, module: str) -> list[Path]:
    """The files that importing a dotted name runs, if they lie below this folder."""
    places = itertools.accumulate(filter(None, module.split(".")), Path.joinpath, initial=root)
    files = (f for p in list(places)[1:] for f in (p.with_suffix(".py"), p / "__init__.py"))
    return [file for file in files if file.is_file()]


PythonObject: TypeAlias = Annotated[Path, Companions(files_of_object)]
"""An option that names a class or a function: `file.py:Name` or `package.module:Name`."""

PythonCode: TypeAlias = Annotated[Path, Companions(with_local_imports)]
"""An option that names code. The local modules that it imports enter the cache key too."""
