"""Flatten function calls, so that the other rewrites see what is in them."""

from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.graph import Graph, control_inputs, data_inputs, make_node, short
from convpipe_tensorflow.rewrites import loops


def inline_calls(graph: Graph) -> None:
    graph.nodes = functions.inlined(graph).nodes
    moves = {}
    for node in graph.having("IdentityN"):  # Split, so that each result can be pruned alone.
        for port, tensor in enumerate(data_inputs(node)):
            name, kind = graph.fresh_name(f"{node.name}/{port}"), node.attr["T"].list.type[port]
            graph.put(make_node(name, "Identity", [tensor, *control_inputs(node)], T=kind))
            moves[short(f"{node.name}:{port}")] = name
    graph.redirect(moves)
    graph.prune()
    loops.drop_accumulators(graph)
    graph.prune()
