"""Find the training switches, and prove their values for inference from the graph's structure.

Comparing outputs cannot confirm a switch, since the reference would share the mistake.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import InputError
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import constant_values, declared_shape
from convpipe_tensorflow.graph.graph import (
    PLACEHOLDERS,
    VARIABLES,
    Graph,
    Node,
    data_inputs,
    make_constant,
    node_of,
)
from convpipe_tensorflow.rewrites import branches, dropout, inlining

RANDOM = re.compile(r"(Stateless|Stateful)?(Random|TruncatedNormal|Multinomial|Parameterized)")
_CONDITIONS = {"Switch": 1, "RefSwitch": 1, "If": 0, "StatelessIf": 0, "Select": 0, "SelectV2": 0}
_MASKING = ("Add", "AddV2", "GreaterEqual", "Greater", "Less", "LessEqual", "Mul")
_CARRIES = (
    *("Identity", "Cast", "Enter", "Switch", "RefSwitch", "ReadVariableOp", "LogicalNot", "Neg"),
    *("Reshape", "Squeeze", "ExpandDims", "StridedSlice", "Unpack", "Gather", "GatherV2"),
)
_COMBINES = (*_MASKING, "Sub", "RealDiv", "Equal", "NotEqual", "LogicalAnd", "LogicalOr", "Merge")
_MOST_RATES = 16


@dataclass(frozen=True)
class Switch:
    value: Any
    reason: str


def candidates(graph: Graph) -> list[str]:
    """The small inputs that steer a branch or a random mask, before they meet any data."""
    graph = functions.opened(graph)[0]
    settable = graph.having(*PLACEHOLDERS, "PlaceholderWithDefault", *VARIABLES)
    found = _steering(graph, [node.name for node in settable if _is_small(graph, node)])
    return sorted(found, key=lambda name: _dtype(graph, name) != tf.bool)


def fixed_rates(graph: Graph) -> list[str]:
    """The constants that set both a dropout's mask and its scale, so that they can turn it off."""
    consumers = graph.consumers()

    def divides(name: str) -> bool:
        uses = (use for tensor in _spread(graph, consumers, [name]) for use in consumers[tensor])
        return any(node.op in ("RealDiv", "Div") and position == 1 for node, position in uses)

    def is_a_share(node: Node) -> bool:
        is_one_float = _dtype(graph, node.name).is_floating and declared_shape(node).rank == 0
        return bool(is_one_float and 0 < tf.make_ndarray(node.attr["value"].tensor) < 1)

    shares = [node.name for node in graph.having("Const") if is_a_share(node)]
    return list(filter(divides, _steering(graph, shares)))


def _steering(graph: Graph, names: list[str]) -> list[str]:
    consumers = graph.consumers()
    roots = (node.name for node in graph.nodes.values() if RANDOM.match(node.op))
    noise = _spread(graph, consumers, roots)

    def steers(node: Node, position: int) -> bool:
        if node.op in _CONDITIONS:
            return position == _CONDITIONS[node.op]
        return node.op in _MASKING and node_of(node.input[1 - min(position, 1)]) in noise

    def is_switch(name: str) -> bool:
        own = _spread(graph, consumers, [name])
        tensors = (tensor for node in own for tensor in (node, f"{node}:1"))
        return any(steers(*use) for tensor in tensors for use in consumers[tensor])

    return list(filter(is_switch, names))


def _spread(graph: Graph, consumers: Mapping[str, Any], roots: Iterable[str]) -> set[str]:
    """These nodes, and what is made of them by steps that a scalar or a mask goes through."""
    seen, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            for node, position in (*consumers[name], *consumers[f"{name}:1"]):
                others = [t for at, t in enumerate(data_inputs(node)) if at != position]
                alone = node.op in _CARRIES and position == 0
                if alone or (node.op in _COMBINES and all(_is_setting(graph, t) for t in others)):
                    pending.append(node.name)
    return seen


def _is_setting(graph: Graph, tensor: str, depth: int = 6) -> bool:
    node = graph[tensor]
    if node.op == "Const" or node.op.startswith("Placeholder"):
        return not declared_shape(node).rank
    inputs = data_inputs(node)[: 1 if node.op in _CARRIES else None]
    is_plain = node.op in (*_CARRIES, *_COMBINES) and depth > 0
    return is_plain and all(_is_setting(graph, name, depth - 1) for name in inputs)


def decide(
    graph: Graph, outputs: Collection[str], names: Collection[str], fixed: Mapping[str, Any]
) -> dict[str, Switch]:
    """For each switch, the value that leaves less of training live than the other one does."""
    decided: dict[str, Switch] = {}

    def values() -> dict[str, Any]:
        return {**fixed, **{name: switch.value for name, switch in decided.items()}}

    for name in [*names, *names]:  # A second round, since one switch may hide another.
        current = settled(graph, outputs, values()) if name not in decided else None
        if current is None or name not in current.nodes:
            continue
        low, high = (_filled(graph, name, value) for value in (0, 1))
        left = [training_ops(settled(graph, outputs, {**values(), name: v})) for v in (low, high)]
        if len(left[0]) != len(left[1]):
            value, better, worse = (
                (low, *left) if len(left[0]) < len(left[1]) else (high, *left[::-1])
            )
            gone = next((text for text in worse if text not in better), worse[0])
            decided[name] = Switch(value, f"the other value leaves {gone} live")
    live = settled(graph, outputs, values()).nodes if decided or fixed else graph.nodes
    for name in names:
        if name not in decided and name not in live and graph[name].op in PLACEHOLDERS:
            decided[name] = Switch(_filled(graph, name, 0), "only a branch for training takes it")
    return decided


