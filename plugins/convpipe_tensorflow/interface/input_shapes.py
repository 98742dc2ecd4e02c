"""Work out an input's rank, channels and range of values from the operations that take it."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from convpipe import Shape, TensorSpec
from convpipe_tensorflow.graph.analysis import Shapes, declared_shape
from convpipe_tensorflow.graph.graph import VARIABLES, Graph, Node, data_inputs, short

KEEPS_SHAPE = {
    *("Identity", "Cast", "StopGradient", "Snapshot", "CheckNumerics", "Enter", "Switch", "Merge"),
    *("Abs", "Neg", "Exp", "Log", "Log1p", "Sqrt", "Rsqrt", "Square", "Floor", "Round", "Sign"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Softplus", "ClipByValue"),
    *("BiasAdd", "ReverseV2", "ReverseSequence", "EnsureShape", "Softmax"),
}
BROADCASTS = {"Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "Maximum", "Minimum", "Pow"}
_CONVOLUTIONS = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5}
_IMAGE_OPS = ("MaxPool", "AvgPool", "FusedBatchNorm", "LRN", "DepthToSpace", "SpaceToDepth")
_GATHERS = ("Gather", "GatherV2", "ResourceGather")

_KEEPS_VALUES = {
    *((op, 0) for op in ("Identity", "Cast", "Reshape", "ExpandDims", "Squeeze", "Transpose")),
    ("SelectV2", 2),  # Keras 3 counts a negative index from the end.
}

Guess = tuple[Shape, Node]
"""A shape, and the node that shows it."""


class InputConstraints:
    """What the consumers of each tensor demand of it."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.shapes, self.consumers = graph, Shapes(graph), graph.consumers()
        self._known: dict[str, Guess | None] = {}

    def shape(self, tensor: str, depth: int = 0) -> Guess | None:
        if tensor not in self._known and depth < 100:
            self._known[tensor] = None
            guesses = [self._by(node, at, depth + 1) for node, at in self.consumers[tensor]]
            self._known[tensor] = max(filter(None, guesses), key=self._strength, default=None)
        return self._known.get(tensor)

    def bounded(self, inputs: Iterable[TensorSpec]) -> tuple[TensorSpec, ...]:
        return tuple(replace(s, bounds=self.bounds(self.graph.feeds[s.name])) for s in inputs)

    def bounds(self, tensor: str, depth: int = 0) -> tuple[int, int] | None:
        """The valid values of a tensor that is used as an index."""
        found = []
        for node, position in self.consumers[tensor] if depth < 20 else []:
            if node.op in _GATHERS and position == 1:
                axis = self._constant(node.input[2]) if node.op == "GatherV2" else 0
                table = self._weight(node.input[0])
                found += [(0, rows - 1)] if table and axis == 0 and (rows := table[0]) else []
            elif node.op == "OneHot" and position == 0 and (n := self._constant(node.input[1])):
                found.append((0, n - 1))
            elif (node.op, position) in _KEEPS_VALUES:
                found += filter(None, [self.bounds(node.name, depth + 1)])
        return min(found, default=None)

    def _strength(self, guess: Guess) -> tuple[bool, int]:
        """A Reshape takes any shape with enough elements, so it yields to real demands."""
        return guess[1].op != "Reshape", sum(size is not None for size in guess[0])

    def _by(self, node: Node, position: int, depth: int) -> Guess | None:
        op = node.op
        if op in _CONVOLUTIONS and position == 0:
            kernel = self._weight(node.input[1])
            return _channels(node, _CONVOLUTIONS[op], kernel[-2] if kernel else None), node
        if op.startswith((*_IMAGE_OPS, "Resize")) and position == 0:
            after = self.shape(node.name, depth)
            same = after and len(after[0]) == 4 and "Depth" not in op and not _is_first(node)
            size = after[0][-1] if after and same else None
            return _channels(node, 5 if "3D" in op else 4, size), node
        if op == "MatMul" and position == 0:
            other = self._weight(node.input[1])
            inner = other[int(node.attr["transpose_b"].b)] if other else None
            return ((inner, None) if node.attr["transpose_a"].b else (None, inner)), node
        if op == "Reshape" and position == 0:
            target = self.shapes[node.name]
            if target and None not in target[1:] and target[1:]:
                return (target[0], math.prod(size or 0 for size in target[1:])), node
            return None
        return self._through(node, position, depth)

    def _through(self, node: Node, position: int, depth: int) -> Guess | None:
        """What a node's own consumers demand, traced back to its input."""
        op = node.op
        second = self._constant(node.input[1]) if len(data_inputs(node)) > 1 else None
        after = self.shape(node.name, depth)
        if op == "Switch" and position == 0:
            return after or self.shape(f"{node.name}:1", depth)
        if op == "IdentityN":
            return self.shape(short(f"{node.name}:{position}"), depth)
        if op in KEEPS_SHAPE and (position == 0 or op == "Merge"):
            return after
        if op in BROADCASTS:
            return after if self._is_main_operand(node, position) else None
        if op == "Transpose" and second == [1, 0, 2] and (steps := self._as_steps(node)):
            return steps
        if op == "Transpose" and position == 0 and second is not None:
            sizes = after[0] if after and len(after[0]) == len(second) else (None,) * len(second)
            return tuple(sizes[second.index(axis)] for axis in range(len(second))), node
        if op in ("Pad", "PadV2", "MirrorPad") and position == 0 and second is not None:
            sizes = after[0] if after and len(after[0]) == len(second) else (None,) * len(second)
            return tuple(None if any(p) else n for n, p in zip(sizes, second, strict=True)), node
        if op in _GATHERS and position == 1:
            rank = len(after[0]) - len(self._weight(node.input[0]) or (0, 0)) + 1 if after else 2
            return (None,) * max(rank, 1), node
        if after and op == "ExpandDims" and position == 0 and isinstance(second, int):
            return tuple(n for i, n in enumerate(after[0]) if i != second % len(after[0])), after[1]
        if after and op == "StridedSlice" and position == 0 and isinstance(second, list):
            is_dense = self._constant(node.input[3]) == [1] * len(second)
            sliced = _before_slicing(node, len(second), after[0]) if is_dense else None
            return (sliced, after[1]) if sliced else None
        if after and op == "Unpack" and 0 <= (axis := node.attr["axis"].i) <= len(after[0]):
            return (*after[0][:axis], node.attr["num"].i, *after[0][axis:]), after[1]
        if after and op == "ConcatV2" and position < len(data_inputs(node)) - 1:
            return self._part_of(node, position, after[0]), after[1]
        if after and op in ("Slice", "SpaceToBatchND", "OneHot"):
            rank = len(after[0]) - (op == "OneHot")
            return ((None,) * rank, after[1]) if position == 0 else None
        return None

    def _as_steps(self, transpose: Node) -> Guess | None:
        """An unrolled network takes its batch time first, as rows, and splits those into steps."""
        rows = next((n for n, _ in self.consumers[transpose.name] if n.op == "Reshape"), None)
        shape = self.shapes[rows.name] if rows else None
        node = rows if shape and len(shape) == 2 else None
        while node and shape:
            if node.op == "Split" and self._constant(node.input[0]) == 0:
                return (None, node.attr["num_split"].i, shape[1]), node
            keeps_rows = (*KEEPS_SHAPE - {"Merge"}, *BROADCASTS, "MatMul", "Split")
            node = next((n for n, _ in self.consumers[node.name] if n.op in keeps_rows), None)
        return None

    def _part_of(self, concat: Node, position: int, whole: Shape) -> Shape:
        """A part has the size that the others leave, if that can be shared in only one way."""
        *parts, last = data_inputs(concat)
        sizes: list[int | None] = [None] * len(whole)
        axis = self._constant(last)
        if isinstance(axis, int) and -len(whole) <= axis < len(whole) and (total := whole[axis]):
            shapes = [self.shapes[part] for part in parts]
            known = [
                shape[axis] if shape and len(shape) == len(whole) else None for shape in shapes
            ]
            rest, sharers = total - sum(filter(None, known)), known.count(None)
            if known[position] is None and rest > 0 and sharers in (1, rest):
                sizes[axis] = rest // sharers
        return tuple(sizes)

    def _is_main_operand(self, node: Node, position: int) -> bool:
        """Whether it has the result's shape. A second factor or a divisor may be a scalar."""
        other = self.graph[self._origin(node.input[1 - position])]
        is_stored = other.op in ("Const", *VARIABLES)
        return is_stored or position == 0 or node.op in ("Add", "AddV2", "Sub")

    def _origin(self, tensor: str) -> str:
        return self.graph.behind(tensor, "Identity", "ReadVariableOp", "Enter")

    def _weight(self, tensor: str) -> Shape | None:
        origin = self.graph[self._origin(tensor)]
        if origin.op == "VarHandleOp":
            return tuple(declared_shape(origin).as_list())
        return self.shapes[tensor]

    def _constant(self, tensor: str) -> Any:
        node = self.graph[self._origin(tensor)]
        if node.op != "Const" or declared_shape(node).num_elements() > 16:
            return None
        return tf.make_ndarray(node.attr["value"].tensor).tolist()


def _before_slicing(node: Node, count: int, result: Shape) -> Shape | None:
    """The rank that a slice of `count` axes takes, and the sizes of those that it leaves whole."""
    if node.attr["ellipsis_mask"].i or node.attr["new_axis_mask"].i:
        return None
    whole, dropped = (
        node.attr["begin_mask"].i & node.attr["end_mask"].i,
        node.attr["shrink_axis_mask"].i,
    )
    sizes = list(result)
    for axis in range(count):
        if dropped & (1 << axis):
            sizes.insert(axis, None)
        elif axis >= len(sizes):
            return None
        elif not whole & (1 << axis):
            sizes[axis] = None
    return tuple(sizes)


def _is_first(node: Node) -> bool:
    return "data_format" in node.attr and bool(node.attr["data_format"].s.startswith(b"NC"))


def _channels(node: Node, rank: int, size: int | None) -> Shape:
    spatial = (None,) * (rank - 2)
    return (None, size, *spatial) if _is_first(node) else (None, *spatial, size)
