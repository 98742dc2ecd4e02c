"""Count a graph's parameters and operations."""

from collections import Counter

import tensorflow as tf

from convpipe import Context, Description, SavedModel, TensorFlowGraph
from convpipe_tensorflow.graph import artifact_files, functions
from convpipe_tensorflow.graph.analysis import declared_shape
from convpipe_tensorflow.graph.graph import PLACEHOLDERS, VARIABLES, Node
from convpipe_tensorflow.graph.tables import FIND
from convpipe_tensorflow.interface import switches
from convpipe_tensorflow.load import saved_model_files
from convpipe_tensorflow.rewrites.lookups import is_numeric
from convpipe_tensorflow.rewrites.state import is_write

_PLUMBING = {*PLACEHOLDERS, *VARIABLES, "Const", "Identity", "IdentityN", "NoOp", "ReadVariableOp"}


def _takes_text(node: Node) -> bool:
    return bool(node.op.startswith("String") or (node.op == FIND and not is_numeric(node)))


def describe(ctx: Context, model: TensorFlowGraph | SavedModel) -> Description:
    if isinstance(model, SavedModel):
        served = saved_model_files.read(model.path, model.tags, model.signature_key)
        graph, constants = served.graph, {}
        graph.prune()
    else:
        graph, constants = artifact_files.graph_of(model), model.constants
    graph = functions.inlined(graph)
    live = switches.settled(graph, list(graph.fetches.values()), constants).all_nodes()
    stores = [node for node in live if node.op in VARIABLES] or [
        node
        for node in live
        if node.op == "Const"
        and tf.as_dtype(node.attr["dtype"].type).is_floating
        and declared_shape(node).rank
    ]
    obstacles = []
    if texts := sorted({node.op for node in live if _takes_text(node)}):
        obstacles.append(f"It works on text, which few targets can: {', '.join(texts)}.")
    needed = graph.only(graph.fetches.values())
    if not constants and any(is_write(node.op) for node in needed.all_nodes()):
        obstacles.append(
            "It changes its variables on each call. That state must become inputs and outputs."
        )
    return Description(
        ctx.out,
        parameters=sum(declared_shape(node).num_elements() or 0 for node in stores),
        operations=Counter(node.op for node in live if node.op not in _PLUMBING),
        obstacles=tuple(obstacles),
    )
