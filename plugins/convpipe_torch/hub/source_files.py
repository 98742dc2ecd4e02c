"""The files in a Transformers model's folder that loading it may read."""

import re
from pathlib import Path

_OUTPUTS = re.compile(
    r"\.convpipe|logs|diagnosis|(run\.json|report\.html)(\.bak\d*)?|weights-\w+\.data"
    r"|.+\.(onnx|xml)(\.json)?|.+-(onnx|openvino)(\.json)?|.+-companions(-\d+)?"
)


def within(folder: Path) -> list[Path]:
    """Not what a conversion writes, so that the folder can be its output folder again and again."""
    if not folder.is_dir():
        return [folder]
    ir_weights = {file.with_suffix(".bin") for file in folder.glob("*.xml")}
    entries = set(folder.iterdir()) - (ir_weights - {folder / "pytorch_model.bin"})
    return sorted(entry for entry in entries if not _OUTPUTS.fullmatch(entry.name))
