"""A GraphDef that is easy to walk and to change."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self, TypeAlias

import tensorflow as tf

Node: TypeAlias = Any
GraphDef = tf.compat.v1.GraphDef
NodeDef = tf.compat.v1.NodeDef

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")


def node_of(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def port_of(tensor: str) -> int:
    return int(tensor.partition(":")[2] or 0)


def short(tensor: str) -> str:
    """A tensor's name without `:0`, which is how a Graph spells it throughout."""
    return tensor.removesuffix(":0")


def full(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"


def data_inputs(node: Node) -> list[str]:
    return [name for name in node.input if name[0] != "^"]


def control_inputs(node: Node) -> list[str]:
    return [name for name in node.input if name[0] == "^"]


@cache
def op_def(op: str) -> Any:
    """The definition of an operation, or None if this TensorFlow lacks it."""
    try:
        return tf.Graph().op_def_for_type(op)
    except (tf.errors.NotFoundError, RuntimeError):
        return None


def output_types(node: Node) -> list[tuple[str, int]]:
    """The name of each output's argument, and its dtype's number."""
    found = []
    for argument in op_def(node.op).output_arg if op_def(node.op) else []:
        if argument.type_list_attr:
            types = list(node.attr[argument.type_list_attr].list.type)
        else:
            count = node.attr[argument.number_attr].i if argument.number_attr else 1
            types = [argument.type or node.attr[argument.type_attr].type] * count
        found += [(argument.name, kind) for kind in types]
    return found


def make_node(name: str, op: str, inputs: Iterable[str] = (), **types: int) -> Node:
    node = NodeDef(name=name, op=op, input=inputs)
    for key, kind in types.items():
        node.attr[key].type = kind
    return node


def make_constant(name: str, value: Any, dtype: int) -> Node:
    node = make_node(name, "Const", dtype=dtype)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.as_dtype(dtype)))
    return node


def make_placeholder(name: str, dtype: int, shape: Iterable[int | None] | None) -> Node:
    node = make_node(name, "Placeholder", dtype=dtype)
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return node


