"""Read, edit and write a .tflite file. Tensors go by their index in a subgraph."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from convpipe import Shape

Operator: TypeAlias = Any
ABSENT = -1
"""In the place of an optional input."""

_TYPES = {n: name.lower() for name, n in vars(schema.TensorType).items() if name.isupper()}
_KINDS = {n: name for name, n in vars(schema.BuiltinOperator).items() if name.isupper()}
_LAST_OLD_CODE = 127
_ALIGNMENT = 16


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema asks for an alignment that its Python code does not give."""

    def __init__(self, data: Any) -> None:
        super().__init__()
        self.data = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data

    def Pack(self, builder: Any) -> Any:
        builder.Prep(_ALIGNMENT, 0 if self.data is None else len(self.data))
        return super().Pack(builder)


class Flatbuffer:
    """A whole file."""

    def __init__(self, content: Any) -> None:
        self.content = content

    @classmethod
    def read(cls, file: Path) -> "Flatbuffer":
        return cls(flatbuffer_utils.read_model_from_bytearray(file.read_bytes()))

    @property
    def graphs(self) -> list["Subgraph"]:
        return [Subgraph(self.content, graph) for graph in self.content.subgraphs]

    @property
    def main(self) -> "Subgraph":
        return Subgraph(self.content, self.content.subgraphs[0])

    def to_bytes(self) -> bytes:
        self.content.buffers = [_AlignedBuffer(buffer.data) for buffer in self.content.buffers]
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.content))

    def keep_only(self, first: int) -> None:
        """Make a subgraph the main one. Drop the subgraphs, tensors and weights that it lacks."""
        graphs, kept = self.graphs, [first]
        for index in kept:
            for options, field in (call for op in graphs[index].ops for call in calls_of(op)):
                if (called := getattr(options, field)) not in kept:
                    kept.append(called)
                setattr(options, field, kept.index(called))
        self.content.subgraphs = [graphs[index].table for index in kept]
        self.content.signatureDefs = self.content.metadata = self.content.metadataBuffer = None
        buffers, codes = {0: 0}, dict[int, int]()
        for graph in self.graphs:
            graph.drop_unused_tensors()
            for tensor in graph.tensors:
                tensor.buffer = buffers.setdefault(int(tensor.buffer), len(buffers))
            for op in graph.ops:
                op.opcodeIndex = codes.setdefault(op.opcodeIndex, len(codes))
        self.content.buffers = [self.content.buffers[index] for index in buffers]
        self.content.operatorCodes = [self.content.operatorCodes[index] for index in codes]


