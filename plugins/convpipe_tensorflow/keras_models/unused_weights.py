"""Find the trained weights in a file that a built model has no place for.

Keras and TensorFlow load what the model asks for, and say nothing of the rest.
"""

import contextlib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph import plain_paths

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_FOR_TRAINING = re.compile(
    r"(^|/)([^/]*optimi[sz]er[^/]*|[^/]*metrics?(_\d+)?|metrics_variables|states)/"
    r"|/((true|false)_(posi|nega)tives|total_cm|total|count)$",
    re.IGNORECASE,
)
_OPTIMIZER_PARTS = ("iter", "_iterations", "iterations", "_learning_rate", "beta1_power")
"""A checkpoint calls an optimizer what its author did, but these give it away."""


@dataclass(frozen=True)
class _Stored:
    name: str
    shape: tuple[int, ...]
    read: Callable[[], Any]


def find(file: Path, variables: Sequence[Any]) -> list[str]:
    """Their names. `file` is a Keras file or a checkpoint's prefix, and was loaded already."""
    with _opened(file) as stored:
        # A scalar is a step, a rate or a best score far more often than a weight.
        trained = [t for t in stored if t.shape and not _FOR_TRAINING.search(t.name)]
        places = Counter(tuple(variable.shape) for variable in variables)
        surplus = Counter(tensor.shape for tensor in trained) - places
        return [
            tensor.name
            for tensor in trained
            if tensor.shape in surplus and not _is_among(np.asarray(tensor.read()), variables)
        ]


def _is_among(value: Any, variables: Sequence[Any]) -> bool:
    alike = (np.asarray(v) for v in variables if tuple(v.shape) == value.shape)
    return any(np.array_equal(own, value.astype(own.dtype)) for own in alike)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[list[_Stored]]:
    if not file.is_file():
        with plain_paths.plain(file) as prefix:
            yield _in_checkpoint(prefix)
        return
    source: Path | io.BytesIO = file
    if file.suffix == ".keras":
        with zipfile.ZipFile(file) as archive:
            if "model.weights.h5" not in archive.namelist():
                yield []
                return
            source = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(source, "r", locking=False) as content:
        yield _in_hdf5(content)


def _in_checkpoint(prefix: str) -> list[_Stored]:
    reader = tf.train.load_checkpoint(prefix)
    shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    names = {key: key.removesuffix(_VALUE) for key in sorted(shapes)}
    splits = (name.rpartition("/") for name in names.values())
    optimizers = tuple(f"{owner}/" for owner, _, part in splits if part in _OPTIMIZER_PARTS)
    return [
        _Stored(name, tuple(shapes[key]), partial(reader.get_tensor, key))
        for key, name in names.items()
        if dtypes[key].is_floating and not name.startswith(optimizers)
    ]


def _in_hdf5(content: Any) -> list[_Stored]:
    found = []

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind == "f":
            found.append(_Stored(name, item.shape, partial(item.__getitem__, ())))

    content.visititems(add)
    return found
