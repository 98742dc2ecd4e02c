"""Sizes to try for a model's dynamic axes. Only the model can say which ones it takes."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TypeAlias

from convpipe import SizeCondition, TensorSpec

Sizes: TypeAlias = dict[str, tuple[int, ...]]
Axis: TypeAlias = tuple[str, int]

_LENGTHS = (32, 64, 24, 128, 224, 256, 28, 16, 8, 512, 3, 4, 1024, 16000, 2, 1)
_CHANGES: list[Callable[[int, int], int]] = [
    lambda size, axis: size + 2 * axis + 1,  # Odd and unequal sizes show faults in padding.
    lambda size, axis: size * (3 + axis % 2) // 2,
    lambda size, axis: size * 2,
    lambda size, axis: size // 2,
    lambda size, axis: size + 1,
]


def dynamic_axes(specs: Sequence[TensorSpec], sizes: Sizes) -> list[Axis]:
    return [
        (spec.name, axis)
        for spec in specs
        for axis in range(len(sizes[spec.name]))
        if spec.shape is None or spec.shape[axis] is None
    ]


def batch_axes(base: Sizes, axes: Sequence[Axis]) -> list[Axis]:
    """The first axes. A recurrent state has its layers there, and its batch on the second."""
    first = [axis for axis in axes if axis[1] == 0]
    batches = {base[name][0] for name, _ in first}
    second = (name for name, axis in axes if axis == 1 and (name, 0) not in first)
    return [*first, *((name, 1) for name in second if {base[name][1]} == batches)]


def first_guesses(specs: Sequence[TensorSpec], least: int = 0) -> Iterator[Sizes]:
    """Those that give the axes of one name one size come first."""

    def breaks_a_name(guess: Sizes) -> bool:
        named = {p for s in specs for p in zip(s.axes, guess[s.name], strict=False) if p[0]}
        return len(named) > len(dict(named))

    return iter(sorted(_guesses(specs, least), key=breaks_a_name))


def _guesses(specs: Sequence[TensorSpec], least: int) -> Iterator[Sizes]:
    """Likely sizes first. One input may have to be a multiple of another, as in upscaling."""
    ranks = (2, 4, 3, 1, 0) if any(spec.shape is None for spec in specs) else (0,)
    stretchy = [spec.name for spec in specs if None in (spec.shape or ())[1:]]
    scalings = [(1, ""), *product((2, 3, 4, 8), stretchy if len(stretchy) > 1 else [])]
    shapes = {spec.name: spec.shape or () for spec in specs}
    has_batch = any(shape[:1] == (None,) for shape in shapes.values())
    states = [(n, 1) for n, s in shapes.items() if has_batch and len(s) == 3 and s[0] and not s[1]]
    seen = []
    lengths = [length for length in _LENGTHS if length >= least]
    for length, (factor, scaled), rank in product(lengths, scalings, ranks):
        for batch in (2, 1) if scaled else (2, 1, length):  # A large wrong guess is slow to fail.
            guess = {
                spec.name: tuple(
                    size if size is not None else length * by if axis else batch
                    for axis, size in enumerate(
                        (None,) * rank if spec.shape is None else spec.shape
                    )
                )
                for spec in specs
                for by in [factor if spec.name == scaled else 1]
            }
            for one in (guess, changed(guess, states, lambda size, axis, to=batch: to)):  # type: ignore[misc]
                if one not in seen and all(math.prod(size) <= 1 << 26 for size in one.values()):
                    seen.append(one)
                    yield one


def with_batch(base: Sizes, axes: Sequence[Axis], batch: int) -> Iterator[Sizes]:
    """Another batch size, together with other sizes of the other axes if the model takes them."""
    batched = batch_axes(base, axes)
    sizes = changed(base, batched, lambda size, axis: batch)
    others = [axis for axis in axes if axis not in batched]
    for change in _CHANGES[:2] if others and batch == 1 else []:
        yield changed(sizes, others, change)
    yield sizes


def varying(base: Sizes, axes: Sequence[Axis], axis: Axis) -> Iterator[Sizes]:
    """Other sizes of one axis: with the same axis of every input, with all axes, then alone."""
    alike = [other for other in axes if other[1] == axis[1]]
    inner = [other for other in axes if other[1] > 0]
    seen = [base]
    for group, change in product((alike, inner if axis[1] else axes, [axis]), _CHANGES):
        if (sizes := changed(base, group, change)) not in seen:
            seen.append(sizes)
            yield sizes


def changed(base: Sizes, axes: Sequence[Axis], change: Callable[[int, int], int]) -> Sizes:
    return {
        name: tuple(max(change(n, i), 1) if (name, i) in axes else n for i, n in enumerate(size))
        for name, size in base.items()
    }


def outside(
    condition: SizeCondition, specs: Sequence[TensorSpec], base: Sizes, most: int
) -> Iterator[Sizes]:
    """Sizes under `most` elements that break it, the smallest first. Other inputs grow alike."""
    own = {axis for _, axis in condition.axes}
    axes = [axis for axis in dynamic_axes(specs, base) if axis[1] in own]
    named = [int(number) for number in re.findall(r"\b\d+", condition.expression)]
    lengths = {n + step for n in (*named, *(1 << k for k in range(25))) for step in (-1, 1)}
    for length in sorted(lengths):
        for group in (axes, axes[:1]):
            size = changed(base, group, lambda size, axis, to=length: to)  # type: ignore[misc]
            if not condition.holds_for(size) and sum(map(math.prod, size.values())) < most:
                yield size
