"""Tensors whose values stay on the disk.

Protobuf cannot serialise 2 GB, and most of onnx's tools serialise the model that they are given.
So in memory a large tensor holds only its place: a file's URI, an offset and a length. Graphs can
then be copied, cut and converted freely. `protos.read` and `protos.write` do so for whole models.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import numpy as np
import onnx

_SCHEME = "file:"
_PIECE = 16 << 20


@dataclass(frozen=True)
class Place:
    """Where a tensor's bytes lie."""

    file: Path
    offset: int
    length: int


def declared_place(tensor: Any, folder: Path) -> Place:
    """That of a tensor of a file in this folder. Without a length, it takes the rest."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    file, offset = folder / entries["location"], int(entries.get("offset", 0))
    length = int(entries["length"]) if "length" in entries else file.stat().st_size - offset
    return Place(file, offset, length)


def place_of(tensor: Any) -> Place | None:
    """None for a tensor that `refer` was not called on, such as one that holds its values."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    if not entries.get("location", "").startswith(_SCHEME):
        return None
    file = os.fsdecode(unquote_to_bytes(entries["location"].removeprefix(_SCHEME)))
    return Place(Path(file), int(entries["offset"]), int(entries["length"]))


def refer(tensor: Any, place: Place) -> None:
    """Point at a place, in a way that holds wherever the tensor goes."""
    _point(tensor, _SCHEME + quote(os.fsencode(place.file.absolute())), place)


def declare(tensor: Any, place: Place, folder: Path) -> None:
    """Point at a place as a file in this folder does."""
    _point(tensor, place.file.relative_to(folder.absolute()).as_posix(), place)


def _point(tensor: Any, location: str, place: Place) -> None:
    _empty(tensor)
    tensor.data_location = tensor.EXTERNAL
    for key, value in (("location", location), ("offset", place.offset), ("length", place.length)):
        tensor.external_data.add(key=key, value=str(value))


def _empty(tensor: Any) -> None:
    for field in ("raw_data", "external_data", "data_location"):
        tensor.ClearField(field)


def size(tensor: Any) -> int:
    """In bytes. ByteSize() fails on a tensor that is over the limit by itself."""
    place = place_of(tensor)
    return place.length if place else len(tensor.raw_data) or tensor.ByteSize()


def pieces(tensor: Any) -> Iterator[bytes]:
    """Its raw bytes. They are read here, since onnx refuses the links that hubs and caches use."""
    if (place := place_of(tensor)) is None:
        yield tensor.raw_data
        return
    with place.file.open("rb") as stream:
        stream.seek(place.offset)
        for start in range(0, place.length, _PIECE):
            yield stream.read(min(_PIECE, place.length - start))


def take_in(tensor: Any) -> None:
    if place_of(tensor):
        data = b"".join(pieces(tensor))
        _empty(tensor)
        tensor.raw_data = data


def array(tensor: Any) -> Any:
    """Its values, wherever they lie. Not to be written to."""
    if (place := place_of(tensor)) is None:
        return onnx.numpy_helper.to_array(tensor)
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
    if dtype.kind in "biuf":
        return np.asarray(np.memmap(place.file, dtype, "r", place.offset, tuple(tensor.dims)))
    held = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type)  # It may be packed.
    held.raw_data = b"".join(pieces(tensor))
    return onnx.numpy_helper.to_array(held)


def put(tensor: Any, values: Any, name: str) -> None:
    """Replace a tensor with floats, without the copies that a second tensor would take."""
    tensor.Clear()
    tensor.name, tensor.data_type = name, onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor.dims.extend(values.shape)
    tensor.raw_data = values.tobytes()
