"""Text on the way to ONNX, which can look words up, but can neither hash nor split them."""

import shlex
from collections.abc import Collection
from itertools import islice
from typing import Any

import tensorflow as tf
from tf2onnx.custom_opsets import onnx_ml

from convpipe import UnsupportedError
from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of

_STRING = tf.string.as_datatype_enum
_STEPS_TO_A_CUT = 60


def lookup_handlers(graph: Graph) -> dict[str, Any] | None:
    """Take the tables' contents out of the graph. tf2onnx wants them apart, by their names."""
    vocabularies = {}
    for handle, contents in tables.filled(graph).items():
        table = graph[graph[handle].input[0]]
        vocabularies[table.attr["shared_name"].s] = contents
        graph.set_inputs(graph[handle], [table.name])
    graph.prune()

    def look_up(ctx: Any, node: Any, *_: Any) -> None:
        onnx_ml.LookupTableFind.version_8(ctx, node, vocabularies)

    return {tables.FIND: (look_up, [])} if vocabularies else None


def refuse_hashing(graph: Graph) -> None:
    """tf2onnx would work through the whole graph before it gave up."""
    varying = graph.downstream(map(node_of, graph.feeds.values()))
    operations = {graph[name].op for name in varying}
    if error := refusal(graph, [op for op in operations if op.startswith("StringToHashBucket")]):
        raise error


def refusal(graph: Graph, operations: Collection[str]) -> UnsupportedError | None:
    """If any of these operations takes text, an error that says where to cut it off."""
    nodes = [node for node in graph.having(*operations) if _texts(graph, node)]
    cuts = dict.fromkeys(filter(None, (_cut_behind(graph, node) for node in nodes)))
    if not cuts:
        return None
    named = ", ".join(f"{node.op} '{node.name}'" for node in nodes[:3])
    flags = " ".join(f"--input {shlex.quote(cut)}" for cut in cuts)
    return UnsupportedError(
        f"Neither ONNX nor OpenVINO can work on text as this model does: {named}.\n"
        f"Do that step outside the model, and feed its result with {flags}\n"
        "To cut a Keras model there, convert it --to saved_model first."
    )


def _texts(graph: Graph, node: Node) -> set[str]:
    return {node_of(tensor) for tensor in data_inputs(node) if graph.dtype(tensor) == _STRING}


def _cut_behind(graph: Graph, node: Node) -> str | None:
    """The nearest numbers that replace the node's text altogether, or else the node's own."""
    consumers, reached = graph.consumers(), [str(node.name)]
    numbers = []
    for tensor in islice(reached, _STEPS_TO_A_CUT):
        reached += [taker.name for taker, _ in consumers[tensor] if taker.name not in reached]
        if graph.dtype(tensor) != _STRING:
            cut = graph.copy()
            cut.set_inputs(graph[tensor], [])
            left = cut.upstream(cut.fetches.values())
            if not left & _texts(graph, node):
                return tensor
            numbers += [tensor] if node.name not in left else []
    return next(iter(numbers), None)
