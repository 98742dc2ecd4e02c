"""When each call ran. A flow's calls follow it."""

from collections import defaultdict
from typing import Any

from convpipe.report.scales import Linear
from convpipe.sdk.events import RunRecord, StageRecord


def lay_out(run: RunRecord) -> dict[str, Any]:
    scale = Linear(0, run["seconds"])
    children: dict[str | None, list[StageRecord]] = defaultdict(list)
    for stage in run["stages"]:
        children[stage["parent"]].append(stage)

    def row(stage: StageRecord) -> dict[str, Any]:
        x = min(scale(stage["started"]), 99.5)
        return {
            "stage": stage,
            "name": stage["id"].rpartition("/")[2],
            "status": "handled" if stage["handled"] else stage["status"],
            "x": x,
            "width": round(max(scale(stage["started"] + stage["seconds"]) - x, 0.5), 2),
            "calls": list(map(row, children[stage["id"]])),
        }

    return {"rows": list(map(row, children[None])), "ticks": scale.ticks()}
