"""The names that an artifact's files get in the output folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.generators.artifacts import Generator


@dataclass(kw_only=True)
class Delivery:
    """One published artifact. Its paths are relative to the output folder."""

    target: str
    entry: str | None
    files: dict[str, tuple[Path, str]]
    """For each file, where it lies now and its digest."""
    is_folder: bool
    name: str
    evidence: dict[str, Any] | None = None
    companions: dict[str, tuple[Path, str]] = field(default_factory=dict)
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

    def full_evidence(self) -> dict[str, Any] | None:
        """With the files, by their paths from the evidence's own folder."""
        if self.evidence is None:
            return None
        evidence = {**self.evidence, "files": self.digests(beside_target=True)}
        if self.companions_in:
            folder = Path(self.companions_in).relative_to(self.parent).as_posix()
            evidence["companions"] = {"folder": folder, "files": list(self.companions)}
        return evidence

    def digests(self, *, beside_target: bool = False) -> dict[str, str]:
        start = self.parent if beside_target else Path()
        return {Path(f).relative_to(start).as_posix(): sha for f, (_, sha) in self.files.items()}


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
    delivery = Delivery(
        target=place(entry) if entry and flat else name,
        entry=place(entry) if entry in files and entry else None,
        files={place(file): found[file] for file in found if file not in companions},
        is_folder=not flat,
        name=name,
        companions=companions,
    )
    return delivery.placed(Path(name)) if companions and not flat else delivery
