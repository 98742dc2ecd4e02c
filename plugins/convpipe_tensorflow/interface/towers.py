"""See through a batch that is split among copies of a network, one for each GPU."""

from collections.abc import Collection

import tensorflow as tf

from convpipe_tensorflow.graph.graph import Graph, data_inputs
from convpipe_tensorflow.interface.roles import NodeRoles


def joined(roles: NodeRoles, predictions: list[str]) -> list[str]:
    """The predictions, with the parts of a batch replaced by their whole if the graph has it."""
    wholes: dict[str, str] = {}
    for node in roles.graph.having("ConcatV2"):
        *parts, axis = data_inputs(node)
        if set(parts) <= set(predictions) and _is_zero(roles.graph, axis):
            are_copies = len({roles.weights_behind([part]) for part in parts}) == 1
            if are_copies and len({roles.sources_of(part) for part in parts}) == 1:
                wholes |= dict.fromkeys(parts, node.name)
    return list(dict.fromkeys(wholes.get(tensor, tensor) for tensor in predictions))


def share_of(roles: NodeRoles, batch: str, needed: Collection[str]) -> str | None:
    """The one part of a split batch that the needed nodes take, if they take nothing else of it."""
    takers = [node for node, _ in roles.consumers[batch] if node.name in needed]
    if [node.op for node in takers] != ["Split"] or not _is_zero(roles.graph, takers[0].input[0]):
        return None
    parts = roles.ports.get(takers[0].name, [])
    used = [part for part in parts if any(n.name in needed for n, _ in roles.consumers[part])]
    return used[0] if len(used) == 1 and len(parts) > 1 else None


def _is_zero(graph: Graph, axis: str) -> bool:
    node = graph[axis]
    return node.op == "Const" and not tf.make_ndarray(node.attr["value"].tensor).any()
