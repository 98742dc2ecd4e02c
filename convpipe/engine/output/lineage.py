"""What each artifact of a run was made from, and the checks that were made of them."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx

from convpipe.sdk.artifacts import Artifact, Files, Model, Verdict
from convpipe.sdk.parameters import swap


@dataclass(frozen=True, kw_only=True)
class CheckCall:
    """A call that was to give a verdict. Without one, it crashed or was skipped."""

    id: str
    arguments: Mapping[str, Any]
    verdict: Verdict | None = None
    began: float = 0
    ended: float = 0

    @property
    def node(self) -> str:
        return self.id.partition("/")[0]

    @property
    def passed(self) -> bool:
        return self.verdict is not None and self.verdict.status == "passed"


class Lineage:
    """It follows the calls within flows too. An artifact is known by its folder."""

    def __init__(self) -> None:
        self.artifacts: dict[Path, Artifact] = {}
        self.checks: list[CheckCall] = []
        self._conversions: dict[str, Path] = {}
        self._graph = nx.DiGraph()
        self._lock = threading.Lock()

    def add(self, artifact: Artifact, arguments: Mapping[str, Any]) -> None:
        inputs = self._within(arguments)
        with self._lock:
            self.artifacts[artifact.path] = artifact
            self._graph.add_node(artifact.path)
            self._graph.add_edges_from((folder, artifact.path) for folder in inputs)

    def add_conversion(self, call_id: str, artifact: Artifact) -> None:
        self._conversions[call_id] = artifact.path

    def given_up(self, ends: Iterable[Artifact]) -> set[str]:
        """The calls of converters and rewrites that led to none of these artifacts."""
        used = self.up_to(end.path for end in ends)
        return {call_id for call_id, folder in self._conversions.items() if folder not in used}

    def up_to(self, folders: Iterable[Path]) -> set[Path]:
        """These artifacts, and all that they were made from."""
        with self._lock:  # A flow asks while other calls still add theirs.
            return {found for own in folders for found in (own, *nx.ancestors(self._graph, own))}

    def sides(self, check: CheckCall) -> tuple[set[Path], set[Path]]:
        """What a check judges, and what it compares that with."""
        given = self._within(check.arguments)
        models = {folder for folder in given if isinstance(self.artifacts[folder], Model)}
        packed = {folder for folder in given if isinstance(self.artifacts[folder], Files)}
        references = self._within(check.arguments.get("reference"))
        if (
            (verdict := check.verdict)
            and verdict.judged
            and verdict.reference not in verdict.judged
        ):
            references |= {f for f in models if self.artifacts[f].digest == verdict.reference}
        if not references:
            references = models & {f for own in models | packed for f in self.up_to([own]) - {own}}
        candidates = self._within(check.arguments.get("candidate"))
        return candidates or models - references or packed - references, references

    def _within(self, value: Any) -> set[Path]:
        """The artifacts among some arguments, and those whose files are."""
        found: set[Path] = set()

        def note(item: Any) -> None:
            path = item.path if isinstance(item, Artifact) else Path(item)
            found.update(folder for folder in (path, *path.parents) if folder in self.artifacts)

        swap(value, (Artifact, os.PathLike, str), note)  # type: ignore[arg-type]
        return found
