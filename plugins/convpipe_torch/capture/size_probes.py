"""Try a captured graph at the sizes where its model's code may take another path."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from convpipe import TensorSpec, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.guards import Guards

_LARGEST = 1 << 21  # Elements in one input.


def compare(
    module: Any, captured: Any, specs: Sequence[TensorSpec], calls: Iterable[list[Any]]
) -> None:
    """Raise unless the graph follows the model on each of these calls that the model takes."""
    for inputs in calls:
        try:
            wanted = flat.run(module, inputs)
        except Exception:
            continue  # The model does not take that size either.
        try:
            same = flat.agree(wanted, flat.run(captured, inputs))
        except Exception:
            same = False
        if not same and flat.agree(wanted, flat.run(module, inputs)):
            shown = ", ".join(
                f"{s.name}{list(x.shape)}" for s, x in zip(specs, inputs, strict=True)
            )
            raise UnsupportedError(
                f"The model's code takes another path for {shown} than for the example, and the "
                "graph holds just one. To convert one size, give it with --input."
            )


def beyond_guards(
    module: Any, guards: Guards, example: Sequence[Any], specs: Sequence[TensorSpec]
) -> Iterator[list[Any]]:
    """For each guard of an export, the nearest sizes on each side at which it fails."""
    signature = inspect.signature(module.forward)
    large = (n + step for n in guards.numbers_in_expressions() if n > 1024 for step in (0, 1))
    sizes = sorted({*range(2, 1026), *large})
    axes = sorted({axis for spec in specs for axis in dynamic_axes(spec)})
    for group in {*((axis,) for axis in axes), tuple(filter(None, axes))} - {()}:
        own = [[axis for axis in dynamic_axes(spec) if axis in group] for spec in specs]
        pairs = list(zip(example, own, strict=True))
        start = next(x.shape[changing[0]] for x, changing in pairs if changing)
        failing = set()
        for way in ([n for n in sizes if n > start], [n for n in sizes[::-1] if n < start]):
            holding = set(guards.expressions)
            for size in way:
                shapes = [
                    [size if axis in changing else n for axis, n in enumerate(x.shape)]
                    for x, changing in pairs
                ]
                if max(map(math.prod, shapes)) > _LARGEST or (0 in group and size > 1025):
                    break
                given = signature.bind(*(torch.empty(s, device="meta") for s in shapes)).arguments
                if broken := {text for text in holding if not guards.holds(text, given)}:
                    holding -= broken
                    failing.add(size)
        for size in sorted(failing):
            yield [flat.resized(x, dict.fromkeys(changing, size)) for x, changing in pairs]
    yield from around(example, specs, guards.numbers_in_bounds())


def around(
    example: Sequence[Any], specs: Sequence[TensorSpec], numbers: Iterable[int]
) -> Iterator[list[Any]]:
    """Sizes on both sides of each number that the code compares a size with."""
    numbers = sorted(n for n in numbers if n > 3)
    sizes = sorted({n + step for n in numbers for step in (-1, 0, 1)})
    for axis in sorted({axis for spec in specs for axis in dynamic_axes(spec)}):
        changing = [axis in dynamic_axes(spec) for spec in specs]
        pairs = list(zip(example, changing, strict=True))
        slab = max(x.numel() // max(x.shape[axis], 1) for x, changes in pairs if changes)
        for size in (n for n in sizes if n * slab <= _LARGEST and (axis or n <= 1025)):
            yield [flat.resized(x, {axis: size}) if changes else x for x, changes in pairs]
    # The number may be an area or a volume.
    inner = [[axis for axis in dynamic_axes(spec) if axis] for spec in specs]
    if (rank := max(map(len, inner), default=0)) > 1:
        shaped = list(zip(example, inner, strict=True))
        slab = max(x.numel() // max(math.prod(x.shape[i] for i in axes), 1) for x, axes in shaped)
        for side in sorted({int(n ** (1 / rank)) + 2 for n in numbers}):
            if side**rank * slab <= _LARGEST:
                yield [flat.resized(x, dict.fromkeys(axes, side)) for x, axes in shaped]


def doubled(example: Sequence[Any], specs: Sequence[TensorSpec]) -> Iterator[list[Any]]:
    """The example with each dynamic axis twice as long, one after the other."""
    for axis in sorted({axis for spec in specs for axis in dynamic_axes(spec)}):
        yield [
            flat.resized(x, {axis: 2 * x.shape[axis]}) if axis in dynamic_axes(spec) else x
            for x, spec in zip(example, specs, strict=True)
        ]


def dynamic_axes(spec: TensorSpec) -> list[int]:
    return [axis for axis, size in enumerate(spec.shape or ()) if size is None]


def dynamic_sizes(example: Sequence[Any], specs: Sequence[TensorSpec]) -> set[int]:
    return {x.shape[i] for x, spec in zip(example, specs, strict=True) for i in dynamic_axes(spec)}
