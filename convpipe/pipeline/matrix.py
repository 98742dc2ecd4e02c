"""`matrix:` in a pipeline file: its cells, and one DAG that holds the stages of them all."""

import glob
import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import networkx as nx

from convpipe.files.yaml_document import MAX_STAGES, Item, Mistakes
from convpipe.pipeline.arguments import locate
from convpipe.pipeline.dag import Cell, Edge, Node, Pipeline, Publication
from convpipe.pipeline.params import Params, Unresolved, from_outside
from convpipe.sdk.parameters import swap


@dataclass(frozen=True)
class Combination:
    name: str
    values: dict[str, Item]


def combinations(
    matrix: Item, overrides: Mapping[str, Any], params: Params, folder: Path, mistakes: Mistakes
) -> list[Combination]:
    axes = {}
    for name, item in matrix.value.items():
        if name in params.values:
            mistakes.add(matrix.keys[name], f"'{name}' is a parameter too. Rename one of them.")
        try:
            given = from_outside(overrides[name]) if name in overrides else params.fill(item)
        except Unresolved:
            raise mistakes.error() from None
        listed = (
            given.value if isinstance(given.value, list) else [given] * (given.value is not None)
        )
        values = [one for part in listed for one in _expanded(part, item, folder, mistakes)]
        if not values:
            raise mistakes.fatal(item.place, f"the matrix has no values for '{name}'.")
        values = list({repr(value.plain(as_text=True)): value for value in values}.values())
        axes[name] = list(zip(_titles(values), values, strict=True))
    if (count := math.prod(map(len, axes.values()))) > MAX_STAGES:
        raise mistakes.fatal(matrix.place, f"{count:,} cells are over the limit of {MAX_STAGES:,}.")
    picks = list(itertools.product(*axes.values()))
    names = _distinct(["-".join(title for title, _ in pick) for pick in picks])
    return [
        Combination(name, {axis: value for axis, (_, value) in zip(axes, pick, strict=True)})
        for name, pick in zip(names, picks, strict=True)
    ]


def joined(cells: Sequence[tuple[Combination, Pipeline]]) -> Pipeline:
    """A stage that is the same in every cell keeps its name. Any other is `stage[cell]`."""
    nodes: dict[str, Node] = {}
    ids: list[dict[str, str]] = [{} for _ in cells]
    for name in _order(cells):
        forms: dict[str, list[int]] = {}
        made = [
            _rewired(pipeline.nodes[name], own)
            for (_, pipeline), own in zip(cells, ids, strict=True)
        ]
        for index, node in enumerate(made):
            form = (node.stage.name, node.arguments, node.needs, node.timeout, node.retries)
            forms.setdefault(repr(form), []).append(index)
        for sharers in forms.values():
            own_id = name if len(sharers) == len(cells) else f"{name}[{cells[sharers[0]][0].name}]"
            nodes[own_id] = replace(made[sharers[0]], id=own_id)
            for index in sharers:
                ids[index][name] = own_id
    listed = [
        Cell(cell.name, {n: item.plain() for n, item in cell.values.items()}, tuple(own.values()))
        for (cell, _), own in zip(cells, ids, strict=True)
    ]
    publish = [
        Publication(f"{cell.name}/{item.name}", own[item.node], cell.name)
        for (cell, pipeline), own in zip(cells, ids, strict=True)
        for item in pipeline.publish
    ]
    return replace(cells[0][1], nodes=nodes, publish=publish, cells=listed)


def _order(cells: Sequence[tuple[Combination, Pipeline]]) -> list[str]:
    """A value of the matrix may name a stage, so cells may differ in their edges."""
    graph = nx.compose_all([pipeline.graph for _, pipeline in cells])
    places = {name: index for index, name in enumerate(cells[0][1].nodes)}
    return list(nx.lexicographical_topological_sort(graph, key=places.get))


def _rewired(node: Node, ids: Mapping[str, str]) -> Node:
    arguments = swap(node.arguments, Edge, lambda edge: replace(edge, source=ids[edge.source]))
    return replace(node, arguments=arguments, needs=tuple(ids[name] for name in node.needs))


def _expanded(value: Item, declared: Item, folder: Path, mistakes: Mistakes) -> list[Item]:
    """Text with a `*` stands for the files and folders that it matches."""
    if not isinstance(value.value, str) or "*" not in value.value:
        return [value]
    fixed, _, _ = value.value.partition("*")
    start = fixed[: fixed.rfind("/") + 1]
    root = locate(start or ".", value, folder)
    if (root / value.value[len(start) :]).exists():
        return [value]
    pattern = value.value[len(start) :]
    # `m[1].onnx` is a name before it is a pattern for `m1.onnx`.
    readings = dict.fromkeys(["*".join(map(glob.escape, pattern.split("*"))), pattern])
    matches = (glob.glob(one, root_dir=root, recursive=True) for one in readings)  # noqa: PTH207
    found = sorted(next(filter(None, matches), []))
    if not found:
        raise mistakes.fatal(declared.place, f"no file matches {root / value.value[len(start) :]}.")
    paths = (start + name.rstrip("/") for name in found)
    return [replace(value, value=path, text=path) for path in paths]


def _titles(values: Sequence[Item]) -> list[str]:
    """The shortest names that tell the values apart: a file's stem, its name, then its folders."""
    texts = [_text(value) for value in values]
    paths = [PurePath(text.removeprefix("hf:")) for text in texts]
    stems = [re.sub(r"(?<=.)\.[a-zA-Z]\w{0,11}$", "", path.name) for path in paths]
    choices = [stems, [path.name for path in paths]]
    for depth in range(1, 5):
        folders = ["-".join(path.parts[-1 - depth : -1]).strip("/-") for path in paths]
        choices += [[f"{f}-{n}" for f, n in zip(folders, own, strict=True)] for own in choices[:2]]
    counts = [Counter(map(str.lower, choice)) for choice in choices]
    titles = (
        next((c[i] for c, n in zip(choices, counts, strict=True) if n[c[i].lower()] == 1), stems[i])
        for i in range(len(values))
    )
    return [re.sub(r"[^\w.-]+", "-", title).strip(".-")[:60] or "cell" for title in titles]


def _text(value: Item) -> str:
    if isinstance(value.value, dict) and value.value:
        return _text(value.value.get("name") or next(iter(value.value.values())))
    if isinstance(value.value, list):
        return "-".join(PurePath(_text(part)).name for part in value.value)
    return value.text or "none"


def _distinct(names: Sequence[str]) -> list[str]:
    """Some file systems ignore case, and the run's own files have names too."""
    taken = {"run.json", "report.html", "logs", "diagnosis"}
    found = []
    for name in names:
        tries = itertools.chain([name[:120]], (f"{name[:120]}-{n}" for n in itertools.count(2)))
        found.append(free := next(one for one in tries if one.lower() not in taken))
        taken.add(free.lower())
    return found
