"""The limits that a benchmark can be held to, as people type them, and the verdict on a latency."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from convpipe import results

_MILLISECONDS = {"": 1, "us": 1e-3, "\u03bcs": 1e-3, "ms": 1, "msec": 1, "s": 1e3, "sec": 1e3}
_MILLISECONDS |= {"millisecond": 1, "milliseconds": 1, "second": 1e3, "seconds": 1e3}
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})


def _amount(value: Any) -> tuple[float, str]:
    """The number, which is NaN if there is none, and the unit after it."""
    text = str(value).strip().casefold()
    parts = re.fullmatch(r"\+?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\D*)", text)
    return (float(parts[1]), parts[2]) if parts else (math.nan, "")


def _milliseconds(value: Any) -> float:
    number, unit = _amount(value)
    if unit not in _MILLISECONDS or not 0 < number < math.inf:
        raise ValueError(f"it should be a time above 0, such as 20ms or 0.5s, not '{value}'")
    return number * _MILLISECONDS[unit]


def fraction(share: float | str) -> float:
    number, unit = _amount(share)
    if unit not in ("", "%") or not math.isfinite(number):
        raise ValueError(f"it should be a share such as 10% or 0.1, not '{share}'")
    if number >= 1 and not unit:
        raise ValueError(f"write {share}% for per cent")
    return number / 100 if unit else number


def _share(value: Any) -> float | str:
    """Options are checked again on their way to a stage, so 200% must not become a bare 2."""
    return share if (share := fraction(value)) < 1 else str(value).strip()


Milliseconds = Annotated[float, BeforeValidator(_milliseconds), _NUMBER_OR_TEXT]
Share = Annotated[float | str, BeforeValidator(_share), _NUMBER_OR_TEXT]


def against_latency(
    rows: Sequence[results.Timing], names: Sequence[str], limit: float
) -> tuple[str, str]:
    """The status and the message. Each model's median is held, in each setting of latency mode."""
    held = [row for row in rows if row.mode == "latency"]
    over = [row for row in held if row.p50_ms > limit]
    untimed = [name for name in names if all(row.name != name for row in held)]
    clear = [row for row in over if row.p50_interval_ms[0] > limit]
    lines = [f"{takes(row, limit)}." for row in clear]
    lines += [
        f"{takes(row, limit)}, but the machine was too noisy to tell. Run it again."
        for row in over
        if row not in clear
    ]
    lines += [f"{name} takes no batch of those sizes, so it was not timed." for name in untimed]
    if lines:
        return "failed" if clear else "inconclusive", "\n".join(lines)
    return "passed", f"At the slowest, {takes(max(held, key=lambda row: row.p50_ms), limit)}."


def takes(row: results.Timing, limit: float) -> str:
    setting = f"at batch {row.batch}"
    if row.threads:
        setting += f" on {row.threads} thread{'s' if row.threads > 1 else ''}"
    if row.new_tokens:
        setting += f" for {row.new_tokens} new tokens"
    return f"{row.name} takes {row.p50_ms:.5g} ms {setting}, and {limit:g} ms is allowed"
