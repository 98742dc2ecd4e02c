"""Choose the results that get a section of their own. A result's kind decides how it is drawn."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from convpipe.report import charts, untagged_results
from convpipe.sdk import results
from convpipe.sdk.events import StageRecord

_TOLD_ELSEWHERE = ("load", "convert", "dataset")
_CHARTS: dict[str, Callable[[Any], charts.Chart | None]] = {
    results.Search.kind: charts.trade_off,
    results.Check.kind: charts.outputs,
    results.Benchmark.kind: lambda benchmark: charts.latency(benchmark.latency),
    results.Evaluation.kind: lambda _: None,
    results.Diagnosis.kind: charts.layers,
}


class Finding(NamedTuple):
    stage: StageRecord
    result: results.Result | None = None
    chart: charts.Chart | None = None


def gather(stages: Sequence[StageRecord]) -> dict[str, list[Finding]]:
    """A flow repeats the results of its calls, so each is given once, from the outermost."""
    found: dict[str, list[Finding]] = defaultdict(list)
    drawn: set[str] = set()
    seen: set[str] = set()
    for stage in sorted(stages, key=lambda stage: stage["id"].count("/")):
        result = results.read(untagged_results.migrate(stage["result"]))
        kind = result.kind if result and result.kind in _CHARTS else "other"
        # A diagnosis lies within the check that failed. One that failed itself has no result.
        if stage["uses"] == "diagnose" and stage["status"] != "skipped":
            kind = results.Diagnosis.kind
        elif stage["handled"] or drawn.intersection(_lineage(stage["id"])):
            continue
        if kind == "other":
            if stage["result"] and not stage["parent"] and stage["uses"] not in _TOLD_ELSEWHERE:
                found[kind].append(Finding(stage))
            continue
        drawn.add(stage["id"])
        content = repr((stage["result"], stage["error"]))
        if not stage["parent"] or content not in seen:
            found[kind].append(Finding(stage, result, _CHARTS[kind](result) if result else None))
        seen.add(content)
    for findings in found.values():
        findings.sort(key=lambda finding: finding.stage["status"] != "failed")
    return found


def _lineage(call: str) -> list[str]:
    return list(accumulate(call.split("/"), "{}/{}".format))
