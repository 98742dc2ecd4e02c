"""Tell the actors of reinforcement learning from the critics that serve their training."""

from collections import defaultdict

import networkx as nx

from convpipe_tensorflow.graph.graph import data_inputs, node_of
from convpipe_tensorflow.interface.roles import NodeRoles
from convpipe_tensorflow.rewrites.state import written


def actions(roles: NodeRoles, predictions: list[str]) -> dict[str, str]:
    """The end of each network that is trained through another one, and that one's prediction."""
    graph = roles.graph
    found: dict[str, str] = {}
    needs = {tensor: graph.upstream([tensor], control=False) for tensor in predictions}
    parts = _trained_together(roles)
    for variables in parts if len(parts) > 1 else []:
        own = {name for name, weights in roles.layers.items() if weights & variables}
        users = [tensor for tensor, needed in needs.items() if needed & own]
        if not all(_ends_in_other_layers(roles, needs[tensor], own) for tensor in users):
            continue
        for tensor in users:
            layers = own & needs[tensor]
            earlier = graph.upstream(t for name in layers for t in data_inputs(graph[name]))
            found |= {_finished(roles, name): tensor for name in sorted(layers - earlier)}
    return found


def is_policy(roles: NodeRoles, tensors: list[str]) -> bool:
    """Whether it learns from fed gradients, or from two fed things: an action and its worth."""
    own = set(roles.needed_sources(tensors))
    after = roles.downstream([node_of(tensor) for tensor in tensors])
    lessons = {source for name in after for source in roles.sources_of(name)} - own
    return len(lessons) != 1 and not roles.weights_behind(tensors).isdisjoint(roles.trained)


def _trained_together(roles: NodeRoles) -> list[set[str]]:
    """The variables of each training step. Steps that share a gradient count as one."""
    steps = defaultdict(list)
    for update in roles.optimisers:
        for step in (node for node, _ in roles.consumers[f"^{update.name}"] if node.op == "NoOp"):
            steps[step.name].append(update)
    links = nx.Graph()
    for name, updates in steps.items() if len(steps) > 1 else []:
        needed = roles.graph.upstream((update.name for update in updates), control=False)
        links.add_edges_from((name, node) for node in needed & roles.machinery)
    return [
        {written(roles.graph, update) for name in part & steps.keys() for update in steps[name]}
        for part in nx.connected_components(links)
    ]


def _ends_in_other_layers(roles: NodeRoles, needed: set[str], own: set[str]) -> bool:
    later = roles.downstream(own & needed) & needed
    others = [name for name in later - own if roles.is_heavy(name)]
    return bool(others) and own.isdisjoint(roles.downstream(others) & needed)


def _finished(roles: NodeRoles, layer: str) -> str:
    """A layer's result after its activation and scaling, before it meets anything else."""
    while len(takers := roles.takers(layer)) == 1 and takers[0].name not in roles.layers:
        if {node_of(t) for t in data_inputs(takers[0]) if roles.sources_of(t)} != {layer}:
            break
        layer = takers[0].name
    return layer
