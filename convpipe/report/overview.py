"""What the run as a whole came to: its verdict, cells, signatures and decisions."""

from collections import Counter
from typing import Any

from convpipe.errors import STOPPED
from convpipe.report.findings import Finding
from convpipe.sdk.events import RunRecord, StageRecord
from convpipe.sdk.results import Diagnosis


def verdict(run: RunRecord, diagnoses: list[Finding]) -> dict[str, Any]:
    stages = [stage for stage in run["stages"] if not stage["handled"]]
    nodes = [stage for stage in stages if not stage["parent"]]
    counts = Counter(stage["status"] for stage in nodes)
    warnings = [*run["warnings"], *(text for stage in stages for text in stage["warnings"])]
    logs: dict[str, list[str]] = {}
    for stage in stages:
        if stage["exit_status"] == 3 and stage["log"]:
            logs.setdefault(stage["id"].partition("/")[0], []).append(stage["log"])

    def brief(error: str) -> str:
        """Without the diagnosis, which follows in a section of its own."""
        for _, result, _ in diagnoses:
            if isinstance(result, Diagnosis):
                error = f"{error}\n".replace(f"\n{result.message}\n", "\n")[:-1]
        return error

    return {
        "title": STOPPED.get(run["exit_status"], run["status"].title()),
        "summary": f"{_outcome(run, nodes)} {_delivery(run)}".strip(),
        "tally": ", ".join(f"{count:,} {status}" for status, count in counts.items()),
        "errors": [
            (brief(error), logs.get(error.partition(": ")[0], [])) for error in run["errors"]
        ],
        "warnings": list(dict.fromkeys(warnings)),
    }


def _outcome(run: RunRecord, nodes: list[StageRecord]) -> str:
    if run["status"] == "passed":
        checked = any(stage["result"].get("verdict") == "passed" for stage in nodes)
        return (
            "Every stage finished, and every check passed." if checked else "Every stage finished."
        )
    return {
        1: "A check failed or was inconclusive.",
        2: "An input is at fault.",
        **dict.fromkeys(STOPPED, "The run was stopped before its end."),
    }.get(run["exit_status"], "A stage failed, crashed or timed out.")


def _delivery(run: RunRecord) -> str:
    if not run["published"]:
        return "" if run["status"] == "passed" else "Nothing was published."
    nouns = {"passed": "verified model", "unverified": "unverified model"}
    counts = Counter(nouns.get(item.get("verdict", ""), "folder") for item in run["published"])
    return f"Published {' and '.join(f'{n} {noun}' + 's' * (n > 1) for noun, n in counts.items())}."


def signatures(run: RunRecord) -> list[dict[str, Any]]:
    """Each signature once, with the stages whose models have it."""
    groups: dict[str, dict[str, Any]] = {}
    for stage in run["stages"]:
        if not stage["parent"] and (signature := (stage["artifact"] or {}).get("signature")):
            tensors = [
                (side, spec["name"], spec["dtype"], spec["shape"])
                for side in ("input", "output")
                for spec in signature[f"{side}s"]
            ]
            groups.setdefault(repr(tensors), {"tensors": tensors, "stages": []})["stages"].append(
                stage
            )
    return list(groups.values())


def decisions(run: RunRecord) -> dict[str, list[str]]:
    """The notes under each of the pipeline's stages, and the routes that it tried."""
    found: dict[str, list[str]] = {}
    for stage in run["stages"]:
        if stage["handled"]:
            reason = str(stage["error"]).partition("\n")[0]
            notes = [f"Went on without {stage['uses']}: {reason}"]
        else:
            notes = [*_routes(stage), *stage["notes"]]
        found.setdefault(stage["id"].partition("/")[0], []).extend(notes)
    return {node: list(dict.fromkeys(notes)) for node, notes in found.items() if notes}


def _routes(stage: StageRecord) -> list[str]:
    routes = stage["result"].get("routes", []) if stage["uses"] == "convert" else []
    return [f"Route {' → '.join(r['stages'])}: {r['status']}." for r in routes if r["stages"]]
