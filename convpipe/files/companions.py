"""Find the companions of a model that has no evidence, by their names."""

import contextlib
from fnmatch import fnmatchcase
from pathlib import Path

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
