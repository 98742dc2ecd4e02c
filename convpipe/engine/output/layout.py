"""The names that an artifact's files get in the output folder."""

import json
import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from convpipe.files.evidence_file import CALLS_ENDING, EVIDENCE_ENDING, checksum_of
from convpipe.sdk.artifacts import Artifact, Model, Package
from convpipe.sdk.generators.artifacts import Generator

PlacedFile: TypeAlias = tuple[Path, str]
"""Where a file lies now, and its digest."""


@dataclass(frozen=True, kw_only=True)
class Proof:
    """What is published beside a model."""

    evidence: dict[str, Any]
    """Without the list of files, which the layout adds."""
    calls: PlacedFile | None


@dataclass(kw_only=True)
class Delivery:
    """One published artifact. Its paths are relative to the output folder."""

    target: str
    entries: tuple[str, ...]
    """The files that a runtime opens first."""
    files: dict[str, PlacedFile]
    is_folder: bool
    name: str
    proofs: dict[str, Proof] = field(default_factory=dict)
    """By the path of the model: the target itself, or one within a package."""
    companions: dict[str, PlacedFile] = field(default_factory=dict)
    """By their own names. Unless they lie within its folder, `files` gets them from `placed`."""
    companions_in: str | None = None
    """Their folder, once that is settled."""

    @property
    def parent(self) -> Path:
        return Path(self.target).parent

    def placed(self, folder: Path) -> "Delivery":
        """With its companions in this folder."""
        there = {(folder / name).as_posix(): file for name, file in self.companions.items()}
        return replace(self, files=self.files | there, companions_in=folder.as_posix())

    def digests(self) -> dict[str, str]:
        return {name: digest for name, (_, digest) in self.files.items()}

    def stored_calls(self) -> dict[str, PlacedFile]:
        return {model + CALLS_ENDING: one.calls for model, one in self.proofs.items() if one.calls}

    def evidence_files(self) -> dict[str, bytes]:
        return {
            model + EVIDENCE_ENDING: json.dumps(self._evidence(model), indent=1).encode() + b"\n"
            for model in self.proofs
        }

    def _evidence(self, model: str) -> dict[str, Any]:
        """With the files, by their paths from the evidence's own folder."""
        proof, folder = self.proofs[model], Path(model).parent
        own: dict[str, str] = {}
        around: dict[str, str] = {}
        for name, digest in self.digests().items():
            if Path(name).is_relative_to(folder):
                own[Path(name).relative_to(folder).as_posix()] = digest
            elif Path(name).parent in folder.parents:
                around[posixpath.relpath(name, folder.as_posix())] = digest
        calls = {Path(model).name + CALLS_ENDING: proof.calls[1]} if proof.calls else {}
        evidence = {**proof.evidence, "files": own, "calls": calls}
        if around:
            evidence["package"] = around
        if self.companions_in:
            within = Path(self.companions_in).relative_to(folder).as_posix()
            evidence["companions"] = {"folder": within, "files": list(self.companions)}
        return {**evidence, "checksum": checksum_of(evidence)}


def lay_out(name: str, artifact: Artifact, files: dict[str, str]) -> Delivery:
    """`model.xml` and `model.bin` take the published name; any other artifact gets a folder."""
    if isinstance(artifact, Generator) and artifact.runtime:
        name = f"{name}-{artifact.runtime}"  # Each runtime's loader wants a folder of its own.
    entry = artifact.entry if isinstance(artifact, Model) else None
    flat = entry is not None and entry.startswith("model.")

    def place(file: str) -> str:
        if not flat:
            return f"{name}/{file}"
        if file.startswith("model."):
            return name + file.removeprefix("model")
        return (Path(name).parent / file).as_posix()

    found = {file: (artifact.path / file, digest) for file, digest in files.items()}
    listed = artifact.companions if isinstance(artifact, Model) else ()
    companions = {file: found[file] for file in sorted(listed) if file in found and file != entry}
    entries = list(artifact.models) if isinstance(artifact, Package) else [entry]
    delivery = Delivery(
        target=place(entry) if entry and flat else name,
        entries=tuple(place(file) for file in entries if file and file in files),
        files={place(file): found[file] for file in found if file not in companions},
        is_folder=not flat,
        name=name,
        companions=companions,
    )
    return delivery.placed(Path(name)) if companions and not flat else delivery
