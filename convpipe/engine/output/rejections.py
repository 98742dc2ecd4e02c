"""Nothing that was made from a rejected model is published."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import networkx as nx

from convpipe.engine.output.lineage import CheckCall, Lineage
from convpipe.errors import CheckError
from convpipe.pipeline.dag import Edge, Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model, Verdict
from convpipe.sdk.parameters import find, swap


@dataclass(frozen=True)
class _Judgement:
    check: CheckCall
    candidates: set[Path]
    span: set[Path]
    """The candidates, and what lies between the reference and them."""


class Ingredients:
    """What went into one publication, and what the checks of its cell made of that."""

    def __init__(
        self,
        pipeline: Pipeline,
        publication: Publication,
        passed: Mapping[str, Artifact],
        lineage: Lineage,
    ) -> None:
        self._lineage = lineage
        cells = (cell.nodes for cell in pipeline.cells if cell.name == publication.cell)
        in_cell = set(next(cells, pipeline.nodes))
        self._names = {passed[n].path: n for n in reversed([*passed]) if n in in_cell}
        self._makers = _makers(pipeline, publication.node)
        self._folders = lineage.up_to(passed[name].path for name in self._makers)
        checks = [check for check in lineage.checks if check.node in in_cell]
        checks += _skipped(pipeline, in_cell - {check.id for check in checks}, passed)
        self._judgements = list(map(self._judgement, checks))

    def refuse_if_rejected(self) -> None:
        for failure in (each for each in self._judgements if not each.check.passed):
            for folder in sorted(failure.span & self._folders):
                if self._stands(failure, folder):
                    raise CheckError(
                        f"It was made from {self._title(folder)}, which did not get through "
                        f"the check '{failure.check.id}'."
                    )

    def unchecked(self) -> list[str]:
        """The converted models in it that no check vouches for."""
        folders = {f for f in self._folders if self._is_converted(f) and not self._passes(f)}
        folders = folders & self._names.keys() or folders
        return sorted(set(map(self._title, folders)))

    def _stands(self, failure: _Judgement, folder: Path) -> bool:
        """Whether a check that did not pass has the last word on this artifact."""
        in_a_flow = failure.check.id != failure.check.node
        if folder not in failure.candidates:
            # The fault lies here or further on. Only another check can tell.
            suspect = not in_a_flow and folder in self._names and self._is_converted(folder)
            return suspect and not self._passes(folder)
        if not in_a_flow:
            return True
        # A flow recovers by a later check of the model, or by one of what it made from it.
        since = failure.check.ended if failure.check.node in self._makers else 0
        passes = self._passes(folder)
        return not any(p.check.began >= since or folder not in p.candidates for p in passes)

    def _passes(self, folder: Path) -> list[_Judgement]:
        """The passed checks of this artifact, and those of what it became on the way here."""
        return [
            each
            for each in self._judgements
            if each.check.passed and folder in each.span and each.candidates & self._folders
        ]

    def _judgement(self, check: CheckCall) -> _Judgement:
        lineage = self._lineage
        candidates, references = lineage.sides(check)
        if check.passed and check.verdict:
            judged = check.verdict.judged
            candidates = {f for f in candidates if lineage.artifacts[f].digest in judged}
        span = lineage.up_to(candidates) - lineage.up_to(references)
        return _Judgement(check, candidates, span if check.passed else span | candidates)

    def _is_converted(self, folder: Path) -> bool:
        return isinstance(model := self._lineage.artifacts[folder], Model) and model.converted

    def _title(self, folder: Path) -> str:
        name = self._names.get(folder)
        return f"'{name}'" if name else f"a flow's {self._lineage.artifacts[folder].kind} model"


def _makers(pipeline: Pipeline, node: str) -> set[str]:
    """The node, and those whose results reach it. `needs` only orders them."""
    before = {node, *nx.ancestors(pipeline.graph, node)}
    edges = ((n, edge.source) for n in before for edge in find(pipeline.nodes[n].arguments, Edge))
    graph = nx.DiGraph(edges)
    graph.add_node(node)
    return {node, *nx.descendants(graph, node)}


def _gives(pipeline: Pipeline, node: str, kind: type[Artifact]) -> bool:
    return issubclass(pipeline.nodes[node].stage.returns, kind)


def _skipped(
    pipeline: Pipeline, names: set[str], passed: Mapping[str, Artifact]
) -> Iterator[CheckCall]:
    for node in (pipeline.nodes[name] for name in sorted(names)):
        if _gives(pipeline, node.id, Verdict):
            arguments = swap(node.arguments, Edge, lambda edge: passed.get(edge.source))
            # The source of a candidate that was never made is still no more than its reference.
            given = (edge.source for edge in find(node.arguments, Edge))
            unmade = (n for n in given if n not in passed and _gives(pipeline, n, Model))
            sources = {source for name in unmade for source in _makers(pipeline, name)}
            references = [passed[name] for name in sources & passed.keys()]
            yield CheckCall(id=node.id, arguments={"reference": references, **arguments})
