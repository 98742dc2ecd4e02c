"""Find the last value of a recurrent state that is fed, which callers need for their next call."""

from collections.abc import Sequence

import tensorflow as tf

from convpipe_tensorflow.graph.analysis import SHAPE_OPS
from convpipe_tensorflow.graph.functions import changing
from convpipe_tensorflow.graph.graph import Node, data_inputs, node_of, short
from convpipe_tensorflow.interface.roles import NodeRoles

_UNPACKS = ("Identity", "Unpack", "StridedSlice", "Slice", "Split", "Reshape", "Squeeze")
_PACKS = (*_UNPACKS, "Pack", "ConcatV2", "ExpandDims")
_SUMS = ("Add", "AddV2")


def last_values(roles: NodeRoles, outputs: Sequence[str]) -> dict[str, str]:
    """Each last state that the outputs lack, with the input that it starts from."""
    graph, sources = roles.graph, roles.needed_sources(outputs)
    needed = graph.upstream(outputs, control=False)
    found: dict[str, str] = {}
    for source in sources if len(sources) > 1 else []:  # A state comes with data to step through.
        if tf.as_dtype(graph.dtype(source) or tf.int32).is_floating:
            uses = [use for use in _uses(roles, source) if use[0].name in needed]
            lasts = _after_a_loop(roles, uses) or _after_gates(roles, source, uses)
            found |= dict.fromkeys(lasts, source)
    given = _packed_into(roles, outputs)
    return {tensor: source for tensor, source in found.items() if tensor not in given}


def _uses(roles: NodeRoles, tensor: str) -> list[tuple[Node, int]]:
    """Where the values of a tensor, or of its parts, are taken."""
    found: list[tuple[Node, int]] = []
    for node, position in roles.consumers[tensor]:
        if node.op in _UNPACKS:
            found += (use for part in roles.ports.get(node.name, []) for use in _uses(roles, part))
        elif node.op not in SHAPE_OPS and node.name not in roles.machinery:
            found.append((node, position))
    return found


def _after_a_loop(roles: NodeRoles, uses: list[tuple[Node, int]]) -> list[str]:
    """A state does nothing but start the values that a loop carries."""
    lasts = [_carried_to(roles, node, position) for node, position in uses]
    return [last for last in lasts if last] if all(lasts) else []


def _carried_to(roles: NodeRoles, node: Node, position: int) -> str | None:
    if node.op in ("While", "StatelessWhile"):
        body = roles.graph.functions[node.attr["body"].func.name]
        last = short(f"{node.name}:{position}")
        named = (taker.name for taker, _ in roles.consumers[last] if taker.op == "Identity")
        return next(named, last) if changing(body)[position] else None
    if node.op != "Enter" or node.attr["is_constant"].b:
        return None
    name = node.name
    for op in ("Merge", "Switch", "Exit"):
        takers = [taker.name for taker, _ in roles.consumers[name] if taker.op == op]
        if not takers:
            return None
        name = takers[0]
    return str(name)


def _after_gates(roles: NodeRoles, source: str, uses: list[tuple[Node, int]]) -> list[str]:
    """With no loop, each step of an LSTM or a GRU is `gate * state + news`."""
    lasts, pending = [], _steps(roles, source, uses)
    while pending:
        state = pending.pop(0)
        if following := _steps(roles, source, _uses(roles, state)):
            pending += following
        else:
            lasts += [state, *_lstm_outputs(roles, state)]
    return lasts


def _steps(roles: NodeRoles, source: str, uses: list[tuple[Node, int]]) -> list[str]:
    return [step for use in uses if (step := _gated_sum(roles, source, *use))]


def _gated_sum(roles: NodeRoles, source: str, node: Node, position: int) -> str | None:
    if node.op != "Mul":
        return None
    gate = roles.graph[node.input[1 - position]]
    gate = roles.graph[gate.input[1]] if gate.op == "Sub" else gate
    gate = roles.graph[gate.input[1]] if gate.op == "Split" else gate
    sees_other_data = gate.name in roles.learned and roles.sources_of(gate.name) - {source}
    takers = roles.takers(node.name)
    is_step = gate.op == "Sigmoid" and sees_other_data and len(takers) == 1
    if not is_step or takers[0].op not in _SUMS:
        return None
    is_mixed = all(roles.graph[term].op == "Mul" for term in takers[0].input[:2])
    return str(takers[0].name) if is_mixed else None


def _lstm_outputs(roles: NodeRoles, cell: str) -> list[str]:
    squashed = (node for node in roles.takers(cell) if node.op == "Tanh")
    return [n.name for node in squashed for n in roles.takers(node.name) if n.op == "Mul"]


def _packed_into(roles: NodeRoles, outputs: Sequence[str]) -> set[str]:
    seen, pending = set(), list(outputs)
    while pending:
        seen.add(tensor := pending.pop())
        if roles.graph[tensor].op in _PACKS:
            pending += (t for t in data_inputs(roles.graph[tensor]) if node_of(t) in roles.sources)
    return seen
