"""Find the places where a model's Python code looks at its input, which a trace bakes in."""

import contextlib
import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from convpipe_torch import flat
from convpipe_torch.operations import tensors_in
from convpipe_torch.sizes import source_lines
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.sizes.call_log import READS_SIZE, CallLog, Logged
from convpipe_torch.sizes.source_lines import SourceLine
from convpipe_torch.sizes.trace_guards import TraceDecision

_TO_NUMBER = {"__int__": int, "__index__": int, "__float__": float}
_TO_PYTHON = {*_TO_NUMBER, "item", "__array__", "tolist", "numpy"}
_TO_TRUTH = {"__bool__", "equal", "allclose", "is_nonzero", "__contains__"}
_SIZES = {*READS_SIZE, "zeros_like", "ones_like", "new_zeros", "new_ones", "new_full"}


@dataclass
class Branches:
    """Where a model's code decides by its input, and so the conditions of its trace."""

    lines: list[SourceLine] = field(default_factory=list)
    """Each place where an input's values reach Python."""
    by_size: list[TraceDecision] = field(default_factory=list)
    moving: set[TraceDecision] = field(default_factory=set)
    """Those of `by_size` that read other sizes when the inputs have other sizes."""

    @property
    def baked_in(self) -> str:
        return f"Tracing bakes in what the example gave at {self.lines[0]}"

    def seen_at(self, line: SourceLine) -> list[Any]:
        own = (decision for decision in self.by_size if decision.line == line)
        return [[size.size for size in decision.sizes_read] for decision in own]


class _BranchWatcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: Sequence[Any], found: Branches) -> None:
        super().__init__()
        self.varying = {id(x): x for x in inputs}
        self.log, self.found = CallLog(inputs), found

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        name = getattr(func, "__name__", "")
        name = getattr(func.__self__, "__name__", "") if name == "__get__" else name
        given = tensors_in([args, kwargs])
        varies = any(id(x) in self.varying for x in given)
        if name in ("split", "unbind"):
            self._decide(self._count_of_parts(name, *args, **kwargs), int, is_count=True)
        elif varies and name in _TO_PYTHON | _TO_TRUTH:
            if (line := self._line()) and line not in self.found.lines:
                self.found.lines.append(line)
        elif name in _TO_PYTHON | _TO_TRUTH or _copies_values(name, args):
            convert = bool if name in _TO_TRUTH else _TO_NUMBER.get(name, float)
            for tensor in (x for x in given if id(x) not in self.varying):
                self._decide(self.log.entry_of(tensor), convert)
        if varies and name not in _SIZES:
            made = tensors_in([result, args[0]] if name == "__setitem__" else result)
            self.varying.update({id(y): y for y in made})
        self.log.add(name, func, args, kwargs, result)
        return result

    def _count_of_parts(self, name: str, *args: Any, **kwargs: Any) -> Logged | None:
        tensor, *rest = [*args, *(value for key, value in kwargs.items() if key != "dim")]
        length = rest.pop(0) if name == "split" else 1
        if isinstance(length, list | tuple):
            return None
        size = self.log.size_of(tensor, rest[0] if rest else kwargs.get("dim", 0))
        return self.log.derived(lambda n, k: (n + k - 1) // k, size, length)

    def _decide(self, subject: Logged | None, convert: Any, *, is_count: bool = False) -> None:
        if subject and (sizes := subject.sizes_read()) and (line := self._line()):
            self.found.by_size.append(TraceDecision(line, subject, convert, sizes, is_count))

    def _line(self) -> SourceLine | None:
        line = source_lines.running(inspect.currentframe(), beside=__file__)
        return line if line and not line.is_harmless else None


def _copies_values(name: str, args: Sequence[Any]) -> bool:
    """`torch.tensor([height, width])` is a constant to a trace."""
    is_list = any(isinstance(argument, list | tuple) for argument in args)
    return name in ("tensor", "new_tensor") or (name == "as_tensor" and is_list)


@flat.unfused()
def find(model: Any, axes: Axes) -> Branches:
    found = _watch(model, axes.example)
    for group in axes.alike() if found.by_size else ():
        own = axes.start[group[0]]
        for size in (2 * own, own // 2 or 1):
            with contextlib.suppress(Exception):  # The model may not take that size.
                other = _watch(model, axes.inputs(axes.moved(group, size)))
                lines = {decision.line for decision in found.by_size}
                moved = {line for line in lines if other.seen_at(line) != found.seen_at(line)}
                found.moving.update(d for d in found.by_size if d.line in moved)
                break
    # Nearly every model splits its channels somewhere, which is not worth an export.
    found.by_size = [d for d in found.by_size if d in found.moving or not d.is_count]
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
