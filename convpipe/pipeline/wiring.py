"""Mistakes in how stages are joined: edges, cycles, and what is published."""

from dataclasses import dataclass, field

import networkx as nx

from convpipe.errors import InputError, suggest
from convpipe.files.yaml_document import Mistakes, Place
from convpipe.pipeline.dag import Edge, Node, Pipeline, Publication
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.parameters import Parameter, find
from convpipe.sdk.stages import parameters_of
from convpipe.system import libraries


@dataclass
class Places:
    """Where the parts of a pipeline stand in its file. Stages with mistakes are here too."""

    stages: dict[str, Place | None] = field(default_factory=dict)
    values: dict[tuple[str, str], Place | None] = field(default_factory=dict)
    published: dict[Publication, Place | None] = field(default_factory=dict)


def check(pipeline: Pipeline, registry: Registry, places: Places, mistakes: Mistakes) -> None:
    def exists(name: str, place: Place | None) -> bool:
        if name not in places.stages:
            # Finding close names takes time, and thousands of them help nobody.
            advice = suggest(name, places.stages) if len(mistakes.found) < 50 else ""
            mistakes.add(place, f"no stage is called '{name}'. {advice}")
        return name in pipeline.nodes

    for node in pipeline.nodes.values():
        for name in node.needs:
            exists(name, places.values[node.id, "needs:"])
        for name, value in node.arguments.items():
            place, parameter = places.values[node.id, name], parameters_of(node.stage)[name]
            for edge in find(value, Edge):
                if exists(edge.source, place) and parameter.accepts:
                    fault = _fault_in_edge(pipeline, node, edge, parameter, registry)
                    if fault:
                        mistakes.add(place, f"'{name}' of {node.stage.name} {fault}")

    for group in nx.strongly_connected_components(pipeline.graph):
        first = min(group, key=lambda name: places.stages[name] or (0, 0))
        if len(group) > 1 or pipeline.graph.has_edge(first, first):
            ring = [start for start, _ in nx.find_cycle(pipeline.graph.subgraph(group), first)]
            cycle = " -> ".join([*ring, ring[0]])
            mistakes.add(places.stages[first], f"there is a cycle: {cycle}. Remove one edge.")

    # A stage that could not be read may be the very check that seems to be missing.
    complete = len(pipeline.nodes) == len(places.stages)
    taken: dict[str, Publication] = {}
    for publication, place in places.published.items():
        if not exists(publication.node, place):
            continue
        node = pipeline.nodes[publication.node]
        if complete and not pipeline.allow_unverified and _is_unchecked_model(pipeline, node):
            mistakes.add(
                place,
                f"'{node.id}' is published, but nothing checks it. Add a validate stage with "
                f"'candidate: {node.id}' and its source as the reference, "
                "or set 'allow_unverified: true'.",
            )
        if (target := _target(publication, node)) in taken:
            clash = f"'{taken[target].node}' and '{node.id}' would be published as the same files."
            mistakes.add(place, f"{clash} Give each its own name.")
        elif target:
            taken[target] = publication


def _fault_in_edge(
    pipeline: Pipeline, node: Node, edge: Edge, parameter: Parameter, registry: Registry
) -> str | None:
    source = pipeline.nodes[edge.source]
    given = source.stage.returns
    if any(issubclass(kind, given) and kind is not given for kind in parameter.accepts):
        return None  # The type depends on the file, so the runner checks it.
    if not issubclass(given, parameter.accepts):
        later = {node.id, *nx.descendants(pipeline.graph, node.id)}
        earlier = (other for other in pipeline.nodes.values() if other.id not in later)
        fits = [other for other in earlier if issubclass(other.stage.returns, parameter.accepts)]
        makers = [s.name for s in registry.find("convert", given) if s.returns in parameter.accepts]
        advice = f" Did you mean '{fits[0].id}'?" if fits else ""
        if makers and not fits:
            advice = f" Add a stage such as {makers[0]}."
        return f"takes {parameter.wanted}, but '{source.id}' gives {given.kind}.{advice}"
    if parameter.runs_any_model and issubclass(given, Model) and given is not Model:
        try:
            missing = libraries.advice_if_missing(registry.backend(given).imports)
        except InputError:
            return None  # It may not need to run the model at all.
        if missing and not libraries.advice_if_missing(source.stage.imports):
            return f"is {given.kind}. Running that {missing}"
    return None


def _is_unchecked_model(pipeline: Pipeline, node: Node) -> bool:
    if not issubclass(node.stage.returns, Model):
        return False
    onward = {node.id, *nx.descendants(pipeline.graph, node.id)}
    for check in (pipeline.nodes[name] for name in onward):
        reference, candidate = (check.arguments.get(side) for side in ("reference", "candidate"))
        # Comparing a model with itself, or with something made from it, says nothing about it.
        circular = isinstance(reference, Edge) and reference.source in onward
        elsewhere = isinstance(candidate, Edge) and candidate.source not in onward
        if issubclass(check.stage.returns, Verdict) and not circular and not elsewhere:
            return False
    return True


def _target(publication: Publication, node: Node) -> str | None:
    kind = node.stage.returns
    if kind is Model:
        return None
    entry = kind.entry if issubclass(kind, Model) else ""
    suffix = entry.removeprefix("model") if entry.startswith("model.") else ""
    return (publication.name + suffix).lower()
