"""Open the bodies of TensorFlow 2's loops and branches as graphs, so that they can be changed."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef

from convpipe import Shape
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import Shapes, as_shape, declared_shape
from convpipe_tensorflow.graph.graph import (
    Graph,
    Node,
    NodeDef,
    control_inputs,
    data_inputs,
    make_node,
    make_placeholder,
    node_of,
    op_def,
    output_types,
    port_of,
    short,
)

TOP = ""
LOOPS = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf")
_PASSING = ("Identity", "Enter", "Exit", "NextIteration")


class Place(NamedTuple):
    """A tensor, and the function that holds it."""

    function: str
    tensor: str


class Use(NamedTuple):
    function: str
    node: Node
    position: int


class Nest:
    """A graph and the bodies within it. `close` writes those that have changed back."""

    def __init__(self, graph: Graph) -> None:
        self.graphs = {TOP: graph}
        self._opened: dict[str, dict[str, Node]] = {}
        self._shapes: dict[str, Shapes | None] = {}
        pending = [TOP]
        while pending:
            outer = pending.pop()
            for node in self.graphs[outer].having(*LOOPS, *BRANCHES):
                for name in _bodies(node):
                    if self._open_for(name, self._argument_shapes(outer, node)):
                        pending.append(name)

    def shape(self, function: str, tensor: str) -> Shape | None:
        if function not in self._shapes:
            self._shapes[function] = None
            # A graph does not import while it holds an operation that TensorFlow has dropped.
            with contextlib.suppress(ValueError, NotImplementedError, tf.errors.OpError):
                self._shapes[function] = Shapes(self.graphs[function])
        shapes = self._shapes[function]
        return shapes[tensor] if shapes else None

    def forget_shapes(self) -> None:
        self._shapes.clear()

    def family(self, *starts: Place) -> set[Place]:
        """The tensors that hand the same value on, through identities, loops and branches."""
        linked = defaultdict(list)
        for function, graph in self.graphs.items():
            for node in graph.nodes.values():
                for one, other in self._links(function, node):
                    linked[one].append(other)
                    linked[other].append(one)
        found, pending = set(), list(starts)
        while pending:
            if (place := pending.pop()) not in found:
                found.add(place)
                pending += linked[place]
        return found

    def uses(self, family: set[Place]) -> list[Use]:
        """The nodes that do more with a family's value than to hand it on."""
        return [
            Use(function, node, position)
            for function, graph in self.graphs.items()
            for node in graph.nodes.values()
            if not hands_on(node)
            for position, tensor in enumerate(node.input)
            if Place(function, tensor) in family
        ]

    def retype(self, family: set[Place], dtype: int, shape: Shape) -> None:
        """Declare another type and shape wherever a family's value is handed on."""
        for function, tensor in sorted(family):
            graph, port = self.graphs[function], port_of(tensor)
            if graph[tensor].op == "Placeholder":
                graph.put(make_placeholder(tensor, dtype, shape))
            elif hands_on(graph[tensor]):
                graph.put(node := deepcopy(graph[tensor]))
                _declare_result(node, port, dtype, shape)
        for function, graph in self.graphs.items():
            for node in graph.having(*BRANCHES):
                for position, tensor in enumerate(data_inputs(node)[1:]):
                    if Place(function, tensor) in family:
                        graph.put(node := deepcopy(node))
                        node.attr["Tin"].list.type[position] = dtype

    def close(self) -> None:
        library = self.graphs[TOP].functions
        for name, nodes in self._opened.items():
            body = self.graphs[name]
            if any(nodes.get(key) is not node for key, node in body.nodes.items()):
                body.prune()
                library[name] = _close(body, library[name])

    def _open_for(self, name: str, shapes: list[Shape | None]) -> bool:
        """Whether it was opened anew. A body that is shared has the sizes that hold for all."""
        if body := self.graphs.get(name):
            old = [declared_shape(body[argument]) for argument in body.feeds]
            pairs = zip(old, shapes, strict=True)
            shapes = [as_shape(own.most_specific_compatible_shape(new)) for own, new in pairs]
            if shapes == list(map(as_shape, old)):
                return False
        self.graphs[name] = _open(self.graphs[TOP], name, shapes)
        self._opened[name] = dict(self.graphs[name].nodes)
        self._shapes.pop(name, None)
        return True

    def _argument_shapes(self, function: str, node: Node) -> list[Shape | None]:
        if node.op in BRANCHES:
            return [self.shape(function, tensor) for tensor in data_inputs(node)[1:]]
        declared = [as_shape(tf.TensorShape(s)) for s in node.attr["output_shapes"].list.shape]
        return declared or [self.shape(function, tensor) for tensor in data_inputs(node)]

    def _links(self, function: str, node: Node) -> Iterator[tuple[Place, Place]]:
        def result(port: int) -> Place:
            return Place(function, short(f"{node.name}:{port}"))

        given = [Place(function, tensor) for tensor in data_inputs(node)]
        if node.op in (*_PASSING, "IdentityN", *LOOPS):
            yield from ((place, result(port)) for port, place in enumerate(given))
        elif node.op == "Merge":
            yield from ((place, result(0)) for place in given)
        elif node.op == "Switch":
            yield from ((given[0], result(port)) for port in (0, 1))
        for name in _bodies(node):
            body = self.graphs[name]
            arguments = (Place(name, tensor) for tensor in body.feeds.values())
            yield from zip(given[node.op in BRANCHES :], arguments, strict=True)
            if node.op in BRANCHES or name == node.attr["body"].func.name:
                results = (tensor for tensor in body.fetches.values() if tensor[0] != "^")
                yield from ((Place(name, t), result(port)) for port, t in enumerate(results))


