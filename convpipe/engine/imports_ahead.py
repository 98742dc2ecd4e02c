"""Have the hosts import what later stages need, while earlier ones work."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import networkx as nx

from convpipe.engine.executor import Executor
from convpipe.pipeline.dag import Edge, Node, Pipeline
from convpipe.registry import routes
from convpipe.sdk.artifacts import Model
from convpipe.sdk.parameters import find
from convpipe.sdk.stages import Stage, parameters_of


class ImportsAhead:
    """Nothing is imported before a cache miss, so a run that is fully cached starts no host."""

    def __init__(self, pipeline: Pipeline, executor: Executor) -> None:
        self.pipeline, self.executor = pipeline, executor
        self._warmed: set[str] = set()
        self._frameworks: set[str] = set()

    def after_miss(self, missed: str) -> None:
        """What follows a cache miss will most likely miss too."""
        if missed in self._warmed:
            return
        nodes, onward = self.pipeline.nodes, nx.descendants(self.pipeline.graph, missed)
        fresh = [nodes[name] for name in onward - self._warmed]
        self._warmed |= {missed, *onward}
        needs = {node.stage.imports for node in fresh if not node.stage.is_flow}
        for node in fresh:
            opened = [
                v for n, v in node.arguments.items() if parameters_of(node.stage)[n].runs_any_model
            ]
            sources = (nodes[edge.source].stage.returns for edge in find(opened, Edge))
            kinds = [*sources, *self._targets_of(node)]
            wanted = {tuple(self.executor.imports(node.stage, [kind])) for kind in kinds}
            # Only a file, such as the user's data, calls for a host with no framework.
            needs |= wanted if find(node.arguments, Path) else wanted - {()}
        self._begin(needs)

    def while_loading(self, name: str, loader: Stage) -> None:
        """A loader shows the model's framework, and so which converters its host will run."""
        is_loader = not loader.subject and issubclass(loader.returns, Model) and loader.imports
        if not is_loader or (framework := loader.imports[0]) in self._frameworks:
            return
        self._frameworks.add(framework)
        onward = (self.pipeline.nodes[n] for n in nx.descendants(self.pipeline.graph, name))
        targets = {kind for node in onward for kind in self._targets_of(node)}
        registry = self.executor.registry
        self._begin(
            {
                stage.imports
                for stage in registry.stages.values()
                if stage.role == "convert"
                and stage.returns in targets
                and stage.imports[:1] == (framework,)
                and registry.owners[stage.name]
                in (registry.owners[loader.name], registry.owners.get(stage.returns))
            }
        )

    def _targets_of(self, node: Node) -> Iterator[type[Model]]:
        for name, value in node.arguments.items():
            if parameters_of(node.stage)[name].names_a_target:
                yield routes.targets(self.executor.registry)[value]

    def _begin(self, needs: Iterable[tuple[str, ...]]) -> None:
        for imports in sorted(needs, reverse=True):
            self.executor.workers.warm(imports, self.executor.placement.place())
