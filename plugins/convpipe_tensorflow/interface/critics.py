"""Find the networks that only judge the model: discriminators and perceptual losses."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from convpipe_tensorflow.graph.graph import Node, node_of
from convpipe_tensorflow.interface.roles import NodeRoles


def entrances(roles: NodeRoles, is_figure: Callable[[Node], bool]) -> set[str]:
    """The layers where a critic starts.

    A critic is applied twice, to real data and to what other weights made, and both of its
    verdicts are summed up over the batch.
    """
    graph, copies = roles.graph, defaultdict(list)
    for node in graph.having("Conv2D", "Conv3D", "MatMul"):
        if node.name in roles.sources and (kernel := _kernel(roles, node)):
            copies[kernel].append(node.name)

    def is_summed(name: str) -> bool:
        return any(is_figure(graph[later]) for later in roles.downstream([name]))

    layers = (name for name in roles.layers if roles.is_heavy(name))
    after_a_layer = graph.downstream(name for name in layers if "Gather" not in graph[name].op)
    on_real, on_made = set(), set()
    for names in copies.values():
        made = [name for name in names if node_of(graph[name].input[0]) in after_a_layer]
        real = [name for name in names if name not in made]
        # Where one copy feeds another, it is a recurrence or a cycle, and part of the model.
        after = roles.downstream(real) if made else set()
        made = [name for name in made if name not in after and is_summed(name)] if real else []
        if made and (real := list(filter(is_summed, real))):
            on_real |= set(real)
            on_made |= {_with_its_scaling(roles, name, real[0]) for name in made}
    return on_made | {name for name in on_real if not roles.downstream([name]) & on_made}


def _with_its_scaling(roles: NodeRoles, name: str, twin: str) -> str:
    """A shift or a scale that both copies start with belongs to the critic."""
    graph = roles.graph
    while True:
        ours, theirs = (graph[graph[n].input[0]] for n in (name, twin))
        scales = ours.op == theirs.op and ours.op in ("Add", "AddV2", "Sub", "Mul", "RealDiv")
        if not scales or any(graph[node.input[1]].op != "Const" for node in (ours, theirs)):
            return name
        name, twin = ours.name, theirs.name


def _kernel(roles: NodeRoles, node: Node) -> Hashable:
    """What copies of a layer share. A fixed network has new constants for each copy."""
    source = roles.graph[node.input[1]]
    if source.op == "Const":
        return bytes(source.attr["value"].tensor.tensor_content)
    return roles.layers.get(node.name)
