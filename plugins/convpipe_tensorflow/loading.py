"""From a graph file to a TensorFlowGraph artifact."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from convpipe import Context, InputError, Shape, Signature, TensorFlowGraph, TensorSpec
from convpipe_tensorflow import cutting, graph_files, savers, trust
from convpipe_tensorflow.analysis import Shapes
from convpipe_tensorflow.graph import PLACEHOLDERS, Graph, make_placeholder, node_of
from convpipe_tensorflow.input_shapes import Needs


def load_graph(
    ctx: Context,
    path: Path,
    inputs: Mapping[str, Shape | None],
    outputs: Sequence[str],
    constants: Mapping[str, Any],
) -> TensorFlowGraph:
    whole, recorded = graph_files.repaired(graph_files.read_graph(path), path)
    graph = whole.copy()
    for name in outputs:
        tensor = cutting.find_tensor(whole, name, "an output")
        graph.fetches[tensor] = tensor
    if not outputs:
        raise InputError("Name at least one output.")

    values = {}
    for name, given in constants.items():
        value = cutting.constant_value(
            whole, tensor := cutting.find_tensor(whole, name, "a constant"), given
        )
        values[cutting.cut_at(graph, tensor, value.shape)] = value.tolist()
    shapes = {cutting.find_tensor(whole, name, "an input"): shape for name, shape in inputs.items()}
    for tensor, shape in shapes.items():
        if node_of(tensor) in values:
            raise InputError(f"'{tensor}' is given as an input and as a constant. Choose one.")
        known = cutting.known_shape(whole, tensor, recorded) if shape is None else shape
        graph.feeds[tensor] = cutting.cut_at(graph, tensor, known)
    graph.prune()
    for node in graph.having(*PLACEHOLDERS):
        if node.name not in values and node.name not in graph.feeds.values():
            if inputs:
                raise InputError(
                    f"The outputs also need the placeholder '{node.name}'. Add it to the inputs, "
                    "or give it a value in the constants."
                )
            known = cutting.known_shape(whole, node.name, recorded)
            graph.feeds[node.name] = cutting.cut_at(graph, node.name, known)
    trust.screen(graph, trusted=ctx.trust_code)

    try:
        signature = _signature(
            ctx, graph, whole, fixed={t for t, s in shapes.items() if s is not None}
        )
    except (ValueError, tf.errors.OpError) as error:
        cause = str(error).splitlines()[0][:400]
        raise InputError(f"{path.name} does not import with these inputs: {cause}") from error
    (ctx.out / TensorFlowGraph.entry).write_bytes(
        graph.proto().SerializeToString(deterministic=True)
    )
    return TensorFlowGraph(
        ctx.out,
        signature=signature,
        feeds=graph.feeds,
        fetches=graph.fetches,
        constants={name: value for name, value in values.items() if name in graph.nodes},
        variables=savers.checkpoint_names(whole, graph),
    )


def _signature(ctx: Context, graph: Graph, whole: Graph, fixed: set[str]) -> Signature:
    needs, inputs = Needs(graph), []
    for name, placeholder in graph.feeds.items():
        shape, dtype = needs.shapes[placeholder], graph.dtype(placeholder)
        if name not in fixed and shape is None:
            if guess := needs.shape(placeholder):
                shape, reason = guess[0], f"{guess[1]} takes that"
            else:
                shape = () if cutting.is_ambiguous_scalar(whole, name) else (None,)
                reason = "nothing in the graph asks for more"
            graph.put(make_placeholder(placeholder, dtype, shape))
            ctx.note(f"The shape of '{name}' is {list(shape)}, since {reason}.")
        bounds = needs.bounds(placeholder)
        inputs.append(
            TensorSpec(name=name, dtype=tf.as_dtype(dtype).name, shape=shape, bounds=bounds)
        )
    shapes = Shapes(graph)
    outputs = [
        TensorSpec(name=name, dtype=tf.as_dtype(graph.dtype(tensor)).name, shape=shapes[tensor])
        for name, tensor in graph.fetches.items()
    ]
    return Signature(inputs=tuple(inputs), outputs=tuple(outputs))
