"""Read the evidence that lies beside a published model. It is data, from anywhere."""

import contextlib
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from convpipe.files.json_values import read_json

EVIDENCE_VERSION = 1
EVIDENCE_ENDING, CALLS_ENDING = ".json", ".calls.npz"
"""What follows the model's name in the names of its evidence and its stored calls."""
_LIBRARIES = (".so", ".dylib", ".dll")
"""A runtime would load these."""
_NAMES_A_PLACE = re.compile("path|file|dir|prefix", re.IGNORECASE)


def checksum_of(evidence: Mapping[str, Any]) -> str:
    """Of the values, so that other line endings or another indentation leave it as it is."""
    values = {key: value for key, value in evidence.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def beside(model: Path, ending: str) -> Path:
    return model.with_name(model.name + ending)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the evidence of one model says, with its files' names as paths."""

    version: int
    kind: str
    is_verified: bool
    is_unchanged: bool
    """Whether it fits its own checksum. That of convpipe 0.1 has none."""
    arithmetic: str
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    settings: dict[str, Any]
    """Without those that could make a runtime read or write a file."""
    processor_needs: tuple[str, ...]
    has_caveats: bool
    """Whether it has warnings, or an output that its check could not prove."""
    digests: dict[Path, str]
    """Of the model's files and its companions."""
    companions: dict[str, Path]
    calls: Path | None
    other_digests: dict[Path, str]
    """Of the stored calls, and of the server's files around a packaged model."""

    @classmethod
    def of(cls, model: Path) -> Self | None:
        """None for a file or a folder that has no evidence, or none that can be read."""
        try:
            return cls._parse(model, read_json(beside(model, EVIDENCE_ENDING)))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    @classmethod
    def _parse(cls, model: Path, data: dict[str, Any]) -> Self:
        folder = model.parent
        digests = {folder / name: sha for name, sha in data["files"].items() if _is_below(name)}
        listed = data.get("companions") or {"folder": "", "files": []}
        places = {n: folder / listed["folder"] / n for n in listed["files"] if _is_below(n)}
        calls = {folder / name: sha for name, sha in data.get("calls", {}).items()}
        around = {folder / name: sha for name, sha in data.get("package", {}).items()}
        has_checksum = "checksum" in data or "calls" in data
        was_bf16 = data.get("precision") == "bf16"  # convpipe 0.1 wrote no arithmetic.
        signature = data.get("signature") or {}
        return cls(
            version=int(data.get("version", EVIDENCE_VERSION)),
            kind=str(data.get("type", "")),
            is_verified=data["verdict"] == "passed",
            is_unchanged=not has_checksum or data.get("checksum") == checksum_of(data),
            arithmetic=str(data.get("arithmetic", "bf16" if was_bf16 else "f32")),
            input_names=tuple(spec["name"] for spec in signature.get("inputs", ())),
            output_names=tuple(spec["name"] for spec in signature.get("outputs", ())),
            settings={n: v for n, v in data.get("settings", {}).items() if _is_harmless(n, v)},
            processor_needs=tuple(map(str, data.get("processor_needs", ()))),
            has_caveats=bool(data.get("warnings"))
            or any(check.get("unproven") for check in data.get("checks", ())),
            digests=digests,
            companions={
                name: file
                for name, file in places.items()
                if file in digests and file.suffix not in _LIBRARIES
            },
            calls=next(iter(calls), None),
            other_digests=calls | around,
        )

    @property
    def graph_files(self) -> list[Path]:
        return [file for file in self.digests if file not in self.companions.values()]

    def is_intact(self, file: Path) -> bool:
        wanted = self.digests.get(file) or self.other_digests[file]
        if file.is_file():  # A pipe or a device would never end.
            with contextlib.suppress(OSError), file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest() == wanted
        return False


def _is_below(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return not path.is_absolute() and ".." not in path.parts


def _is_harmless(name: str, value: object) -> bool:
    is_word = isinstance(value, str) and bool(re.fullmatch(r"\w+", value))
    return (is_word or isinstance(value, int | float)) and not _NAMES_A_PLACE.search(name)
