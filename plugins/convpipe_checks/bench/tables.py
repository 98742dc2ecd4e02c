"""A benchmark's table, and its comparison with an earlier run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from convpipe import InputError, read_text

Row = dict[str, Any]
_SETTING = ("batch", "threads", "mode", "shapes")


def table(rows: Sequence[Row]) -> list[list[str]]:
    varied = [key for key in _SETTING[:3] if len({row[key] for row in rows}) > 1]
    compared = any("speedup" in row for row in rows)
    titles = ["p50 ms", "p90", "p99", "Samples/s", "First ms", "Load s", "Peak MB", "File MB"]
    lines = [["Model", *map(str.title, varied), *titles, *["Speed-up"] * compared]]
    for row in rows:
        keys = ("p50_ms", "p90_ms", "p99_ms", "samples_per_second", "first_call_ms", "load_seconds")
        values = [*(row[key] for key in keys), (row["peak_memory_bytes"] or 0) / 1e6]
        cells = [*map(short, values), short(row["file_bytes"] / 1e6), *[speedup(row)] * compared]
        lines.append([row["name"], *(str(row[key] or "all") for key in varied), *cells])
    return lines


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def speedup(row: Row) -> str:
    if "speedup" not in row:
        return ""
    low, high = row["speedup_interval"]
    return f"{row['speedup']:.2f} ({low:.2f} to {high:.2f})" + (
        " too noisy to tell" if row["noisy"] else ""
    )


def read_baseline(path: Path) -> tuple[list[Row], str]:
    """The rows of an earlier run, and its processor."""
    try:
        record = json.loads(read_text(path))
        results = (stage["result"] for stage in record["stages"] if stage["uses"] == "bench")
        rows = [row for result in results for row in result.get("latency", [])]
        cpu = record["host"]["cpu"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is no run record. Name the run.json of a `bench`.") from None
    if not rows:
        raise InputError(f"{path} holds no timings. Name the run.json of a `bench`.")
    return rows, cpu


def against(rows: Sequence[Row], earlier: Sequence[Row], limit: float) -> tuple[str, str]:
    """The status and the message. Each row gets its `slowdown`."""
    slower, unsure = [], []
    only = len({row["name"] for row in rows}) == len({row["name"] for row in earlier}) == 1
    for row in rows:
        alike = (old for old in earlier if all(old[key] == row[key] for key in _SETTING))
        if (old := next((o for o in alike if only or o["name"] == row["name"]), None)) is None:
            setting = ", ".join(f"{key} {row[key] or 'all'}" for key in _SETTING)
            raise InputError(f"The baseline has no timing of {row['name']} with {setting}.")
        if row["mode"] == "throughput":
            ratio = old["samples_per_second"] / row["samples_per_second"]
        else:
            ratio = row["p50_ms"] / old["p50_ms"]
        margins = [r["p50_interval_ms"][1] / r["p50_ms"] - 1 for r in (row, old)]
        least = ratio / (1 + sum(margin**2 for margin in margins) ** 0.5)
        row["slowdown"] = ratio - 1
        text = f"{row['name']} at batch {row['batch']} is {ratio - 1:.0%} slower than the baseline"
        if least > 1 + limit:
            slower.append(f"{text}, and {limit:.0%} is allowed.")
        elif ratio > 1 + limit:
            unsure.append(f"{text}, but the machine was too noisy to tell. Run it again.")
    worst = max(row["slowdown"] for row in rows)
    passed = f"The largest change from the baseline is {worst:+.0%}, and {limit:+.0%} is allowed."
    status = "failed" if slower else "inconclusive" if unsure else "passed"
    return status, "\n".join([*slower, *unsure]) or passed
