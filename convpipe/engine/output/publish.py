"""Publish a run's artifacts: through the gate, with their evidence, into the output folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from convpipe.engine.output import gate
from convpipe.engine.output.evidence import evidence_of, size_warnings
from convpipe.engine.output.journal import OutputFolder
from convpipe.engine.output.layout import lay_out
from convpipe.engine.output.lineage import Lineage
from convpipe.engine.output.record import Recorder
from convpipe.engine.output.rejections import Ingredients
from convpipe.errors import ConvpipeError, InputError
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model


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
    try:
        output.recover()
    except ConvpipeError as error:
        recorder.fail(error.exit_status, str(error))
        return
    for publication in pipeline.publish:
        onward = gate.stages_after(pipeline, publication)
        if not {publication.node, *onward} <= passed.keys():
            continue
        artifact = passed[publication.node]
        try:
            ingredients = Ingredients(pipeline, publication, passed, lineage)
            ingredients.refuse_if_rejected()
            delivery = lay_out(publication.name, artifact, files[artifact.digest])
            if (first := taken.setdefault(delivery.target.lower(), publication)) != publication:
                raise InputError(f"'{first.node}' has that name already. Give each its own.")
            entry: dict[str, Any] = {
                "name": publication.name,
                "stage": publication.node,
                "type": artifact.kind,
            }
            if isinstance(artifact, Model):
                verdicts = gate.vouching_verdicts(pipeline, publication.node, onward, passed)
                delivery.evidence = evidence_of(
                    pipeline, publication, artifact, verdicts, recorder, lineage
                )
                delivery.evidence["files"] = delivery.digests(beside_target=True)
                recorder.run["warnings"] += size_warnings(artifact)
                entry["verdict"] = delivery.evidence["verdict"]
            elif not pipeline.allow_unverified and (unchecked := ingredients.unchecked()):
                recorder.run["warnings"].append(
                    f"'{publication.node}' was made from {' and '.join(unchecked)}, which no "
                    "check vouches for. Add a validate stage, or set 'allow_unverified: true'."
                )
            entry["moved_aside"] = output.deliver(delivery)
        except ConvpipeError as error:
            recorder.fail(error.exit_status, f"'{publication.node}' was not published. {error}")
        else:
            recorder.run["published"].append(
                {**entry, "path": delivery.target, "files": delivery.digests()}
            )