def hands_on(node: Node) -> bool:
    return node.op in (*_PASSING, "IdentityN", "Merge", "Switch", *LOOPS, *BRANCHES)


def _bodies(node: Node) -> list[str]:
    if node.op in LOOPS:
        return [node.attr[key].func.name for key in ("body", "cond")]
    if node.op in BRANCHES:
        return [node.attr[key].func.name for key in ("then_branch", "else_branch")]
    return []


def _declare_result(node: Node, port: int, dtype: int, shape: Shape) -> None:
    node.ClearField("experimental_type")
    types = node.attr["Tout" if node.op in BRANCHES else "T"]
    if types.HasField("list"):
        types.list.type[port] = dtype
    else:
        types.type = dtype
    if "output_shapes" in node.attr and (shapes := node.attr["output_shapes"].list.shape):
        shapes[port].CopyFrom(tf.TensorShape(shape).as_proto())


def _open(outer: Graph, name: str, shapes: list[Shape | None]) -> Graph:
    """Its feeds are the arguments. Its fetches are the results, and then what must also run."""
    signature = outer.functions[name].signature
    body = Graph({}, outer.functions, outer.producer)
    for argument, shape in zip(signature.input_arg, shapes, strict=True):
        body.feeds[argument.name] = body.put(make_placeholder(argument.name, argument.type, shape))
    call = make_node(body.fresh_name("body"), name)
    functions.inline(body, call, name, list(body.feeds.values()))
    ending = body.nodes.pop(call.name)
    body.nodes = functions.inlined(body).nodes
    results = (result.name for result in signature.output_arg)
    body.fetches = dict(zip(results, data_inputs(ending), strict=True))
    body.fetches |= {effect: effect for effect in control_inputs(ending)}
    return body


def _close(body: Graph, old: Any) -> Any:
    def inside(tensor: str) -> str:
        if tensor[0] == "^" or tensor in body.feeds:
            return tensor
        names = [name for name, _ in output_types(body[tensor])]
        name = names[port_of(tensor)]
        return f"{node_of(tensor)}:{name}:{port_of(tensor) - names.index(name)}"

    function = FunctionDef()
    signature = function.signature
    signature.name, signature.is_stateful = old.signature.name, old.signature.is_stateful
    for position, name in enumerate(body.feeds):
        signature.input_arg.add(name=name, type=body.dtype(name))
        shapes = function.arg_attr[position].attr["_output_shapes"].list.shape
        shapes.append(declared_shape(body[name]).as_proto())
    for name, tensor in body.fetches.items():
        if tensor[0] != "^":
            signature.output_arg.add(name=name, type=body.dtype(tensor))
            function.ret[name] = inside(tensor)
        elif op_def(body[tensor].op).is_stateful:
            signature.control_output.append(node_of(tensor))
            function.control_ret[node_of(tensor)] = node_of(tensor)
    for node in (node for node in body.nodes.values() if node.name not in body.feeds):
        function.node_def.append(NodeDef(name=node.name, op=node.op, input=map(inside, node.input)))
        function.node_def[-1].attr.MergeFrom(node.attr)
    return function
