"""Find the header among the titles, group names and units above a table's data."""

import operator
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from convpipe import InputError
from convpipe_checks.data.tables.names import key, names_an_image
from convpipe_checks.data.tables.numbers import YEARS, number
from convpipe_checks.data.tables.records import Record, printable
from convpipe_checks.data.tables.row_pattern import RowPattern, filled

_ENOUGH_TO_COMPARE = 8


@dataclass(frozen=True)
class Top:
    names: list[str] | None
    header: int | None
    """The header's place among the records."""
    start: int
    """That of the first row of data."""


def find(
    head: list[Record], pattern: RowPattern, known: Collection[str], wanted: bool | None, file: str
) -> Top:
    """`wanted` is what the user says: whether there is a header."""
    data = _first_of_the_data(head, pattern)
    if wanted is False:
        return Top(None, None, _after_titles(head[: data + 1], pattern))
    header = _by_names(head, pattern, known, data)
    first = _after_titles(head[: data + 1], pattern)
    # Below a header, a sample may hold a word that is a known name.
    if header is None or (first < header and pattern.fits(head[header].cells)):
        if wanted or _is_unlike_the_rest(head[first:], pattern, file):
            header = header if header is not None and _has_years(head[header].cells) else first
        elif header is None:
            return Top(None, None, first)
    start = header + 1
    if pattern.typed > 1 and not pattern.is_text:  # A row of units, or of types.
        while start < data and pattern.is_note(head[start].cells, apart=False):
            start += 1
    return Top(_names(head[header].cells, head[start:], pattern), header, start)


def _first_of_the_data(head: list[Record], pattern: RowPattern) -> int:
    """Details of an export may look like data, but a row of words follows them."""

    def is_data(cells: list[str]) -> bool:
        return 2 * pattern.fits(cells) >= pattern.typed and not pattern.is_sparse(cells)

    found = [i for i, row in enumerate(head) if is_data(row.cells)]
    for i, row in enumerate(head[:10]):
        is_words = pattern.typed and not pattern.fits(row.cells) and not pattern.has_gaps(row.cells)
        above = [line.cells for line in head[:i]]
        is_apart = row.after_gap or all(pattern.fits(cells) < pattern.typed for cells in above)
        if is_words and is_apart and found and found[0] < i < found[-1]:
            is_repeat = row.cells in above
            if not is_repeat and not any(_starts_typed(cells) for cells in above):
                return next(j for j in found if j > i)
    return found[0] if found else len(head) - 1


def _starts_typed(cells: list[str]) -> bool:
    return number(cells[0]) is not None or names_an_image(cells[0])


def _after_titles(top: list[Record], pattern: RowPattern) -> int:
    """The first row that is a header or data. `top` ends with the first that looks like data."""
    gaps = [i for i, row in enumerate(top) if row.after_gap and not pattern.fits(row.cells)]
    start = next((i for i in reversed(gaps) if not pattern.is_sparse(top[i].cells)), 0)
    for i in range(start, len(top) - 1):
        cells = top[i].cells
        is_uneven = len(cells) < pattern.width - 1 and not _starts_typed(cells)
        if len(cells) != pattern.width and not pattern.fits(cells):
            is_uneven = is_uneven or any(len(row.cells) == pattern.width for row in top[i + 1 : -1])
        is_title = pattern.is_sparse(cells) and (filled(cells) == 1 or not _starts_typed(cells))
        is_over_an_index = len(cells) == pattern.width > 1 and not cells[0] and all(cells[1:])
        if is_over_an_index or not (is_title or is_uneven):
            return i
    return len(top) - 1


def _by_names(
    head: list[Record], pattern: RowPattern, known: Collection[str], data: int
) -> int | None:
    """The row with the most names that we know. Where all cells are words, it may lie deeper."""
    reach = data + 1 if pattern.typed else 10
    ranks = {}
    for i, row in enumerate(head[:reach]):
        if not any(key(cell) in known for cell in row.cells):
            continue
        # A name does not come again below itself, as the label `target` or the text `text` may.
        is_words = not any(number(cell) is not None for cell in row.cells)
        below = [other.cells for other in head[i + 1 :]]
        below = [cells for cells in below if not (is_words and same_names(cells, row.cells))]
        hits = sum(
            key(cell) in known and not any(cells[j : j + 1] == [cell] for cells in below)
            for j, cell in enumerate(row.cells)
        )
        is_reached = i <= data or row.after_gap
        is_alone = filled(row.cells) == 1 and len(pattern.full) > 2
        if hits and is_reached and len(row.cells) >= pattern.width - 1 and not is_alone:
            ranks[i] = (not pattern.is_sparse(row.cells), hits, len(set(row.cells)))
    best = max(ranks, key=ranks.__getitem__, default=None)
    if best is not None and not ranks[best][0] and best < data - 1:
        return None  # Such as `Target,price` among the details of an export.
    return best


