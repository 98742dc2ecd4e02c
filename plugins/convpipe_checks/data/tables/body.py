"""One pass over the rows below the header, to tell the samples from what stands among them."""

import math
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convpipe_checks.data.tables import totals
from convpipe_checks.data.tables.names import names_a_total
from convpipe_checks.data.tables.numbers import is_missing, number
from convpipe_checks.data.tables.records import Record
from convpipe_checks.data.tables.row_pattern import RowPattern, filled, is_comment
from convpipe_checks.data.tables.totals import Look

Reason = Literal["titles", "notes", "totals", "repeated headers"]

_PROBES = 8
_MOST_NOTES = 30
_MOST_CAPTIONED = 3
_SPREAD = 100


@dataclass(frozen=True)
class Body:
    count: int
    left_out: dict[int, Reason]
    """By line."""
    examples: list[Record]
    """The first samples, then some from all over the table."""
    doubtful: tuple[int, int] | None
    """The lines of the last sample, and of a row below it like totals that do not add up."""


def survey(
    rows: Iterable[Record],
    head: Sequence[Record],
    pattern: RowPattern,
    grouping: str | None,
    *,
    ends_with_data: bool,
) -> Body:
    """Of each row it keeps a few numbers, so a wide table needs little memory."""
    probes = _probes(head, pattern)
    left_out: dict[int, Reason] = {}
    lines, numbers, looks = array("q"), array("d"), list[Look]()
    last: deque[Record] = deque(maxlen=_MOST_NOTES)
    first, spread, step = list[Record](), list[Record](), 1
    for row in rows:
        cells = row.cells + [""] * (pattern.width - len(row.cells))
        values = [number(cells[i], grouping) for i in probes]
        look = _look(cells, [i for i, x in zip(probes, values, strict=True) if x is None], pattern)
        if (look is not Look.SAMPLE or pattern.images) and _is_note_anywhere(row, pattern):
            left_out[row.line] = "notes"
            continue
        if row.line - 1 in left_out:
            row = row._replace(after_gap=True)
        if len(first) < _SPREAD:
            first.append(row)
        elif len(lines) % step == 0:
            spread.append(row)
            if len(spread) == 2 * _SPREAD:
                spread, step = spread[::2], 2 * step
        lines.append(row.line)
        numbers.extend(math.nan if value is None else value for value in values)
        looks.append(look)
        last.append(row)

    notes = set() if ends_with_data else set(_notes(last, len(lines), pattern))
    kept = [i for i, line in enumerate(lines) if line not in notes]
    at_the_end = [row for row in last if row.line not in notes][-_MOST_CAPTIONED:]
    captioned = {row.line for row in at_the_end if _is_captioned(row, first + spread, pattern)}
    looks = [Look.CAPTIONED if n in captioned else own for n, own in zip(lines, looks, strict=True)]
    doubtful = None
    if probes and kept:
        figures = np.frombuffer(numbers).reshape(len(lines), -1)[kept]
        found = totals.among(figures, [looks[i] for i in kept])
        if ends_with_data:
            found.discard(len(kept) - 1)
        elif len(rest := [i for i in range(len(kept)) if i not in found]) > 1:
            *above, final = rest
            is_outdated = final == len(kept) - 1 and totals.seems_outdated(
                figures[final], figures[above], looks[kept[final]]
            )
            if is_outdated or lines[kept[final]] in captioned:
                samples = (lines[kept[i]] for i in reversed(above))
                doubtful = next((n for n in samples if n not in captioned), 1), lines[kept[final]]
        left_out |= {lines[kept[i]]: "totals" for i in found}
    end = next((lines[i] for i in reversed(kept) if lines[i] not in left_out), math.inf)
    left_out |= {line: "notes" for line in notes if line > end}
    examples = [row for row in (*first, *spread) if row.line not in left_out]
    return Body(sum(line not in left_out for line in lines), left_out, examples, doubtful)


def _is_captioned(row: Record, examples: Sequence[Record], pattern: RowPattern) -> bool:
    """Whether it calls itself a total or a mean. `average` may also be a class, or a review."""
    captions = {cell for cell in row.cells if names_a_total(cell)}
    others = (cell for other in examples if other.line != row.line for cell in other.cells)
    is_measured = len(pattern.numbers) > 1 and not pattern.is_text
    return is_measured and bool(captions) and captions.isdisjoint(others)


def _probes(head: Sequence[Record], pattern: RowPattern) -> list[int]:
    """The columns of numbers at both ends, and those that vary most."""
    rows = [row.cells for row in head if len(row.cells) >= pattern.width]
    varied = sorted(pattern.numbers[1:-1], key=lambda i: -len({cells[i] for cells in rows}))
    return sorted({*pattern.numbers[:1], *varied[: _PROBES - 2], *pattern.numbers[-1:]})


def _look(cells: list[str], without_numbers: list[int], pattern: RowPattern) -> Look:
    if not all(is_missing(cells[i]) for i in without_numbers):
        return Look.CAPTIONED
    if pattern.images and pattern.fits(cells) < pattern.typed - len(without_numbers):
        return Look.CAPTIONED
    is_gapped = without_numbers or ("" in cells and pattern.has_gaps(cells))
    return Look.GAPPED if is_gapped else Look.SAMPLE


def _is_note_anywhere(row: Record, pattern: RowPattern) -> bool:
    """Between samples, only a heading or a comment is a note."""
    if row.cells[0].startswith("#") and not is_missing(row.cells[0]):
        if pattern.fits(row.cells) or (len(row.cells) == pattern.width and pattern.is_text):
            return False
        return pattern.is_note(row.cells, apart=True)
    is_heading = filled(row.cells) == 1 and not is_missing("".join(row.cells))
    return is_heading and pattern.is_note(row.cells, apart=False)


def _notes(last: Sequence[Record], count: int, pattern: RowPattern) -> Iterator[int]:
    """The lines that are notes, unless a sample comes after them."""
    apart = False
    for place, row in enumerate(last, count - len(last)):
        apart = apart or pattern.stands_apart(row)
        # `Total,120` below names and classes has no column of numbers to be compared with.
        is_count = place > 2 and str(place) in row.cells[1:] and not pattern.fits(row.cells)
        if is_count or pattern.is_note(row.cells, apart=apart):
            yield row.line
        elif pattern.fits(row.cells) == pattern.typed and not is_comment(row.cells):
            apart = False
