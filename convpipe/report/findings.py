"""Choose the results that get a section of their own. A result's shape decides how it is drawn."""

import contextlib
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from convpipe.report import charts
from convpipe.report.charts import Result
from convpipe.report.text import table
from convpipe.sdk.events import StageRecord

Finding = tuple[StageRecord, Any]

_TOLD_ELSEWHERE = ("load", "convert", "dataset")
_OTHER_SHAPE = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError)
_KINDS: dict[str, Callable[[Result], Any]] = {
    "searches": charts.trade_off,
    "checks": charts.outputs,
    "timings": lambda result: charts.latency(result["latency"]),
    "scores": lambda result: result["accuracy"][0]["metrics"] and table(result["table"]),
}


def gather(stages: Sequence[StageRecord]) -> dict[str, list[Finding]]:
    """A flow repeats the results of its calls, so each is given once, from the outermost."""
    found: dict[str, list[Finding]] = {kind: [] for kind in ("diagnoses", *_KINDS, "others")}
    drawn: set[str] = set()
    seen: set[str] = set()
    for stage in sorted(stages, key=lambda stage: stage["id"].count("/")):
        if stage["uses"] == "diagnose" and stage["status"] != "skipped":
            kind, chart = "diagnoses", _attempt(charts.layers, stage["result"])
        elif stage["handled"] or drawn.intersection(_lineage(stage["id"])):
            continue
        else:
            kind, chart = _recognise(stage["result"])
        if kind == "others":
            if stage["result"] and not stage["parent"] and stage["uses"] not in _TOLD_ELSEWHERE:
                found[kind].append((stage, None))
            continue
        drawn.add(stage["id"])
        content = repr((stage["result"], stage["error"]))
        if not stage["parent"] or content not in seen:
            found[kind].append((stage, chart))
        seen.add(content)
    for findings in found.values():
        findings.sort(key=lambda finding: finding[0]["status"] != "failed")
    return found


def _recognise(result: Result) -> tuple[str, Any]:
    for kind, draw in _KINDS.items():
        if result and (chart := _attempt(draw, result)):
            return kind, chart
    return "others", None


def _attempt(draw: Callable[[Result], Any], result: Result) -> Any:
    """A third party's result may use the same keys for something else."""
    with contextlib.suppress(*_OTHER_SHAPE):
        return draw(result)
    return None


def _lineage(call: str) -> list[str]:
    return list(accumulate(call.split("/"), "{}/{}".format))
