"""From a stage's result to the marks of its chart. A result of another shape raises an error."""

import math
from typing import Any

from convpipe.report.scales import Linear, Log

Result = dict[str, Any]
_MOST_DOTS = 150


def outputs(result: Result) -> Result:
    """Each output's error against its limit. The worst come first."""
    rows = [
        {**own, "name": name, "error": float(own["error"]), "limit": float(own["limit"])}
        for name, own in result["outputs"].items()
    ]
    scale = Log([row[key] for row in rows for key in ("error", "limit")], margin=1.3)
    for row in rows:
        row |= {"over": not row["error"] <= row["limit"], "x": scale(row["error"])}
        row["limit_x"] = scale(row["limit"])
        if worst := row.get("worst"):
            sides = (worst["candidate"], worst["reference"])
            got, want = (f"{v:.7g}" if isinstance(v, float) else v for v in sides)
            row["worst"] = f"At {worst['index']}: {got}, and the reference {want}."
    calls = [
        [call["inputs"], ", ".join(f"{name}{sizes}" for name, sizes in call["shapes"].items())]
        for call in result.get("calls", [])
    ]
    if not rows:
        raise ValueError("No outputs.")
    rows.sort(key=lambda row: not row["over"])
    return {"rows": rows, "ticks": scale.ticks(), "calls": calls}


def layers(result: Result) -> Result | None:
    """The error after each layer, in the model's order."""
    found = [layer for layer in result.get("layers") or [] if layer["error"] is not None]
    if not found:
        return None
    errors, limit = [float(layer["error"]) for layer in found], float(result.get("limit") or 0)
    up, along = Log([*errors, limit], margin=0.6), Linear(-0.5, len(found) - 0.5)
    first = (result.get("first_divergence") or {}).get("layer")
    points = [
        {
            **layer,
            "error": error,
            "x": along(index),
            "y": round(100 - up(error), 2),
            "over": bool(limit) and not error <= limit,
        }
        for index, (layer, error) in enumerate(zip(found, errors, strict=True))
    ]
    return {
        "points": points,
        "dots": len(points) <= _MOST_DOTS,
        "first": next((point for point in points if point["layer"] == first), None),
        "limit": limit and round(100 - up(limit), 2),
        "ticks": [(round(100 - y, 2), label) for y, label in up.ticks()],
        "has_ends": not all(0 < error < math.inf for error in errors),
        "table": [["Layer", "Operation", "Error"]]
        + [[p["layer"], p["operation"], f"{p['error']:.2g}"] for p in points],
    }


def latency(timings: list[Result]) -> Result:
    """A box plot for each timing, on one axis."""
    if not timings:
        raise ValueError("No timings.")
    spreads = [[float(row["percentiles_ms"][p]) for p in (1, 25, 50, 75, 99)] for row in timings]
    scale = Log([value for spread in spreads for value in spread], margin=0.05)
    varied = [k for k in ("batch", "threads", "mode") if len({row[k] for row in timings}) > 1]
    rows = [
        {
            "name": ", ".join([row["name"], *(f"{key} {row[key] or 'all'}" for key in varied)]),
            "median": spread[2],
            "p99": spread[4],
            "x": list(map(scale, spread)),
        }
        for row, spread in zip(timings, spreads, strict=True)
    ]
    return {"rows": rows, "ticks": scale.ticks()}


def trade_off(result: Result) -> Result:
    """Each variant's time against the accuracy that it lost. Numbers tie points to table rows."""
    head, *lines = result["table"]
    column = next(index for index, title in enumerate(head) if title.startswith("Drop"))
    points: list[Result] = []
    for index, (variant, line) in enumerate(zip(result["variants"], lines, strict=True), 1):
        if variant["latency"] and variant["accuracy"]:
            # Only the table tells which way is worse for this metric.
            sign = -1 if line[column].startswith("-") else 1
            drop = sign * abs(float(variant["accuracy"].get("difference", 0)))
            if math.isfinite(drop):
                points.append(
                    {**variant, "number": index, "drop": drop, "ms": variant["latency"]["p50_ms"]}
                )
    budget = float(result["max_drop"])
    drops = [0, budget, *(point["drop"] for point in points)]
    room = (max(drops) - min(drops)) * 0.15 or 0.01
    down = Linear(min(drops) - room, max(drops) + room)
    along = Log([point["ms"] for point in points], margin=0.1)
    for point in points:
        point |= {"x": along(point["ms"]), "y": down(point["drop"])}
        point["over"] = point["drop"] > budget + 1e-12
    return {
        "points": sorted(points, key=lambda point: point["outcome"] == "chosen"),
        "labels": _labels(points),
        "budget": down(budget),
        "x_ticks": along.ticks(),
        "y_ticks": down.ticks(),
        "table": [["#", *head], *([index, *line] for index, line in enumerate(lines, 1))],
        "chosen": [variant["outcome"] for variant in result["variants"]].index("chosen"),
        "latency": latency([v["latency"] for v in result["variants"] if v["latency"]]),
    }


def _labels(points: list[Result]) -> list[Result]:
    """Points that lie too close for a label each share one, above them all."""
    groups: list[list[Result]] = []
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