def settled(graph: Graph, outputs: Collection[str], values: Mapping[str, Any]) -> Graph:
    """What is live with these values. An undecided default stays undecided."""
    part = graph.copy()
    part.feeds, part.fetches = {}, {tensor: tensor for tensor in outputs}
    for name, value in values.items():
        part.put(make_constant(name, value, _dtype(graph, name).as_datatype_enum))
    part.prune()
    for node in part.having("ReadVariableOp"):
        if node.input[0] in values:
            part.forward(node, node.input[0])
    inlining.inline_calls(part)
    try:
        branches.fold_branches(part)
    except InputError:  # The outputs are dead: as good as no inference at all.
        return graph.only(outputs)
    dropout.remove_dropout(part)
    return part.only(part.fetches.values(), control=False)


def training_left(graph: Graph, outputs: Collection[str], values: Mapping[str, Any]) -> list[str]:
    """What is live of training with these values, and with every other default as it stands."""
    part = graph.copy()
    for node in part.having("PlaceholderWithDefault"):
        if node.input:  # It has none left if the model is cut there.
            part.forward(node, node.input[0])
    return training_ops(settled(part, outputs, values))


def training_ops(graph: Graph) -> list[str]:
    """The live random operations and batch statistics, in words."""
    nodes = graph.all_nodes()
    found = [f"the random operation '{node.name}'" for node in nodes if RANDOM.match(node.op)]
    statistics = [n for n in nodes if n.op.startswith("FusedBatchNorm") and n.attr["is_training"].b]
    statistics = [node for node in statistics if not _is_layer_norm(graph, node)]
    spreads = [
        n
        for n in graph.having("Mean", "Sum")
        if graph[n.input[0]].op in ("SquaredDifference", "Square")
    ]
    weights_only = graph.nodes.keys() - graph.downstream(
        n.name for n in graph.nodes.values() if _is_fed(n)
    )
    axes = constant_values(graph, (node.input[1] for node in spreads))
    for node in spreads:
        over = np.ravel(axes.get(node.input[1], []))
        statistics += [node] if 0 in over and node.name not in weights_only else []
    for function in graph.used_functions():
        ops = {node.name: node.op for node in function.node_def}
        means = (node for node in function.node_def if node.op == "Mean")
        statistics += [
            n
            for n in means
            if ops.get(n.input[0].partition(":")[0]) == "SquaredDifference"
            and _over_batch(function, n)
        ]
    return found + [f"the batch statistic '{node.name}'" for node in statistics]


def _is_layer_norm(graph: Graph, norm: Node) -> bool:
    """Keras 2 reshapes to [1, rows, size, 1], where a batch norm treats each row by itself."""
    if graph.nodes.get(norm.name) != norm or norm.attr["data_format"].s != b"NCHW":
        return False
    if (reshape := graph[norm.input[0]]).op != "Reshape":
        return False
    shape = graph[reshape.input[1]]
    parts = [shape.input[0], shape.input[-1]] if shape.op == "Pack" else [reshape.input[1]]
    values = constant_values(graph, parts)
    sizes = [size for part in parts for size in np.ravel(values.get(part, -1))]
    return bool(sizes[0] == sizes[-1] == 1)


def _over_batch(function: Any, mean: Node) -> bool:
    axes = (
        next(n for n in function.node_def if n.name == mean.input[1].partition(":")[0])
        if ":" in mean.input[1]
        else None
    )
    return (
        axes is not None and axes.op == "Const" and 0 in tf.make_ndarray(axes.attr["value"].tensor)
    )


def _is_fed(node: Node) -> bool:
    return bool(node.op.startswith("Placeholder") or "Dequeue" in node.op or "GetNext" in node.op)


def _dtype(graph: Graph, name: str) -> Any:
    return tf.as_dtype(graph.value_dtype(name))


def _is_small(graph: Graph, node: Node) -> bool:
    shape, dtype = declared_shape(node), _dtype(graph, node.name)
    if node.op in VARIABLES:
        return bool(dtype == tf.bool and shape.rank == 0)
    few = shape.rank == 1 and (shape.num_elements() or _MOST_RATES + 1) <= _MOST_RATES
    return bool(dtype != tf.string and (not shape.rank or few))


def _filled(graph: Graph, name: str, value: int) -> Any:
    shape = declared_shape(graph[name])
    return np.full(shape if shape.rank else (), value, _dtype(graph, name).as_numpy_dtype).tolist()
