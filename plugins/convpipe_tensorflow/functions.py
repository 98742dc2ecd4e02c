"""Inline the function calls of a TensorFlow 2 graph."""

from typing import Any

from convpipe_tensorflow.graph import (
    Graph,
    Node,
    NodeDef,
    control_inputs,
    data_inputs,
    make_node,
    op_def,
    output_types,
    short,
)

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def inlined(graph: Graph) -> Graph:
    """A copy with no calls outside loops and branches. Every tensor keeps its name."""
    flat = graph.copy()
    while calls := [node for node in flat.nodes.values() if _callee(flat, node)]:
        for node in calls:
            inline(flat, node, _callee(flat, node), data_inputs(node))
    return flat


def inline(graph: Graph, call: Node, name: str, arguments: list[str]) -> None:
    """Put a function's body in place of a node, which becomes an IdentityN of its results."""
    function = graph.functions[name]
    given = dict(zip((a.name for a in function.signature.input_arg), arguments, strict=True))
    body = {node.name: node for node in function.node_def}
    names: dict[str, str] = {}
    for node in function.node_def:
        names[node.name] = graph.put(NodeDef(name=graph.fresh_name(f"{call.name}/{node.name}")))

    def outside(reference: str) -> str:
        if reference[0] == "^":
            return "^" + (names.get(reference[1:]) or given[reference[1:]].partition(":")[0])
        node, *output = reference.split(":")
        if not output:
            return given[node]
        return short(f"{names[node]}:{_first_port(graph, body[node], output[0]) + int(output[1])}")

    for node in function.node_def:
        copy = graph[names[node.name]]
        copy.CopyFrom(node)
        copy.name = names[node.name]
        copy.input[:] = map(outside, node.input)
        copy.ClearField("experimental_debug_info")
        if "_output_shapes" in copy.attr:
            del copy.attr["_output_shapes"]
        if not node.input or _has_effects(node):  # It must still wait for what the call did.
            copy.input.extend(control_inputs(call))

    results = [outside(function.ret[result.name]) for result in function.signature.output_arg]
    effects = [f"^{names[node]}" for node in sorted(function.control_ret.values())]
    graph.put(
        ending := make_node(call.name, "IdentityN" if results else "NoOp", [*results, *effects])
    )
    if results:
        ending.attr["T"].list.type[:] = [result.type for result in function.signature.output_arg]


def _callee(graph: Graph, node: Node) -> Any:
    name = node.attr["f"].func.name if node.op in _CALLS else node.op
    function = graph.functions.get(name)
    return name if function is not None and not function.signature.attr else None


def _first_port(graph: Graph, node: Node, argument: str) -> int:
    if node.op in graph.functions:
        return [a.name for a in graph.functions[node.op].signature.output_arg].index(argument)
    return [name for name, _ in output_types(node)].index(argument)


def _has_effects(node: Node) -> bool:
    return op_def(node.op) is None or bool(op_def(node.op).is_stateful)
