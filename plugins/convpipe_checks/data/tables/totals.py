"""Rows of totals, averages and the like. Their captions are in any language, so the numbers tell.

A row counts as one if each of its numbers is a statistic of its column, and chance would hardly
make it so. The less it looks like a sample, the less the numbers have to prove.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from convpipe_checks.arrays import Array

_MOST_AT_THE_END = 12
_ENOUGH = 8
_COMPARED = 200
_STATISTICS: tuple[Callable[[Array], Any], ...] = (
    np.mean,
    np.median,
    np.min,
    np.max,
    np.std,
    lambda column: np.std(column, ddof=len(column) > 1),
)


class Look(Enum):
    """How a row looks, with the chance of a coincidence that is still accepted."""

    SAMPLE = 1e-3
    GAPPED = 0.1
    CAPTIONED = 1.0
    """A word stands where the other rows have numbers."""


@dataclass(frozen=True)
class _Match:
    chance: float
    beyond: int
    """How many of its numbers are sums or counts that lie far outside their columns."""
    ordinary: int
    """How many occur in their columns, as a sample's would."""
    rows: int

    def convinces(self, look: Look, tries: int = 1) -> bool:
        one_is_enough = self.rows >= _ENOUGH and tries == 1 and not self.ordinary
        if self.beyond > 1 or (self.beyond and one_is_enough):
            return True
        return self.chance * tries <= look.value


@np.errstate(all="ignore")  # A cell may be huge or infinite. A later error names it.
def among(values: Array, looks: Sequence[Look]) -> set[int]:
    """Their places. `values` has some of each row's numbers, and NaN for other cells."""
    found = set(_subtotals(values, looks))
    if len(found) == 1 and looks[lone := min(found)] is Look.SAMPLE:
        # Subtotals come in several. The first rows of a sorted table may add up by chance.
        found = found if lone >= len(values) - _MOST_AT_THE_END else set()
    rest = np.setdiff1d(np.arange(len(values)), list(found))
    cut = len(rest) - 1
    while cut >= max(len(rest) - _MOST_AT_THE_END, 2):  # As few rows as explain the numbers.
        if _summarise(rest[cut:], values[rest[:cut]], values, looks, rest[cut] - 1 in found):
            found.update(rest[cut:].tolist())
            rest = rest[:cut]
        cut -= 1
    if len(rest) > 3 and _summarise(rest[:1], values[rest[1:]], values, looks, False):
        found.add(int(rest[0]))  # Some reports put it first.
    return found


@np.errstate(all="ignore")
def seems_outdated(row: Array, body: Array, look: Look) -> bool:
    """Whether a row is about as large as a total, but is none: the rows may have changed since."""
    columns = [(x, c[np.isfinite(c)]) for x, c in zip(row.tolist(), body.T, strict=True)]
    large = [
        _is_far(x, column) and column.sum() != 0 and 0.5 < x / column.sum() < 4
        for x, column in columns
        if not math.isnan(x) and len(column) >= _ENOUGH
    ]
    return sum(large) > (0 if look is Look.CAPTIONED else max(1, len(large) / 2))


def _summarise(
    rows: Array, body: Array, values: Array, looks: Sequence[Look], follows_a_total: bool
) -> bool:
    """A minimum proves nothing by itself, but it does beside a mean."""
    is_sure = follows_a_total
    for row in rows:
        if (match := _match(values[row], body)) is None:
            return False
        is_sure = is_sure or match.convinces(looks[row])
    return is_sure


def _subtotals(values: Array, looks: Sequence[Look]) -> Iterator[int]:
    """Sums and means of the rows since the last such row. Running sums pick the few to look at."""
    start, count, sums, is_closed = 0, 0, [0.0] * values.shape[1], False
    for place, row in enumerate(row.tolist() for row in values):
        if count > 1 and (
            _is_near(row, sums, 1, 0.5)
            or (looks[place] is not Look.SAMPLE and _is_near(row, sums, count, 0.05))
        ):
            match = _match(values[place], values[start : start + count])
            if match and match.convinces(looks[place], tries=max(10, len(values) // 10)):
                is_closed = True
                yield place
                continue
        if is_closed:
            start, count, sums, is_closed = place, 0, [0.0] * len(sums), False
        sums = [total if math.isnan(x) else total + x for total, x in zip(sums, row, strict=True)]
        count += 1


def _is_near(row: list[float], sums: list[float], divisor: int, margin: float) -> bool:
    for value, total in zip(row, sums, strict=True):
        if abs(value - total / divisor) > margin + 0.002 * abs(total / divisor):
            return False
    return any(sums)


def _match(row: Array, body: Array) -> _Match | None:
    chance, beyond, ordinary, compared, misses = 1.0, 0, 0, 0, 0
    for value, cells in zip(row.tolist(), body.T, strict=True):
        if math.isnan(value) or not len(column := cells[np.isfinite(cells)]):
            continue
        # Each cell was rounded by itself, maybe after the sum was taken.
        step = min(map(_last_digit, column[:20].tolist()))
        slack = step * math.sqrt(len(column)) if step < 1 else 0
        margin = _last_digit(value) / 2 + 1e-6 * abs(value)
        is_whole_sum = abs(value - column.sum()) <= margin + slack or value == len(column)
        if is_whole_sum:
            margin += slack
        else:
            margin += slack / len(column)
            if not any(abs(value - statistic(column)) <= margin for statistic in _STATISTICS):
                misses += not _counts_on(value, column)
                if misses > 1:
                    return None
                continue
        compared += 1
        if (column == value).any():
            ordinary += bool(np.ptp(column))
        elif not _counts_on(value, column):
            spread = 1.5 * float(np.median(np.abs(column - value)))
            # A fraction below whole numbers is no sample's, whatever its digits.
            rarity = 0.01 if step == 1 and value % 1 else 1
            chance *= min(1, 2 * margin / spread) * rarity if spread else 1
            beyond += is_whole_sum and _is_far(value, column)
    # Beside sums that leave no doubt, one cell may hold anything, such as a label of 0.
    if not compared or (misses and beyond < 2):
        return None
    return _Match(chance, beyond, ordinary, len(body))


def _is_far(value: float, column: Array) -> bool:
    low, high = column.min(), column.max()
    return bool(len(column) > 2 and low < high and not 2 * low - high <= value <= 2 * high - low)


def _counts_on(value: float, column: Array) -> bool:
    """A row of totals may get the next index, as any row would."""
    return bool(value == column[-1] + 1 and (np.diff(column[-_COMPARED:]) == 1).all())


def _last_digit(value: float) -> float:
    if not math.isfinite(value) or value.is_integer():
        return 1
    return 10.0 ** int(Decimal(repr(value)).as_tuple().exponent)
