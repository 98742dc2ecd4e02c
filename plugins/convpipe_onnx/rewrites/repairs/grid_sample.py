"""GridSample of a volume, or of any rank but an image's, as one gather for each corner."""

import functools
import itertools

from convpipe_onnx.rewrites.editing import INT64, Node, Value, attribute, op, rank, size


def as_gathers(node: Node) -> Value | None:
    volume, grid = node.inputs
    axes = rank(volume) or rank(grid)
    if axes is None or axes == 4 or "cubic" in attribute(node, "mode", "linear"):
        return None
    cells = op.Transpose(op.Reshape(volume, [0, 0, -1]), perm=[0, 2, 1])
    points = op.Reshape(grid, [0, -1, axes - 2])
    lengths = [size(volume, axis) for axis in range(2, axes)]
    # A point lists its coordinates from the last axis to the first.
    places = [op.Gather(points, [n], axis=2) for n in reversed(range(axes - 2))]
    terms = []
    for corner in itertools.product(*map(functools.partial(_taps, node), places, lengths)):
        index, weight = corner[0]
        for (step, share), length in zip(corner[1:], lengths[1:], strict=True):
            index, weight = index * length + step, weight * share
        picked = op.GatherND(cells, index, batch_dims=1)
        terms.append(picked * op.CastLike(weight, volume))
    shape = op.Concat(op.Shape(volume, end=2), op.Shape(grid, start=1, end=-1), axis=0)
    return op.Reshape(op.Transpose(op.Sum(*terms), perm=[0, 2, 1]), shape)


def _taps(node: Node, place: Value, count: Value) -> list[tuple[Value, Value]]:
    """The cells along one axis that a point takes from, each with its weight."""
    length, padding = op.CastLike(count, place), attribute(node, "padding_mode", "zeros")
    low, span = (0.0, length - 1) if attribute(node, "align_corners") else (-0.5, length)
    offset = (place + 1) / 2 * span
    if padding == "reflection":
        period = op.Max(span * 2, 1)
        offset = op.Abs(offset - op.Round(offset / period) * period)
    position = offset + low
    if padding != "zeros":
        position = op.Min(op.Max(position, 0), length - 1)
    if attribute(node, "mode") == "nearest":
        steps = [(op.Round(position), 1)]
    else:
        below = op.Floor(position)
        steps = [(below, below + 1 - position), (below + 1, position - below)]
    taps = []
    for step, weight in steps:
        inside = op.Min(op.Max(step, 0), length - 1)
        taps.append(
            (op.Cast(inside, to=INT64), op.CastLike(op.Equal(inside, step), place) * weight)
        )
    return taps
