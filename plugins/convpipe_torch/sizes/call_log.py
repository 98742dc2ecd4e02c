"""Log a model's calls of torch while it is traced, and replay some of them on other inputs."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

READS_SIZE = ("size", "shape", "numel", "__len__")
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_STEPS = itertools.count()
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{n: getattr(operator, n) for n in ("add", "sub", "mul", "neg", "pow", "mod", "truediv")},
    **{n: getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge", "floordiv", "abs")},
    **dict.fromkeys(("int", "long"), torch.sym_int),
    **dict.fromkeys(("float", "double"), torch.sym_float),
    **dict.fromkeys(("min", "minimum"), torch.sym_min),
    **dict.fromkeys(("max", "maximum"), torch.sym_max),
    "and": operator.and_,
    "or": operator.or_,
    "div": lambda a, b, rounding_mode=None: a // b if rounding_mode else a / b,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": torch.sym_sqrt,
}
"""A trace holds sizes as tensors. These do the same to numbers."""


@dataclass(frozen=True, eq=False)
class LoggedCall:
    name: str
    function: Any
    arguments: Any
    """The positional and the keyword arguments, with a `Logged` for each tensor that has one."""
    step: int = field(default_factory=lambda: next(_STEPS))


@dataclass(frozen=True, eq=False)
class Logged:
    """A tensor of the trace: one of a call's results, or else one of the model's inputs."""

    call: LoggedCall | None
    position: int = 0
    size: int | None = None
    """Its value, if it is a size that was read."""

    def sizes_read(self) -> list["Logged"]:
        """The sizes that it was computed from."""
        return [t for t in _behind([self], through_sizes=False) if t.size is not None]


class CallLog:
    """Knows the call that made each tensor."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        # The tensors are kept, so that no other gets the id of one.
        self._entries = {id(x): (x, Logged(None, position)) for position, x in enumerate(inputs)}

    def add(self, name: str, function: Any, args: Any, kwargs: Any, result: Any) -> None:
        call = LoggedCall(name, function, self._logged((args, kwargs)))
        for position, tensor in enumerate(_leaves(result)):
            if torch.is_tensor(tensor):
                size = int(tensor) if name in READS_SIZE else None
                self._entries[id(tensor)] = (tensor, Logged(call, position, size))

    def entry_of(self, tensor: Any) -> Logged | None:
        return self._entries.get(id(tensor), (None, None))[1]

    def size_of(self, tensor: Any, axis: int) -> Logged:
        call = LoggedCall("size", torch.Tensor.size, self._logged(((tensor, axis), {})))
        return Logged(call, size=int(tensor.size(axis)))

    def derived(self, function: Callable[..., Any], *args: Any) -> Logged:
        """A value that the model's code implies, but never computes."""
        return Logged(LoggedCall("derived", function, self._logged((args, {}))))

    def _logged(self, arguments: Any) -> Any:
        return _mapped(lambda part: self.entry_of(part) or part, arguments)


def replayed(wanted: Iterable[Logged], inputs: Sequence[Any]) -> Callable[[Logged], Any]:
    """Make the calls that these tensors need. The result gives each one, and those behind it."""
    results: dict[LoggedCall, list[Any]] = {}

    def value(part: Any) -> Any:
        if not isinstance(part, Logged):
            return part
        return results[part.call][part.position] if part.call else inputs[part.position]

    calls = {tensor.call for tensor in _behind(wanted, through_sizes=True) if tensor.call}
    for call in sorted(calls, key=lambda call: call.step):
        results[call] = _leaves(_again(call, *_mapped(value, call.arguments)))
    return value


def _again(call: LoggedCall, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if args and all(isinstance(argument, _NUMBERS) for argument in args):
        if (name := call.name.strip("_")) in ARITHMETIC:
            return ARITHMETIC[name](*args, **kwargs)
        if name[0] in "ri" and name[1:] in ARITHMETIC:  # Reflected, or in place.
            return ARITHMETIC[name[1:]](*(args[::-1] if name[0] == "r" else args))
    return call.function(*args, **kwargs)


def _behind(tensors: Iterable[Logged], *, through_sizes: bool) -> Iterator[Logged]:
    pending, seen = list(tensors), set()
    while pending:
        if (tensor := pending.pop()) not in seen:
            seen.add(tensor)
            yield tensor
            if tensor.call and (through_sizes or tensor.size is None):
                pending += [x for x in _leaves(tensor.call.arguments) if isinstance(x, Logged)]


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Unlike torch's trees, this goes into slices and shapes."""
    if isinstance(value, slice):
        return slice(*_mapped(change, (value.start, value.stop, value.step)))
    if isinstance(value, dict):
        return {key: _mapped(change, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_mapped(change, part) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return change(value)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, value)
    return found
