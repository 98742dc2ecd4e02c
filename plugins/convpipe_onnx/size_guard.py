"""Nodes that make a model raise an error for sizes outside its signature's conditions.

Each condition makes a row of one element if it is met, and of two if not, and reshapes that to a
scalar. The outputs' shapes are multiplied by the scalar, so no optimiser drops the nodes.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from convpipe import SizeCondition
from convpipe_onnx import protos

_PREFIX = "size_guard/"
_UNGUARDED = "unguarded/"
"""An output's name before the guard. The OpenVINO plugin looks for it too."""
_PLAIN = {"+": "Add", "-": "Sub", "*": "Mul", "<": "Less", "==": "Equal", "and": "And", "or": "Or"}


def conditions_of(proto: Any) -> tuple[SizeCondition, ...]:
    stored = {entry.key: entry.value for entry in proto.metadata_props}
    return SizeCondition.from_json(stored.get(SizeCondition.METADATA_KEY, "[]"))


def add(proto: Any, conditions: Sequence[SizeCondition]) -> None:
    """Guard the model with these conditions, in place of any that it had."""
    remove(proto)
    if not conditions:
        return
    graph, nodes = proto.graph, _Nodes()
    one = functools.reduce(functools.partial(nodes.make, "Mul"), map(nodes.one_if_met, conditions))
    inputs = {value.name for value in graph.input}
    for name, value in {v.name: v for v in graph.output if v.name not in inputs}.items():
        _rename(graph, name, inner := _UNGUARDED + name)
        if all(known.name != inner for known in graph.value_info):
            graph.value_info.add(name=inner, type=value.type)
        nodes.make("Reshape", inner, nodes.make("Mul", nodes.make("Shape", inner), one), out=name)
    graph.node.extend(nodes.made)
    proto.metadata_props.add(
        key=SizeCondition.METADATA_KEY, value=SizeCondition.to_json(conditions)
    )


def remove(proto: Any) -> None:
    """Take the guard out, so that a rewrite or a quantiser sees the model alone."""
    graph = proto.graph
    _drop(proto.metadata_props, lambda entry: entry.key == SizeCondition.METADATA_KEY)
    own = [node for node in graph.node if node.name.startswith(_PREFIX)]
    ends = {n.input[0]: n.output[0] for n in own if not n.output[0].startswith(_PREFIX)}
    _drop(graph.node, lambda node: node.name.startswith(_PREFIX))
    for items in (graph.value_info, graph.initializer):
        _drop(items, lambda item: item.name.startswith(_PREFIX))
    _drop(graph.value_info, lambda value: value.name in ends)
    for inner, name in ends.items():
        _rename(graph, inner, name)


class _Nodes:
    """Builds arithmetic on sizes, from the few integer operations that opset 9 has."""

    def __init__(self) -> None:
        self.made: list[Any] = []
        self._zero_divisors: list[str] = []

    def make(self, kind: str, *inputs: str, title: str = "", out: str = "", **options: Any) -> str:
        name = f"{_PREFIX}{len(self.made)}"
        full = f"{name}: {title}" if title else name
        self.made.append(onnx.helper.make_node(kind, inputs, [out or name], full, **options))
        return out or name

    def constant(self, value: int | list[int]) -> str:
        return self.make("Constant", value=onnx.numpy_helper.from_array(np.array(value, np.int64)))

    def as_number(self, truth: str) -> str:
        return self.make("Cast", truth, to=onnx.TensorProto.INT64)

    def one_if_met(self, condition: SizeCondition) -> str:
        truth = condition.fold(self._size, self.constant, self._apply)
        while self._zero_divisors:
            truth = self.make("And", truth, self.make("Not", self._zero_divisors.pop()))
        length = self.make("Sub", self.constant([2]), self.as_number(truth))
        row = self.make("Expand", self.constant([1]), length)
        return self.make("Reshape", row, self.constant([]), title=f"this model needs {condition}")

    def _size(self, name: str, axis: int) -> str:
        return self.make("Gather", self.make("Shape", name), self.constant(axis))

    def _apply(self, symbol: str, a: str, b: str) -> str:
        make, apply = self.make, self._apply
        match symbol:
            case ">":
                return apply("<", b, a)
            case "<=" | ">=" | "!=":
                return make("Not", apply({"<=": ">", ">=": "<", "!=": "=="}[symbol], a, b))
            case "min" | "max":
                takes_a = self.as_number(apply("<" if symbol == "min" else ">", a, b))
                return make("Add", b, make("Mul", takes_a, make("Sub", a, b)))
            case "%":
                return make("Sub", a, make("Mul", b, apply("//", a, b)))
            case "//":  # Div rounds towards zero, and a divisor of zero can end the process.
                self._zero_divisors.append(is_zero := apply("==", b, self.constant(0)))
                quotient = make("Div", a, b := make("Add", b, self.as_number(is_zero)))
                rest = make("Sub", a, make("Mul", quotient, b))
                rounded_up = apply("<", make("Mul", rest, b), self.constant(0))
                return make("Sub", quotient, self.as_number(rounded_up))
        return make(_PLAIN[symbol], a, b)


def _rename(graph: Any, old: str, new: str) -> None:
    """Everywhere but among the model's own outputs."""
    for part in protos.graphs(graph):
        for item in (*part.initializer, *part.value_info, *(() if part is graph else part.output)):
            if item.name == old:
                item.name = new
        for names in (side for node in part.node for side in (node.input, node.output)):
            if old in names:
                names[:] = [new if name == old else name for name in names]


def _drop(items: Any, is_unwanted: Any) -> None:
    for index in reversed([i for i, item in enumerate(items) if is_unwanted(item)]):
        del items[index]
