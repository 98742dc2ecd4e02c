"""Sampling a volume at the points of a grid."""

import itertools
from typing import Any

import torch

_MODES = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")


def grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Any:
    """A weighted sum of one gather for each corner around a point."""
    if input.dim() != 5:
        return NotImplemented
    points, voxels = grid.flatten(1, 3).unsqueeze(1), input.flatten(2)
    sizes = [input.size(axis) for axis in (2, 3, 4)]
    neighbours = [
        _neighbours(_position(points[..., 2 - i], size, padding_mode, align_corners), size, mode)
        for i, size in enumerate(sizes)
    ]
    corners = []
    for (z, z_weight), (y, y_weight), (x, x_weight) in itertools.product(*neighbours):
        index = ((z * sizes[1] + y) * sizes[2] + x).expand(-1, input.size(1), -1)
        corners.append(voxels.gather(2, index) * (z_weight * y_weight * x_weight))
    return sum(corners[1:], corners[0]).reshape(*input.shape[:2], *grid.shape[1:4])


def grid_sampler(input: Any, grid: Any, mode: int, padding: int, align_corners: bool) -> Any:
    """`grid_sample` as a captured graph calls it."""
    return grid_sample(input, grid, _MODES[mode], _PADDINGS[padding], align_corners)


def affine_grid(theta: Any, size: Any, align_corners: bool | None = None) -> Any:
    """Each axis's coordinates times its column of `theta`, summed by broadcasting."""
    rank = len(size) - 2
    columns = theta.reshape(-1, *[1] * rank, rank, rank + 1)
    grid = columns[..., rank]
    for axis in range(rank):
        steps = torch.arange(size[2 + axis]).to(theta.dtype)
        last = steps[-1:]
        coordinates = (2 * steps - last) / (last.clamp(min=1) if align_corners else last + 1)
        grid = grid + coordinates.reshape(-1, *[1] * (rank - axis)) * columns[..., rank - 1 - axis]
    return grid


def _position(coordinate: Any, size: Any, padding: str, align_corners: bool | None) -> Any:
    """From -1 and 1 at the edges to a place in voxels."""
    last = coordinate.new_ones(1) * (size - 1)
    low, span = (0.0, last) if align_corners else (-0.5, last + 1)
    position = (coordinate + 1) * span / 2 + low
    if padding == "reflection":
        period, distance = 2 * span.clamp(min=1), (position - low).abs()
        distance = distance - (distance / period).floor() * period
        position = torch.minimum(distance, period - distance) + low
    return position if padding == "zeros" else torch.minimum(position.clamp(min=0), last)


def _neighbours(position: Any, size: Any, mode: str) -> list[tuple[Any, Any]]:
    """The index and the weight of each voxel that counts. One outside the volume weighs nothing."""
    if mode == "nearest":
        weighted = [(position.round(), torch.ones_like(position))]
    else:
        below = position.floor()
        weighted = [(below, below + 1 - position), (below + 1, position - below)]
    last = position.new_ones(1) * (size - 1)
    found = []
    for index, weight in weighted:
        inside = torch.minimum(index.clamp(min=0), last)
        found.append((inside.long(), weight * (inside == index).to(weight.dtype)))
    return found
