"""The evidence that is published beside a model."""

from collections.abc import Mapping
from typing import Any

import networkx as nx

from convpipe.engine.output.lineage import Lineage
from convpipe.engine.output.record import Recorder
from convpipe.files.evidence_file import EVIDENCE_VERSION
from convpipe.files.json_values import plain
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.backends import need_in_words
from convpipe.sdk.events import StageRecord


def evidence_of(
    pipeline: Pipeline,
    publication: Publication,
    model: Model,
    verdicts: Mapping[str, Verdict],
    recorder: Recorder,
    lineage: Lineage,
) -> dict[str, Any]:
    ends = [publication.node, *verdicts]
    nodes = {*ends, *(name for end in ends for name in nx.ancestors(pipeline.graph, end))}
    records = recorder.of_nodes(name for name in pipeline.nodes if name in nodes)
    kept = [record for record in records if record["status"] != "failed"]
    given_up = lineage.given_up([model, *verdicts.values()])
    notes = [text for record in kept if record["id"] not in given_up for text in record["notes"]]
    partial = any((record["artifact"] or {}).get("partial") for record in kept)
    warnings = [*(text for record in kept for text in record["warnings"]), *domain_warnings(model)]
    return {
        "version": EVIDENCE_VERSION,
        "verdict": "passed" if verdicts and not partial else "unverified",
        "type": model.kind,
        "precision": model.precision,
        "arithmetic": recorder.as_run(model).arithmetic,
        "signature": plain(model.signature),
        "settings": plain(recorder.settings_of(model)),
        "processor_needs": list(model.processor_needs),
        "sources": {path: sha for record in records for path, sha in record["sources"].items()},
        "revisions": {
            result["repository"]: result["revision"]
            for result in (record["result"] for record in kept)
            if isinstance(result.get("repository"), str) and "revision" in result
        },
        "warnings": list(dict.fromkeys(warnings)),
        "notes": list(dict.fromkeys(notes)),
        "checks": [
            {
                "stage": name,
                "reference": _reference(verdict, records),
                "message": verdict.message,
                **plain(verdict.figures),
            }
            for name, verdict in verdicts.items()
        ],
        "seed": recorder.run["seed"],
        "versions": dict(sorted(recorder.run["versions"].items())),
    }


def domain_warnings(model: Model) -> list[str]:
    """What to tell the users of a model that holds for only some sizes or processors."""
    found = list(map(need_in_words, model.processor_needs))
    if sizes := ", and ".join(map(str, model.signature.conditions)):
        found.append(
            f"The model holds only where {sizes}. For other sizes, its file raises an error."
        )
    return found


def _reference(verdict: Verdict, records: list[StageRecord]) -> dict[str, Any] | None:
    """The stage whose model a check compared with."""
    for record in (record for record in records if record["parent"] is None):
        if (made := record["artifact"]) and made["digest"] == verdict.reference:
            return {"stage": record["id"], "type": made["type"], "digest": made["digest"]}
    return None
