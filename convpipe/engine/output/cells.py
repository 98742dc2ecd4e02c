"""How each cell of a matrix fared."""

from typing import Any

from convpipe.errors import CheckError
from convpipe.files.json_values import plain
from convpipe.pipeline.dag import Pipeline
from convpipe.sdk.events import RunRecord


def summarise(pipeline: Pipeline, run: RunRecord) -> list[dict[str, Any]]:
    records = {stage["id"]: stage for stage in run["stages"]}
    delivered: dict[str, list[str]] = {}
    for item in run["published"]:
        delivered.setdefault(item["name"].partition("/")[0], []).append(item["path"])
    owed = [item.cell for item in pipeline.publish]
    rows = []
    for cell in pipeline.cells:
        own = [records[name] for name in cell.nodes if name in records]
        failed = [stage for stage in own if stage["status"] == "failed"]
        published = delivered.get(cell.name, [])
        status, error = "passed", None
        if failed:
            worst = max(failed, key=lambda stage: stage["exit_status"])
            status = "failed" if worst["exit_status"] == CheckError.exit_status else "error"
            error = f"{worst['id'].partition('[')[0]}: {worst['error']}"
        elif sum(stage["status"] in ("ran", "cached") for stage in own) < len(cell.nodes):
            status, error = "skipped", "The run was stopped."
        elif len(published) < owed.count(cell.name):
            status, error = "error", "It was not published."
        outcome = {"status": status, "stages": list(cell.nodes), "published": published}
        rows.append({"name": cell.name, "values": plain(cell.values), **outcome, "error": error})
    return rows
