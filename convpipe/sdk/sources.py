"""A model's source: the option that names it, and what a plugin recognised it as."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from convpipe.files.paths import Companions, is_name, require


@dataclass(frozen=True, kw_only=True)
class Source:
    """What `convpipe_detect` found: the stage that loads a file, with its arguments."""

    stage: str
    arguments: Mapping[str, Any]
    format: str
    """In words, such as "an ONNX model"."""
    notes: Sequence[str] = ()
    """Choices made on the way, such as which of several files was taken."""


def _any_files(path: Path) -> list[Path]:
    """The loader knows a model's files. Here it is enough that the path, or prefix, has some."""
    is_prefix = path.name and any(path.parent.glob(glob.escape(path.name) + "[.-]*"))
    if not is_prefix and not is_name(path):
        require(path)
    return []


MODEL_FILES = Companions(_any_files)
ModelPath: TypeAlias = Annotated[Path, MODEL_FILES]
"""An option that names a model: a file, a folder, a checkpoint's prefix, or `hf:NAME`."""
