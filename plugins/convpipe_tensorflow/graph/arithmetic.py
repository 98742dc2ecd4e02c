"""The precision of the arithmetic that reaches a graph's outputs."""

from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from convpipe_tensorflow.graph import analysis, functions
from convpipe_tensorflow.graph.graph import Graph, data_inputs, node_of, output_types

Floats = Literal["f32", "bf16", "f16"]

_HALVES: Mapping[Any, Floats] = {
    tf.bfloat16.as_datatype_enum: "bf16",
    tf.float16.as_datatype_enum: "f16",
}


def lowest(graph: Graph) -> Floats:
    """Of the tensors that depend on the inputs' values, and that the outputs' values depend on."""
    if not any(kind in _HALVES for node in graph.all_nodes() for _, kind in output_types(node)):
        return "f32"
    graph = functions.inlined(graph)
    varying = graph.downstream(map(node_of, graph.feeds.values()), not_through=analysis.SHAPE_OPS)
    seen, pending = set(), list(graph.fetches.values())
    while pending:
        if (name := node_of(pending.pop())) in varying and name not in seen:
            seen.add(name)
            pending += data_inputs(graph[name])
    reaching = graph.copy()
    reaching.nodes = {name: graph[name] for name in seen}
    kinds = {kind for node in reaching.all_nodes() for _, kind in output_types(node)}
    return next((name for kind, name in _HALVES.items() if kind in kinds), "f32")
