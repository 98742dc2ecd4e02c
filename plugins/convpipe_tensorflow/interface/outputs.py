"""Find a graph's outputs."""

from dataclasses import dataclass

import networkx as nx
import tensorflow as tf

from convpipe_tensorflow.graph.graph import (
    Node,
    control_inputs,
    data_inputs,
    node_of,
    output_types,
    short,
)
from convpipe_tensorflow.interface import actors, losses, towers
from convpipe_tensorflow.interface.roles import NodeRoles

_ANSWERS = ("Softmax", "LogSoftmax", "Sigmoid", "ArgMax", "TopKV2")
_SAME_VALUES = ("Identity", "Cast", "ExpandDims", "Squeeze")
_SLICES = ("StridedSlice", "Slice", "Split", "SplitV", "Unpack")
_FINISHING = {*_ANSWERS, *losses.ARITHMETIC}


@dataclass(frozen=True)
class Output:
    tensor: str
    reason: str
    feeds_loss: bool = False


def candidates(roles: NodeRoles) -> list[list[Output]]:
    """Each prediction that a loss takes, with its heads; then each other end of the graph."""
    judged = losses.judged(roles)
    groups, covered = [], set(judged)
    predictions = losses.predictions(roles, judged)
    for tensor in towers.joined(roles, predictions):
        onward = losses.made_from(roles, tensor, judged)
        groups.append(
            [
                Output(_named(roles, tensor), "it feeds the loss", True),
                *_heads(roles, tensor, onward),
                *_factors(roles, tensor),
            ]
        )
        covered |= {node_of(tensor), *onward}
    for tensor, user in actors.actions(roles, [group[0].tensor for group in groups]).items():
        action = Output(tensor, "it ends a network that is trained through another one", True)
        next(group for group in groups if group[0].tensor == user).append(action)
    wholes = [_sliced_from(roles, group[0].tensor) for group in groups]
    for whole in dict.fromkeys(t for t in wholes if t and wholes.count(t) > 1):
        groups[wholes.index(whole)].append(Output(whole, "the loss takes it in slices", True))

    ends = [
        node
        for node in roles.graph.nodes.values()
        if node.name not in covered and _is_end(roles, node)
    ]
    if groups or any(node.name in roles.learned for node in ends):
        ends = [node for node in ends if node.name in roles.learned]
    if groups or any(not losses.is_figure(roles, node) for node in ends):
        ends = [node for node in ends if not losses.is_figure(roles, node)]
    if groups:  # What lies on the way to a prediction, or branches off it, is no output of its own.
        groups[0] += _last_states(roles, ends, groups)
        ends = [node for node in ends if _has_own_layers(roles, node, groups)]
    for tensor in _trained_by_fed_gradients(roles, judged, groups, ends):
        groups.append([Output(tensor, "the gradients that train it start there")])
    for node in ends:
        group = [Output(tensor, "nothing takes it further") for tensor in _tensors(node)]
        if odds := _sampled_from(roles, node):
            group = [Output(odds, f"'{node.name}' is only a random sample of it")]
        elif scores := _scores_behind(roles, node):
            group.insert(0, Output(scores, f"'{node.name}' is its argmax"))
        groups.append(group)
    return groups


def weights_of(roles: NodeRoles, group: list[Output]) -> frozenset[str]:
    return roles.weights_behind(output.tensor for output in group)


def networks(roles: NodeRoles, groups: list[list[Output]]) -> list[list[Output]]:
    """Join the groups that share an input or a weight."""
    links = nx.Graph()
    for index, group in enumerate(groups):
        shared = [
            *weights_of(roles, group),
            *(s for o in group for s in roles.sources_of(o.tensor)),
        ]
        links.add_node(index)
        links.add_edges_from((index, name) for name in shared)
    parts = (
        sorted(i for i in part if isinstance(i, int)) for part in nx.connected_components(links)
    )
    joined = ({o.tensor: o for index in part for o in groups[index]} for part in sorted(parts))
    return [list(outputs.values()) for outputs in joined]


def _heads(roles: NodeRoles, tensor: str, onward: set[str]) -> list[Output]:
    """What the graph makes of a prediction for its users: a softmax, an argmax, a rescaling."""
    graph, named = roles.graph, _named(roles, tensor)
    paths: dict[str, tuple[str, ...]] = {node_of(tensor): ()}
    pending = [node_of(tensor)]
    while pending:
        for node in roles.takers(before := pending.pop()):
            alone = {node_of(t) for t in data_inputs(node) if roles.sources_of(t)} == {before}
            if node.name in onward and node.op in _FINISHING and alone and node.name not in paths:
                paths[node.name] = paths[before] + ((node.op,) if node.op != "Identity" else ())
                pending.append(node.name)
    ends = [name for name in paths if paths[name] and name != named and _is_end(roles, graph[name])]
    inner = [name for name in paths if paths[name] and graph[name].op in _ANSWERS]
    for index, name in enumerate(inner):  # Softmax flattens what it takes, and reshapes it again.
        undoes = [["Reshape"]] if graph[graph[name].input[0]].op == "Reshape" else []
        while True:
            takers = [n for n in roles.takers(name) if n.name in paths and not control_inputs(n)]
            if [node.op for node in takers] not in (["Identity"], *undoes):
                break
            name = inner[index] = takers[0].name
    heads: dict[tuple[str, ...], str] = {}
    for name in (*ends, *inner):  # Of twins, the one that ends the graph is the one for users.
        answers = tuple(op for op in paths[name] if op in _ANSWERS)
        heads.setdefault(answers or paths[name], name)
    return [
        Output(output, f"it is made from '{named}' by {', '.join(kind)}")
        for kind, name in sorted(heads.items(), key=lambda head: len(head[0]))
        for output in _tensors(graph[name])
    ]


