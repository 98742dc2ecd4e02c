"""Make the state that a model keeps in variables explicit: an input NAME, an output NAME_next."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from convpipe import InputError
from convpipe_tensorflow.graph.graph import (
    VARIABLES,
    Graph,
    Node,
    control_inputs,
    make_constant,
    make_node,
    make_placeholder,
    node_of,
)
from convpipe_tensorflow.rewrites.notes import count

_WRITES = re.compile(
    r"Assign|(Resource)?(Scatter(Nd)?(?!Nd|NonAl)[A-Z]|(Sparse)?Apply|CountUpTo)|.*SliceAssign"
)
_UPDATES = {"Assign": None, "AssignAdd": "AddV2", "AssignSub": "Sub"}


def is_write(op: str) -> bool:
    return bool(_WRITES.match(op)) and "NonAliasing" not in op


def written(graph: Graph, write: Node) -> str:
    """The variable that a write changes."""
    return node_of(graph.behind(write.input[0], "Identity", "RefIdentity"))


def take_out_writes(graph: Graph, state: dict[str, str]) -> str | None:
    """Turn each write into the plain tensor that it stores, and put that into `state`."""
    writes = [node for node in graph.all_nodes() if is_write(node.op)]
    updated: dict[str, str] = {}
    for write in writes:
        update = write.op.removesuffix("VariableOp")
        variable = written(graph, write) if graph.nodes.get(write.name) is write else ""
        plain = variable and graph[variable].op in VARIABLES and update in _UPDATES
        if not plain or variable in updated or _is_conditional(graph, write):
            raise InputError(
                f"The model changes its variables on each call ({write.op} '{write.name}'), in a "
                "way that cannot be made explicit, and a converted model would lose that state. "
                "If training does this, turn it off with --const. Otherwise export the model "
                "with its state as inputs and outputs."
            )
        updated[variable] = _as_tensor(graph, write, variable, _UPDATES[update])

    wanted = list(graph.fetches.values())
    while fresh := [
        v for v in updated if v not in state and v in graph.upstream(wanted, control=False)
    ]:
        for variable in sorted(fresh):
            state[variable] = graph.fetches[f"{variable}_next"] = updated[variable]
        wanted = list(graph.fetches.values())
    idle = len(updated) - len(state)
    return f"Removed {count(idle, 'update')} of variables that no output reads." if idle else None


def feed_state(graph: Graph, state: Mapping[str, str], values: Mapping[str, Any]) -> str | None:
    """Once the variables are frozen, feed those that hold state. Zeros stand for their start."""
    for name, following in state.items():
        start, kind = np.asarray(values[name]), graph.dtype(name)
        if start.any():
            offset = graph.put(make_constant(graph.fresh_name(f"{name}/start"), start, kind))
            feed = graph.put(make_placeholder(graph.fresh_name(f"{name}/fed"), kind, start.shape))
            graph.put(make_node(name, "AddV2", [feed, offset], T=kind))
            change = make_node(graph.fresh_name(f"{name}/next"), "Sub", [following, offset], T=kind)
            graph.feeds[name], graph.fetches[f"{name}_next"] = feed, graph.put(change)
        else:
            graph.feeds[name] = graph.put(make_placeholder(name, kind, start.shape))
    return f"Made the state explicit: {', '.join(state)}." if state else None


def _as_tensor(graph: Graph, write: Node, variable: str, op: str | None) -> str:
    kind, value = graph[variable].attr["dtype"].type, write.input[1]
    later = [
        read
        for read in graph.having("ReadVariableOp")
        if written(graph, read) == variable and write.name in graph.upstream([read.name])
    ]
    old = variable
    if op and graph[variable].op == "VarHandleOp":
        old = graph.put(
            make_node(graph.fresh_name(f"{variable}/old"), "ReadVariableOp", [variable], dtype=kind)
        )
    inputs = [old, value] if op else [value]
    graph.put(make_node(write.name, op or "Identity", [*inputs, *control_inputs(write)], T=kind))
    for read in later:
        graph.forward(read, write.name)
    return str(write.name)


def _is_conditional(graph: Graph, write: Node) -> bool:
    return write.name in graph.within_control_flow()
