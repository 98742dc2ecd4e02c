"""Adaptive pooling for inputs of any size. Converters fix its windows to those of one size."""

from collections.abc import Iterator
from typing import Any

import torch


def average(input: Any, output_size: Any, *, rank: int) -> Any:
    """For each axis, a product with a matrix that says which positions lie in which window."""
    if _is_global(output_size):
        return NotImplemented
    for axis, count in _pooled_axes(output_size, rank):
        size = input.size(axis)
        position, window = torch.arange(size).unsqueeze(1), torch.arange(count)
        inside = (window * size < (position + 1) * count) & (position * count < (window + 1) * size)
        weights = inside.to(input.dtype)
        input = (input.transpose(axis, -1) @ (weights / weights.sum(0))).transpose(axis, -1)
    return input


def area_resize(
    input: Any, size: Any = None, scale_factor: Any = None, mode: str = "nearest", **unused: Any
) -> Any:
    """`interpolate` pools adaptively in this mode."""
    if mode != "area" or size is None:
        return NotImplemented
    return average(input, size, rank=input.dim() - 2)


def maximum(input: Any, output_size: Any, return_indices: bool = False, *, rank: int) -> Any:
    if _is_global(output_size):
        return input.amax(tuple(range(-rank, 0)), keepdim=True)
    for axis, count in _pooled_axes(output_size, rank):
        input = _windows(input, axis, count).amax(-1).transpose(axis, -1)
    return input


def maximum_with_indices(
    input: Any, output_size: Any, return_indices: bool = True, *, rank: int
) -> Any:
    places = torch.ones_like(input, dtype=torch.int64).flatten(-rank).cumsum(-1) - 1
    places = places.reshape(input.shape)
    for axis, count in _pooled_axes(output_size, rank):
        windows = _windows(input, axis, count)
        best = windows.argmax(-1, keepdim=True)
        input = windows.gather(-1, best).squeeze(-1).transpose(axis, -1)
        places = _windows(places, axis, count).gather(-1, best).squeeze(-1).transpose(axis, -1)
    return input, places


def _windows(tensor: Any, axis: int, count: Any) -> Any:
    """The axis swapped to the end, and cut into windows. A short one repeats its last value."""
    size, window = tensor.size(axis), torch.arange(count).unsqueeze(1)
    first, last = window * size // count, ((window + 1) * size - 1) // count
    positions = torch.minimum(first + torch.arange(size // count + 2), last)
    return tensor.transpose(axis, -1)[..., positions]


def _pooled_axes(output_size: Any, rank: int) -> Iterator[tuple[int, Any]]:
    """The last axis first, so that the first of equal values wins, as it does in torch."""
    counts = output_size if isinstance(output_size, list | tuple) else [output_size] * rank
    return ((axis, counts[axis]) for axis in range(-1, -rank - 1, -1) if counts[axis] is not None)


def _is_global(output_size: Any) -> bool:
    counts = output_size if isinstance(output_size, list | tuple) else [output_size]
    return all(type(count) is int and count == 1 for count in counts)