def _is_unlike_the_rest(rows: list[Record], pattern: RowPattern, file: str) -> bool:
    first = rows[0].cells
    below = [r.cells for r in rows[1:] if len(r.cells) == pattern.width and r.cells != first]
    counted = [cell for cell in first if cell and cell.lower() != "y"]
    if len(counted) > 2 - (first[0] == "") and counted == list(map(str, range(len(counted)))):
        columns = list(zip(*below, strict=True))
        if len(first) == len(columns) and all(map(operator.contains, columns, first)):
            raise _names_or_data(rows[0], file)
        return True  # As pandas numbers columns.
    if not below:
        return False
    if pattern.images:
        return not any(map(names_an_image, first))
    # A single word above numbers may be a damaged cell, unless the row has no number at all.
    if all(number(cell) is None for cell in first):
        return bool(pattern.numbers) or _is_above_classes(first, below)
    return len(first) == pattern.width and _are_steps(rows[0], below, file)


def _is_above_classes(first: list[str], below: list[list[str]]) -> bool:
    """Short words, of which one stands above a few classes and is none of them."""
    if len(below) < _ENOUGH_TO_COMPARE or any(len(cell.split()) > 3 for cell in first):
        return False
    columns = [Counter(column) for column in zip(*below, strict=True)]
    # The first sample may be of a rare class, but then its text is as long as the others.
    is_terse = max(len(cell.split()) for cell in first) == 1 and any(
        2 * sum(len(cells[i].split()) > 2 for cells in below) > len(below)
        for i in range(len(columns))
    )
    return any(
        min(column.values()) > 1 or (is_terse and 2 * len(column) <= len(below))
        for cell, column in zip(first, columns, strict=False)
        if cell not in column and "" not in column
    )


def _are_steps(row: Record, below: list[list[str]], file: str) -> bool:
    """Years, wavelengths or hours in order, above numbers of another kind."""
    own = {i: value for i, cell in enumerate(row.cells) if (value := number(cell)) is not None}
    values = list(own.values())
    rest = [[number(cells[i]) for i in own] for cells in below]
    others = [[x for x in cells if x is not None] for cells in rest if None not in cells]
    if len(values) < 2 or not others:
        return False
    are_years = all(value in YEARS for value in values) and len(set(values)) == len(values)
    if are_years and not any(all(x in YEARS for x in cells) for cells in others):
        return True
    if not _is_even(values) or any(map(_is_even, others)):
        return False
    if are_years and len(values) > 2:
        return True
    if len(values) < 3 or len(others) < _ENOUGH_TO_COMPARE:
        return False
    ranges = [(min(column), max(column)) for column in zip(*others, strict=True)]
    far = [not 2 * a - b <= x <= 2 * b - a for x, (a, b) in zip(values, ranges, strict=True)]
    if sum(far) >= len(far) - 1:
        return True
    is_whole = [all(isinstance(x, int) for x in cells) for cells in (values, *others)]
    if is_whole[0] and not any(is_whole[1:]) and len(values) > 3:
        raise _names_or_data(row, file)
    return False


def _names_or_data(row: Record, file: str) -> InputError:
    return InputError(
        f"{file}:{row.line} holds {', '.join(row.cells[:4])}, which may be names or data. "
        "Pass --header or --no-header."
    )


def _has_years(cells: list[str]) -> bool:
    return sum(number(cell) in YEARS for cell in cells if cell.isdecimal()) > 1


def _is_even(values: Sequence[float]) -> bool:
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    return len(steps) == 1 and steps != {0}


def _names(cells: list[str], below: list[Record], pattern: RowPattern) -> list[str]:
    names = [printable(cell) for cell in cells]
    if names[0] == "#" and len(names) > pattern.width:
        del names[0]
    names[0] = names[0].lstrip("# ") or names[0]  # As np.savetxt writes them.
    if len(names) < pattern.width:
        rows = [row.cells for row in below if len(row.cells) == pattern.width]
        if not any(any(cells[len(names) :]) for cells in rows):
            return names + [""] * (pattern.width - len(names))
        firsts = {cells[0] for cells in rows}
        counts = all(isinstance(number(cell), int) for cell in firsts)
        if len(names) == pattern.width - 1 and len(firsts) == len(rows) > 1:
            is_row_names = 0 not in pattern.numbers and not pattern.is_text and not pattern.images
            if is_row_names or (counts and "1" in firsts and "2" in firsts):
                return ["", *names]  # R's write.table has no cell above the rows' names.
    return names


def same_names(cells: list[str], names: list[str]) -> bool:
    """Whether a row is the header again, in any order."""
    if filled(cells) != filled(names):
        return False
    return sorted(map(key, filter(None, cells))) == sorted(map(key, filter(None, names)))
