"""Take nested arguments and results apart into tensors and a layout, and put them together."""

import copy
import dataclasses
import enum
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from convpipe.errors import InputError

_PLAIN = (type(None), bool, int, float, complex, str, bytes, enum.Enum, np.generic)
_USUAL = (tuple, dict, list)


class Slot(NamedTuple):
    """The place of a tensor."""


class Constant(NamedTuple):
    value: Any
    text: str
    """Tells apart the values that Python holds equal: 1, 1.0 and True, or 0.0 and -0.0."""


class Branch(NamedTuple):
    kind: type
    keys: tuple[Hashable, ...]
    children: tuple["Layout", ...]


Layout = Slot | Constant | Branch
_SLOT = Slot()


def flatten(value: Any, is_tensor: Callable[[Any], bool], tensors: list[Any]) -> Layout:
    """Append the tensors in `value` to `tensors`, and return all else as a hashable layout."""
    kind = type(value)
    if kind not in _USUAL:  # This runs on every call of a model, and `isinstance` is slow.
        if isinstance(value, np.ndarray) or is_tensor(value):
            tensors.append(value)
            return _SLOT
        if isinstance(value, _PLAIN):
            return Constant(value, repr(value))
    parts = value if kind is dict else _parts(value)
    children = [flatten(part, is_tensor, tensors) for part in parts.values()]
    return Branch(kind, tuple(parts), tuple(children))


def build(layout: Layout, tensors: Iterator[Any], like: Any = None) -> Any:
    """The inverse of `flatten`. Containers whose constructor may differ are copied from `like`."""
    if isinstance(layout, Slot):
        return next(tensors)
    if isinstance(layout, Constant):
        return layout.value
    kind: Any = layout.kind
    models = {} if like is None else _parts(like)
    parts = {
        key: build(child, tensors, models.get(key))
        for key, child in zip(layout.keys, layout.children, strict=True)
    }
    if issubclass(layout.kind, list | tuple):
        return kind(*parts.values()) if hasattr(kind, "_fields") else kind(list(parts.values()))
    if issubclass(layout.kind, defaultdict):
        return kind(like.default_factory, parts)
    if not dataclasses.is_dataclass(layout.kind):
        return kind(parts)
    if issubclass(layout.kind, Mapping):
        return kind(**{str(name): part for name, part in parts.items()})
    made = copy.copy(like)  # Its constructor would apply `__post_init__` a second time.
    for name, part in parts.items():
        object.__setattr__(made, str(name), part)
    return made


def leaves(
    layout: Layout, path: tuple[Hashable, ...] = ()
) -> Iterator[tuple[tuple[Hashable, ...], Slot | Constant]]:
    """Each tensor and constant, with the keys that lead to it. A named tuple gives its names."""
    if not isinstance(layout, Branch):
        yield path, layout
        return
    for key, child in zip(
        getattr(layout.kind, "_fields", layout.keys), layout.children, strict=True
    ):
        yield from leaves(child, (*path, key))


def _parts(value: Any) -> dict[Hashable, Any]:
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise InputError(
        f"The model takes or returns a value of the type {type(value).__name__}. "
        "Wrap the model so that it uses only dense tensors and plain values, in lists, tuples, "
        "dicts or dataclasses."
    )
