"""From scores to a table and a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from convpipe import Metric, results

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Limits:
    max_drop: float | None
    min: float | None
    max: float | None

    def faults(self, rows: Sequence[results.ModelAccuracy], metric: Metric) -> list[str]:
        found = []
        for row in rows:
            own = row.metrics[metric.name]
            start = f"{row.name} has {metric.name} {own.value:.4f}"
            if math.isnan(own.value):
                found.append(f"{row.name} has no {metric.name}: it is undefined on this data.")
            if self.min is not None and own.value < self.min - _ROUNDING:
                found.append(f"{start}, under the minimum of {self.min:g}.")
            if self.max is not None and own.value > self.max + _ROUNDING:
                found.append(f"{start}, over the maximum of {self.max:g}.")
            for judge in filter(None, (metric, metric.guard)) if self.max_drop is not None else ():
                own = row.metrics[judge.name]
                if (lost := drops(own, judge)[0]) > (self.max_drop or 0) + _ROUNDING:
                    blind = f" {metric.name} does not see this." if judge is not metric else ""
                    found.append(
                        f"{row.name} has {judge.name} {own.value:.4f}: it lost {lost:.4f}, "
                        f"and {self.max_drop:g} is allowed.{blind}"
                    )
                    break
        return found


def drops(own: results.Score, metric: Metric) -> tuple[float, float, float]:
    """How much worse it is than the first model, with the ends of the interval."""
    sign = -1 if metric.higher_is_better else 1
    low, high = sorted(sign * end + 0.0 for end in own.interval or (0, 0))
    return sign * (own.difference or 0) + 0.0, low, high


def table(rows: Sequence[results.ModelAccuracy]) -> list[list[str]]:
    several = len(rows) > 1
    lines = [["Model", "Metric", "Value", *["Difference (95% interval)", "Changed"] * several]]
    for row in rows:
        for index, (name, own) in enumerate(row.metrics.items()):
            cells = [row.name * (index == 0), name, f"{own.value:.4f}"]
            if own.interval:
                low, high = own.interval
                changed = row.changed_samples or []
                some = f": {', '.join(changed[:2])}{', ...' * (len(changed) > 2)}" * bool(changed)
                cells.append(f"{own.difference:+.4f} ({low:+.4f} to {high:+.4f})")
                cells.append(f"{row.changed}{some}" * (index == 0))
            lines.append(cells + [""] * (len(lines[0]) - len(cells)))
    return lines
