"""A benchmark's table, and its comparison with an earlier run."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from convpipe import InputError, read_text, results

_SETTING = ("batch", "threads", "mode", "shapes")
DOUBT = " too noisy to tell"
_TELLING = 0.05
TOKEN_TITLES = ("First token ms", "Tokens/s")


def table(rows: Sequence[results.Timing]) -> list[list[str]]:
    varied = [key for key in _SETTING[:3] if len({getattr(row, key) for row in rows}) > 1]
    compared = any(row.speedup for row in rows)
    rates = TOKEN_TITLES if rows[0].new_tokens else ("Samples/s", "First ms")
    titles = ["p50 ms", "p90", "p99", *rates, "Load s", "Peak MB", "File MB"]
    lines = [["Model", *map(str.title, varied), *["Speed-up"] * compared, *titles]]
    for row in rows:
        speed = [row.p50_ms, row.p90_ms, row.p99_ms]
        speed += token_figures(row) or [row.samples_per_second, row.first_call_ms]
        costs = [row.load_seconds, (row.peak_memory_bytes or 0) / 1e6, row.file_bytes / 1e6]
        cells = [*[speedup(row)] * compared, *map(short, speed + costs)]
        lines.append([row.name, *(str(getattr(row, key) or "all") for key in varied), *cells])
    return lines


def token_figures(row: results.Timing | None) -> list[float]:
    """Those under `TOKEN_TITLES`, which only a generator has."""
    if row is None or row.first_token_ms is None or row.tokens_per_second is None:
        return []
    return [row.first_token_ms, row.tokens_per_second]


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def with_speedup(row: results.Timing, ratio: float, low: float, high: float) -> results.Timing:
    noisy = low < 1 < high and math.log(high / ratio) > _TELLING
    return replace(row, speedup=ratio, speedup_interval=(low, high), noisy=noisy)


def speedup(row: results.Timing | None) -> str:
    if not (row and row.speedup_interval):
        return ""
    low, high = row.speedup_interval
    doubt = DOUBT if row.noisy else ""
    return f"{row.speedup:.2f} ({low:.2f} to {high:.2f}){doubt}"


def read_baseline(path: Path) -> tuple[list[results.Timing], str]:
    """The rows of an earlier run, and its processor."""
    try:
        record = json.loads(read_text(path))
        found = (stage["result"] for stage in record["stages"] if stage["uses"] == "bench")
        rows = [row for one in found if one for row in results.Benchmark.from_json(one).latency]
        cpu = record["host"]["cpu"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is no run record. Name the run.json of a `bench`.") from None
    if not rows:
        raise InputError(f"{path} holds no timings. Name the run.json of a `bench`.")
    return rows, cpu


def against(
    rows: Sequence[results.Timing], earlier: Sequence[results.Timing], limit: float
) -> tuple[str, str, list[results.Timing]]:
    """The status, the message, and the rows with their `slowdown`."""
    slower, unsure, slowdowns = [], [], []
    only = len({row.name for row in rows}) == len({row.name for row in earlier}) == 1
    for row in rows:
        alike = (
            old
            for old in earlier
            if all(getattr(old, key) == getattr(row, key) for key in (*_SETTING, "new_tokens"))
        )
        if (old := next((o for o in alike if only or o.name == row.name), None)) is None:
            setting = ", ".join(f"{key} {getattr(row, key) or 'all'}" for key in _SETTING)
            setting += f", {row.new_tokens} new tokens" if row.new_tokens else ""
            raise InputError(f"The baseline has no timing of {row.name} with {setting}.")
        if row.mode == "throughput":
            ratio = old.samples_per_second / row.samples_per_second
        else:
            ratio = row.p50_ms / old.p50_ms
        margins = [r.p50_interval_ms[1] / r.p50_ms - 1 for r in (row, old)]
        least = ratio / (1 + sum(margin**2 for margin in margins) ** 0.5)
        slowdowns.append(ratio - 1)
        text = f"{row.name} at batch {row.batch} is {ratio - 1:.0%} slower than the baseline"
        if least > 1 + limit:
            slower.append(f"{text}, and {limit:.0%} is allowed.")
        elif ratio > 1 + limit:
            unsure.append(f"{text}, but the machine was too noisy to tell. Run it again.")
    worst = max(slowdowns)
    passed = f"The largest change from the baseline is {worst:+.0%}, and {limit:+.0%} is allowed."
    status = "failed" if slower else "inconclusive" if unsure else "passed"
    compared = [replace(row, slowdown=own) for row, own in zip(rows, slowdowns, strict=True)]
    return status, "\n".join([*slower, *unsure]) or passed, compared
