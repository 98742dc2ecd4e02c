"""Values from the record as plain text. The templates escape it."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

_LONGEST = 4000
_MOST_ROWS = 1000
_FIGURE = re.compile(r"[-+]?\d[\d,.e+-]*%?( \(.*)?")


def number(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return (
        f"{value:,.0f}"
        if 100 <= abs(value) < 1e6
        else re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.3g}")
    )


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return (
        f"{seconds:.1f} s" if seconds < 120 else "{} min {} s".format(*divmod(round(seconds), 60))
    )


def shown(value: Any) -> str:
    """Any JSON value, cut short if it is long."""
    whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return whole if len(whole) <= _LONGEST else f"{whole[:_LONGEST]} … (the rest is in run.json)"


def table(rows: Any) -> dict[str, Any] | None:
    """Rows of cells, the first the header. A plugin's result may hold anything else."""
    if not (isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows)):
        return None
    kept = [[shown(c) if c is not None else "" for c in row] for row in rows[: _MOST_ROWS + 1]]
    width = max(map(len, kept))
    head, *body = (row + [""] * (width - len(row)) for row in kept)
    figures = [all(not r[i] or _FIGURE.fullmatch(r[i]) for r in body) for i in range(width)]
    return {"head": head, "body": body, "figures": figures, "more": len(rows) - len(kept)}


def entries(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The keys that are set, but for a table, which is drawn as one."""
    return [
        (key, shown(value))
        for key, value in values.items()
        if value is not None and not (key == "table" and table(value))
    ]


def link(path: Any) -> str:
    """A file in the output folder. No name can make it a URL of another kind."""
    return "./" + quote(str(path), errors="backslashreplace")


def shape(sizes: list[int | None] | None) -> str:
    if sizes is None:
        return "any"
    return f"[{', '.join('?' if size is None else str(size) for size in sizes)}]"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (number, duration, shown, table, entries, link, shape)
}
