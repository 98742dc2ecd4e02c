"""Find the companions of a model that lies in a folder: by its evidence, or by their names."""

import contextlib
import hashlib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Self

from convpipe.files.json_values import read_json

_USUAL_NAMES = (
    "config.json",
    "generation_config.json",
    "*processor_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "normalizer.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
    "*.spm",
    "openvino_*tokenizer.xml",
    "openvino_*tokenizer.bin",
)
_RUNTIME_FOLDERS = ("onnx", "openvino")
"""A hub repository keeps its converted models in these, and their companions above them."""
_LIBRARIES = (".so", ".dylib", ".dll")
"""A runtime would load these, and evidence is data."""


def with_usual_names(folder: Path) -> dict[str, Path]:
    """The files that Transformers' loaders would take for a model's own."""
    with contextlib.suppress(OSError):
        return {
            file.name: file
            for file in sorted(folder.iterdir())
            if any(fnmatchcase(file.name, name) for name in _USUAL_NAMES) and file.is_file()
        }
    return {}


def beside_a_config(folder: Path) -> dict[str, Path]:
    """For the models in a folder that convpipe did not publish, such as optimum's."""
    above = [folder.parent] if folder.name in _RUNTIME_FOLDERS else []
    for place in (folder, *above):
        with contextlib.suppress(OSError, ValueError, TypeError):
            if "model_type" in read_json(place / "config.json"):
                return with_usual_names(place)
    return {}


@dataclass(frozen=True)
class PublishedFiles:
    """What the evidence beside a model lists."""

    digests: dict[Path, str]
    companions: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Path) -> Self | None:
        """None for a file or a folder that has no evidence."""
        try:
            evidence = read_json(model.with_name(f"{model.name}.json"))
            if "verdict" not in evidence:
                return None
            digests = {model.parent / n: sha for n, sha in evidence["files"].items() if _is_safe(n)}
            listed = evidence.get("companions") or {"folder": "", "files": []}
            folder = model.parent / listed["folder"]
            places = {name: folder / name for name in listed["files"] if _is_safe(name)}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None
        return cls(digests, {name: file for name, file in places.items() if file in digests})

    @property
    def graph_files(self) -> list[Path]:
        return [file for file in self.digests if file not in self.companions.values()]

    def is_intact(self, file: Path) -> bool:
        with contextlib.suppress(OSError), file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest() == self.digests[file]
        return False


def _is_safe(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return not path.is_absolute() and ".." not in path.parts and path.suffix not in _LIBRARIES
