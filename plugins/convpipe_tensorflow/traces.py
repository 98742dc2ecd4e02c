"""Look inside a graph, a SavedModel or a Keras model."""

import functools
import re
from collections.abc import Callable
from typing import Any

import networkx as nx
import tensorflow as tf

from convpipe import Context, KerasModel, SavedModel, Step, TensorFlowGraph, Tensors, Trace
from convpipe_tensorflow import sessions
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of, output_types, short
from convpipe_tensorflow.rewrites import branches, variables

Naming = Callable[[Node], tuple[str, str]]
"""A node's layer and operation, as the user knows them."""

_CALLS = re.compile(r"^((Stateful)?PartitionedCall(_\d+)?/)+")


def tap_graph(ctx: Context, model: TensorFlowGraph | SavedModel, inputs: Tensors) -> Trace:
    graph, steps, constants = sessions.prepared(model)
    return _traced(ctx, graph, steps, constants, inputs, _by_node)


def tap_keras(ctx: Context, model: KerasModel, inputs: Tensors) -> Trace:
    """Keras changes the names of its scopes, so each layer gets a mark of its own."""
    from convpipe_tensorflow.keras_models import recipes, runtime

    built, specs = recipes.build(model.path, model.recipe), model.signature.inputs
    call = runtime.ready(model.path, model.recipe, built, specs)
    layers = list(_outermost_leaves(built, ""))
    for index, (_, layer) in enumerate(layers):
        object.__setattr__(layer, "call", _marked(layer.call, f"tapped{index}layer"))

    def naming(node: Node) -> tuple[str, str]:
        if not (mark := re.search(r"tapped(\d+)layer", node.name)):
            return _by_node(node)
        name, layer = layers[int(mark[1])]
        return name, f"{type(layer).__name__}: {node.op}"

    graph, values = runtime.as_graph(runtime.trace(call, specs), specs)
    return _traced(ctx, graph, sessions.assignments(graph, values), {}, inputs, naming)


def _by_node(node: Node) -> tuple[str, str]:
    return _CALLS.sub("", node.name) or node.name, node.op


def _outermost_leaves(model: Any, prefix: str) -> Any:
    """The layers that `summary` shows, and those of the models among them."""
    for layer in getattr(model, "layers", []):
        if getattr(layer, "layers", None):
            yield from _outermost_leaves(layer, f"{prefix}{layer.name}/")
        else:
            yield prefix + layer.name, layer


def _marked(call: Callable[..., Any], mark: str) -> Callable[..., Any]:
    converted = tf.__internal__.autograph.tf_convert(
        call, tf.__internal__.autograph.control_status_ctx()
    )

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    @functools.wraps(call)
    def within_the_mark(*args: Any, **kwargs: Any) -> Any:
        with tf.name_scope(mark):
            return converted(*args, **kwargs)

    return within_the_mark  # type: ignore[no-any-return]


def _traced(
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
        trains = "is_training" in node.attr and node.attr["is_training"].b
        for port, (_, dtype) in enumerate(output_types(node)):
            if (key := short(f"{name}:{port}")) in used:
                own = (key, f"{name}:{port}")
                sign: Any = "training" if trains else None
                steps.append(
                    Step(
                        key=key,
                        layer=layer,
                        operation=operation,
                        sources=sources,
                        names=own,
                        sign=sign,
                    )
                )
                if name not in hidden and dtype and tf.as_dtype(dtype).is_numpy_compatible:
                    graph.fetches[key] = key
    graph.nodes = whole.nodes | graph.nodes  # Folding pruned those that load the variables.
    values = sessions.caller(graph, setup, {}, scores=False)(inputs)
    return Trace.write(ctx.out, ((step, values.get(step.key)) for step in steps))
