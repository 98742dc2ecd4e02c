"""From the lines of a file to cells."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from convpipe import InputError, read_lines
from convpipe_checks.data.tables.names import key, names_an_image
from convpipe_checks.data.tables.numbers import number

_HEAD = 60
_HINT = re.compile(r"sep=.\s*")
_RULE = re.compile(r"[\s+|:,;=-]*(---|===)[\s+|:,;=-]*")
_UNDECODED = re.compile("[\udc80-\udcff]")


class Record(NamedTuple):
    """A line that is not blank, or the lines that a quoted cell joins."""

    line: int
    cells: list[str]
    after_gap: bool


@dataclass(frozen=True)
class Records:
    path: Path
    separator: str
    first: int = 1
    last: int | None = None

    def __iter__(self) -> Iterator[Record]:
        csv.field_size_limit(1 << 30)
        numbered: Iterator[tuple[int, list[str]]]
        if self.separator == "\t":
            numbered = enumerate(map(_tab_cells, self._lines()), 1)
        else:
            lines = self._lines()
            if self.separator == " ":
                lines = (line.strip() + "\n" for line in lines)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            numbered = ((reader.line_num, cells) for cells in reader)
        line, after_gap = 0, False
        try:
            for line, cells in numbered:
                cells = [cell.strip() for cell in cells]
                if any(cells) and not self._is_rule(cells):
                    yield Record(line, cells, after_gap)
                after_gap = not any(cells)
        except csv.Error as error:
            raise _Unreadable(
                f"{self.path}:{line + 1}: a cell starts with a quote, but does not end with one. "
                f"Mend its quotes. If the table starts below it, pass --lines {line + 2}:"
            ) from error

    def head(self) -> list[Record]:
        found: list[Record] = []
        with contextlib.suppress(_Unreadable):
            found.extend(islice(self, _HEAD))
        return found

    def _lines(self) -> Iterator[str]:
        # Excel saves in the system's code page, which harms only the cells that a model reads.
        pairs = pairwise(chain([""], read_lines(self.path, strict=False)))
        # On Windows, Python's csv module may end each line with \r\r\n.
        lines = (line for before, line in pairs if line != "\r\n" or not before.endswith("\r"))
        for count, line in enumerate(islice(lines, self.last), 1):
            is_outside = count < self.first or _HINT.fullmatch(line)
            # Joined files keep their byte-order marks, and DOS ends a file with Ctrl-Z.
            yield "\n" if is_outside else line.lstrip("\ufeff\x1a").replace("\0", "")

    def _is_rule(self, cells: list[str]) -> bool:
        """SQL shells draw lines under the header."""
        is_parted = len(cells) > 1 or self.separator == "|"
        return is_parted and cells[0][:1] in "-+:=" and bool(_RULE.fullmatch(",".join(cells)))


class _Unreadable(InputError):
    pass


def separated(path: Path, lines: tuple[int, int | None], known: Collection[str]) -> Records:
    """The records by the separator that parts the file best. `known` are likely column names."""
    tries = [Records(path, separator, *lines) for separator in "\t;,"]
    heads = [records.head() for records in tries]
    for records, head in zip(tries, heads, strict=True):
        if len({len(row.cells) for row in head}) == 1 and len(head[0].cells) > 1:
            return records
    widths = [len(head[0].cells) if head else 0 for head in heads]
    widest = tries[widths.index(max(widths))]
    if max(widths) == 1 and _is_one_column(heads[0], known):
        return widest
    tries += [Records(path, separator, *lines) for separator in "| "]
    heads += [records.head() for records in tries[3:]]
    scores = [_score(r.separator, head, known) for r, head in zip(tries, heads, strict=True)]
    if any(scores):
        return tries[scores.index(max(scores))]
    # A stray quote in a title hides the table below it. Reading on then names that line.
    for records, head in zip(tries[1:3], heads[1:3], strict=True):
        below = replace(records, first=head[-1].line + 2 if head else records.first + 1)
        if max(widths) == 1 and _score(records.separator, below.head(), known):
            return records
    return widest


def demand_decoded(where: str, cell: str) -> str:
    if not cell.isascii() and _UNDECODED.search(cell):
        raise InputError(f"{where}: this is not UTF-8 or UTF-16. Save it as UTF-8.")
    return cell


def printable(cell: str) -> str:
    return _UNDECODED.sub("\N{REPLACEMENT CHARACTER}", cell)


def _is_one_column(lines: list[Record], known: Collection[str]) -> bool:
    """Then commas belong to its texts, or to its numbers."""
    cells = ["\t".join(line.cells) for line in lines]
    return bool(cells) and (key(cells[0]) in known or None not in map(number, cells[1:]))


def _score(separator: str, head: list[Record], known: Collection[str]) -> float:
    """Prose falls into pieces too. They count only if they are numbers, files, classes or names."""
    widths = Counter(len(row.cells) for row in head if len(row.cells) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    rows = [row.cells for row in head if len(row.cells) == width]
    typed = [
        sum(number(cell) is not None or names_an_image(cell) for cell in column) / count
        for column in zip(*rows, strict=True)
    ]
    share = sum(typed) / width
    if separator == " ":
        is_table = share > 0.5 and count >= len(head) / 2
    else:
        is_named = any(key(cell) in known for row in rows[:5] for cell in row)
        has_classes = any(1 < len(set(c)) <= count / 4 for c in zip(*rows, strict=True))
        is_table = is_named or (max(typed) >= 0.5 and count >= len(head) / 4)
        is_table = is_table or (has_classes and count >= 0.75 * len(head))
    return count * (1 + share) if is_table else 0


def _tab_cells(line: str) -> list[str]:
    """Many TSV files do not quote, so a quote never reaches past its line."""
    plain = line.rstrip("\r\n").split("\t")
    with contextlib.suppress(csv.Error):
        return next(csv.reader([line], delimiter="\t", strict=True), plain)
    return plain
