"""From a result's numbers to the marks of its chart."""

import math
from collections.abc import Sequence
from typing import Any

from convpipe.report.scales import Linear, Log
from convpipe.sdk.results import Check, Diagnosis, Search, Timing, WorstElement

Chart = dict[str, Any]
_MOST_DOTS = 150


def outputs(check: Check) -> Chart:
    """Each output's error against its limit. The worst come first."""
    scale = Log([x for own in check.outputs.values() for x in (own.error, own.limit)], margin=1.3)
    rows = [
        {
            **vars(own),
            "name": name,
            "over": not own.error <= own.limit,
            "x": scale(own.error),
            "limit_x": scale(own.limit),
            "worst": own.worst and _element(own.worst),
        }
        for name, own in check.outputs.items()
    ]
    calls = [
        [call.inputs, ", ".join(f"{name}{sizes}" for name, sizes in call.shapes.items())]
        for call in check.calls
    ]
    rows.sort(key=lambda row: not row["over"])
    return {"rows": rows, "ticks": scale.ticks(), "calls": calls}


def _element(worst: WorstElement) -> str:
    sides = (worst.candidate, worst.reference)
    got, want = (f"{value:.7g}" if isinstance(value, float) else value for value in sides)
    return f"At {worst.index}: {got}, and the reference {want}."


def layers(diagnosis: Diagnosis) -> Chart | None:
    """The error after each layer, in the model's order."""
    if not (found := diagnosis.layers):
        return None
    errors, limit = [layer.error for layer in found], diagnosis.limit
    up, along = Log([*errors, limit], margin=0.6), Linear(-0.5, len(found) - 0.5)
    first = diagnosis.first_divergence and diagnosis.first_divergence.layer
    points = [
        {
            **vars(layer),
            "x": along(index),
            "y": round(100 - up(layer.error), 2),
            "over": not layer.error <= limit,
        }
        for index, layer in enumerate(found)
    ]
    return {
        "points": points,
        "dots": len(points) <= _MOST_DOTS,
        "first": next((point for point in points if point["layer"] == first), None),
        "limit": round(100 - up(limit), 2),
        "ticks": [(round(100 - y, 2), label) for y, label in up.ticks()],
        "has_ends": not all(0 < error < math.inf for error in errors),
        "table": [["Layer", "Operation", "Error"]]
        + [[layer.layer, layer.operation, f"{layer.error:.2g}"] for layer in found],
    }


def latency(timings: Sequence[Timing]) -> Chart:
    """A box plot for each timing, on one axis."""
    spreads = [[row.percentiles_ms[p] for p in (1, 25, 50, 75, 99)] for row in timings]
    scale = Log([value for spread in spreads for value in spread], margin=0.05)
    varied = [k for k in ("batch", "threads", "mode") if len({getattr(t, k) for t in timings}) > 1]
    rows = [
        {
            "name": ", ".join([row.name, *(f"{k} {getattr(row, k) or 'all'}" for k in varied)]),
            "median": spread[2],
            "p99": spread[4],
            "first_token_ms": row.first_token_ms,
            "tokens_per_second": row.tokens_per_second,
            "x": list(map(scale, spread)),
        }
        for row, spread in zip(timings, spreads, strict=True)
    ]
    new_tokens = next((row.new_tokens for row in timings), None)
    return {"rows": rows, "ticks": scale.ticks(), "new_tokens": new_tokens}


def trade_off(search: Search) -> Chart:
    """Each variant's time against the accuracy that it lost. Numbers tie points to table rows."""
    points: list[Chart] = [
        {**vars(own), "number": number, "ms": own.latency.p50_ms}
        for number, own in enumerate(search.variants, 1)
        if own.latency and own.accuracy and math.isfinite(own.drop)
    ]
    drops = [0, search.max_drop, *(point["drop"] for point in points)]
    room = (max(drops) - min(drops)) * 0.15 or 0.01
    down = Linear(min(drops) - room, max(drops) + room)
    usual = [v.latency.p50_ms for v in search.variants if v.name == search.default and v.latency]
    along = Log([*usual, *(point["ms"] for point in points)], margin=0.1)
    for point in points:
        point |= {"x": along(point["ms"]), "y": down(point["drop"])}
        lost = max(point["drop"], point["expected_drop"] or 0)
        point["over"] = lost > search.max_drop + 1e-12 and point["name"] != search.chosen
        point["chosen"] = point["name"] == search.chosen
    return {
        "points": sorted(points, key=lambda point: point["chosen"]),
        "labels": _labels(points),
        "budget": down(search.max_drop),
        "default": along(usual[0]) if usual else None,
        "x_ticks": along.ticks(),
        "y_ticks": down.ticks(),
        "table": [[number or "#", *row] for number, row in enumerate(search.table)],
        "chosen": next((point["number"] - 1 for point in points if point["chosen"]), None),
        "latency": latency([own.latency for own in search.variants if own.latency]),
    }


def _labels(points: list[Chart]) -> list[Chart]:
    """Points that lie too close for a label each share one, above them all."""
    groups: list[list[Chart]] = []
    for point in points:
        near = [
            group
            for group in groups
            if any(abs(p["x"] - point["x"]) < 6 and abs(p["y"] - point["y"]) < 14 for p in group)
        ]
        groups = [group for group in groups if group not in near]
        groups.append([point, *(other for group in near for other in group)])
    return [
        {
            "x": round(sum(point["x"] for point in group) / len(group), 2),
            "y": min(point["y"] for point in group),
            "text": _ranges(sorted(point["number"] for point in group)),
        }
        for group in groups
    ]


def _ranges(numbers: list[int]) -> str:
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
