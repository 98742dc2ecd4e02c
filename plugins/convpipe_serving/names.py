"""The names under which a server offers models."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated

from pydantic import AfterValidator

from convpipe import Model

_LONGEST = 100


def _safe(text: str) -> str:
    """Fit for a folder and for a URL."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", "".join(letters))[:_LONGEST].strip(".-") or "model"


def _checked(name: str) -> str:
    if name != _safe(name) or name.lower() == "config.json":
        raise ValueError(
            f"'{name}' cannot name a served model. Use letters, digits and _.-, "
            f"as in '{stem_of(name)}'"
        )
    return name


ServedName = Annotated[str, AfterValidator(_checked)]


def stem_of(source: str) -> str:
    """Of a path or of hf:NAME. The dots of a version, as in `Qwen2.5-0.5B`, start no ending."""
    name = PurePath(source.removeprefix("hf:")).name
    stem = _safe(re.sub(r"(?<=.)\.[a-zA-Z]\w{0,11}$", "", name))
    return "model" if stem.lower() == "config.json" else stem


def for_models(models: Sequence[Model], name: str) -> list[str]:
    """One model has the name itself. Several add their type, and a number if they share that."""
    if len(models) == 1:
        return [name]
    seen: Counter[str] = Counter()
    names = []
    for model in models:
        seen[model.kind] += 1
        number = f"-{seen[model.kind]}" if seen[model.kind] > 1 else ""
        names.append(f"{name}-{model.kind}{number}")
    return names
