"""Users' Python files: import them, and find the local modules that they import."""

import ast
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Annotated, TypeAlias

from convpipe.errors import InputError, summarise
from convpipe.sources import Companions, check_file, files_in, require


def import_file(path: Path) -> ModuleType:
    """Run a Python file as a module. The modules beside it can be imported from it."""
    check_file(path)
    source = path.read_bytes()
    # Named by content: an artifact type defined here keeps its name wherever the file lies.
    stem = re.sub(r"\W", "_", path.stem)
    name = f"convpipe_local_{stem}_{hashlib.sha256(source).hexdigest()[:12]}"
    module = ModuleType(name)
    module.__file__ = str(path)
    module.__spec__ = importlib.util.spec_from_loader(name, loader=None, origin=str(path))
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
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
    root = path if path.is_dir() else path.parent
    found, pending = set(), files_in(path)
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _imported_by(file, root) if file.suffix == ".py" else []
    return sorted(found)


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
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
            place = base
            for part in filter(None, module.split(".")):
                place /= part
                yield from filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))


PythonCode: TypeAlias = Annotated[Path, Companions(with_local_imports)]
"""An option that names code. The local modules that it imports enter the cache key too."""
