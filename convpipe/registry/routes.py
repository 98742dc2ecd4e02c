"""Routes between types of model. The stages with the role `convert` are the edges."""

from collections.abc import Collection
from typing import TypeAlias

from convpipe.errors import InputError, suggest
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Model
from convpipe.sdk.generators.artifacts import Generator
from convpipe.sdk.stages import Stage, parameters_of
from convpipe.system import libraries

Route: TypeAlias = tuple[Stage, ...]
_LONGEST = 5


def targets(registry: Registry) -> dict[str, type[Model]]:
    """By the names after `--to`. A generator's types go by the names of their runtimes."""
    return {kind.kind: kind for kind in _made(registry) if not issubclass(kind, Generator)}


def _made(registry: Registry) -> list[type[Model]]:
    made = (stage.returns for stage in registry.stages.values() if stage.role == "convert")
    return [kind for kind in dict.fromkeys(made) if issubclass(kind, Model)]


def _generator_for(registry: Registry, goal: type[Model]) -> type[Model]:
    known = {k.runtime: k for k in _made(registry) if issubclass(k, Generator) and k.runtime}
    if goal.kind not in known:
        raise InputError(f"A generator converts to {', '.join(sorted(known))}, not to {goal.kind}.")
    return known[goal.kind]


def target(registry: Registry, name: str) -> type[Model]:
    """The type that a user names, if a model of it can be made and run here."""
    known = targets(registry)
    kind = next((known[k] for k in known if k.lower() == name.strip().lower()), None)
    if kind is None:
        raise InputError(f"there is no target '{name}'. {suggest(name, known)}{registry.faults()}")
    for backend in registry.backends_for([kind]):
        if advice := libraries.advice_if_missing(backend.imports):
            raise InputError(f"The target {kind.kind} {advice}")
    return kind


def between(
    registry: Registry, source: type[Model], goal: type[Model], options: Collection[str]
) -> list[Route]:
    """The routes whose libraries are installed, best first.

    A converter from a type to itself is used in two ways: at the end of a route that would
    otherwise ignore one of the `options`, and at the start, to tidy the source for a second try.
    """
    import networkx as nx  # Every worker host imports this module, and needs no route.

    if issubclass(source, Generator):
        goal = _generator_for(registry, goal)
    graph = nx.MultiDiGraph()
    for kind in dict.fromkeys([source, *_made(registry)]):
        graph.add_node(kind)
        for stage in registry.find("convert", kind):
            graph.add_edge(kind, stage.returns, key=stage)
    if issubclass(source, goal):
        routes: list[Route] = [()]
    else:
        paths = nx.all_simple_edge_paths(graph, source, goal, cutoff=_LONGEST)
        routes = [tuple(stage for _, _, stage in path) for path in paths]
        routes += [(tidy, *route) for tidy in graph[source].get(source, ()) for route in routes]
    if not routes:
        reach = sorted(kind.kind for kind in nx.descendants(graph, source)) or ["nothing else"]
        raise InputError(
            f"No route leads from {source.kind} to {goal.kind}. It converts to {', '.join(reach)}."
        )

    finishers = list(graph[goal].get(goal, ()))
    finished = (_finished(route, finishers, options) for route in sorted(routes, key=len))
    routes = [route for route in finished if route is not None]
    if not routes:
        raise InputError(f"No converter to {goal.kind} has the option '{', '.join(options)}'.")
    lacking = [libraries.advice_if_missing(m for s in route for m in s.imports) for route in routes]
    if all(lacking):
        raise InputError(f"Converting {source.kind} to {goal.kind} {lacking[0]}")
    return [route for route, advice in zip(routes, lacking, strict=True) if not advice]


def _finished(route: Route, finishers: list[Stage], options: Collection[str]) -> Route | None:
    ignored = set(options).difference(*(parameters_of(stage) for stage in route[-1:]))
    if not ignored:
        return route
    return next(
        ((*route, last) for last in finishers if ignored <= parameters_of(last).keys()), None
    )
