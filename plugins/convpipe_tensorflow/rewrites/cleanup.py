"""Remove what has no part in the outputs, and spell out what converters would have to guess."""

from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.graph.analysis import Shapes
from convpipe_tensorflow.graph.graph import Graph, Node, control_inputs, data_inputs, make_node
from convpipe_tensorflow.rewrites.notes import count

_PASS_THROUGH = ("CheckNumerics", "CheckNumericsV2", "Print", "PreventGradient")
_CHECKS = ("Assert", "PrintV2", *_PASS_THROUGH[:3])


def drop_checks(graph: Graph) -> str | None:
    """Once nothing writes to a variable, control edges matter only within loops and branches."""
    before = len(graph.having(*_CHECKS))
    for node in graph.having(*_PASS_THROUGH):
        graph.forward(node, node.input[0])
    has_loops = bool(graph.having("Enter"))
    for node in list(graph.nodes.values()):
        if control_inputs(node) and (data_inputs(node) or not has_loops) and not _is_ordered(node):
            kept = [
                name
                for name in control_inputs(node)
                if _is_pivot(graph, graph[name]) or graph[name].op == tables.IMPORT
            ]
            graph.set_inputs(node, [*data_inputs(node), *kept])
    graph.prune()
    dropped = before - len(graph.having(*_CHECKS))
    checks = count(dropped, "assertion or print", "assertions or prints")
    return f"Removed {checks}." if dropped else None


def skip_identities(graph: Graph) -> None:
    """Take a variable's handle straight from the variable, as freezing expects."""
    moves = {}
    for node in graph.having("Identity"):
        source = graph[graph.behind(node.name, "Identity")]
        if source.op == "VarHandleOp":
            moves[node.name] = source.name
    graph.redirect(moves)


def _is_ordered(node: Node) -> bool:
    return bool(node.op.startswith(("Stack", "LookupTable", "Queue")))


def _is_pivot(graph: Graph, node: Node) -> bool:
    """Whether a control edge from this node is what places another in a loop or a branch."""
    if node.op == "Merge":
        return any(graph[tensor].op == "NextIteration" for tensor in data_inputs(node))
    source = graph[node.input[0]] if node.op == "Identity" else node
    return source.op in ("Switch", "Enter")


def is_bare_squeeze(node: Node) -> bool:
    return bool(node.op == "Squeeze" and not node.attr["squeeze_dims"].list.i)


def pin_squeezes(graph: Graph) -> str | None:
    """A bare squeeze of a tensor with a dynamic axis has no fixed rank, which OpenVINO needs."""
    bare = list(filter(is_bare_squeeze, graph.nodes.values()))
    pinned = 0
    for node in bare:
        shape = Shapes(graph.only(node.input))[node.input[0]]
        if shape and None in shape and 1 in shape:
            graph.put(squeeze := make_node(node.name, "Squeeze", node.input, T=node.attr["T"].type))
            squeeze.attr["squeeze_dims"].list.i[:] = [i for i, n in enumerate(shape) if n == 1]
            pinned += 1
    return f"Named the axes of {count(pinned, 'bare squeeze')}." if pinned else None
