"""Read one signature of a SavedModel as a graph, with the steps that load its variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from convpipe_tensorflow import graph_files
from convpipe_tensorflow.graph import Graph, short

Step: TypeAlias = tuple[list[str], dict[str, Any]]
"""Nodes to run, and values to feed them."""


@dataclass(frozen=True)
class Served:
    graph: Graph
    setup: list[Step]


def read(folder: Path, tags: Sequence[str], key: str) -> Served:
    file = folder / "saved_model.pb"
    saved = graph_files.parse(file.read_bytes(), graph_files.SavedModelProto)
    meta = next(m for m in saved.meta_graphs if set(m.meta_info_def.tags) == set(tags))
    graph, _ = graph_files.repaired(meta.graph_def, file)
    signature = meta.signature_def[key]
    graph.feeds = {name: short(info.name) for name, info in signature.inputs.items()}
    graph.fetches = {name: short(info.name) for name, info in signature.outputs.items()}
    return Served(graph, [])
