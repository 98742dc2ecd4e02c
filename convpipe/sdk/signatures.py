"""What a model takes and gives: names, dtypes, shapes and ranges."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, WithJsonSchema

from convpipe.sdk.size_conditions import SizeCondition

Shape: TypeAlias = tuple[int | None, ...]
"""The size of each axis, with None for a dynamic one."""


@dataclass(frozen=True, kw_only=True)
class TensorSpec:
    """One input or output of a model."""

    name: str
    dtype: str
    """A NumPy dtype name, or `string`."""
    shape: Shape | None
    """None if even the rank is unknown."""
    bounds: tuple[int, int] | None = None
    """The lowest and highest valid value of an integer input, where the model shows them."""

    aliases: tuple[str, ...] = ()
    """Other names that the file has for it."""
    axes: tuple[str | None, ...] = ()
    """The name of each axis, such as `batch`, if any has one. Axes of one name have one size."""
    end_token: int | None = None
    """A token that the model looks for in each row of this input, so made-up rows hold it too."""

    def __post_init__(self) -> None:
        # An axis loses its name when its size is fixed.
        sizes = self.shape if self.shape and len(self.shape) == len(self.axes) else ()
        names = (name if n is None else None for name, n in zip(self.axes, sizes, strict=False))
        object.__setattr__(self, "axes", tuple(names))

    def takes(self, shape: tuple[int, ...]) -> bool:
        """Whether a tensor of this shape fits."""
        if self.shape is None:
            return True
        sizes = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(own in (None, n) for own, n in sizes)

    def overridden_by(self, shape: Shape | None) -> tuple[int, ...]:
        """The axes of a fixed size to which this shape gives another size, or any size."""
        sizes = zip(self.shape or (), shape or (), strict=False)
        return tuple(axis for axis, (own, n) in enumerate(sizes) if own not in (None, n))

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if n is None else n for n in self.shape]
        return f"{self.name}[{','.join(map(str, sizes))}] {self.dtype}"


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A model's inputs and outputs, in order."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    conditions: tuple[SizeCondition, ...] = ()
    """The graph is right only for sizes that meet all of these. A converter passes them on, and
    makes its file raise an error for other sizes."""

    def __post_init__(self) -> None:
        shapes: dict[str, Any] = {spec.name: spec.shape or () for spec in self.inputs}

        def is_settled(condition: SizeCondition) -> bool:
            sizes = (shapes.get(name, ())[axis:][:1] for name, axis in condition.axes)
            return all(size and None not in size for size in sizes) and condition.holds_for(shapes)

        # What the fixed sizes meet says nothing more.
        open_conditions = (c for c in dict.fromkeys(self.conditions) if not is_settled(c))
        object.__setattr__(self, "conditions", tuple(open_conditions))

    def holds_for(self, shapes: Mapping[str, Sequence[int]]) -> bool:
        """Whether inputs of these shapes, by name, meet every condition."""
        return all(condition.holds_for(shapes) for condition in self.conditions)

    def __str__(self) -> str:
        return f"{', '.join(map(str, self.inputs))} -> {', '.join(map(str, self.outputs))}"


def _read_size(size: object) -> int | None:
    text = str(size).strip()
    if text.lower() in ("?", "-1", "none", "null"):
        return None
    if not text.isdecimal():
        raise ValueError(f"'{text}' is not a size. Write a whole number, or ? for any size")
    return int(text)


def _read_shape(shape: object) -> Shape | None:
    if isinstance(shape, str):
        shape = re.findall(r"[^\s,\[\]()]+", shape)
    if shape is not None and not isinstance(shape, list | tuple):
        raise ValueError(f"{shape} is not a shape. Write a list such as [1, 224, 224, 3]")
    return None if shape is None else tuple(map(_read_size, shape))


def _read_inputs(value: Any) -> dict[str, Shape | None]:
    shapes: dict[str, Shape | None] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, dict):
            pairs = list(item.items())
        elif not isinstance(item, str):
            raise ValueError("write each input as NAME or NAME[?,224,224,3]")
        elif match := re.fullmatch(r"\s*([^\[\]]+?)\s*(\[[^\[\]]*\])?\s*", item):
            pairs = [(match[1], match[2])]
        else:
            raise ValueError(f"cannot read '{item}'. Write NAME or NAME[?,224,224,3], in quotes")
        for name, shape in pairs:
            if name in shapes:
                raise ValueError(f"'{name}' is named twice")
            shapes[name] = _read_shape(shape)
    return shapes


InputShapes: TypeAlias = Annotated[
    dict[str, Shape | None],
    BeforeValidator(_read_inputs),
    WithJsonSchema({"type": ["array", "object", "string"], "title": "names and shapes"}),
]
"""An option that names inputs: `[a, "b[?,3]"]` or `{a: null, b: [null, 3]}`."""

End: TypeAlias = int | float | None


def _read_end(end: object) -> End:
    text = "" if end is None else str(end).strip()
    try:
        number = float(text or "inf")
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise ValueError(f"'{text}' is not a number. Write a range as 0:255 or -0.5:0.5")
    if math.isinf(number):
        return None
    return int(text) if text.lstrip("+-").isdecimal() else number  # A float would round a long id.


def _read_range(name: str, given: object) -> tuple[End, End]:
    ends = given.split(":") if isinstance(given, str) else given
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError(f"cannot read '{given}' as a range. Write {name}=LOW:HIGH")
    low, high = map(_read_end, ends)
    if low is not None and high is not None and low > high:
        raise ValueError(f"the range of '{name}' ends below its start. Write {name}={high}:{low}")
    return low, high


def read_ranges(value: Any) -> dict[str, tuple[End, End]]:
    ranges: dict[str, tuple[End, End]] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, dict):
            pairs = list(item.items())
        elif isinstance(item, str) and "=" in item:
            name, _, ends = item.rpartition("=")
            pairs = [(name.strip(), ends)]
        else:
            raise ValueError(f"cannot read '{item}'. Write NAME=LOW:HIGH")
        for name, given in pairs:
            if name in ranges:
                raise ValueError(f"'{name}' has two ranges")
            ranges[name] = _read_range(name, given)
    return ranges


ValueRanges: TypeAlias = Annotated[
    dict[str, tuple[End, End]],
    BeforeValidator(read_ranges),
    WithJsonSchema({"type": ["array", "object", "string"], "title": "names and ranges"}),
]
"""An option that gives inputs' lowest and highest values: `["x=0:255"]` or `{x: [0, 255]}`.
An end that is left out is open."""
