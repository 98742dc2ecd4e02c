"""Find the places where a model's Python code looks at its input, which a trace bakes in."""

import ast
import contextlib
import inspect
import linecache
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from convpipe_torch import flat
from convpipe_torch.operations import tensors_in

_TO_PYTHON = {
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
    "__array__",
    "item",
    "tolist",
    "numpy",
}
_TO_NUMBER = {"__int__", "__float__", "item"}
_SIZES = {"size", "numel", "zeros_like", "ones_like", "new_zeros", "new_ones", "new_full"}
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}


@dataclass
class Findings:
    lines: list[str] = field(default_factory=list)
    """Each place where an input's values reach Python, as `file:line: code`."""
    sizes: set[int] = field(default_factory=set)
    """The numbers that the sizes of tensors are compared with."""
    numbers: dict[str, list[Any]] = field(default_factory=dict)
    """The sizes that each line turns into plain numbers, which a trace takes for constants."""
    decides_by_size: bool = False


class _Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: Sequence[Any], findings: Findings) -> None:
        super().__init__()
        self.varying = {id(x): x for x in inputs}
        self.findings = findings

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        name = getattr(func.__self__, "__name__", "") if name == "__get__" else name
        varies = any(id(x) in self.varying for x in tensors_in([args, kwargs]))
        if name == "__len__" or (name in _TO_NUMBER and not varies):
            if line := _deciding_line():
                self.findings.numbers.setdefault(line, []).append(result)
        elif not varies:
            self.findings.decides_by_size |= name == "__bool__"
            if name.strip("_") in _COMPARISONS:
                self.findings.sizes.update(n for n in args if type(n) is int)
        elif name in _TO_PYTHON or name in ("equal", "allclose", "is_nonzero", "__contains__"):
            if (line := _deciding_line()) and line not in self.findings.lines:
                self.findings.lines.append(line)
        elif name not in _SIZES and name != "shape":
            made = tensors_in([result, args[0]] if name == "__setitem__" else result)
            self.varying.update({id(y): y for y in made})
        return result


def find(model: flat.Flat, example: Sequence[Any], others: Iterable[Sequence[Any]]) -> Findings:
    """`others` are calls with other sizes, which show whether a number depends on the size."""
    findings = _watch(model, example)
    for other in others if findings.numbers else ():
        with contextlib.suppress(Exception):  # The model may not take that size.
            seen = _watch(model, other).numbers
            findings.lines += [
                line for line, numbers in findings.numbers.items() if seen.get(line) != numbers
            ]
    return findings


def _watch(model: flat.Flat, example: Sequence[Any]) -> Findings:
    """Watch a trace, since libraries leave out their checks of the input while one runs."""
    findings = Findings()

    class Watched(flat.Flat):
        def forward(self, *inputs: Any) -> tuple[Any, ...]:
            with _Watch(inputs, findings):
                return super().forward(*inputs)

    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.jit.trace(Watched(model.model, model.call), flat.clones(example), check_trace=False)
    return findings


def _deciding_line() -> str | None:
    """The model's line that is running, unless all that it can do is stop or print."""
    frame, ours = inspect.currentframe(), (str(Path(torch.__file__).parent), __file__)
    while frame and frame.f_code.co_filename.startswith(ours):
        frame = frame.f_back
    assert frame
    file, line = frame.f_code.co_filename, frame.f_lineno
    with contextlib.suppress(SyntaxError):
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
        around = [
            n for n in nodes if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)
        ]
        if around and _harmless(around[-1]):
            return None
    return f"{Path(file).name}:{line}: {linecache.getline(file, line).strip()}"


def _harmless(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return all(map(_harmless, [*statement.body, *statement.orelse]))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        called = ast.unparse(statement.value.func).rpartition(".")[2]
        return called in ("print", "warn", "warning", "info", "debug", "_assert", "_check")
    return isinstance(statement, ast.Assert | ast.Raise)