@dataclass
class Graph:
    nodes: dict[str, Node]
    functions: dict[str, Any]
    producer: int
    feeds: dict[str, str] = field(default_factory=dict)
    """The placeholder of each input."""
    fetches: dict[str, str] = field(default_factory=dict)
    """The tensor of each output."""

    @classmethod
    def of(cls, proto: Any) -> Self:
        for node in proto.node:
            node.input[:] = map(short, list(node.input))
        functions = {function.signature.name: function for function in proto.library.function}
        return cls({node.name: node for node in proto.node}, functions, proto.versions.producer)

    def copy(self) -> Self:
        """Cheap, since it shares the nodes. That is why they are replaced and never changed."""
        return replace(
            self,
            nodes=dict(self.nodes),
            functions=dict(self.functions),
            feeds=dict(self.feeds),
            fetches=dict(self.fetches),
        )

    def proto(self, into: Any = None) -> Any:
        proto = GraphDef() if into is None else into
        proto.versions.producer = self.producer
        for node in self.nodes.values():
            proto.node.add().CopyFrom(node)
        for function in self.used_functions():
            proto.library.function.add().CopyFrom(function)
        return proto

    def __getitem__(self, tensor: str) -> Node:
        return self.nodes[node_of(tensor)]

    def having(self, *ops: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.op in ops]

    def behind(self, tensor: str, *ops: str) -> str:
        """The tensor that enters a chain of these operations."""
        while self[tensor].op in ops:
            tensor = self[tensor].input[0]
        return tensor

    def dtype(self, tensor: str) -> int:
        """The number of a tensor's dtype, or 0 if that is unknown."""
        types = output_types(self[tensor])
        return types[port_of(tensor)][1] if port_of(tensor) < len(types) else 0

    def value_dtype(self, tensor: str) -> int:
        """The same, but for a variable's handle it is that of the value."""
        node = self[tensor]
        return int(node.attr["dtype"].type) if node.op in VARIABLES else self.dtype(tensor)

    def consumers(self) -> dict[str, list[tuple[Node, int]]]:
        """For each tensor, the nodes that take it and at which position."""
        found = defaultdict(list)
        for node in self.nodes.values():
            for position, tensor in enumerate(node.input):
                found[tensor].append((node, position))
        return found

    def upstream(self, tensors: Iterable[str], *, control: bool = True) -> set[str]:
        """These tensors' nodes, and all that they need."""
        seen, pending = set(), [node_of(tensor) for tensor in tensors]
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                node = self.nodes[name]
                pending += map(node_of, node.input if control else data_inputs(node))
        return seen

    def downstream(self, names: Iterable[str], *, not_through: Iterable[str] = ()) -> set[str]:
        """These nodes, and all that take their data."""
        takers, blocked = defaultdict(list), set(not_through)
        for node in self.nodes.values():
            for tensor in data_inputs(node) if node.op not in blocked else []:
                takers[node_of(tensor)].append(node.name)
        seen, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += takers[name]
        return seen

    def within_control_flow(self) -> set[str]:
        """The nodes inside the loops and branches of TensorFlow 1."""
        starts = (node.name for node in self.having("Switch", "RefSwitch", "Enter", "RefEnter"))
        return self.downstream(starts, not_through=("Merge", "RefMerge", "Exit", "RefExit"))

    def only(self, tensors: Iterable[str], *, control: bool = True) -> Self:
        needed, part = self.upstream(tensors, control=control), self.copy()
        part.nodes = {name: node for name, node in self.nodes.items() if name in needed}
        for node in [] if control else list(part.nodes.values()):
            if any(node_of(name) not in needed for name in control_inputs(node)):
                part.set_inputs(node, [name for name in node.input if node_of(name) in needed])
        return part

    def prune(self) -> None:
        self.nodes = self.only([*self.fetches.values(), *self.feeds.values()]).nodes

    def put(self, node: Node) -> str:
        self.nodes[node.name] = node
        return str(node.name)

    def fresh_name(self, wish: str) -> str:
        name = stem = re.sub(
            r"^(?=[^A-Za-z0-9.])|^$", "n", re.sub(r"[^\w./-]", "_", wish, flags=re.A)
        )
        number = 0
        while name in self.nodes:
            name = f"{stem}_{(number := number + 1)}"
        return name

    def set_inputs(self, node: Node, inputs: Iterable[str]) -> None:
        changed = NodeDef()
        changed.CopyFrom(node)
        changed.input[:] = inputs
        self.put(changed)

    def forward(self, node: Node, source: str) -> None:
        """Make a node pass on `source`, under its own name."""
        inputs = [source, *control_inputs(node)]
        self.put(make_node(node.name, "Identity", inputs, T=self.dtype(node.name)))

    def redirect(self, moves: dict[str, str]) -> None:
        """Make all that took one tensor take another."""
        for node in list(self.nodes.values()):
            if any(tensor in moves for tensor in node.input):
                self.set_inputs(node, [moves.get(tensor, tensor) for tensor in node.input])
        self.fetches = {name: moves.get(tensor, tensor) for name, tensor in self.fetches.items()}

    def used_functions(self) -> list[Any]:
        found: dict[str, Any] = {}
        pending = list(self.nodes.values()) if self.functions else []
        while pending:
            for name in functions_named_by(pending.pop()):
                if name in self.functions and name not in found:
                    found[name] = self.functions[name]
                    pending += found[name].node_def
        return [found[name] for name in sorted(found)]

    def all_nodes(self) -> list[Node]:
        """The nodes, with those inside the functions that they call."""
        inner = (node for function in self.used_functions() for node in function.node_def)
        return [*self.nodes.values(), *inner]


def functions_named_by(node: Node) -> Iterator[str]:
    """The node's own operation, and the functions in its attributes and in theirs."""
    yield node.op
    pending = list(node.attr.values())
    while pending:
        value = pending.pop()
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            pending += function.attr.values()
