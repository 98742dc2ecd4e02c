"""Sort a graph's nodes: training machinery, sources of data, and what the model learned."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph.analysis import SHAPE_OPS, declared_shape
from convpipe_tensorflow.graph.graph import (
    PLACEHOLDERS,
    VARIABLES,
    Graph,
    Node,
    data_inputs,
    node_of,
)
from convpipe_tensorflow.interface import front_ends
from convpipe_tensorflow.rewrites.state import is_write, written

_FEEDERS = re.compile(
    r"QueueDequeue|IteratorGetNext|MultiDeviceIteratorGetNext|(Ordered)?(Map)?Unstage"
)
_GRADIENT_NAME = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/.*|_grad(_\d+)?/")
_GRADIENT_OP = re.compile(r"(?<!Stop)Grad(V\d)?$|BackpropFilter|BroadcastGradientArgs")
_BOOKKEEPING = re.compile(
    r".*Summary|Save|Restore|QueueEnqueue|Assert$|Print(V2)$|Stage$|MakeIterator"
)
_LAYERS = re.compile(
    r"Conv|Depthwise|(Batch|Sparse)?MatMul|Einsum|(Resource)?Gather|.*(LSTM|GRU|RNN)|Quantized|_Fused"
)


def is_feeder(graph: Graph, node: Node) -> bool:
    """Whether it ends an input pipeline, or chooses among several, as for training and testing."""
    if node.op != "Merge":
        return bool(_FEEDERS.match(node.op))
    choices = [graph[graph.behind(t, "Switch", "Identity")] for t in data_inputs(node)]
    piped = [is_feeder(graph, choice) for choice in choices if choice.op not in PLACEHOLDERS]
    return bool(piped) and all(piped)


class NodeRoles:
    """`sources` are where the user cut the graph, and `fixed` the tensors that hold no data."""

    def __init__(self, graph: Graph, sources: Collection[str] = (), fixed: Collection[str] = ()):
        self.graph, self.consumers = graph, graph.consumers()
        self.given, self.fixed = set(map(node_of, sources)), set(map(node_of, fixed))

    @cached_property
    def machinery(self) -> set[str]:
        """Gradients, updates, savers and summaries."""
        nodes = self.graph.nodes.values()
        trained = self.graph.upstream(
            (t for node in self.optimisers for t in data_inputs(node)), control=False
        )
        seeds = [n.name for n in nodes if n.name in trained and self._starts_gradient(n)]
        seeds += [
            n.name for n in nodes if _GRADIENT_NAME.search(n.name) or _GRADIENT_OP.search(n.op)
        ]
        ends = {n.name for n in nodes if is_write(n.op) or _BOOKKEEPING.match(n.op)}
        # A loop takes empty lists from its gradient, to fill with what that needs.
        seeds = [name for name in seeds if self.graph[name].op not in ("Const", "EmptyTensorList")]
        gradients = self.graph.downstream(seeds)
        for op in ("Neg", "LogSoftmax", "Softmax"):  # A fused loss's gradient redoes these.
            for node in self.graph.having(op):
                takers = [
                    taker for taker, _ in self.consumers[node.name] if taker.op not in SHAPE_OPS
                ]
                if takers and all(taker.name in gradients for taker in takers):
                    gradients.add(node.name)
        return gradients | ends

    @cached_property
    def is_training(self) -> bool:
        return any("Apply" in node.op for node in self.graph.nodes.values())

    @cached_property
    def optimisers(self) -> list[Node]:
        nodes = self.graph.nodes.values()
        return [n for n in nodes if "Apply" in n.op or ("Scatter" in n.op and is_write(n.op))]

    @cached_property
    def trained(self) -> set[str]:
        """The variables that an optimiser updates."""
        return {written(self.graph, node) for node in self.optimisers if self.is_training}

    @cached_property
    def front_ends(self) -> dict[str, str]:
        return front_ends.find(self.graph)

    @cached_property
    def ports(self) -> dict[str, list[str]]:
        """For each node, those of its tensors that something takes."""
        found: dict[str, list[str]] = {}
        for tensor in (t for t, uses in self.consumers.items() if uses and t[0] != "^"):
            found.setdefault(node_of(tensor), []).append(tensor)
        return found

    @cached_property
    def inside(self) -> set[str]:
        return self.graph.within_control_flow()

    @cached_property
    def sources(self) -> dict[str, frozenset[str]]:
        """For each node that depends on the values of some data, the tensors that it comes from."""
        found: dict[str, frozenset[str]] = {}
        for node in self.graph.nodes.values():
            if self.is_source(node):
                ports = self.ports.get(node.name, [])
                for tensor in ports if node.op not in PLACEHOLDERS else [node.name]:
                    for name in self._reached_from(tensor):
                        found[name] = found.get(name, frozenset()) | {tensor}
        return found

    def sources_of(self, tensor: str) -> frozenset[str]:
        if self.is_source(self.graph[tensor]):
            return frozenset([tensor])
        return self.sources.get(node_of(tensor), frozenset())

    def is_source(self, node: Node) -> bool:
        if node.name in self.fixed or node.name in self.given:
            return node.name in self.given
        if node.op == "PlaceholderWithDefault":
            return node.name in self._defaults_for_data
        return node.op in PLACEHOLDERS or self._ends_a_pipeline(node)

    @cached_property
    def layers(self) -> dict[str, frozenset[str]]:
        """The nodes where data meets weights, each with the weights that it takes."""
        found: dict[str, frozenset[str]] = {}
        weights = self._weights
        for weight in weights:
            seen, pending = {weight}, [weight]
            while pending:
                for node in self.takers(pending.pop()):
                    if node.name in self.sources:
                        is_layer = self.graph[weight].op != "Const" or _LAYERS.match(node.op)
                        if is_layer and node.op not in ("Switch", "Merge"):
                            found[node.name] = found.get(node.name, frozenset()) | {weight}
                    elif node.name not in seen:
                        seen.add(node.name)
                        pending.append(node.name)
        return found

    @cached_property
    def learned(self) -> set[str]:
        return self.downstream(self.layers)

    def weights_behind(self, tensors: Iterable[str]) -> frozenset[str]:
        needed = self.graph.upstream(tensors, control=False)
        return frozenset(weight for name in needed for weight in self.layers.get(name, ()))

    def widths(self, tensors: Iterable[str]) -> set[int | None]:
        """How many numbers the last layers before these tensors give for each sample."""
        heavy = set(filter(self.is_heavy, self.graph.upstream(tensors, control=False)))
        inputs = (tensor for name in heavy for tensor in data_inputs(self.graph[name]))
        lasts = heavy - self.graph.upstream(inputs, control=False)
        shapes = (declared_shape(self.graph[w]) for name in lasts for w in self.layers[name])
        return {shape[-1] if shape.rank else None for shape in shapes}

    def is_heavy(self, name: str) -> bool:
        return name in self.layers and bool(_LAYERS.match(self.graph[name].op))

    def takers(self, name: str) -> list[Node]:
        """The nodes of the model that take the values of this node's outputs."""
        return self._takers.get(name, [])

    def downstream(self, names: Collection[str]) -> set[str]:
        seen, pending = set(names), list(names)
        while pending:
            for node in self.takers(pending.pop()):
                if node.name not in seen:
                    seen.add(node.name)
                    pending.append(node.name)
        return seen

    def needed_sources(self, outputs: Collection[str]) -> list[str]:
        """The tensors that must be fed for these outputs, in the graph's order."""
        found, seen, pending = set(), set(), list(outputs)
        while pending:
            node = self.graph[tensor := pending.pop()]
            if self.is_source(node):
                found |= {tensor} if tensor[0] != "^" or node.op in PLACEHOLDERS else set()
            elif node.name not in seen and node.name not in self.fixed:
                seen.add(node.name)
                pending += node.input
        order = {name: index for index, name in enumerate(self.graph.nodes)}
        return sorted({t.lstrip("^") for t in found}, key=lambda t: (order[node_of(t)], t))

    def _ends_a_pipeline(self, node: Node) -> bool:
        return is_feeder(self.graph, node) or node.name in self.front_ends

    @cached_property
    def _takers(self) -> dict[str, list[Node]]:
        takers: dict[str, list[Node]] = {}
        for node in self.graph.nodes.values():
            passes = node.op not in SHAPE_OPS and node.name not in self.machinery
            if passes and node.name not in self.fixed and not self.is_source(node):
                for name in dict.fromkeys(map(node_of, self._value_inputs(node))):
                    takers.setdefault(name, []).append(node)
        return takers

    def _reached_from(self, tensor: str) -> set[str]:
        direct = [node.name for node in self.takers(node_of(tensor)) if tensor in node.input]
        return self.downstream(direct)

    def _value_inputs(self, node: Node) -> list[str]:
        """A branch's condition, or a shape, decides how values flow but is none of them."""
        inputs = data_inputs(node)
        return inputs[:1] if node.op in ("Switch", "RefSwitch", "Reshape") else inputs

    @cached_property
    def _weights(self) -> list[str]:
        def is_float(node: Node) -> bool:
            return bool(tf.as_dtype(node.attr["dtype"].type).is_floating)

        def is_table(node: Node) -> bool:
            quantised = tf.as_dtype(node.attr["dtype"].type).is_quantized
            return bool((is_float(node) or quantised) and declared_shape(node).rank > 1)

        variables = [node.name for node in self.graph.having(*VARIABLES) if is_float(node)]
        return variables or [node.name for node in self.graph.having("Const") if is_table(node)]

    @cached_property
    def _defaults_for_data(self) -> set[str]:
        """A default is an input if an input pipeline is behind it, or if nothing else is."""
        graph, found = self.graph, set()
        defaults = [
            n for n in graph.having("PlaceholderWithDefault") if declared_shape(n).rank != 0
        ]
        for node in defaults:
            before = [graph[name] for name in graph.upstream(node.input, control=False)]
            ops, has_pipeline = {n.op for n in before}, any(map(self._ends_a_pipeline, before))
            if has_pipeline and not any(_LAYERS.match(op) and "Gather" not in op for op in ops):
                found.add(node.name)
        fed = any(
            n.op in PLACEHOLDERS and declared_shape(n).rank != 0 for n in graph.nodes.values()
        )
        constant = {node.name for node in defaults if not graph[node.input[0]].input}
        return found if found or fed else constant

    def _starts_gradient(self, node: Node) -> bool:
        """A gradient starts as a scalar filled with 1, or as the second output of a fused loss."""
        if node.op == "Fill" and all(self.graph[t].op == "Const" for t in node.input[:2]):
            shape, value = (
                tf.make_ndarray(self.graph[t].attr["value"].tensor) for t in node.input[:2]
            )
            return bool(shape.size == 0 and np.all(value == 1))
        return any(
            t.endswith(":1") and "CrossEntropy" in self.graph[t].op for t in data_inputs(node)
        )
