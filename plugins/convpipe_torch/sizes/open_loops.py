"""`len` and `range` that leave a size open. Python's own make a plain number of it."""

import builtins
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from convpipe import UnsupportedError
from convpipe_torch.sizes.source_lines import SourceLine

T = TypeVar("T")


class FixedSizeError(UnsupportedError):
    """A capture holds for just one size of a dynamic axis."""

    def __init__(self, message: str, lines: Sequence[SourceLine] = ()) -> None:
        super().__init__(message)
        self.lines = lines
        """Where the model's code made a plain number of a size."""


def attempt(capture: Callable[[], T]) -> T:
    """Capture a model. If its code fixes a size, try once more with these two functions."""
    try:
        return capture()
    except FixedSizeError as error:
        if any(re.search(r"\b(len|range)\(", str(line)) for line in error.lines):
            with contextlib.suppress(Exception), _in_place_of_pythons(error.lines):
                return capture()
        raise UnsupportedError(str(error)) from None


@contextlib.contextmanager
def _in_place_of_pythons(lines: Iterable[SourceLine]) -> Iterator[None]:
    """Within the context, the modules of these lines see them."""
    added = []
    for line in lines:
        for name, function in (("len", _len), ("range", _range)):
            if name not in line.namespace:
                line.namespace[name] = function
                added.append((line.namespace, name))
    try:
        yield
    finally:
        for namespace, name in added:
            del namespace[name]


def _len(value: Any) -> Any:
    return value.shape[0] if torch.is_tensor(value) and value.ndim else builtins.len(value)


def _range(*arguments: Any) -> Any:
    """Only the number of rounds is fixed, so a loop over windows holds for many lengths."""
    start, stop, step = (0, *arguments, 1) if len(arguments) == 1 else (*arguments, 1)[:3]
    if isinstance(stop, int) or not isinstance(start, int) or not isinstance(step, int) or step < 1:
        return builtins.range(*arguments)
    return builtins.range(start, start + int((stop - start + step - 1) // step) * step, step)
