"""Lay the DAG out in rows, from the top down."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import networkx as nx

from convpipe.sdk.events import StageRecord

_MOST_LABELLED = 60
_LANE, _LETTERS = 6, 19


@dataclass(frozen=True)
class _Grid:
    width: int
    height: int
    gap: int
    step: int
    per_row: int


_BOXES, _SQUARES = _Grid(156, 44, 12, 74, 5), _Grid(14, 14, 5, 26, 44)


@dataclass(eq=False)
class _Slot:
    """Holds a stage, or keeps a lane free for an edge that passes this row."""

    stage: StageRecord | None
    row: int
    above: list["_Slot"] = field(default_factory=list)
    x: float = 0


def lay_out(nodes: Sequence[StageRecord]) -> dict[str, Any]:
    """`nodes` are in the record's order, in which a stage follows those that it needs."""
    labelled = len(nodes) <= _MOST_LABELLED
    grid, needs = _BOXES if labelled else _SQUARES, _direct_needs(nodes)
    rows = _rows(nodes, needs, grid.per_row)
    slots = {slot.stage["id"]: slot for row in rows for slot in row if slot.stage}
    paths = []
    for name, slot in slots.items():
        for start in (slots[need] for need in needs[name]):
            lanes = [_Slot(None, row) for row in range(start.row + 1, slot.row) if labelled]
            paths.append(path := [start, *lanes, slot])
            for upper, lower in pairwise(path):
                lower.above.append(upper)
            for lane in lanes:
                rows[lane.row].append(lane)
    width = _place(rows, grid)
    return {
        "labelled": labelled,
        "grid": grid,
        "width": width,
        "height": max(len(rows) - 1, 0) * grid.step + grid.height,
        "edges": [_curve(path, grid) for path in paths],
        "nodes": [
            {
                "stage": slot.stage,
                "x": slot.x - grid.width / 2,
                "y": slot.row * grid.step,
                "name": _cut(name, _LETTERS),
                "caption": f"{slot.stage['status']} · "
                + _cut(slot.stage["uses"], _LETTERS + 2 - len(slot.stage["status"])),
            }
            for name, slot in slots.items()
            if slot.stage
        ],
    }


def _direct_needs(nodes: Sequence[StageRecord]) -> dict[str, list[str]]:
    """Without the edges that a longer path implies."""
    needs = {stage["id"]: stage["needs"] for stage in nodes}
    direct = nx.transitive_reduction(nx.DiGraph(needs).subgraph(needs))
    return {name: [n for n in own if direct.has_edge(name, n)] for name, own in needs.items()}


def _rows(
    nodes: Sequence[StageRecord], needs: dict[str, list[str]], most: int
) -> list[list[_Slot]]:
    rows: list[list[_Slot]] = []
    placed: dict[str, int] = {}
    for stage in nodes:
        row = max((placed[name] + 1 for name in needs[stage["id"]]), default=0)
        while row < len(rows) and len(rows[row]) >= most:
            row += 1
        if row == len(rows):
            rows.append([])
        placed[stage["id"]] = row
        rows[row].append(_Slot(stage, row))
    return rows


def _place(rows: list[list[_Slot]], grid: _Grid) -> int:
    """Centre each row, with its slots in the order of what lies above them. Returns the width."""

    def room(slot: _Slot) -> int:
        return (grid.width if slot.stage else _LANE) + grid.gap

    width = max((sum(map(room, row)) for row in rows), default=grid.gap)
    for row in rows:
        row.sort(key=lambda slot: sum(up.x for up in slot.above) / max(len(slot.above), 1))
        left = (width - sum(map(room, row)) - grid.gap) / 2
        for slot in row:
            slot.x, left = left + room(slot) / 2, left + room(slot)
    return width - grid.gap


def _curve(path: list[_Slot], grid: _Grid) -> str:
    parts: list[str] = []
    for upper, lower in pairwise(path):
        top, bottom = upper.row * grid.step + grid.height, lower.row * grid.step
        middle = (top + bottom) // 2
        parts.append(f"{'L' if parts else 'M'}{upper.x:g} {top}")
        parts.append(f"C{upper.x:g} {middle} {lower.x:g} {middle} {lower.x:g} {bottom}")
    return "".join(parts)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
