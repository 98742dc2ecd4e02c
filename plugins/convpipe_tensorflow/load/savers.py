"""Read from a graph's own savers which checkpoint entry belongs to which variable."""

from collections import defaultdict

import tensorflow as tf

from convpipe_tensorflow.graph.graph import VARIABLES, Graph, node_of, port_of

SLICE = "|"
"""Parts a checkpoint's name from the slice that a partitioned variable takes of it."""


def checkpoint_names(whole: Graph, needed: Graph) -> dict[str, tuple[str, ...]]:
    """For each variable of `needed`, the names that a checkpoint may have for it, best first."""
    saved = defaultdict(list)
    for assign in whole.having("Assign", "AssignVariableOp"):
        source = whole.behind(assign.input[1], "Identity")
        if whole[source].op in ("Restore", "RestoreSlice", "RestoreV2"):
            texts = [_text(whole, tensor, port_of(source)) for tensor in whole[source].input[1:3]]
            saved[node_of(assign.input[0])].append(SLICE.join(filter(None, texts)))

    names = {}
    for node in needed.having(*VARIABLES):
        own = [node.name, node.attr["shared_name"].s.decode()]
        # A saver may map a variable to another entry, such as its moving average.
        renamed = saved[node.name] and not set(own) & set(saved[node.name])
        ordered = [*saved[node.name], *own] if renamed else [*own, *saved[node.name]]
        names[node.name] = tuple(dict.fromkeys(filter(None, ordered)))
    return names


def unsaved(graph: Graph, restore: str) -> set[str]:
    """The variables that a saver leaves out, given the node with which it restores the others."""
    if node_of(restore) not in graph.nodes:
        return set()
    return {node.name for node in graph.having(*VARIABLES)} - graph.upstream([restore])


def _text(graph: Graph, tensor: str, index: int) -> str:
    if tensor[0] == "^" or graph[tensor].op != "Const":
        return ""
    return str(tf.make_ndarray(graph[tensor].attr["value"].tensor).ravel()[index].decode())
