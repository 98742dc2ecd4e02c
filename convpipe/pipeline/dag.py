"""A checked pipeline."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import networkx as nx

from convpipe.sdk.parameters import find
from convpipe.sdk.stages import Stage


@dataclass(frozen=True)
class Edge:
    """Stands for another stage's artifact, or for a file in it, until that stage has run."""

    source: str
    file: Path | None = None

    def __str__(self) -> str:
        return f"${{stages.{self.source}}}/{self.file.as_posix()}" if self.file else self.source


@dataclass(frozen=True, kw_only=True)
class Node:
    id: str
    stage: Stage
    arguments: dict[str, Any]
    needs: tuple[str, ...] = ()
    timeout: float | None = None
    retries: int = 0

    @property
    def upstream(self) -> list[str]:
        edges = (edge.source for edge in find(self.arguments, Edge))
        return list(dict.fromkeys([*edges, *self.needs]))


@dataclass(frozen=True)
class Publication:
    name: str
    node: str
    cell: str | None = None


@dataclass(frozen=True)
class Cell:
    """One combination of a matrix, and the nodes that it needs."""

    name: str
    values: dict[str, Any]
    nodes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    name: str
    nodes: dict[str, Node]
    publish: list[Publication] = field(default_factory=list)
    seed: int | Literal["random"] = 0
    device: list[str] = field(default_factory=lambda: ["cpu"])
    deterministic: bool = False
    allow_unverified: bool = False
    diagnose: bool = True
    cells: list[Cell] = field(default_factory=list)

    @cached_property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        for node in self.nodes.values():
            graph.add_edges_from((up, node.id) for up in node.upstream if up in self.nodes)
        return graph
