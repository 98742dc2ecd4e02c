"""Complete the user's hints to a whole interface, and say why."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from convpipe import Context, InputError
from convpipe_tensorflow.graph.graph import PLACEHOLDERS, Graph, node_of
from convpipe_tensorflow.interface import outputs, switches
from convpipe_tensorflow.interface.outputs import Output
from convpipe_tensorflow.interface.roles import FEEDERS, FRONT_ENDS, NodeRoles

_MOST_OUTPUTS = 24


@dataclass(kw_only=True)
class Interface:
    """Tensors, in the graph's spelling."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)


def complete(
    ctx: Context, graph: Graph, given: Interface, *, lenient: bool, serving: bool
) -> Interface:
    """With `serving`, a signature defines the model, so its defaults hold as they are."""
    taken = set(map(node_of, (*given.inputs, *given.constants)))
    knobs = [name for name in switches.candidates(graph) if name not in taken]
    knobs = [name for name in knobs if not serving or graph[name].op in PLACEHOLDERS]
    results = given.outputs or _find_outputs(
        ctx, NodeRoles(graph, given.inputs, [*given.constants, *knobs]), given, knobs, lenient
    )

    cut = NodeRoles(graph, given.inputs, given.constants)
    model = cut_off(graph, [s for s in cut.needed_sources(results) if s not in knobs]).only(results)
    knobs = [name for name in knobs if name in model.nodes]
    fixed = {name: value for name, value in given.constants.items() if name in model.nodes}
    decided = switches.decide(model, results, knobs, fixed)
    constants = {**given.constants, **{name: switch.value for name, switch in decided.items()}}
    for name, switch in decided.items():
        value, flag = json.dumps(switch.value), _flag("const", f"{name}=VALUE")
        ctx.note(f"'{name}' is {value}, since {switch.reason}. Override: {flag}")
    left = switches.training_left(model, results, fixed | {n: constants[n] for n in decided})
    if left and knobs:
        flags = " ".join(_flag("const", f"{name}=VALUE") for name in knobs)
        _stop(
            ctx,
            f"No value of {', '.join(knobs)} turns off {left[0]}. Set them yourself: {flags}",
            lenient,
        )
    elif left:
        ctx.warn(f"The model is in training mode: {left[0]} is live, and no switch turns it off.")

    roles = NodeRoles(graph, given.inputs, constants)
    found = [source for source in roles.needed_sources(results) if source not in given.inputs]
    if given.inputs and (missing := [s for s in found if graph[s].op != "PlaceholderWithDefault"]):
        raise InputError(
            f"The outputs also need '{missing[0]}' ({graph[missing[0]].op}). "
            f"Add it with {_flag('input', missing[0])}, or fix it with --const."
        )
    inputs = given.inputs or [_introduce(ctx, roles, source, results) for source in found]
    return Interface(inputs=inputs, outputs=results, constants=constants)


def cut_off(graph: Graph, sources: Sequence[str]) -> Graph:
    """The graph without what lies before these tensors. Their nodes keep their types."""
    part = graph.copy()
    for node in {graph[source].name: graph[source] for source in sources}.values():
        part.set_inputs(node, [])
    return part


def _find_outputs(
    ctx: Context, roles: NodeRoles, given: Interface, knobs: list[str], lenient: bool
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
    networks = outputs.networks(roles, _one_tower_each(ctx, roles, groups, given, knobs))
    trained = [network for network in networks if any(output.feeds_loss for output in network)]
    if len(trained) == 1 and len(networks) > 1:
        others = [
            output.tensor for network in networks if network != trained[0] for output in network
        ]
        ctx.note(f"Left out {', '.join(others[:5])}: no loss trains that part of the graph.")
        networks = trained
    chosen = [output for network in networks for output in network]
    if len(networks) > 1 or len(chosen) > _MOST_OUTPUTS:
        choices = networks if len(networks) > 1 else [[output] for output in chosen]
        lines = "".join(
            "\n  " + " ".join(_flag("output", o.tensor) for o in c) for c in choices[:30]
        )
        what = f"{len(networks)} separate networks" if len(networks) > 1 else "many loose ends"
        _stop(ctx, f"The graph holds {what}. Choose with one or more of these:{lines}", lenient)
    for output in chosen:
        ctx.note(f"'{output.tensor}' is an output, since {output.reason}. Override: --output NAME")
    return [output.tensor for output in chosen]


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


def _introduce(ctx: Context, roles: NodeRoles, source: str, results: Sequence[str]) -> str:
    """Announce an input. Behind an input pipeline, take the name that its author gave it."""
    op, needed = roles.graph[source].op, roles.graph.upstream(results)
    while op not in PLACEHOLDERS and FEEDERS.match(op):
        takers = [node for node, _ in roles.consumers[source] if node.name in needed]
        if len(takers) != 1 or takers[0].op != "Identity" or takers[0].name in results:
            break
        source = takers[0].name
    if FRONT_ENDS.match(op):
        ctx.warn(
            f"The converted model starts behind {op}, which no target has. It takes '{source}', "
            "so you must compute that step, and those before it, yourself. Override: --input NAME"
        )
    else:
        why = (
            "the input pipeline ends there"
            if FEEDERS.match(op)
            else "the outputs need that placeholder"
        )
        ctx.note(f"'{source}' is an input, since {why}. Override: --input NAME")
    return source


def _flag(name: str, value: str) -> str:
    return f"--{name} {shlex.quote(value)}"


def _stop(ctx: Context, message: str, lenient: bool) -> None:
    if not lenient:
        raise InputError(message)
    ctx.warn(message)
