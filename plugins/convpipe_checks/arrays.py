"""Tensors as NumPy arrays, whichever runtime gave them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convpipe import Tensors

Array: TypeAlias = NDArray[Any]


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


def as_real(outputs: Tensors, steps: Mapping[str, tuple[float, int]]) -> Tensors:
    """Quantised integers as the numbers that they stand for, by their scale and zero point."""
    real = {
        name: (outputs[name].astype(np.float32) - zero) * np.float32(scale)
        for name, (scale, zero) in steps.items()
    }
    return {**outputs, **real}
