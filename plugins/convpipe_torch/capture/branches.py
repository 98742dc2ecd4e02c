"""Find the places where a model's Python code looks at its input, which a trace bakes in."""

import ast
import contextlib
import inspect
import linecache
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from convpipe import TensorSpec
from convpipe_torch import flat
from convpipe_torch.capture import size_probes
from convpipe_torch.operations import tensors_in

_TO_NUMBER = {"__int__", "__float__", "item"}
_TO_PYTHON = {*_TO_NUMBER, "__bool__", "__index__", "__array__", "tolist", "numpy"}
_SIZES = {"size", "numel", "zeros_like", "ones_like", "new_zeros", "new_ones", "new_full"}
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}


@dataclass
class Branches:
    """Where a model's code decides by its input, and so the conditions of its trace."""

    lines: list[str] = field(default_factory=list)
    """Each place where an input's values reach Python, as `file:line: code`."""
    sizes: set[int] = field(default_factory=set)
    """The numbers that the sizes of tensors are compared with."""
    numbers: dict[str, list[Any]] = field(default_factory=dict)
    """The sizes that each line turns into plain numbers, which a trace takes for constants."""
    decides_by_size: bool = False

    @property
    def baked_in(self) -> str:
        return f"Tracing bakes in what the example gave at {self.lines[0]}"


class _BranchWatcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: Sequence[Any], found: Branches) -> None:
        super().__init__()
        self.varying = {id(x): x for x in inputs}
        self.found = found

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        name = getattr(func.__self__, "__name__", "") if name == "__get__" else name
        varies = any(id(x) in self.varying for x in tensors_in([args, kwargs]))
        if name == "__len__" or (name in _TO_NUMBER and not varies):
            if line := _deciding_line():
                self.found.numbers.setdefault(line, []).append(result)
        elif not varies:
            self.found.decides_by_size |= name == "__bool__"
            if name.strip("_") in _COMPARISONS:
                self.found.sizes.update(n for n in args if type(n) is int)
        elif name in _TO_PYTHON or name in ("equal", "allclose", "is_nonzero", "__contains__"):
            if (line := _deciding_line()) and line not in self.found.lines:
                self.found.lines.append(line)
        elif name not in _SIZES and name != "shape":
            made = tensors_in([result, args[0]] if name == "__setitem__" else result)
            self.varying.update({id(y): y for y in made})
        return result


@flat.unfused()
def find(model: Any, example: Sequence[Any], specs: Sequence[TensorSpec]) -> Branches:
    found = _watch(model, example)
    # Calls with other sizes show whether a number depends on the size.
    for other in size_probes.doubled(example, specs) if found.numbers else ():
        with contextlib.suppress(Exception):  # The model may not take that size.
            seen = _watch(model, other).numbers
            found.lines += [
                line for line, numbers in found.numbers.items() if seen.get(line) != numbers
            ]
    return found


def _watch(model: Any, example: Sequence[Any]) -> Branches:
    """Watch a trace, since libraries leave out their checks of the input while one runs."""
    found = Branches()

    class Watched(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *inputs: Any) -> tuple[Any, ...]:
            with _BranchWatcher(inputs, found):
                return tuple(y for _, y in flat.leaves(self.model(*inputs)))

    watched = Watched().eval()
    watched.model = model
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.jit.trace(watched, flat.clones(example), check_trace=False)
    return found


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
