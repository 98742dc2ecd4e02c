"""Write a model as one file, without ever holding the weights that are on the disk.

Protobuf would hold them three times over. A message is only its fields one after another, in any
order, so each nested one can follow the rest of its parent, behind a tag and a length.
"""

from pathlib import Path
from typing import Any

from convpipe_onnx.weights import external_data
from convpipe_onnx.weights.external_data import Place

_LENGTH_DELIMITED = 2


def write(proto: Any, file: Path) -> None:
    """Only the main graph's initializers may be on the disk. Then they lie in this file."""
    tensors = [(tensor, external_data.place_of(tensor)) for tensor in proto.graph.initializer]
    heads = [_up_to_its_values(proto.graph, tensor, place) for tensor, place in tensors]
    graph = _without(proto.graph, "initializer")
    length = sum(map(len, [graph, *heads])) + sum(place.length for _, place in tensors if place)
    written = []
    with (draft := file.with_suffix(".draft")).open("wb") as stream:
        stream.write(_without(proto, "graph") + _tag(proto, "graph", length) + graph)
        for head, (tensor, place) in zip(heads, tensors, strict=True):
            stream.write(head)
            if place:
                written.append((tensor, Place(file, stream.tell(), place.length)))
                stream.writelines(external_data.pieces(tensor))
    draft.replace(file)
    for tensor, place in written:
        external_data.refer(tensor, place)


def _up_to_its_values(graph: Any, tensor: Any, place: Place | None) -> bytes:
    """An initializer's bytes, less those that are on the disk."""
    if place is None:
        own: bytes = tensor.SerializeToString()
        return _tag(graph, "initializer", len(own)) + own
    own = _without(tensor, "external_data", "data_location")
    own += _tag(tensor, "raw_data", place.length)
    return _tag(graph, "initializer", len(own) + place.length) + own


def _without(message: Any, *fields: str) -> bytes:
    rest = type(message)()
    rest.CopyFrom(message)
    for field in fields:
        rest.ClearField(field)
    content: bytes = rest.SerializeToString()
    return content


def _tag(message: Any, field: str, length: int) -> bytes:
    number = message.DESCRIPTOR.fields_by_name[field].number
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(length)


def _varint(value: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    *lower, top = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(bits | 0x80 for bits in lower), top])
