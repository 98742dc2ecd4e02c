"""Axes. Places are in per cent, so that a chart fits any width and its text keeps its size."""

import math
from collections.abc import Iterable

from convpipe.report.text import number

Ticks = list[tuple[float, str]]


class Linear:
    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high if high > low else low + 1

    def __call__(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)

    def ticks(self) -> Ticks:
        least = (self.high - self.low) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(count * step), number(count * step)) for count in counts]


class Log:
    """It spans the positive, finite values. Zero lies at one end, infinity and NaN at the other."""

    def __init__(self, values: Iterable[float], margin: float) -> None:
        """`margin` is the least room at each end, in powers of ten."""
        logs = [min(math.log10(value), 300) for value in values if 0 < value < math.inf] or [0]
        margin = max(margin, (max(logs) - min(logs)) * 0.08)
        self.logs = Linear(min(logs) - margin, max(logs) + margin)

    def __call__(self, value: float) -> float:
        if math.isnan(value):
            return 100
        return self.logs(math.log10(value)) if value > 0 else 0

    def ticks(self) -> Ticks:
        low, high = self.logs.low, self.logs.high
        if high - low < 1:
            values = [
                float(label.replace(",", "")) for _, label in Linear(10**low, 10**high).ticks()
            ]
            return [(self(value), number(value)) for value in dict.fromkeys(values)]
        if high - low < 2.5:
            factors = (1, 2, 5) if high - low < 1.7 else (1, 3)
            powers = range(math.floor(low), math.ceil(high))
            values = [factor * 10.0**power for power in powers for factor in factors]
            return [(self(v), number(v)) for v in values if 10**low <= v <= 10**high]
        powers = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / 6))
        return [(self.logs(p), f"{10.0**p:g}" if -2 <= p <= 3 else f"1e{p}") for p in powers]
