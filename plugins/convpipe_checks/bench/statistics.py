"""Estimates from timed blocks. Calls within a block are alike, so a block counts as one draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convpipe import results
from convpipe_checks.bench import tables

_STABLE = 0.02
_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)


@dataclass
class Timings:
    facts: dict[str, Any]
    calls: list[float] = field(default_factory=list)
    medians: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)

    def add(self, calls: Sequence[float], rate: float) -> None:
        self.calls += calls
        self.medians.append(float(np.median(calls)))
        self.rates.append(rate)

    @property
    def stable(self) -> bool:
        return _estimate(self.medians)[1] <= _STABLE

    def timing(self, batch: int, **setting: Any) -> results.Timing:
        p50, p90, p99 = 1e3 * np.quantile(self.calls, [0.5, 0.9, 0.99])
        margin = _estimate(self.medians)[1]
        percentiles = 1e3 * np.quantile(self.calls, np.linspace(0, 1, 101))
        return results.Timing(
            batch=batch,
            **setting,
            **self.facts,
            p50_ms=p50,
            p90_ms=p90,
            p99_ms=p99,
            p50_interval_ms=(p50 / math.exp(margin), p50 * math.exp(margin)),
            samples_per_second=batch * float(np.mean(self.rates)),
            calls=len(self.calls),
            stable=self.stable,
            percentiles_ms=percentiles.round(4).tolist(),
        )

    def with_speedup(self, row: results.Timing, first: "Timings") -> results.Timing:
        """Blocks of one round are paired, so that a slow spell of the machine cancels."""
        by_rate = row.mode == "throughput"
        top, bottom = (self.rates, first.rates) if by_rate else (first.medians, self.medians)
        return tables.with_speedup(row, *ratio(top, bottom))


def ratio(top: Sequence[float], bottom: Sequence[float]) -> tuple[float, float, float]:
    """Of figures from the same rounds, with the ends of its 95% interval."""
    middle, margin = _estimate(np.divide(top, bottom).tolist())
    return middle, middle / math.exp(margin), middle * math.exp(margin)


def _estimate(values: Sequence[float]) -> tuple[float, float]:
    """The geometric mean, and half the width of its 95% interval as a logarithm."""
    logs, freedom = np.log(values), len(values) - 1
    factor = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else 1.96 + 2.6 / freedom
    return math.exp(logs.mean()), factor * float(logs.std(ddof=1)) / math.sqrt(len(values))
