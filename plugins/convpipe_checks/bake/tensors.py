"""Write a graph of plain operations as Python arithmetic."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from convpipe import Graph, Operation

PREFIX = "preprocessing/"
Operand: TypeAlias = "Tensor | float"


@dataclass
class Builder:
    """Collects the operations, in the order in which they are written."""

    operations: list[Operation] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)

    def constant(self, value: Any, dtype: str = "int64") -> "Tensor":
        name = f"{PREFIX}constant_{len(self.constants)}"
        self.constants[name] = np.array(value, dtype)
        return Tensor(self, name, dtype)

    def make(self, kind: str, *inputs: "Tensor", dtype: str, **attributes: Any) -> "Tensor":
        name = f"{PREFIX}{kind}_{len(self.operations)}"
        self.operations.append(Operation(kind, [x.name for x in inputs], [name], attributes))
        return Tensor(self, name, dtype)

    def sizes(self, *sizes: "Tensor | int") -> "Tensor":
        """A size is a number, or a vector of one element."""
        if all(isinstance(size, int) for size in sizes):
            return self.constant(sizes)
        parts = (self.constant([size]) if isinstance(size, int) else size for size in sizes)
        return self.make("Concat", *parts, dtype="int64", axis=0)

    def graph(self, result: "Tensor", name: str) -> Graph:
        """What `result` needs, with that under `name`."""
        needed, kept = {result.name}, []
        for operation in reversed(self.operations):
            if operation.outputs[0] in needed:
                needed.update(operation.inputs)
                kept.append(operation)
        constants = {name: value for name, value in self.constants.items() if name in needed}
        return Graph([*reversed(kept[1:]), kept[0]._replace(outputs=[name])], constants)


@dataclass(frozen=True)
class Tensor:
    builder: Builder
    name: str
    dtype: str

    def apply(self, kind: str, *others: Operand, **attributes: Any) -> "Tensor":
        """An operation whose result has this tensor's type."""
        operands = map(self._like, others)
        return self.builder.make(kind, self, *operands, dtype=self.dtype, **attributes)

    def cast(self, dtype: str) -> "Tensor":
        if dtype == self.dtype:
            return self
        return self.builder.make("Cast", self, dtype=dtype, to=dtype)

    def is_below(self, other: Operand) -> "Tensor":
        """As 1.0 or 0.0."""
        return self.builder.make("Less", self, self._like(other), dtype="bool").cast("float32")

    def size(self, axis: int) -> "Tensor":
        shape = self.builder.make("Shape", self, dtype="int64")
        return shape.apply("Gather", self.builder.constant([axis]), axis=0)

    def count_up(self) -> "Tensor":
        """From 0 to below this size."""
        zero, one = self.builder.constant(0), self.builder.constant(1)
        return self.builder.make("Range", zero, self.reshape(), one, dtype="int64")

    def reshape(self, *sizes: "Tensor | int") -> "Tensor":
        return self.apply("Reshape", self.builder.sizes(*sizes))

    def transpose(self, *order: int) -> "Tensor":
        return self.apply("Transpose", perm=order)

    def between(self, start: "Tensor | int", stop: "Tensor | int", axis: int) -> "Tensor":
        return self.apply("Slice", *map(self.builder.sizes, (start, stop, axis, 1)))

    def sum(self, axis: int) -> "Tensor":
        """The axis stays, with a size of 1."""
        return self.apply("ReduceSum", self.builder.sizes(axis))

    def __add__(self, other: Operand) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self.apply("Mul", other)

    def __floordiv__(self, other: Operand) -> "Tensor":
        """Of whole numbers that are not negative. For others, the runtimes round differently."""
        return self.apply("Div", other)

    def __rtruediv__(self, other: float) -> "Tensor":
        return self._like(other).apply("Div", self)

    def _like(self, other: Operand) -> "Tensor":
        return other if isinstance(other, Tensor) else self.builder.constant(other, self.dtype)
