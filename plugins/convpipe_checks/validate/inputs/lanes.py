"""Follow an input's values through a graph, for as long as each step can be undone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from convpipe import Operation, TensorSpec
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.validate.input_plan import EVERY_COLUMN

_WIDEST = 1024
_MOST_LANES = 4096
MOVES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Pad"}
"""They rearrange their first operand."""
KEEPS = {"Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "FakeQuantize"}
ROUNDS = {"Floor", "Ceil", "Round"}
CLIPS = {"Clip", "Min", "Max", "Relu"}
PICKS = {"Gather", "Slice", "StridedSlice", "Split"}
_UNDO: dict[str, Callable[[float], float]] = {
    "Neg": lambda y: -y,
    "Log": math.exp,
    "Exp": math.log,
    "Sqrt": lambda y: y * y,
    "Tanh": math.atanh,
    "Sigmoid": lambda y: math.log(y / (1 - y)),
}
_UNDO_WITH: dict[tuple[str, int], Callable[[float, float], float]] = {
    ("Add", 0): lambda c, y: y - c,
    ("Add", 1): lambda c, y: y - c,
    ("Sub", 0): lambda c, y: y + c,
    ("Sub", 1): lambda c, y: c - y,
    ("Mul", 0): lambda c, y: y / c,
    ("Mul", 1): lambda c, y: y / c,
    ("Div", 0): lambda c, y: y * c,
}
"""By the operation, and the place of the operand that is not the constant `c`."""


@dataclass(frozen=True)
class Lane:
    """The elements of a tensor that come from one column of an input, by the same steps."""

    input: str
    column: int
    steps: tuple[Callable[[float], float], ...] = ()
    clipped: bool = False
    """Whether a step brought other values into range, so that any may be valid."""
    partial: bool = False
    """Whether it may stand for only some of that column's elements."""
    standardised: bool = False
    """Whether a step used a constant of this column's own."""

    def undo(self, value: float) -> float:
        """The input's value that leads to this one. NaN if there is none."""
        try:
            for step in reversed(self.steps):
                value = step(value)
        except (ArithmeticError, ValueError):
            return math.nan
        return value


@dataclass(frozen=True)
class Trail:
    """A tensor whose elements are simple functions of inputs' elements."""

    lanes: tuple[Lane, ...]
    aligned: bool
    """Whether the lanes are the places of the last axis, in order."""
    rank: int | None
    integer: bool
    reshaped: bool = False

    def paired_with(self, constant: Array) -> list[tuple[Lane, float]]:
        """Each lane, with each value of a constant that is broadcast against it."""
        if constant.size == 1:
            value = float(constant.item())
            return [(lane, value) for lane in self.lanes if math.isfinite(value)]
        if self.aligned and constant.shape[-1:] == (len(self.lanes),):
            columns = constant.reshape(-1, len(self.lanes)).T
        else:
            columns = np.broadcast_to(constant.ravel(), (len(self.lanes), constant.size))
        most = _MOST_LANES // len(self.lanes) or 1
        return [
            (lane, float(value))
            for lane, values in zip(self.lanes, columns, strict=True)
            for value in spread_over(np.unique(values[np.isfinite(values)]), most)
        ]


def start(spec: TensorSpec) -> Trail:
    width = spec.shape[-1] if spec.shape and len(spec.shape) > 1 else None
    columns = range(width) if width and width <= _WIDEST else [EVERY_COLUMN]
    return Trail(
        tuple(Lane(spec.name, column) for column in columns),
        aligned=columns[0] != EVERY_COLUMN,
        rank=None if spec.shape is None else len(spec.shape),
        integer=not is_float(spec.dtype),
    )


def follow(
    op: Operation, trails: Mapping[str, Trail], constants: Mapping[str, Array]
) -> list[Trail]:
    """The trail of each output, or none if this operation ends it."""
    if op.kind in ("Concat", "Where"):
        return [_joined(op, trails)] if any(name in trails for name in _joins(op)) else []
    place = next(index for index, name in enumerate(op.inputs) if name in trails)
    trail, others = trails[op.inputs[place]], [n for n in op.inputs if n != op.inputs[place]]
    if (undo := _UNDO_WITH.get((op.kind, place))) and others and others[0] in constants:
        return _stepped(trail, undo, constants[others[0]])
    if op.kind in CLIPS:
        return [_each(trail, lambda lane: replace(lane, clipped=True))]
    if place:
        return []
    if op.kind in _UNDO:
        return [_each(trail, lambda lane: replace(lane, steps=(*lane.steps, _UNDO[op.kind])))]
    if op.kind == "Abs":
        trail = _each(trail, lambda lane: replace(lane, clipped=True))
        mirrored = _each(trail, lambda lane: replace(lane, steps=(*lane.steps, _UNDO["Neg"])))
        return [replace(trail, lanes=(trail.lanes + mirrored.lanes)[:_MOST_LANES], aligned=False)]
    if op.kind == "Cast":
        to = op.attributes["to"]
        return [] if to == "bool" else [replace(trail, integer=not is_float(to))]
    if op.kind in KEEPS | ROUNDS | {"Imputer"}:
        return [trail]
    if op.kind == "Scaler":
        offset, scale = (np.array(op.attributes.get(name, ())) for name in ("offset", "scale"))
        moved = _stepped(trail, _UNDO_WITH["Sub", 0], offset)
        return _stepped(moved[0], _UNDO_WITH["Mul", 0], scale) if moved else []
    if op.kind == "ArrayFeatureExtractor":
        op = op._replace(kind="Gather", attributes={"axis": -1})
    if op.kind in MOVES:
        return [replace(trail, aligned=False, rank=None, reshaped=True)]
    if op.kind in PICKS:
        return _picked(op, trail, [constants.get(name) for name in op.inputs[1:]])
    return []


