"""The names that an artifact's files get in the output folder."""

from dataclasses import dataclass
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
    evidence: dict[str, Any] | None = None

    def digests(self, *, beside_target: bool = False) -> dict[str, str]:
        start = Path(self.target).parent if beside_target else Path()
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

    return Delivery(
        target=place(entry) if entry and flat else name,
        entry=place(entry) if entry in files and entry else None,
        files={place(file): (artifact.path / file, digest) for file, digest in files.items()},
        is_folder=not flat,
    )
