"""Text on the way to ONNX, which can look words up, but can neither hash nor split them."""

import shlex
from collections.abc import Collection
from typing import Any

from tf2onnx.custom_opsets import onnx_ml

from convpipe import UnsupportedError
from convpipe_tensorflow.export import text_cuts
from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.graph.graph import Graph, node_of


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
    if not (cuts := text_cuts.behind(graph, operations)):
        return None
    nodes = text_cuts.takers(graph, operations)
    named = ", ".join(f"{node.op} '{node.name}'" for node in nodes[:3])
    flags = " ".join(f"--input {shlex.quote(cut)}" for cut in cuts)
    return UnsupportedError(
        f"Neither ONNX nor OpenVINO can work on text as this model does: {named}.\n"
        f"Do that step outside the model, and feed its result with {flags}\n"
        "To cut a Keras model there, convert it --to saved_model first."
    )
