"""Record every tensor of a graph's or a SavedModel's call."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import networkx as nx
import tensorflow as tf

from convpipe import Context, SavedModel, Step, TensorFlowGraph, Tensors, Trace
from convpipe_tensorflow import runtime
from convpipe_tensorflow.graph import functions, sessions
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of, output_types, short
from convpipe_tensorflow.rewrites import branches, variables

Naming = Callable[[Node], tuple[str, str]]
"""A node's layer and operation, as the user knows them."""

_CALLS = re.compile(r"^((Stateful)?PartitionedCall(_\d+)?/)+")


def tap(ctx: Context, model: TensorFlowGraph | SavedModel, inputs: Tensors) -> Trace:
    return record(ctx, *runtime.prepared(model), inputs, by_node)


def by_node(node: Node) -> tuple[str, str]:
    return _CALLS.sub("", node.name) or node.name, node.op


def record(
    ctx: Context,
    graph: Graph,
    setup: Any,
    constants: dict[str, Any],
    inputs: Tensors,
    naming: Naming,
) -> Trace:
    graph = (whole := functions.inlined(graph)).copy()
    # What lies within a conditional cannot be fetched, and a training switch makes many of them.
    variables.bake_constants(graph, constants=constants)
    branches.fold_branches(graph)
    feeds = {node_of(tensor): name for name, tensor in graph.feeds.items()}
    live = graph.upstream(graph.fetches.values(), control=False) & graph.downstream(feeds)
    hidden = graph.within_control_flow()
    edges = nx.DiGraph()
    edges.add_nodes_from(name for name in graph.nodes if name in live)
    used = {short(tensor) for tensor in graph.fetches.values()}
    for name in (name for name in list(edges) if graph[name].op != "NextIteration"):
        used.update(data_inputs(graph[name]))
        edges.add_edges_from(
            (node_of(t), name) for t in data_inputs(graph[name]) if node_of(t) in live
        )
    place = {name: index for index, name in enumerate(graph.nodes)}
    steps, graph.fetches = [], {}
    for name in nx.lexicographical_topological_sort(edges, key=place.get):
        node = graph[name]
        layer, operation = (feeds[name], "input") if name in feeds else naming(node)
        sources = tuple(t for t in data_inputs(node) if edges.has_edge(node_of(t), name))
        step = partial(Step, layer=layer, operation=operation, sources=sources)
        trains = "is_training" in node.attr and node.attr["is_training"].b
        for port, (_, dtype) in enumerate(output_types(node)):
            if (key := short(f"{name}:{port}")) in used:
                names = (key, f"{name}:{port}")
                steps.append(step(key=key, names=names, sign="training" if trains else None))
                if name not in hidden and dtype and tf.as_dtype(dtype).is_numpy_compatible:
                    graph.fetches[key] = key
    graph.nodes = whole.nodes | graph.nodes  # Folding pruned those that load the variables.
    values = sessions.open_graph(graph, setup, {})(inputs)
    return Trace.write(ctx.out, ((s, values.get(s.key)) for s in steps))
