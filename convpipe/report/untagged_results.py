"""Results from convpipe 0.1 have no tag, and keep two facts only as text. Bring them up to date."""

from typing import Any

from convpipe.sdk.results import TAG, Benchmark, Check, Diagnosis, Evaluation, Result, Search

_KEYS: dict[type[Result], set[str]] = {
    Search: {"variants", "chosen"},
    Check: {"outputs", "calls"},
    Benchmark: {"latency", "host"},
    Evaluation: {"accuracy", "metric"},
    Diagnosis: {"first_divergence", "message"},
}
_LINES_FROM_FIELDS = (
    "The first wrong layer is",
    "The difference came in",
    "Likely cause:",
    "Matched ",
)
_DROP_COLUMN = 4


def migrate(result: dict[str, Any]) -> dict[str, Any]:
    """A result that has a tag, or is of no known kind, stays as it is."""
    kind = next((kind for kind, keys in _KEYS.items() if keys <= result.keys()), None)
    if TAG in result or kind is None:
        return result
    try:
        found = kind.from_json(result)
    except ValueError:  # A plugin uses these keys for something else.
        return result
    tagged = {**result, TAG: found.kind}
    if isinstance(found, Diagnosis):
        lines = found.message.splitlines()
        tagged["remarks"] = [line for line in lines if not line.startswith(_LINES_FROM_FIELDS)]
    if isinstance(found, Search):
        tagged["variants"] = [
            {**variant, "drop": _drop(variant, row)}
            for variant, row in zip(result["variants"], found.table[1:], strict=False)
        ]
    return tagged


def _drop(variant: dict[str, Any], row: list[str]) -> float:
    """Only the table tells which way is worse for the metric."""
    size = abs(float(variant["accuracy"].get("difference", 0)))
    return -size if row[_DROP_COLUMN].startswith("-") else size
