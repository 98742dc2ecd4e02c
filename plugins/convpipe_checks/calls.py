"""Calls of a model, and how a recording stores them."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convpipe import Context, Model, Tensors

Array: TypeAlias = NDArray[Any]
_PARTS = ("inputs", "outputs", "scores")


@dataclass(kw_only=True)
class Call:
    label: str
    made_up: bool = True
    inputs: Tensors = field(default_factory=dict)
    outputs: Tensors = field(default_factory=dict)
    scores: Tensors = field(default_factory=dict)
    """The floats behind each discrete output."""


def as_arrays(tensors: Mapping[str, Any]) -> Tensors:
    """Copies, since a runtime may reuse its buffers. Text of any kind becomes UTF-8 bytes."""
    return {name: as_array(value) for name, value in tensors.items()}


def as_array(value: Any) -> Array:
    array = np.array(value)
    if array.dtype.kind in "OU":
        texts = [item if isinstance(item, bytes) else str(item).encode() for item in array.flat]
        return np.array(texts, np.bytes_).reshape(array.shape)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def is_float(dtype: str | np.dtype[Any]) -> bool:
    return "float" in str(dtype) or "complex" in str(dtype)


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype({"string": "S", "bfloat16": "float32"}.get(dtype, dtype))


def add_scores(ctx: Context, model: Model, calls: Sequence[Call]) -> bool:
    """Record the floats behind the discrete outputs. Returns whether the backend could."""
    if all(is_float(spec.dtype) for spec in model.signature.outputs):
        return True
    predict = ctx.open_scores(model)
    for call in calls if predict else []:
        assert predict
        call.scores = as_arrays(predict(as_arrays(call.inputs)))
    return predict is not None


def save(folder: Path, calls: Sequence[Call]) -> None:
    index = []
    for number, call in enumerate(calls):
        parts: dict[str, Tensors] = {part: getattr(call, part) for part in _PARTS}
        np.savez(folder / f"{number}.npz", *(a for part in parts.values() for a in part.values()))
        names = {part: list(tensors) for part, tensors in parts.items()}
        index.append({"label": call.label, "made_up": call.made_up, **names})
    (folder / "calls.json").write_text(json.dumps(index))


def load(folder: Path) -> list[Call]:
    calls = []
    for number, entry in enumerate(json.loads((folder / "calls.json").read_bytes())):
        with np.load(folder / f"{number}.npz") as file:
            arrays = (file[f"arr_{position}"] for position in range(len(file.files)))
            parts = {part: {name: next(arrays) for name in entry[part]} for part in _PARTS}
        calls.append(Call(label=entry["label"], made_up=entry["made_up"], **parts))
    return calls


def save_example(folder: Path, inputs: Tensors) -> None:
    """As `example.npz`. np.savez would take some names for its own arguments."""
    with zipfile.ZipFile(folder / "example.npz", "w") as archive:
        for name, array in inputs.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
