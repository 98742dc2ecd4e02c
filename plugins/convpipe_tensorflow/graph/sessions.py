"""Run a graph in TensorFlow, with real variables and no rewrite."""

import contextlib
import re
from collections import deque
from pathlib import Path
from typing import Any, Literal

import tensorflow as tf

from convpipe import Nudge, Predict, Tensors
from convpipe_tensorflow.graph import (
    analysis,
    channels_first,
    cudnn,
    functions,
    nudging,
    plain_paths,
)
from convpipe_tensorflow.graph.graph import (
    Graph,
    data_inputs,
    full,
    make_node,
    make_placeholder,
    node_of,
    port_of,
)

SessionRun = tuple[list[str], dict[str, Any]]
"""Nodes to run, and values to feed them. A Path is a checkpoint's prefix."""
View = Literal["outputs", "scores", "logits"]
"""What an opened model gives: that of a backend's `open`, `open_scores` or `open_logits`."""

_KEEP_VALUES = {"Identity", "IdentityN", "Cast", "Reshape", "Squeeze", "ExpandDims", "Transpose"}


def open_graph(
    graph: Graph,
    steps: list[SessionRun],
    constants: dict[str, Any],
    view: View = "outputs",
    nudge: Nudge | None = None,
) -> Predict:
    if view != "outputs":
        graph = functions.inlined(graph)
        graph.fetches = score_tensors(graph) if view == "scores" else logit_tensors(graph)
        if not graph.fetches:
            return lambda inputs: {}
    if nudge:
        graph = nudging.nudged(graph, nudge)
    fetches = {name: full(tensor) for name, tensor in graph.fetches.items()}
    session = start(graph, [*fetches.values(), *graph.feeds.values(), *constants], steps)
    if nudge:
        nudging.move_variables(session, graph, nudge)

    def predict(inputs: Tensors) -> Tensors:
        feed = {**constants, **{tensor: inputs[name] for name, tensor in graph.feeds.items()}}
        try:
            return dict(session.run(fetches, {full(name): value for name, value in feed.items()}))
        except tf.errors.OpError as error:
            raise ValueError(gist(error)) from error

    return predict


def start(graph: Graph, tensors: list[str], steps: list[SessionRun]) -> Any:
    """A session that can give these tensors, once the steps have run."""
    needed = graph.only([*tensors, *nodes_of(steps)])
    session = analysis.session(cudnn.runnable(channels_first.runnable(needed)))
    for targets, feed in steps:
        run(session, targets, feed)
    return session


def run(session: Any, targets: list[str], feed: dict[str, Any]) -> Any:
    with contextlib.ExitStack() as stack:
        prefixes = {
            name: stack.enter_context(plain_paths.plain(value))
            for name, value in feed.items()
            if isinstance(value, Path)
        }
        return session.run(targets, {full(n): value for n, value in (feed | prefixes).items()})


def nodes_of(steps: list[SessionRun]) -> list[str]:
    return [name for targets, feed in steps for name in (*targets, *feed)]


def gist(error: Any) -> str:
    """TensorFlow's own words, without the Python stacks around them."""
    lines = (line.strip() for line in error.message.splitlines())
    noise = re.compile(r"Graph execution error|Detected at node|Node:|File |\[\[|<stack|Original|$")
    return next((line for line in lines if not noise.match(line)), str(error.message))[:400]


def assignments(graph: Graph, values: dict[str, Any]) -> list[SessionRun]:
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


def score_tensors(graph: Graph) -> dict[str, str]:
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
                before = data_inputs(graph[tensor])
                pending += [before[port_of(tensor)]] if graph[tensor].op == "IdentityN" else before
    return found


def logit_tensors(graph: Graph) -> dict[str, str]:
    found = {}
    for name, tensor in graph.fetches.items():
        while graph[tensor].op in _KEEP_VALUES:
            tensor = graph[tensor].input[port_of(tensor)]
        if graph[tensor].op in ("Sigmoid", "Softmax"):
            found[name] = graph[tensor].input[0]
    return found
