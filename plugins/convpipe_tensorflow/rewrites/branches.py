"""Fold the branches whose condition is the same on every call."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from convpipe import InputError
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import Shapes, constant_values
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, make_node, node_of
from convpipe_tensorflow.rewrites import inlining
from convpipe_tensorflow.rewrites.notes import count


def fold_branches(graph: Graph) -> str | None:
    total = 0
    while folded := _fold_switches(graph) + _fold_ifs(graph) + _fold_selects(graph):
        total += folded
        graph.prune()
    branches = count(total, "branch", "branches")
    return f"Folded {branches} with a constant condition." if total else None


def _fold_switches(graph: Graph) -> int:
    switches = graph.having("Switch", "RefSwitch")
    conditions = constant_values(graph, (node.input[1] for node in switches))
    taken = {n.name: int(conditions[n.input[1]]) for n in switches if n.input[1] in conditions}
    if not taken:
        return 0
    dead = _dead(graph, {name if port else f"{name}:1" for name, port in taken.items()})
    for name, tensor in graph.fetches.items():
        if _is_dead(tensor, dead):
            raise InputError(f"The output '{name}' lies in a branch that these constants turn off.")
    merges = 0
    for node in graph.having("Merge", "RefMerge"):
        alive = [tensor for tensor in data_inputs(node) if not _is_dead(tensor, dead)]
        if len(alive) == 1 and len(data_inputs(node)) > 1:
            graph.put(make_node(node.name, "Identity", alive, T=node.attr["T"].type))
            merges += 1
    for name in taken:
        op = "RefIdentity" if graph[name].op == "RefSwitch" else "Identity"
        graph.put(make_node(name, op, graph[name].input[:1], T=graph[name].attr["T"].type))
    graph.redirect({f"{name}:1": name for name, port in taken.items() if port})
    return merges or 1


def _dead(graph: Graph, tensors: set[str]) -> set[str]:
    """These tensors, and as `^name` each node that never runs without them."""
    takers = defaultdict(list)
    for node in graph.nodes.values():
        for tensor in node.input:
            takers[node_of(tensor)].append(node)
    dead, pending = set(tensors), [node_of(tensor) for tensor in tensors]
    while pending:
        for node in takers[pending.pop()]:
            if f"^{node.name}" not in dead and _dies(graph, node, dead):
                dead.add(f"^{node.name}")
                pending.append(node.name)
    return dead


def _dies(graph: Graph, node: Node, dead: set[str]) -> bool:
    if node.op in ("Merge", "RefMerge"):
        entries = [t for t in data_inputs(node) if not graph[t].op.endswith("NextIteration")]
        return all(_is_dead(tensor, dead) for tensor in entries)
    return any(_is_dead(tensor, dead) for tensor in node.input)


def _is_dead(tensor: str, dead: set[str]) -> bool:
    return tensor in dead or f"^{node_of(tensor)}" in dead


def _fold_ifs(graph: Graph) -> int:
    ifs = graph.having("If", "StatelessIf")
    conditions = constant_values(graph, (node.input[0] for node in ifs))
    decided = [node for node in ifs if np.ndim(conditions.get(node.input[0], [])) == 0]
    for node in decided:
        branch = node.attr["then_branch" if conditions[node.input[0]] else "else_branch"]
        functions.inline(graph, node, branch.func.name, data_inputs(node)[1:])
    if decided:
        inlining.inline_calls(graph)
    return len(decided)


def _fold_selects(graph: Graph) -> int:
    selects = graph.having("Select", "SelectV2")
    conditions, folded = constant_values(graph, (node.input[0] for node in selects)), 0
    for node in selects:
        condition = np.asarray(conditions.get(node.input[0], []))
        if condition.size and condition.all() == condition.any():
            chosen = node.input[1 if condition.all() else 2]
            if node.op == "Select" or _keeps_its_shape(graph, node, chosen):
                graph.forward(node, chosen)
                folded += 1
    return folded


def _keeps_its_shape(graph: Graph, select: Node, chosen: str) -> bool:
    """SelectV2 broadcasts, so the side that is not chosen may still enlarge the result."""
    try:
        shapes = Shapes(graph.only([select.name]))
    except (ValueError, tf.errors.OpError):
        return False
    return shapes[chosen] is not None and shapes[chosen] == shapes[select.name]
