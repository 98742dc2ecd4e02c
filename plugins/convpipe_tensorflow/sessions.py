"""Run graphs and SavedModels in TensorFlow, with real variables and no rewrite."""

from collections import deque
from typing import Any

import tensorflow as tf

from convpipe import Predict, SavedModel, TensorFlowGraph, Tensors
from convpipe_tensorflow import analysis, saved_models, stored
from convpipe_tensorflow.graph import Graph, data_inputs, full, make_node, make_placeholder, node_of


def open_model(model: TensorFlowGraph | SavedModel, *, scores: bool) -> Predict:
    constants: dict[str, Any] = {}
    if isinstance(model, SavedModel):
        saved = saved_models.read(model.path, model.tags, model.signature_key)
        graph, setup = saved.graph, saved.setup
    else:
        graph, constants = stored.graph_of(model), model.constants
        setup = _assignments(graph, stored.values_of(model, graph))
    if scores:
        graph.fetches = _scores(graph)
    fetches = {name: full(tensor) for name, tensor in graph.fetches.items()}
    starts = [name for targets, feed in setup for name in (*targets, *feed)]
    session = analysis.session(
        graph.only([*fetches.values(), *graph.feeds.values(), *constants, *starts])
    )
    for targets, feed in setup:
        session.run(targets, {full(name): value for name, value in feed.items()})

    def predict(inputs: Tensors) -> Tensors:
        feed = {**constants, **{tensor: inputs[name] for name, tensor in graph.feeds.items()}}
        try:
            return dict(session.run(fetches, {full(name): value for name, value in feed.items()}))
        except tf.errors.OpError as error:  # The rest of its message is a Python stack.
            raise ValueError(error.message.strip().splitlines()[-2:][0]) from error

    return predict


def _assignments(graph: Graph, values: dict[str, Any]) -> list[saved_models.Step]:
    targets, feed = [], {}
    for name, value in values.items():
        dtype = graph[name].attr["dtype"].type
        source = graph.put(make_placeholder(graph.fresh_name(f"{name}/restored"), dtype, None))
        target, inputs = graph.fresh_name(f"{name}/restore"), [name, source]
        if graph[name].op == "VarHandleOp":
            graph.put(make_node(target, "AssignVariableOp", inputs, dtype=dtype))
        else:
            graph.put(assign := make_node(target, "Assign", inputs, T=dtype))
            assign.attr["validate_shape"].b = False
        targets.append(target)
        feed[source] = value
    return [(targets, feed)]


def _scores(graph: Graph) -> dict[str, str]:
    """For each discrete output, the nearest float tensor before it that depends on the inputs."""

    def is_float(tensor: str) -> bool:
        return bool(graph.dtype(tensor) and tf.as_dtype(graph.dtype(tensor)).is_floating)

    varying = graph.downstream(map(node_of, graph.feeds.values()), not_through=analysis.SHAPE_OPS)
    found = {}
    for name, output in graph.fetches.items():
        pending, seen = deque([] if is_float(output) else [output]), set()
        while pending:
            tensor = pending.popleft()
            if node_of(tensor) in varying and tensor not in seen:
                if is_float(tensor):
                    found[name] = tensor
                    break
                seen.add(tensor)
                pending += data_inputs(graph[tensor])
    return found