class Subgraph:
    """The main graph, or the body of a loop or a branch."""

    def __init__(self, content: Any, table: Any) -> None:
        self.content, self.table = content, table
        for field in ("tensors", "operators", "inputs", "outputs"):
            if getattr(table, field) is None:
                setattr(table, field, [])
        self.tensors: list[Any] = table.tensors
        self.ops: list[Operator] = table.operators
        self.inputs: list[int] = table.inputs
        self.outputs: list[int] = table.outputs
        for op in self.ops:
            op.inputs, op.outputs = op.inputs or [], op.outputs or []

    def kind(self, op: Operator) -> str:
        code = self.content.operatorCodes[op.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return (
            str(code.customCode.decode()) if code.customCode else _KINDS.get(number, f"#{number}")
        )

    def is_custom(self, op: Operator) -> bool:
        return bool(self.content.operatorCodes[op.opcodeIndex].customCode)

    def having(self, *kinds: str) -> list[Operator]:
        return [op for op in self.ops if self.kind(op) in kinds]

    def name(self, index: int) -> str:
        return str((self.tensors[index].name or b"").decode(errors="replace"))

    def dtype(self, index: int) -> str:
        return str(_TYPES[self.tensors[index].type])

    def shape(self, index: int) -> Shape:
        sizes = self.tensors[index].shapeSignature or self.tensors[index].shape or ()
        return tuple(None if size < 0 else int(size) for size in sizes)

    def set_shape(self, index: int, shape: Shape) -> None:
        self.tensors[index].shape = [1 if size is None else size for size in shape]
        self.tensors[index].shapeSignature = [-1 if size is None else size for size in shape]

    def steps(self, index: int) -> tuple[Any, Any] | None:
        """The scale and zero point of a quantised tensor, in a shape that broadcasts to it."""
        found = self.tensors[index].quantization
        if found is None or found.scale is None or "int" not in self.dtype(index):
            return None
        if not (count := len(found.scale)):
            return None
        shape = [1] * len(self.shape(index)) if count > 1 else []
        if shape:
            shape[min(found.quantizedDimension, len(shape) - 1)] = -1
        zero = np.resize(0 if found.zeroPoint is None else found.zeroPoint, count)
        return np.asarray(found.scale, np.float32).reshape(shape), zero.reshape(shape)

    def is_constant(self, index: int) -> bool:
        data = None if index == ABSENT else self.content.buffers[self.tensors[index].buffer].data
        return data is not None and len(data) > 0

    def stored(self, index: int) -> Any:
        """A dense constant of numbers, as the file has it."""
        data = bytes(self.content.buffers[self.tensors[index].buffer].data)
        shape = self.tensors[index].shape or []
        if self.dtype(index) != "int4":
            return np.frombuffer(data, self.dtype(index)).reshape(shape)
        pairs = np.frombuffer(data, np.int8)
        halves = np.stack([(pairs << 4) >> 4, pairs >> 4], axis=1).ravel()
        return halves[: int(np.prod(shape))].reshape(shape)

    def real(self, index: int) -> Any:
        """The numbers that a constant stands for."""
        scale, zero = self.steps(index) or (1, 0)
        return ((self.stored(index).astype(np.float64) - zero) * scale).astype(np.float32)

    def store(self, index: int, values: Any) -> None:
        tensor, buffer = self.tensors[index], schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        tensor.buffer, tensor.sparsity = len(self.content.buffers), None
        tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
        self.content.buffers.append(buffer)
        self.set_shape(index, values.shape)

    def add_tensor(self, name: str, shape: Shape, dtype: str = "float32") -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.type = name.encode(), getattr(schema.TensorType, dtype.upper())
        self.tensors.append(tensor)
        self.set_shape(len(self.tensors) - 1, shape)
        return len(self.tensors) - 1

    def add_like(self, index: int, *, real: bool = False) -> int:
        """A tensor of the same shape and type, or with `real`, of floats if that is quantised."""
        is_widened = real and self.steps(index)
        dtype = "float32" if is_widened else self.dtype(index)
        new = self.add_tensor(self.name(index), self.shape(index), dtype)
        self.tensors[new].quantization = (
            None if real else copy.copy(self.tensors[index].quantization)
        )
        return new

    def add_constant(self, values: Any) -> int:
        self.store(index := self.add_tensor("constant", ()), np.asarray(values))
        return index

    def make(
        self, kind: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None
    ) -> Operator:
        """An operator that is not in the graph yet. A kind that LiteRT lacks is a custom one."""
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, _LAST_OLD_CODE)
        code.customCode = None if hasattr(schema.BuiltinOperator, kind) else kind.encode()
        op.opcodeIndex, op.inputs, op.outputs = (
            len(self.content.operatorCodes),
            [*inputs],
            [*outputs],
        )
        self.content.operatorCodes.append(code)
        if options is not None:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        return op

    def replace(self, op: Operator, *new: Operator) -> None:
        place = next(place for place, other in enumerate(self.ops) if other is op)
        self.ops[place : place + 1] = new

    def redirect(self, old: int, new: int) -> None:
        """Have the operators that read one tensor read another."""
        for op in self.ops:
            op.inputs = [new if index == old else index for index in op.inputs]

    def drop_unused_tensors(self) -> None:
        lists = [self.inputs, self.outputs]
        lists += [one for op in self.ops for one in (op.inputs, op.outputs, op.intermediates or [])]
        used = sorted({index for one in lists for index in one} - {ABSENT})
        places = {ABSENT: ABSENT, **{old: new for new, old in enumerate(used)}}
        self.tensors[:] = [self.tensors[index] for index in used]
        for one in lists:
            one[:] = [places[index] for index in one]

    def name_apart(self, taken: set[str]) -> None:
        """Give each tensor a name that is not taken. Inputs and outputs have the first choice."""
        for index in dict.fromkeys([*self.inputs, *self.outputs, *range(len(self.tensors))]):
            name = self.name(index) or "tensor"
            while name in taken:
                name = f"{name}_{index}"
            taken.add(name)
            self.tensors[index].name = name.encode()


def calls_of(op: Operator) -> Iterator[tuple[Any, str]]:
    """The options and the field in which an operator names each subgraph that it runs."""
    for options in filter(None, (op.builtinOptions, op.builtinOptions2)):
        yield from ((options, field) for field in vars(options) if field.endswith("SubgraphIndex"))
