"""Decide what may be published, and write its evidence. `delivery.py` moves the files."""

from collections.abc import Callable, Mapping, Set
from pathlib import Path
from typing import Any

import networkx as nx

from convpipe.engine.output.journal import Delivery, Output
from convpipe.engine.output.record import Recorder
from convpipe.errors import CheckError, ConvpipeError, InputError
from convpipe.files.json_values import plain
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model, Verdict
from convpipe.sdk.events import StageRecord

EVIDENCE_VERSION = 1


def publish_all(
    pipeline: Pipeline,
    passed: Mapping[str, Artifact],
    files: Mapping[str, dict[str, str]],
    recorder: Recorder,
    digest: Callable[[Path], str],
) -> None:
    output = Output(recorder.output, recorder.sources(), digest)
    taken: dict[str, Publication] = {}
    nodes_of = {cell.name: set(cell.nodes) for cell in pipeline.cells}
    try:
        output.recover()
    except ConvpipeError as error:
        recorder.fail(error.exit_status, str(error))
        return
    for publication in pipeline.publish:
        onward = nx.descendants(pipeline.graph, publication.node)
        if publication.cell:  # A stage that cells share answers to this cell's checks alone.
            onward &= nodes_of[publication.cell]
        if not {publication.node, *onward} <= passed.keys():
            continue
        artifact = passed[publication.node]
        try:
            delivery = _lay_out(publication.name, artifact, files[artifact.digest])
            if (first := taken.setdefault(delivery.target.lower(), publication)) != publication:
                raise InputError(f"'{first.node}' has that name already. Give each its own.")
            entry: dict[str, Any] = {
                "name": publication.name,
                "stage": publication.node,
                "type": artifact.kind,
            }
            if isinstance(artifact, Model):
                verdicts = _verdicts(pipeline, publication.node, onward, passed)
                delivery.evidence = _evidence(pipeline, publication, artifact, verdicts, recorder)
                delivery.evidence["files"] = delivery.digests(beside_target=True)
                entry["verdict"] = delivery.evidence["verdict"]
            entry["moved_aside"] = output.deliver(delivery)
        except ConvpipeError as error:
            recorder.fail(error.exit_status, f"'{publication.node}' was not published. {error}")
        else:
            recorder.run["published"].append(
                {**entry, "path": delivery.target, "files": delivery.digests()}
            )


def _lay_out(name: str, artifact: Artifact, files: dict[str, str]) -> Delivery:
    """`model.xml` and `model.bin` take the published name; any other artifact gets a folder."""
    entry = artifact.entry if isinstance(artifact, Model) else None
    flat = entry is not None and entry.startswith("model.")

    def place(file: str) -> str:
        if not flat:
            return f"{name}/{file}"
        if file.startswith("model."):
            return name + file.removeprefix("model")
        return (Path(name).parent / file).as_posix()

    return Delivery(
        target=place(entry) if entry and flat else name,
        entry=place(entry) if entry in files and entry else None,
        files={place(file): (artifact.path / file, digest) for file, digest in files.items()},
        is_folder=not flat,
    )


def _verdicts(
    pipeline: Pipeline, node: str, onward: Set[str], passed: Mapping[str, Artifact]
) -> dict[str, Verdict]:
    """The checks that vouch for a node's model. Raises CheckError if it needs one and has none."""
    digest = passed[node].digest
    models = {name: model for name, model in passed.items() if isinstance(model, Model)}

    def is_circular(verdict: Verdict) -> bool:
        """Whether its reference is this very conversion, or something made from it."""
        derived = [
            name == node or name in onward or (model.converted and model.digest == digest)
            for name, model in models.items()
            if model.digest == verdict.reference
        ]
        return bool(derived) and all(derived)

    on_its_files = {
        name: verdict
        for name in pipeline.nodes
        if isinstance(verdict := passed.get(name), Verdict) and digest in verdict.judged
    }
    own = {name: verdict for name, verdict in on_its_files.items() if name in onward}
    if not all(map(is_circular, own.values())):
        return own
    # `optimize` may choose the model that it was given, which an earlier check has verified.
    if own and not all(map(is_circular, on_its_files.values())):
        return on_its_files
    if pipeline.allow_unverified:
        return {}
    if own:
        raise CheckError(
            "It was compared only with itself, or with a model made from it. Validate it with "
            "its source as the reference, or set 'allow_unverified: true'."
        )
    raise CheckError(
        "No check passed on its very files. Make it the candidate of a validate stage, "
        "or set 'allow_unverified: true'."
    )


def _evidence(
    pipeline: Pipeline,
    publication: Publication,
    model: Model,
    verdicts: Mapping[str, Verdict],
    recorder: Recorder,
) -> dict[str, Any]:
    ends = [publication.node, *verdicts]
    lineage = {*ends, *(name for end in ends for name in nx.ancestors(pipeline.graph, end))}
    records = recorder.of_nodes(name for name in pipeline.nodes if name in lineage)
    kept = [record for record in records if record["status"] != "failed"]
    partial = any((record["artifact"] or {}).get("partial") for record in kept)
    return {
        "version": EVIDENCE_VERSION,
        "verdict": "passed" if verdicts and not partial else "unverified",
        "type": model.kind,
        "precision": model.precision,
        "signature": plain(model.signature),
        "settings": plain(model.settings),
        "sources": {path: sha for record in records for path, sha in record["sources"].items()},
        "warnings": list(dict.fromkeys(text for record in kept for text in record["warnings"])),
        "notes": list(dict.fromkeys(text for record in kept for text in record["notes"])),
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


def _reference(verdict: Verdict, records: list[StageRecord]) -> dict[str, Any] | None:
    """The stage whose model a check compared with."""
    for record in (record for record in records if record["parent"] is None):
        if (made := record["artifact"]) and made["digest"] == verdict.reference:
            return {"stage": record["id"], "type": made["type"], "digest": made["digest"]}
    return None
