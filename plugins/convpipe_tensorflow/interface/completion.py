"""Complete the user's hints to a whole interface, and say why."""

import json
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from convpipe import Context, InputError
from convpipe_tensorflow.graph.graph import PLACEHOLDERS, Graph, make_node, node_of, output_types
from convpipe_tensorflow.interface import (
    actors,
    fed_state,
    front_ends,
    outputs,
    switches,
    towers,
    untrained,
)
from convpipe_tensorflow.interface.outputs import Output
from convpipe_tensorflow.interface.roles import NodeRoles, is_feeder

_MOST_OUTPUTS = 24


@dataclass(kw_only=True)
class Interface:
    """Tensors, in the graph's spelling."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)


def complete(
    ctx: Context,
    graph: Graph,
    given: Interface,
    *,
    lenient: bool,
    offered: Collection[str] = (),
    unsaved: Collection[str] = (),
) -> Interface:
    """Work out what `given` leaves open.

    `offered` are those of its inputs that only a signature names, so that they may be switches.
    `unsaved` are the variables that the graph's checkpoints lack.
    """
    taken = set(map(node_of, (*given.inputs, *given.constants))).difference(offered)
    knobs = [name for name in switches.candidates(graph) if name not in taken]
    if graph.fetches:  # A signature defines the model, so its defaults hold as they are.
        knobs = [name for name in knobs if graph[name].op in PLACEHOLDERS or name in offered]
    if not (results := given.outputs):
        roles = NodeRoles(graph, given.inputs, [*given.constants, *knobs])
        results = _find_outputs(ctx, roles, given, knobs, unsaved, lenient)

    cut = NodeRoles(graph, given.inputs, given.constants)
    model = cut_off(graph, [s for s in cut.needed_sources(results) if s not in knobs]).only(results)
    knobs = [name for name in knobs if name in model.nodes]
    fixed = {name: value for name, value in given.constants.items() if name in model.nodes}
    decided = switches.decide(model, results, knobs, fixed)
    fixed |= {name: switch.value for name, switch in decided.items()}
    left = switches.training_left(model, results, fixed)
    if left and cut.is_training and not graph.fetches:  # It may never have been built for testing.
        rates = [name for name in switches.fixed_rates(model) if name not in fixed]
        decided |= switches.decide(model, results, rates, fixed)
        fixed |= {name: switch.value for name, switch in decided.items()}
        left = switches.training_left(model, results, fixed)
    constants = given.constants | fixed
    keys = {tensor: key for key, tensor in graph.feeds.items()}
    for name, switch in decided.items():
        key, value = keys.get(name, name), json.dumps(switch.value)
        flags = _flag("const", f"{key}=VALUE")
        if name in offered:
            flags += f" or {_flag('input', key)}"
        ctx.note(f"'{key}' is {value}, since {switch.reason}. Override: {flags}")
    if left and set(knobs).difference(offered):
        flags = " ".join(_flag("const", f"{name}=VALUE") for name in knobs)
        _stop(
            ctx,
            f"No value of {', '.join(knobs)} turns off {left[0]}. Set them yourself: {flags}\n"
            "If it has no switch, end the model ahead of it with --output NAME.",
            lenient,
        )
    elif left:
        ctx.warn(f"The model is in training mode: {left[0]} is live, and no switch turns it off.")

    inputs = [tensor for tensor in given.inputs if tensor not in decided]
    roles = NodeRoles(graph, inputs, constants)
    found = [source for source in roles.needed_sources(results) if source not in inputs]
    _refuse_inner_front_ends(roles, found)
    if given.inputs and (missing := [s for s in found if graph[s].op != "PlaceholderWithDefault"]):
        raise InputError(
            f"The outputs also need '{missing[0]}' ({graph[missing[0]].op}). "
            f"Add it with {_flag('input', missing[0])}, or fix it with --const."
        )
    inputs = inputs or [_introduce(ctx, roles, source, results) for source in found]
    return Interface(inputs=inputs, outputs=results, constants=constants)


def cut_off(graph: Graph, sources: Sequence[str]) -> Graph:
    """The graph without what lies before these tensors. Their nodes keep their types."""
    part = graph.copy()
    for node in {graph[source].name: graph[source] for source in sources}.values():
        part.put(stump := make_node(node.name, node.op))
        # It is no loop, branch or choice any more.
        if node.op in front_ends.BLOCKS or node.op in ("Merge", "Select", "SelectV2"):
            stump.op = "IdentityN"
            stump.attr["T"].list.type[:] = [kind for _, kind in output_types(node)]
        else:
            stump.attr.MergeFrom(node.attr)
    return part


def _find_outputs(
    ctx: Context,
    roles: NodeRoles,
    given: Interface,
    knobs: list[str],
    unsaved: Collection[str],
    lenient: bool,
) -> list[str]:
    groups = outputs.candidates(roles)
    if given.inputs:
        fed = [
            g
            for g in groups
            if set(given.inputs) & {s for o in g for s in roles.sources_of(o.tensor)}
        ]
        complete = [
            g for g in fed if set(roles.needed_sources([o.tensor for o in g])) <= set(given.inputs)
        ]
        groups = complete or fed
    if not groups:
        raise InputError("Nothing in the graph looks like an output. Name one with --output.")
    groups = untrained.left_out(ctx, roles, groups, unsaved)
    networks = outputs.networks(roles, _one_tower_each(ctx, roles, groups, given, knobs))
    networks = _main_networks(ctx, roles, networks)
    chosen = [output for network in networks for output in network]
    if len(networks) > 1 or len(chosen) > _MOST_OUTPUTS:
        choices = networks if len(networks) > 1 else [[output] for output in chosen]
        lines = "".join(
            "\n  " + " ".join(_flag("output", o.tensor) for o in c) for c in choices[:30]
        )
        what = f"{len(networks)} separate networks" if len(networks) > 1 else "many loose ends"
        _stop(ctx, f"The graph holds {what}. Choose with one or more of these:{lines}", lenient)
    for tensor, start in fed_state.last_values(roles, [o.tensor for o in chosen]).items():
        chosen.append(Output(tensor, f"it is the last value of the state that '{start}' starts"))
    for output in chosen:
        ctx.note(f"'{output.tensor}' is an output, since {output.reason}. Override: --output NAME")
    return [output.tensor for output in chosen]


def _main_networks(
    ctx: Context, roles: NodeRoles, networks: list[list[Output]]
) -> list[list[Output]]:
    """Of separate networks, those that do not just serve the training of another."""

    def tensors(*some: list[Output]) -> list[str]:
        return [output.tensor for network in some for output in network]

    trained = [network for network in networks if untrained.is_trained(roles, network)]
    if trained and (idle := [network for network in networks if network not in trained]):
        untrained.tell(ctx, tensors(*idle), "no loss trains that part of the graph")
        networks = trained
    policies = [network for network in networks if actors.is_policy(roles, tensors(network))]
    values = tensors(*(network for network in networks if network not in policies))
    if len(policies) == 1 and roles.widths(values) == {1}:
        untrained.tell(ctx, values, "it gives one number beside a policy, as a critic does")
        return policies
    return networks


def _one_tower_each(
    ctx: Context, roles: NodeRoles, groups: list[list[Output]], given: Interface, knobs: list[str]
) -> list[list[Output]]:
    """Training graphs build one network several times: for each GPU, and for evaluation."""
    graph = roles.graph
    towers: dict[frozenset[str], dict[frozenset[str], list[list[Output]]]] = {}
    for group in groups:
        needed = graph.upstream([output.tensor for output in group], control=False)
        heavy = frozenset(name for name in needed if roles.is_heavy(name))
        weights = frozenset(weight for name in heavy for weight in roles.layers[name])
        towers.setdefault(weights, {}).setdefault(heavy, []).append(group)

    def unfitness(tower: list[list[Output]]) -> tuple[int, bool, bool]:
        tensors = [output.tensor for group in tower for output in group]
        sources = roles.needed_sources(tensors)
        part = cut_off(graph, sources).only(tensors)
        fixed = {name: value for name, value in given.constants.items() if name in part.nodes}
        decided = switches.decide(
            part, tensors, [name for name in knobs if name in part.nodes], fixed
        )
        left = switches.training_left(
            part, tensors, fixed | {n: s.value for n, s in decided.items()}
        )
        is_piped = any(graph[source].op not in PLACEHOLDERS for source in sources)
        sizes = (graph[s].attr["shape"].shape.dim for s in sources if "shape" in graph[s].attr)
        return len(left), is_piped, any(d and d[0].size > 0 for d in sizes)

    kept = []
    for copies in towers.values():
        best = (
            min(copies.values(), key=unfitness) if len(copies) > 1 else next(iter(copies.values()))
        )
        if len(copies) > 1:
            ctx.note(
                f"{len(copies)} paths through the graph use the same weights. Took the one to "
                f"'{best[0][0].tensor}', as the fittest for inference. Override: --output NAME"
            )
        kept += best
    return kept


def _refuse_inner_front_ends(roles: NodeRoles, sources: list[str]) -> None:
    decoders = [name for name in map(node_of, sources) if name in roles.front_ends]
    depths = front_ends.nesting(roles.graph) if decoders else {}
    if inner := next((name for name in decoders if depths[name]), None):
        raise InputError(
            f"No target has {roles.front_ends[inner]} ('{inner}'), and the network runs in the "
            "same loop or branch, so no cut can part them. Export the model with decoded inputs."
        )


def _introduce(ctx: Context, roles: NodeRoles, source: str, results: Sequence[str]) -> str:
    """Announce an input. Behind an input pipeline, take the name that its author gave it."""
    is_piped, needed = is_feeder(roles.graph, roles.graph[source]), roles.graph.upstream(results)
    front_end = roles.front_ends.get(node_of(source))
    while is_piped:
        takers = [node for node, _ in roles.consumers[source] if node.name in needed]
        if len(takers) != 1 or takers[0].op != "Identity" or takers[0].name in results:
            break
        source = takers[0].name
    if front_end:
        ctx.warn(
            f"The converted model starts behind {front_end}, which no target has. It takes "
            f"'{source}', so you must compute all that leads to it yourself. Override: --input NAME"
        )
        return source
    why = "the input pipeline ends there" if is_piped else "the outputs need that placeholder"
    if share := towers.share_of(roles, source, needed):
        source, why = share, f"the outputs take only that part of the batch '{source}'"
    ctx.note(f"'{source}' is an input, since {why}. Override: --input NAME")
    return source


def _flag(name: str, value: str) -> str:
    return f"--{name} {shlex.quote(value)}"


def _stop(ctx: Context, message: str, lenient: bool) -> None:
    if not lenient:
        raise InputError(message)
    ctx.warn(message)