def _factors(roles: NodeRoles, tensor: str) -> list[Output]:
    """A model that is trained to give back its input as a product is there for the factors."""
    node, own = roles.graph[tensor], roles.sources_of(tensor)
    factors = data_inputs(node)
    if node.op != "Mul" or not all(node_of(factor) in roles.learned for factor in factors):
        return []
    if not any(own.intersection(taker.input) for taker in roles.takers(node.name)):
        return []
    return [Output(t, f"it is a factor of '{tensor}', which rebuilds the input") for t in factors]


def _sliced_from(roles: NodeRoles, tensor: str) -> str | None:
    """The last layer's result, if a loss takes it apart, as those of detectors do."""
    whole, node = None, roles.graph[tensor]
    while node.name not in roles.layers and node.op != "Merge":
        made = [t for t in data_inputs(node) if node_of(t) in roles.learned]
        if len(made) != 1:
            break
        whole = made[0] if node.op in _SLICES else whole
        node = roles.graph[made[0]]
    return whole


def _named(roles: NodeRoles, tensor: str) -> str:
    """An Identity that ends the graph is there to give a tensor its name."""
    twins = (node for node, _ in roles.consumers[tensor] if node.op == "Identity")
    return str(next((node.name for node in twins if _is_end(roles, node)), tensor))


def _is_end(roles: NodeRoles, node: Node) -> bool:
    if node.name not in roles.sources or node.name in roles.inside or node.op == "Exit":
        return False
    if _is_left_by_a_loop(roles, node):
        return False
    tensors = _tensors(node)
    taken = any(roles.consumers[tensor] for tensor in (*tensors, f"^{node.name}"))
    waits_for_training = any(roles.graph[t].op == "NoOp" for t in node.input) and roles.is_training
    return bool(tensors) and not taken and not waits_for_training


def _is_left_by_a_loop(roles: NodeRoles, node: Node) -> bool:
    """TensorFlow 2 puts an Identity on all that a loop carries, its own counter included."""
    if node.op != "Identity" or not (loop := roles.graph[node.input[0]]).op.endswith("While"):
        return False
    results = roles.takers(loop.name)
    is_used = any(result.op != "Identity" or roles.takers(result.name) for result in results)
    return is_used and node.name.startswith(f"{loop.name}/Identity")


def _trained_by_fed_gradients(
    roles: NodeRoles, judged: set[str], groups: list[list[Output]], ends: list[Node]
) -> list[str]:
    """A network may have no loss, and end where only its gradients take it."""
    known = [*judged, *(group[0].tensor for group in groups), *(node.name for node in ends)]
    layers = [name for name, weights in roles.layers.items() if weights & roles.trained]
    explained = roles.weights_behind(known) if layers else frozenset()
    after = roles.downstream([name for name in layers if roles.layers[name].isdisjoint(explained)])
    lasts = (n for n in roles.graph.nodes.values() if n.name in after and not roles.takers(n.name))
    return [
        node.name
        for node in lasts
        if node.name not in roles.inside
        and node.op != "Exit"
        and not losses.is_figure(roles, node)
        and roles.weights_behind([node.name]).isdisjoint(explained)
    ]


def _has_own_layers(roles: NodeRoles, node: Node, groups: list[list[Output]]) -> bool:
    theirs = roles.graph.upstream([group[0].tensor for group in groups], control=False)
    return any(map(roles.is_heavy, roles.graph.upstream([node.name], control=False) - theirs))


def _last_states(roles: NodeRoles, ends: list[Node], groups: list[list[Output]]) -> list[Output]:
    """A loop's last state, if the author gave it a name so that callers can feed it back."""
    theirs = roles.graph.upstream([groups[0][0].tensor], control=False)

    def is_within(name: str) -> bool:
        needed = roles.graph.upstream([name], control=False) - theirs
        return not any(n in roles.layers or roles.is_source(roles.graph[n]) for n in needed)

    named = (
        n.name for n in ends if n.op == "Identity" and len(n.input) == 1 and _is_state(roles, n)
    )
    return [Output(name, "it names a loop's last state") for name in named if is_within(name)]


def _is_state(roles: NodeRoles, node: Node) -> bool:
    node = roles.graph[roles.graph.behind(node.name, "Identity", "Pack", "ConcatV2")]
    return bool(node.op == "Exit")


def _scores_behind(roles: NodeRoles, node: Node) -> str | None:
    node = roles.graph[roles.graph.behind(node.name, *_SAME_VALUES)]
    is_made = node.op == "ArgMax" and node_of(node.input[0]) in roles.learned
    return str(node.input[0]) if is_made else None


def _sampled_from(roles: NodeRoles, node: Node) -> str | None:
    """No two runtimes draw the same sample, so the model gives the odds that it is drawn by."""
    graph = roles.graph
    node = graph[graph.behind(node.name, *_SAME_VALUES, "Reshape", "Transpose", "StridedSlice")]
    if "Multinomial" not in node.op or node_of(node.input[0]) not in roles.learned:
        return None
    return graph.behind(node.input[0], "Reshape", "Log")


def _tensors(node: Node) -> list[str]:
    kinds = [kind for _, kind in output_types(node)] or [0] * (node.op not in ("NoOp", "Assert"))
    if node.op.startswith(("FusedBatchNorm", "Merge")):  # The other outputs are their own affair.
        kinds = kinds[:1]
    handles = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)
    return [short(f"{node.name}:{port}") for port, kind in enumerate(kinds) if kind not in handles]
