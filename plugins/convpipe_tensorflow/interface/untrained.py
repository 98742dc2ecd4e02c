"""Leave out the outputs whose weights were never trained, or never saved."""

from collections.abc import Callable, Collection, Sequence

from convpipe import Context
from convpipe_tensorflow.graph.graph import Node
from convpipe_tensorflow.interface.outputs import Output, weights_of
from convpipe_tensorflow.interface.roles import NodeRoles
from convpipe_tensorflow.rewrites.state import written

_ASSIGNMENTS = ("Assign", "AssignVariableOp")


def left_out(
    ctx: Context, roles: NodeRoles, groups: list[list[Output]], unsaved: Collection[str]
) -> list[list[Output]]:
    """The groups that remain. A rule that would leave none does not hold for this graph."""
    rules: dict[str, Callable[[list[Output]], bool]] = {
        "the graph's saver leaves out weights that it needs": lambda group: (
            not weights_of(roles, group).isdisjoint(unsaved)
        ),
        "a loss takes it, but no optimiser updates its weights": lambda group: (
            _feeds_loss(group) and weights_of(roles, group).isdisjoint(roles.trained)
        ),
        "a loss takes it only as a target": lambda group: (
            _feeds_loss(group) and _is_a_target(roles, group[0].tensor)
        ),
        "the network was built anew later, as in a notebook": lambda group: _is_superseded(
            roles, group, groups
        ),
        "no optimiser updates its last layers": lambda group: (
            not _feeds_loss(group) and _ends_untrained(roles, group)
        ),
    }
    for reason, holds in rules.items():
        dropped = list(filter(holds, groups))
        if 0 < len(dropped) < len(groups):
            tell(ctx, [group[0].tensor for group in dropped], reason)
            groups = [group for group in groups if group not in dropped]
    return groups


def is_trained(roles: NodeRoles, network: list[Output]) -> bool:
    """With no loss in the graph, it may be trained by gradients that are fed."""
    weights = weights_of(roles, network)
    return _feeds_loss(network) or (bool(weights) and weights <= roles.trained)


def tell(ctx: Context, tensors: Sequence[str], reason: str) -> None:
    ctx.note(f"Left out {', '.join(tensors[:5])}: {reason}. Override: --output NAME")


def _feeds_loss(group: list[Output]) -> bool:
    return any(output.feeds_loss for output in group)


def _is_superseded(roles: NodeRoles, group: list[Output], groups: list[list[Output]]) -> bool:
    """A graph's nodes are in the order of their making. Each run of a cell leaves its own."""
    if not _feeds_loss(group) or len(groups) < 2:
        return False
    places = {name: place for place, name in enumerate(roles.graph.nodes)}
    own = weights_of(roles, group)
    starts = (node for node in roles.graph.having("NoOp") if own <= _assigned_by(roles, node))
    started = min((places[node.name] for node in starts), default=len(places))
    return any(
        _feeds_loss(other)
        and min((places[weight] for weight in weights_of(roles, other)), default=0) > started
        and roles.widths([other[0].tensor]) == roles.widths([group[0].tensor])
        for other in groups
    )


def _assigned_by(roles: NodeRoles, step: Node) -> set[str]:
    """The variables that a step initialises or restores."""
    parts = (roles.graph[name] for name in step.input)
    return {written(roles.graph, node) for node in parts if node.op in _ASSIGNMENTS}


def _is_a_target(roles: NodeRoles, tensor: str) -> bool:
    """Whether every way on from it stops the gradient."""
    seen, pending = set(), [roles.graph[tensor]]
    while pending:
        if (node := pending.pop()).name not in seen and node.op != "StopGradient":
            seen.add(node.name)
            if not roles.takers(node.name):
                return False
            pending += roles.takers(node.name)
    return True


def _ends_untrained(roles: NodeRoles, group: list[Output]) -> bool:
    """Fixed layers before trained ones are a backbone. After them, they are a later stage."""
    needed = roles.graph.upstream([output.tensor for output in group], control=False)
    heavy = {name for name in needed if roles.is_heavy(name)}
    trained = {name for name in heavy if roles.layers[name] & roles.trained}
    before = roles.graph.upstream(trained, control=False)
    return bool((heavy & roles.downstream(trained)) - before)