def _each(trail: Trail, change: Callable[[Lane], Lane]) -> Trail:
    return replace(trail, lanes=tuple(map(change, trail.lanes)))


def _stepped(trail: Trail, undo: Callable[[float, float], float], constant: Array) -> list[Trail]:
    pairs = trail.paired_with(constant)
    aligned = trail.aligned and len(pairs) == len(trail.lanes)
    own = aligned and len({value for _, value in pairs}) > 1
    lanes = tuple(
        replace(lane, steps=(*lane.steps, partial(undo, c)), standardised=lane.standardised or own)
        for lane, c in pairs
    )
    return [replace(trail, lanes=lanes, aligned=aligned)] if lanes else []


def _joins(op: Operation) -> Sequence[str]:
    return op.inputs[1:] if op.kind == "Where" else op.inputs


def _joined(op: Operation, trails: Mapping[str, Trail]) -> Trail:
    parts = [trails[name] for name in _joins(op) if name in trails]
    lanes = tuple(lane for part in parts for lane in part.lanes)[:_MOST_LANES]
    if op.kind == "Where":  # It may put a valid value in place of any other.
        lanes = tuple(replace(lane, clipped=True) for lane in lanes)
        return replace(parts[0], lanes=lanes, aligned=parts[0].aligned and len(parts) == 1)
    whole = len(parts) == len(op.inputs) and all(part.aligned for part in parts)
    aligned = whole and _is_last(op.attributes["axis"], parts[0].rank)
    return replace(parts[0], lanes=lanes, aligned=aligned)


def _is_last(axis: int, rank: int | None) -> bool:
    return axis == -1 or axis + 1 == rank


def _picked(op: Operation, trail: Trail, operands: list[Array | None]) -> list[Trail]:
    """Which columns are left. Where that is unknown, all of them may be."""
    width = len(trail.lanes)
    picks = _places(op, operands, trail.rank, width) if trail.aligned else None
    if picks is None or all(len(places) == width for places in picks):  # Along another axis.
        trail = _each(trail, lambda lane: replace(lane, partial=True))
    if picks is None:
        return [replace(trail, aligned=False, rank=None)] * len(op.outputs)
    drops = op.kind == "Gather" and operands[0] is not None and operands[0].ndim != 1
    drops |= any(op.attributes.get("shrink_axis_mask", ()))
    rank = None if drops else trail.rank
    lanes = [tuple(trail.lanes[place] for place in places) for places in picks]
    return [
        replace(trail, lanes=some or trail.lanes, rank=rank, aligned=bool(some)) for some in lanes
    ]


def _places(
    op: Operation, operands: list[Any], rank: int | None, width: int
) -> list[list[int]] | None:
    """For each output, the places of the last axis that it keeps."""
    every, given = np.arange(width), op.attributes
    if rank is None or any(n and o is None for n, o in zip(op.inputs[1:], operands, strict=True)):
        return None
    if op.kind in ("Gather", "Split") and not _is_last(given.get("axis", 0), rank):
        return [every.tolist()] * len(op.outputs)
    if op.kind == "Gather":
        return [every.take(operands[0].ravel(), mode="wrap").tolist()]
    if op.kind == "Split":
        sizes = np.array(operands[0] if operands else given.get("split", ()), int)
        sizes[sizes < 0] = width - sizes[sizes >= 0].sum()
        parts = np.array_split(every, np.cumsum(sizes)[:-1] if sizes.size else len(op.outputs))
        return [part.tolist() for part in parts]
    if op.kind == "StridedSlice":
        return _strided(op, operands, rank, every)
    stored = [given.get(name) for name in ("starts", "ends", "axes", "steps")]
    arguments: list[Any] = [*operands, None, None][:4] if operands else stored
    starts, ends, axes, steps = arguments
    for index, axis in enumerate(range(len(starts)) if axes is None else axes):
        if _is_last(axis, rank):
            step = None if steps is None else np.take(steps, index, mode="wrap")
            every = every[starts[index] : ends[index] : step]
    return [every.tolist()]


def _strided(op: Operation, operands: list[Any], rank: int, every: Array) -> list[list[int]] | None:
    last = len(operands[0]) - 1

    def marked(mask: str) -> bool:
        return bool(op.attributes[f"{mask}_mask"][last : last + 1] == [1])

    if any(op.attributes["new_axis_mask"]):
        return None
    if marked("ellipsis") or (last + 1 < rank and not any(op.attributes["ellipsis_mask"])):
        return [every.tolist()]
    if marked("shrink_axis"):
        return [[int(every.take(operands[0][last], mode="wrap"))]]
    begin, end = (None if marked(n) else operands[i][last] for i, n in enumerate(("begin", "end")))
    return [every[begin : end : operands[2][last] if operands[2:] else None].tolist()]


def spread_over(values: Array, most: int) -> Array:
    return values.take(np.linspace(0, len(values) - 1, min(most, len(values))).astype(int))
