"""One model's trace as a graph."""

from collections.abc import Callable, Collection, Iterable

import networkx as nx

from convpipe import Step
from convpipe_checks.diagnose import operations, step_matching


class TraceGraph:
    def __init__(self, steps: step_matching.Steps) -> None:
        self.step = {step.key: step for step, _ in steps}
        self.value = {step.key: value for step, value in steps}
        self.place = {key: index for index, key in enumerate(self.step)}
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from(self.step)
        self.graph.add_edges_from(
            (s, key) for key, step in self.step.items() for s in step.sources if s in self.step
        )

    def vouched_for(self, right: Collection[str], doubted: Collection[str]) -> set[str]:
        """Those steps, the inputs, and all that a telling one of them is computed from.

        A slice shows only a part of its source, and a ReLU hides half. So one right reader does
        not clear a step that is sliced or `doubted`, while another reader is wrong.
        """
        good, carried = set(right), set[str]()
        for key, step in reversed(self.step.items()):
            readers = [k for k in self.graph[key] if self.carries_data(k)]
            witnesses = [k for k in readers if k in carried]
            if not good.issuperset(readers):
                whole = [k for k in witnesses if not self._is_part(k, key)]
                witnesses = [] if key in doubted else whole
            if witnesses or (key in right and step_matching.tells(self.value[key])):
                carried.add(key)
            if key in carried or step.operation == "input":
                good.add(key)
        return good

    def carries_data(self, key: str) -> bool:
        """Unlike sizes, and results that nothing uses or that could not be fetched."""
        return self.value[key].size > (0 if self.value[key].dtype.kind == "f" else 8)

    def count(self, like: Step) -> int:
        return sum(operations.kind(step) == operations.kind(like) for step in self.step.values())

    def sources(self, key: str) -> list[str]:
        return [k for k in self.graph.predecessors(key) if self.carries_data(k)]

    def origins(self, key: str) -> set[str]:
        """The nearest steps before it that compute something."""
        reached = self.walk([key], operations.is_plumbing, back=True)
        return {k for k in reached if not operations.is_plumbing(self.step[k])}

    def walk(
        self, starts: Iterable[str], through: Callable[[Step], bool], *, back: bool = False
    ) -> list[str]:
        """In order, the steps next to these, and those beyond any that it may go `through`."""
        beside = self.graph.predecessors if back else self.graph.successors
        found, pending = set[str](), list(starts)
        while pending:
            new = [k for k in beside(pending.pop()) if k not in found and self.carries_data(k)]
            found.update(new)
            pending += (k for k in new if through(self.step[k]))
        return sorted(found, key=self.place.__getitem__)

    def _is_part(self, key: str, source: str) -> bool:
        selects = operations.kind(self.step[key]) == "selection"
        return selects and self.value[key].size < self.value[source].size
