"""Calls of a model, and how a recording stores them."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import Context, Model, Tensors
from convpipe_checks.arrays import as_arrays, is_float

_FACTS = ("label", "made_up", "exact", "lifelike")
_PARTS = ("inputs", "outputs", "scores")


@dataclass(kw_only=True)
class RecordedCall:
    label: str
    made_up: bool = True
    exact: bool = False
    """Whether its inputs lie on or right beside a threshold, so that they must not be nudged."""
    lifelike: bool = False
    """Whether it is made up, but as the graph says that real inputs are."""
    inputs: Tensors = field(default_factory=dict)
    outputs: Tensors = field(default_factory=dict)
    scores: Tensors = field(default_factory=dict)
    """The floats behind each discrete output."""

    @property
    def is_excusable(self) -> bool:
        """Whether rounding may excuse a difference on it."""
        return self.made_up and not self.lifelike


def add_scores(ctx: Context, model: Model, calls: Sequence[RecordedCall]) -> bool:
    """Record the floats behind the discrete outputs. Returns whether the backend could."""
    if all(is_float(spec.dtype) for spec in model.signature.outputs):
        return True
    predict = ctx.open_scores(model)
    for call in calls if predict else []:
        assert predict
        call.scores = as_arrays(predict(as_arrays(call.inputs)))
    return predict is not None


def save(folder: Path, calls: Sequence[RecordedCall]) -> None:
    index = []
    for number, call in enumerate(calls):
        parts: dict[str, Tensors] = {part: getattr(call, part) for part in _PARTS}
        np.savez(folder / f"{number}.npz", *(a for part in parts.values() for a in part.values()))
        names = {part: list(tensors) for part, tensors in parts.items()}
        index.append({fact: getattr(call, fact) for fact in _FACTS} | names)
    (folder / "calls.json").write_text(json.dumps(index))


def load(folder: Path) -> list[RecordedCall]:
    calls = []
    for number, entry in enumerate(json.loads((folder / "calls.json").read_bytes())):
        with np.load(folder / f"{number}.npz") as file:
            arrays = (file[f"arr_{position}"] for position in range(len(file.files)))
            parts = {part: {name: next(arrays) for name in entry[part]} for part in _PARTS}
        facts: dict[str, Any] = {fact: entry[fact] for fact in _FACTS}
        facts.update(parts)
        calls.append(RecordedCall(**facts))
    return calls


def save_example(folder: Path, inputs: Tensors) -> None:
    """As `example.npz`. np.savez would take some names for its own arguments."""
    with zipfile.ZipFile(folder / "example.npz", "w") as archive:
        for name, array in inputs.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
