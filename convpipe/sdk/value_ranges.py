"""The values that a user states for a model's inputs."""

import math
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, WithJsonSchema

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
