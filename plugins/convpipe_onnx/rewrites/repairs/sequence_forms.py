"""Three ways to hold a sequence in plain tensors. The packed one serves for every sequence."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from convpipe import UnsupportedError
from convpipe_onnx.rewrites.editing import INT64, Value, constant, moved, op, rank, scalar, size

MAX_RANK = 8


@dataclass(frozen=True)
class Packed:
    """The items may differ in shape, and their number may be known only at run time."""

    values: Value
    """Those of all the items, in one vector."""
    shapes: Value
    """A row for each item, filled up to MAX_RANK with ones."""
    item_rank: int | None

    def packed(self) -> "Packed":
        return self

    def length(self) -> Value:
        return scalar(size(self.shapes, 0))

    def at(self, position: Value) -> Value:
        place = op.Reshape(position, [1])
        counts = op.ReduceProd(self.shapes, [1], keepdims=0)
        end = op.Gather(op.CumSum(counts, 0), place)
        values = op.Slice(self.values, end - op.Gather(counts, place), end)
        shape = op.Gather(self.shapes, scalar(position))
        return op.Reshape(values, op.Slice(shape, [0], [self._rank()]), allowzero=1)

    def spliced(self, position: Value, removed: int, added: "Packed") -> "Packed":
        place = op.Reshape(op.Cast(position, to=INT64), [1])
        place = op.Where(op.Less(place, 0), place + self.length(), place)
        counts = op.ReduceProd(self.shapes, [1], keepdims=0)
        starts = op.CumSum(op.Concat([0], counts, axis=0), 0)

        def splice(whole: Value, start: Value, end: Value, middle: Value) -> Value:
            before, after = op.Slice(whole, [0], start), op.Slice(whole, end, size(whole, 0))
            return op.Concat(before, middle, after, axis=0)

        start, end = op.Gather(starts, place), op.Gather(starts, place + removed)
        values = splice(self.values, start, end, added.values)
        shapes = splice(self.shapes, place, place + removed, added.shapes)
        return Packed(values, shapes, known_rank(self, added))

    def followed_by(self, other: "Packed") -> "Packed":
        values = op.Concat(self.values, other.values, axis=0)
        return Packed(values, op.Concat(self.shapes, other.shapes, axis=0), known_rank(self, other))

    def joined(self, axis: int, *, is_new_axis: bool) -> Value:
        axes, first = self._rank(), op.Gather(self.shapes, 0)
        if is_new_axis:
            shape = op.Concat(size(self.shapes, 0), op.Slice(first, [0], [axes]), axis=0)
            return moved(op.Reshape(self.values, shape, allowzero=1), axes + 1, 0, axis)
        axis %= axes
        total = op.ReduceSum(op.Gather(self.shapes, axis, axis=1))
        before, after = op.Slice(first, [0], [axis]), op.Slice(first, [axis + 1], [axes])
        values = op.Gather(self.rows(axis), self.row_order(axis)) if axis else self.values
        return op.Reshape(values, op.Concat(before, total, after, axis=0), allowzero=1)

    def rows(self, axis: int) -> Value:
        """The values, with a row for each step along this axis of an item."""
        width = op.ReduceProd(op.Slice(op.Gather(self.shapes, 0), [axis + 1], [MAX_RANK]))
        return op.Reshape(self.values, op.Concat([-1], width, axis=0))

    def row_order(self, axis: int) -> Value:
        """Which of `rows` comes where, when the items are joined along this axis."""
        blocks = op.ReduceProd(op.Slice(op.Gather(self.shapes, 0), [0], [axis]), keepdims=0)
        lengths = op.Gather(self.shapes, axis, axis=1)
        ends = op.CumSum(lengths, 0)
        steps = op.Range(0, op.Gather(ends, -1), 1)
        is_past = op.GreaterOrEqual(op.Unsqueeze(steps, [1]), ends)
        items = op.ReduceSum(op.Cast(is_past, to=INT64), [1], keepdims=0)
        starts, block = op.Gather(ends - lengths, items), op.Unsqueeze(op.Range(0, blocks, 1), [1])
        order = starts * blocks + block * op.Gather(lengths, items) + steps - starts
        return op.Reshape(order, [-1])

    def _rank(self) -> int:
        if self.item_rank is None:
            raise UnsupportedError("The rank of a sequence's items is not known.")
        return self.item_rank


@dataclass(frozen=True)
class Listed:
    """Each item is a value of the graph."""

    items: tuple[Value, ...]
    dtype: Any

    def packed(self) -> Packed:
        if not self.items:
            # OpenVINO cannot start a Loop from an empty constant.
            values, shapes = np.zeros(1, self.dtype.numpy()), np.zeros((1, MAX_RANK), "int64")
            return Packed(op.Slice(values, [0], [0]), op.Slice(shapes, [0], [0]), None)
        return Packed(
            op.Concat(*(op.Reshape(item, [-1]) for item in self.items), axis=0),
            op.Concat(*(_shape_row(op.Shape(item)) for item in self.items), axis=0),
            next((rank(item) for item in self.items if item.shape is not None), None),
        )

    def length(self) -> Value:
        return op.Identity(len(self.items))

    def at(self, position: Value) -> Value:
        place = constant(position)
        return self.packed().at(position) if place is None else self.items[place.item()]

    def joined(self, axis: int, *, is_new_axis: bool) -> Value:
        items = (op.Unsqueeze(item, [axis]) if is_new_axis else item for item in self.items)
        return op.Concat(*items, axis=axis)


@dataclass(frozen=True)
class Split:
    """The items are the parts of one tensor."""

    whole: Value
    axis: int
    split: Value | None
    keeps_axis: bool

    def packed(self) -> Packed:
        if (axes := rank(self.whole)) is None:
            raise UnsupportedError("The rank of a split tensor is not known.")
        axis, lengths = self.axis % axes, op.Unsqueeze(self._lengths(), [1])
        kept = [other for other in range(axes) if self.keeps_axis or other != axis]
        row = _shape_row(op.Gather(op.Shape(self.whole), kept))
        is_cut = np.arange(MAX_RANK) == (axis if self.keeps_axis else -1)
        shapes = op.Where(is_cut, lengths, row)
        if self.split is None:
            return Packed(op.Reshape(moved(self.whole, axes, axis, 0), [-1]), shapes, len(kept))
        unordered = Packed(op.Reshape(self.whole, [-1]), shapes, axes)
        rows, order = unordered.rows(axis), op.Unsqueeze(unordered.row_order(axis), [1])
        return replace(unordered, values=op.Reshape(op.ScatterND(rows, order, rows), [-1]))

    def length(self) -> Value:
        return scalar(
            size(self.whole, self.axis) if self.split is None else size(self._lengths(), 0)
        )

    def at(self, position: Value) -> Value:
        place = op.Reshape(position, [1])
        if self.split is None:
            return op.Gather(
                self.whole, place if self.keeps_axis else scalar(place), axis=self.axis
            )
        lengths = self._lengths()
        end = op.Gather(op.CumSum(lengths, 0), place)
        return op.Slice(self.whole, end - op.Gather(lengths, place), end, [self.axis])

    def joined(self, axis: int, *, is_new_axis: bool) -> Value:
        return self.packed().joined(axis, is_new_axis=is_new_axis)

    def _lengths(self) -> Value:
        if self.split is not None and rank(self.split) != 0:
            return op.Cast(self.split, to=INT64)
        step = 1 if self.split is None else op.Cast(self.split, to=INT64)
        total = scalar(size(self.whole, self.axis))
        return op.Min(total - op.Range(0, total, step), step)


Form: TypeAlias = Packed | Listed | Split


def known_rank(*forms: Packed) -> int | None:
    return next((form.item_rank for form in forms if form.item_rank is not None), None)


def _shape_row(shape: Value) -> Value:
    filled = op.Slice(op.Concat(shape, [1] * MAX_RANK, axis=0), [0], [MAX_RANK])
    return op.Reshape(filled, [1, MAX_RANK])
