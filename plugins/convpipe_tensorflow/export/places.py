"""Where operations are in a SavedModel. A node's name holds those of the layers around it."""

import re
from collections.abc import Sequence
from typing import Any

from convpipe import SavedModel
from convpipe_tensorflow.export import text_cuts
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.load import saved_model_files


def locate(model: SavedModel, operations: Sequence[str]) -> dict[str, list[str]]:
    served = saved_model_files.read(model.path, model.tags, model.signature_key)
    nodes = all_nodes(served.graph.proto())
    return {kind: [_place(node) for node in nodes if node.op == kind] for kind in operations}


def cuts(model: SavedModel, operations: Sequence[str]) -> list[str]:
    served = saved_model_files.read(model.path, model.tags, model.signature_key)
    graph = functions.inlined(served.graph)
    return text_cuts.behind(graph.only([*graph.fetches.values()]), operations)


def all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]


def _place(node: Any) -> str:
    return "the node " + re.sub(r"(Stateful)?PartitionedCall(_\d+)?/", "", node.name)
