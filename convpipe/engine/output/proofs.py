"""Take a model through the gate, alone or within a package, and gather what proves it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import networkx as nx

from convpipe.engine.output import gate
from convpipe.engine.output.evidence import evidence_of
from convpipe.engine.output.layout import Proof
from convpipe.engine.output.lineage import Lineage
from convpipe.engine.output.record import Recorder
from convpipe.errors import CheckError
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model, Package


@dataclass(frozen=True)
class Proofs:
    """Its methods raise CheckError for what the gate does not let through."""

    pipeline: Pipeline
    passed: Mapping[str, Artifact]
    files: Mapping[str, dict[str, str]]
    """The digest of each file, by the digest of the artifact."""
    lineage: Lineage
    recorder: Recorder

    def of_model(self, publication: Publication) -> Proof:
        model = self.passed[publication.node]
        assert isinstance(model, Model)
        onward = gate.stages_after(self.pipeline, publication)
        verdicts = gate.vouching_verdicts(self.pipeline, publication.node, onward, self.passed)
        stored = (
            (file, digest)
            for verdict in verdicts.values()
            if (digest := self.files[verdict.digest].get((file := verdict.calls_for(model)).name))
        )
        evidence = evidence_of(
            self.pipeline, publication, model, verdicts, self.recorder, self.lineage
        )
        return Proof(evidence=evidence, calls=next(stored, None))

    def of_package(self, publication: Publication, package: Package) -> dict[str, Proof]:
        """By each model's path in the output folder."""
        return {
            f"{publication.name}/{entry}": self._of_copy(publication, package, entry)
            for entry in package.models
        }

    def _of_copy(self, publication: Publication, package: Package, entry: str) -> Proof:
        before = nx.ancestors(self.pipeline.graph, publication.node)
        models = {
            name: model
            for name in self.pipeline.nodes
            if name in before and isinstance(model := self.passed[name], Model)
            if model.digest == package.models[entry]
        }
        if not models:
            raise CheckError(f"Its {entry} is no stage's model, so no check can vouch for it.")
        node, model = models.popitem()  # The last has the settings that were packaged.
        folder, held = PurePosixPath(entry).parent, self.files[package.digest]
        for name, digest in self.files[model.digest].items():
            copy = entry if name == model.entry else str(folder / name)
            if name not in model.companions and held.get(copy) != digest:
                raise CheckError(f"Its {copy} is not the file of '{node}' that was checked.")
        alone = replace(publication, node=node)
        for name in sorted(gate.stages_after(self.pipeline, alone) - self.passed.keys()):
            raise CheckError(f"It holds '{node}', which did not get through '{name}'.")
        proof = self.of_model(alone)
        if copied := sorted(name for name in model.companions if str(folder / name) in held):
            listed = {"folder": ".", "files": copied}
            return replace(proof, evidence={**proof.evidence, "companions": listed})
        return proof
