"""Inline the function calls of a TensorFlow 2 graph."""

from functools import partial
from typing import Any

from convpipe_tensorflow.graph.graph import (
    CALLS,
    Graph,
    Node,
    NodeDef,
    control_inputs,
    data_inputs,
    make_node,
    node_of,
    op_def,
    output_types,
    short,
)


def inlined(graph: Graph) -> Graph:
    """A copy with no calls outside loops and branches. Every tensor keeps its name."""
    flat = graph.copy()
    while calls := [node for node in flat.nodes.values() if _callee(flat, node)]:
        for node in calls:
            inline(flat, node, _callee(flat, node), data_inputs(node))
    return flat


def opened(graph: Graph) -> tuple[Graph, dict[str, tuple[str, str]]]:
    """For analysis only: a copy in which each loop of TensorFlow 2 is one pass of its body.

    Also gives, for each node that came out of a body, its function and its name there.
    """
    flat = inlined(graph)
    homes: dict[str, tuple[str, str]] = {}
    for loop in flat.having("While", "StatelessWhile"):
        body, arguments = flat.functions[loop.attr["body"].func.name], data_inputs(loop)
        for index, changes in enumerate(changing(body)):
            if changes:  # What holds on the first pass need not hold on the others.
                name = flat.fresh_name(f"{loop.name}/varying")
                kind = loop.attr["T"].list.type[index]
                flat.put(make_node(name, "NextIteration", [arguments[index]], T=kind))
                arguments[index] = name
        names = inline(flat, loop, body.signature.name, arguments)
        homes |= {outer: (body.signature.name, inner) for inner, outer in names.items()}
    return flat, homes


def forward_within(graph: Graph, home: tuple[str, str], position: int) -> None:
    """Make a node of a function pass on one of its inputs."""
    function = type(graph.functions[home[0]])()
    function.CopyFrom(graph.functions[home[0]])
    node = next(node for node in function.node_def if node.name == home[1])
    old, new = f"{node.name}:{output_types(node)[0][0]}:0", f"{node.name}:output:0"
    node.CopyFrom(
        make_node(node.name, "Identity", [node.input[position]], T=output_types(node)[0][1])
    )
    for other in function.node_def:
        other.input[:] = [new if name == old else name for name in other.input]
    for key in [key for key in function.ret if function.ret[key] == old]:
        function.ret[key] = new
    needed, by_name = set(), {node.name: node for node in function.node_def}
    pending = [*function.ret.values()]
    while pending:
        if (name := node_of(pending.pop())) in by_name and name not in needed:
            needed.add(name)
            pending += data_inputs(by_name[name])
    idle = {n.name for n in function.node_def if "RandomUniform" in n.op} - needed
    for other in function.node_def:  # Whatever is made of an idle random tensor is idle too.
        idle |= {other.name} if idle & set(map(node_of, data_inputs(other))) else set()
    for other in [other for other in function.node_def if other.name in idle]:
        function.node_def.remove(other)
    for other in function.node_def:
        other.input[:] = [name for name in other.input if node_of(name) not in idle]
    graph.functions[home[0]] = function


def with_distinct_names(proto: Any) -> Any:
    """Rename the nodes of functions, in place, until no two nodes of a GraphDef share a name."""
    taken = {node.name for node in proto.node}
    for function in proto.library.function:
        clashes = taken & {node.name for node in function.node_def}
        renamed = partial(_scoped, f"f{len(taken)}", clashes)
        for node in function.node_def:
            node.name, node.input[:] = renamed(node.name), list(map(renamed, node.input))
        for results in (function.ret, function.control_ret):
            results.update({key: renamed(name) for key, name in results.items()})
        taken |= {node.name for node in function.node_def}
    return proto


def _scoped(scope: str, names: set[str], reference: str) -> str:
    node = node_of(reference)
    return reference.replace(node, f"{scope}/{node}", 1) if node in names else reference


def changing(body: Any) -> list[bool]:
    """For each value that a loop carries, whether its body changes it."""
    sources = {f"{n.name}:output:0": n.input[0] for n in body.node_def if n.op == "Identity"}

    def origin(reference: str) -> str:
        return origin(sources[reference]) if reference in sources else reference

    pairs = zip(body.signature.input_arg, body.signature.output_arg, strict=True)
    return [origin(body.ret[result.name]) != argument.name for argument, result in pairs]


def inline(graph: Graph, call: Node, name: str, arguments: list[str]) -> dict[str, str]:
    """Put a function's body in place of a node, which becomes an IdentityN of its results.

    Returns the new name of each of the body's nodes.
    """
    function = graph.functions[name]
    given = dict(zip((a.name for a in function.signature.input_arg), arguments, strict=True))
    body = {node.name: node for node in function.node_def}
    awaited = control_inputs(call)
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
            copy.input.extend(awaited)

    results = [outside(function.ret[result.name]) for result in function.signature.output_arg]
    effects = [f"^{names[node]}" for node in sorted(function.control_ret.values())]
    graph.put(
        ending := make_node(call.name, "IdentityN" if results else "NoOp", [*results, *effects])
    )
    if results:
        ending.attr["T"].list.type[:] = [result.type for result in function.signature.output_arg]
    return names


def _callee(graph: Graph, node: Node) -> Any:
    name = node.attr["f"].func.name if node.op in CALLS else node.op
    function = graph.functions.get(name)
    return name if function is not None and not function.signature.attr else None


def _first_port(graph: Graph, node: Node, argument: str) -> int:
    if node.op in graph.functions:
        return [a.name for a in graph.functions[node.op].signature.output_arg].index(argument)
    return [name for name, _ in output_types(node)].index(argument)


def _has_effects(node: Node) -> bool:
    return op_def(node.op) is None or bool(op_def(node.op).is_stateful)
