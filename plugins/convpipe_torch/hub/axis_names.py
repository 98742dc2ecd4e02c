"""Name the dynamic axes in a signature: the inputs' by the example, the outputs' by a trial."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from convpipe import TensorSpec
from convpipe_torch.flat import Flat
from convpipe_torch.hub.example_call import ExampleCall, resized, sizes_by_axis
from convpipe_torch.load.interface import Interface

_Trial = tuple[dict[str, int], Sequence[Any]]
"""The size of each named axis, and the model's answer."""


def added(model: Any, found: Interface, call: ExampleCall) -> Interface:
    specs = found.signature.inputs
    tensors = {spec.name: x for spec, x in zip(specs, found.example, strict=True)}
    axes = {spec.name: _dynamic(spec, call.axes.get(spec.name, ())) for spec in specs}
    sizes = sizes_by_axis(tensors, axes)
    for name, x in tensors.items():
        if not sizes_by_axis({name: x}, axes).items() <= sizes.items():
            return found  # The user's example has other ideas.
    inputs = tuple(_input(spec, axes[spec.name], call) for spec in specs)
    module = Flat(model, found.call)
    trials: list[_Trial] = [(sizes, module.run(found.example))]
    batches = {axis: size + 1 for axis, size in sizes.items() if axis.endswith("batch")}
    # Odd sizes tell an output that is as long as the input from one that is rounded.
    odd = {axis: max(size - 2 * i - 1, 1) for i, (axis, size) in enumerate(sizes.items())}
    for other in (odd | batches, sizes | batches):
        with contextlib.suppress(Exception):
            trials.append((other, module.run(list(resized(tensors, axes, other).values()))))
            break
    outputs = tuple(_output(spec, i, trials) for i, spec in enumerate(found.signature.outputs))
    return replace(found, signature=replace(found.signature, inputs=inputs, outputs=outputs))


def _dynamic(spec: TensorSpec, names: tuple[str | None, ...]) -> tuple[str | None, ...]:
    shape = spec.shape or ()
    if len(names) != len(shape):
        return (None,) * len(shape)
    return tuple(name if size is None else None for name, size in zip(names, shape, strict=True))


def _input(spec: TensorSpec, axes: tuple[str | None, ...], call: ExampleCall) -> TensorSpec:
    # A graph shows what a text's mask is, but not one that it resizes or sums.
    is_mask = spec.name.endswith("mask") and "int" in spec.dtype
    is_mask &= "sequence" not in call.axes.get(spec.name, ["sequence"])
    return replace(
        spec,
        axes=axes if any(axes) else (),
        bounds=(0, 1) if is_mask else spec.bounds,
        end_token=call.end_token if spec.name == "input_ids" else None,
    )


def _output(spec: TensorSpec, position: int, trials: list[_Trial]) -> TensorSpec:
    if spec.shape is None or {answer[position].ndim for _, answer in trials} != {len(spec.shape)}:
        return spec
    seen = list(zip(*(answer[position].shape for _, answer in trials), strict=True))
    names = {tuple(sizes[axis] for sizes, _ in trials): axis for axis in trials[0][0]}
    moves = [len(set(sizes)) > 1 for sizes in seen]
    axes = tuple(names.get(s) if moved else None for s, moved in zip(seen, moves, strict=True))
    shape = tuple(None if moved else n for n, moved in zip(spec.shape, moves, strict=True))
    return replace(spec, shape=shape, axes=axes if any(axes) else ())
