"""Publish a run's artifacts: through the gate, with their evidence, into the output folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convpipe.engine.output import gate
from convpipe.engine.output.evidence import domain_warnings
from convpipe.engine.output.journal import OutputFolder
from convpipe.engine.output.layout import Delivery, lay_out
from convpipe.engine.output.lineage import Lineage
from convpipe.engine.output.proofs import Proofs
from convpipe.engine.output.record import Recorder
from convpipe.engine.output.rejections import Ingredients
from convpipe.errors import ConvpipeError, InputError
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model, Package


@dataclass(frozen=True)
class _Ready:
    """An artifact that has passed the gate."""

    delivery: Delivery
    entry: dict[str, Any]
    """For the run record."""


def publish_all(
    pipeline: Pipeline,
    passed: Mapping[str, Artifact],
    files: Mapping[str, dict[str, str]],
    lineage: Lineage,
    recorder: Recorder,
    digest: Callable[[Path], str],
) -> None:
    output = OutputFolder(recorder.output, recorder.sources(), digest)
    taken: dict[str, Publication] = {}
    ready: list[_Ready] = []
    try:
        output.recover()
    except ConvpipeError as error:
        recorder.fail(error.exit_status, str(error))
        return
    proofs = Proofs(pipeline, passed, files, lineage, recorder)
    for publication in pipeline.publish:
        if not {publication.node, *gate.stages_after(pipeline, publication)} <= passed.keys():
            continue
        artifact = passed[publication.node]
        try:
            ingredients = Ingredients(pipeline, publication, passed, lineage)
            ingredients.refuse_if_rejected()
            delivery = lay_out(publication.name, artifact, files[artifact.digest])
            if (first := taken.setdefault(delivery.target.lower(), publication)) != publication:
                raise InputError(f"'{first.node}' has that name already. Give each its own.")
            if isinstance(artifact, Model):
                delivery.proofs = {delivery.target: proofs.of_model(publication)}
                recorder.run["warnings"] += domain_warnings(artifact)
            elif isinstance(artifact, Package):
                delivery.proofs = proofs.of_package(publication, artifact)
            elif not pipeline.allow_unverified and (unchecked := ingredients.unchecked()):
                recorder.run["warnings"].append(
                    f"'{publication.node}' was made from {' and '.join(unchecked)}, which no "
                    "check vouches for. Add a validate stage, or set 'allow_unverified: true'."
                )
        except ConvpipeError as error:
            recorder.fail(error.exit_status, f"'{publication.node}' was not published. {error}")
            continue
        entry = {"name": publication.name, "stage": publication.node, "type": artifact.kind}
        if verdicts := {proof.evidence["verdict"] for proof in delivery.proofs.values()}:
            entry["verdict"] = "unverified" if "unverified" in verdicts else "passed"
        ready.append(_Ready(delivery, entry))
    for group in _sharing_companions(ready):
        _deliver(group, output, recorder)


def _sharing_companions(ready: list[_Ready]) -> list[list[_Ready]]:
    """Only together can two targets of a model replace the companions that they both had."""
    groups: dict[object, list[_Ready]] = {}
    for item in ready:
        one = item.delivery
        shared = tuple((name, sha) for name, (_, sha) in one.companions.items())
        key = (one.parent, shared) if shared and not one.is_folder else one.target
        groups.setdefault(key, []).append(item)
    return list(groups.values())


def _deliver(group: list[_Ready], output: OutputFolder, recorder: Recorder) -> None:
    try:
        delivered = output.deliver([item.delivery for item in group])
    except ConvpipeError as error:
        if len(group) > 1:  # What is in the way of one must not hold up the others.
            for item in group:
                _deliver([item], output, recorder)
        else:
            stage = group[0].entry["stage"]
            recorder.fail(error.exit_status, f"'{stage}' was not published. {error}")
        return
    for item, done in zip(group, delivered, strict=True):
        one = done.delivery
        entry = {**item.entry, "moved_aside": done.moved_aside, "path": one.target}
        entry |= {"files": one.digests(), "companions": one.companions_in}
        recorder.run["published"].append(entry)
        if one.companions_in and not one.is_folder and Path(one.companions_in) != one.parent:
            recorder.run["warnings"].append(
                f"The companions of {one.target} are in {output.folder / one.companions_in}, "
                "since other such files lie beside it. Load its tokenizer and config from there."
            )
