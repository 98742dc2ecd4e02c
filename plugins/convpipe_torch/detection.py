"""Recognise PyTorch files and Transformers models by their content."""

import re
import zipfile
from pathlib import Path
from typing import Literal, TypeAlias

from convpipe import InputError, Source, read_text

Format: TypeAlias = Literal["zip", "legacy", "safetensors", "script", "program"]
_TITLES = {
    "zip": "a PyTorch checkpoint",
    "legacy": "a PyTorch checkpoint in the older format",
    "safetensors": "a safetensors file",
    "script": "a TorchScript model",
    "program": "a program from torch.export",
}
_CONVERTED = {".xml", ".onnx", ".pt", ".pt2", ".pb", ".tflite"}
_LEGACY_MAGIC = b"\x8a\x0a" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little")


def detect(path: Path) -> Source | None:
    if str(path).startswith("hf:"):
        name = path.as_posix().removeprefix("hf:")
        return Source(stage="hf.load", arguments={"name": name}, format="a Hugging Face model")
    if _is_transformers(folder := path.parent if path.name == "config.json" else path):
        return Source(stage="hf.load", arguments={"path": folder}, format="a Transformers model")
    if found := format_of(path):
        return Source(stage="torch.load", arguments={"path": path}, format=_TITLES[found])
    return None


def format_of(path: Path) -> Format | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(256)
    if head[:1] == b"\x80" and _LEGACY_MAGIC in head[:32]:
        return "legacy"
    if head[8:10] == b'{"' and int.from_bytes(head[:8], "little") < 1 << 28:
        return "safetensors"
    if not head.startswith(b"PK\x03\x04"):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.partition("/")[2] or name for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        if re.search(rb"/data(\.pkl|/)", head):
            raise InputError(
                f"{path} is a PyTorch file that is cut short. Copy it again."
            ) from error
        return None
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "program"
    return "script" if "constants.pkl" in names else "zip" if "data.pkl" in names else None


def _is_transformers(folder: Path) -> bool:
    config = folder / "config.json"
    suffixes = {file.suffix for file in folder.iterdir()} if config.is_file() else set()
    has_weights = ".safetensors" in suffixes or any(folder.glob("pytorch_model*"))
    if suffixes & _CONVERTED and not has_weights:  # The config is a published model's companion.
        return False
    text = read_text(config) if config.is_file() and config.stat().st_size else ""
    return '"model_type"' in text or '"pretrained_cfg"' in text  # The second is timm's.
