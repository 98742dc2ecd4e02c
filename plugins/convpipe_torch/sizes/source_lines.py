"""The line of a model's code that is running, and whether its decision can change an answer."""

import ast
import functools
import linecache
import os
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import torch

_TORCH = Path(torch.__file__).parent
_LAYERS = str(_TORCH / "nn" / "modules")
_REWRITES = Path(__file__).parents[1] / "rewrites"
_PASS_CALLS_ON = (str(_REWRITES / "rewriting.py"), str(_REWRITES / "packed_sequences.py"))
_ONLY_TELL = ("print", "warn", "warning", "warning_once", "info", "debug", "_assert")
_CHECKS = ("_check", "_check_with", "_check_tensor_all", "_check_tensor_all_with")


@dataclass(frozen=True)
class SourceLine:
    file: str
    number: int
    namespace: dict[str, Any] = field(compare=False)
    """The globals of its module."""

    @property
    def is_harmless(self) -> bool:
        """Whether all that its decision can do is stop the call, or print."""
        return _is_harmless(self.file, self.number, "".join(linecache.getlines(self.file)))

    def __str__(self) -> str:
        code = linecache.getline(self.file, self.number).strip()
        return f"{Path(self.file).name}:{self.number}: {code}"


def running(
    frame: FrameType | None, *, beside: str, only_through: tuple[str, ...] = ()
) -> SourceLine | None:
    """The innermost line of the model's code, or of torch's own layers, outside the file `beside`.

    With `only_through`, it is None unless just these files of torch lie in between.
    """
    passable = (*(str(_TORCH / name) for name in only_through), beside, *_PASS_CALLS_ON)
    skipped = (f"{_TORCH}{os.sep}", beside, *_PASS_CALLS_ON)
    while frame and (file := frame.f_code.co_filename).startswith(skipped):
        if file.startswith(_LAYERS) and not file.endswith("module.py"):
            break
        if only_through and not file.startswith(passable):
            return None
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno, frame.f_globals) if frame else None


@functools.lru_cache(maxsize=1024)
def _is_harmless(file: str, number: int, source: str) -> bool:
    around = [s for s in _statements(source) if s.lineno <= number <= (s.end_lineno or 0)]
    if not around:
        return False
    # The call went on, so a side that ends by raising is the side that it did not take.
    if isinstance(statement := around[-1], ast.If):
        sides = (statement.body, statement.orelse)
        if any(side and isinstance(side[-1], ast.Raise) for side in sides):
            return True
    return _only_tells(statement)


@functools.lru_cache(maxsize=16)
def _statements(source: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return []


def _only_tells(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return all(map(_only_tells, [*statement.body, *statement.orelse]))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return ast.unparse(statement.value.func).rpartition(".")[2] in (*_ONLY_TELL, *_CHECKS)
    return isinstance(statement, ast.Assert | ast.Raise)
