"""A call's dynamic axes, and guards: Python expressions in their sizes, `s0`, `s1` and so on."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import torch

from convpipe import TensorSpec
from convpipe_torch import flat

Sizes: TypeAlias = tuple[int, ...]
"""One size for each dynamic axis."""

SIZE = re.compile(r"\bs(\d+)\b")
LIMIT = (1 << 31) - 1
"""No runtime takes an input with more elements."""
_EVERY_SIZE_UP_TO = 1025


class Axes:
    """The dynamic axes of an example call."""

    def __init__(self, example: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        self.example, self.specs = example, specs
        self.places = [(i, axis) for i, spec in enumerate(specs) for axis in dynamic_axes(spec)]
        """The position of an input and one of its axes, for each of `s0`, `s1` and so on."""
        self.start: Sizes = tuple(example[i].shape[axis] for i, axis in self.places)

    def shapes(self, sizes: Sizes) -> list[list[int]]:
        shapes = [list(x.shape) for x in self.example]
        for (position, axis), size in zip(self.places, sizes, strict=True):
            shapes[position][axis] = size
        return shapes

    def elements(self, sizes: Sizes) -> int:
        return max(map(math.prod, self.shapes(sizes)))

    def inputs(self, sizes: Sizes) -> list[Any]:
        """The example, cut or repeated to these sizes."""
        pairs = zip(self.example, self.shapes(sizes), strict=True)
        return [
            flat.resized(x, {axis: n for axis, n in enumerate(shape) if n != x.shape[axis]})
            for x, shape in pairs
        ]

    def moved(self, group: Iterable[int], size: int) -> Sizes:
        """The example's sizes, with this size for a group of the axes."""
        sizes = list(self.start)
        for index in group:
            sizes[index] = size
        return tuple(sizes)

    def alike(self) -> list[tuple[int, ...]]:
        """The axes that have one number and one size, as those of ids and their mask do."""
        groups: dict[tuple[int, int], list[int]] = {}
        for index, (_, axis) in enumerate(self.places):
            groups.setdefault((axis, self.start[index]), []).append(index)
        return [tuple(group) for group in groups.values()]

    def paths(self, guard: str) -> Iterator["Path"]:
        """The ways in which the sizes in a guard can leave the example's: alone, or together."""
        used = used_by(guard)
        inner = tuple(index for index, (_, axis) in enumerate(self.places) if axis)
        numbers = {int(n) for n in re.findall(r"(?<![\w.])\d+", guard)}
        marks = {n + step for n in (*numbers, *(1 << k for k in range(31))) for step in (-1, 0, 1)}
        sizes = sorted(n for n in {*range(_EVERY_SIZE_UP_TO), *marks} if 2 <= n <= LIMIT)
        for group in dict.fromkeys([*self.alike(), *((index,) for index in used), inner]):
            if own := [self.start[index] for index in group if index in used]:
                yield Path(self, group, own[0], [n for n in sizes if n > own[0]])
                yield Path(self, group, own[0], [n for n in reversed(sizes) if n < own[0]])

    def describe(self, index: int) -> str:
        position, axis = self.places[index]
        return f"axis {axis} of {self.specs[position].name}"


class Path:
    """Sizes that lead away from the example's, up or down, on a group of axes."""

    def __init__(self, axes: Axes, group: Sequence[int], start: int, steps: list[int]) -> None:
        self.axes, self.group, self.start, self.steps = axes, group, start, steps

    def __iter__(self) -> Iterator[Sizes]:
        return (self.axes.moved(self.group, size) for size in self.steps)

    def failing(self, guard: str) -> Iterator[Sizes]:
        """Where the guard fails, nearest first."""
        found = (sizes for sizes in self if not holds(guard, sizes))
        return itertools.takewhile(lambda sizes: self.axes.elements(sizes) <= LIMIT, found)

    def in_leaps(self) -> "Path":
        """By doubling or halving, which keeps a multiple a multiple."""
        up = bool(self.steps) and self.steps[0] > self.start
        sizes = (self.start << k if up else self.start >> k for k in range(1, 31))
        return Path(self.axes, self.group, self.start, [n for n in sizes if 2 <= n <= LIMIT])


def dynamic_axes(spec: TensorSpec) -> list[int]:
    return [axis for axis, size in enumerate(spec.shape or ()) if size is None]


def used_by(guard: str) -> list[int]:
    return sorted({int(index) for index in SIZE.findall(guard)})


def holds(guard: str, sizes: Sizes) -> bool:
    return bool(value_of(guard, sizes))


def value_of(expression: str, sizes: Sizes) -> Any:
    """None where it has none, as for a division by zero."""
    try:
        return _compiled(expression)(sizes)
    except (ArithmeticError, ValueError):
        return None


@functools.lru_cache(maxsize=4096)
def _compiled(expression: str) -> Callable[[Sizes], Any]:
    scope = {"math": math, "torch": torch, "inf": math.inf}
    function: Callable[[Sizes], Any] = eval("lambda s: " + SIZE.sub(r"s[\1]", expression), scope)
    return function
