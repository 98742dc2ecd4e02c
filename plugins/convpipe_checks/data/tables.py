"""CSV and TSV files, as people save them."""

import contextlib
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

from convpipe import Context, InputError, Model, read_lines, suggest
from convpipe_checks.data.labels import Labels, number
from convpipe_checks.data.options import Options

Row = tuple[str, list[str]]
"""Where a row stands, and its cells."""

LABEL_NAMES = ("label", "labels", "target", "class", "y")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".ppm", ".pgm"),
)
FILE_NAMES = ("file", "filename", "file_name", "path", "image")
TEXT_NAMES = ("text", "sentence", "sentence1", "sentence2", "review", "premise", "hypothesis")


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    head: list[list[str]]
    """The first rows of data."""
    names: list[str] | None = None

    @classmethod
    def open(cls, path: Path, options: Options) -> Self:
        tries = [cls(path, delimiter, []) for delimiter in "\t;,"]
        heads = [table._head() for table in tries]
        even = [len({len(row) for row in head}) == 1 and len(head[0]) > 1 for head in heads]
        widths = [len(head[0]) if head else 0 for head in heads]
        best = even.index(True) if any(even) else widths.index(max(widths))
        table, head = tries[best], heads[best]
        if not head:
            raise InputError(f"{path} holds no rows that can be read as CSV or TSV.")
        if options.header or (options.header is None and _has_header(head, options)):
            names = [head[0][0].lstrip("# "), *head[0][1:]]  # As np.savetxt writes them.
            return replace(table, names=names, head=head[1:])
        return replace(table, head=head)

    @property
    def width(self) -> int:
        return len(self.names or self.head[0])

    def rows(self) -> Iterator[Row]:
        for where, cells in islice(self._lines(), int(self.names is not None), None):
            if len(cells) != self.width:
                raise InputError(
                    f"{where} has {len(cells)} cells, but the first row has {self.width}. "
                    "Mend the row, or put quotes around a cell that holds the separator."
                )
            yield where, cells

    def chosen_rows(self, options: Options) -> Iterator[Row]:
        wanted = set(options.rows(sum(1 for _ in self.rows()))) if options.limit else None
        return (row for i, row in enumerate(self.rows()) if wanted is None or i in wanted)

    def column(self, given: str) -> int:
        if (found := self.named([given.lower()])) != []:
            return found[0]
        if re.fullmatch(r"-?\d+", given) and -self.width <= int(given) < self.width:
            return int(given) % self.width
        advice = suggest(given, self.names) if self.names else f"Count from 0 to {self.width - 1}."
        raise InputError(f"{self.path} has no column '{given}'. {advice}")

    def named(self, names: Sequence[str]) -> list[int]:
        return [i for i, name in enumerate(self.names or []) if name.lower() in names]

    def labels(self, ctx: Context, column: int, model: Model, options: Options) -> Labels:
        cells = (cells[column] for _, cells in self.rows())
        words, numbers = set[str](), 0
        for cell in filter(None, cells):
            words.add(cell) if number(cell) is None else (numbers := numbers + 1)
        # A stray word among numbers is a mistake, which `value` then names.
        return Labels(ctx, set() if numbers else words, model, options)

    def _head(self) -> list[list[str]]:
        rows: list[list[str]] = []
        with contextlib.suppress(_Unreadable):
            rows.extend(cells for _, cells in islice(self._lines(), 50))
        return rows

    def _lines(self) -> Iterator[Row]:
        lines = ("\n" if re.fullmatch(r"sep=.\s*", x) else x for x in read_lines(self.path))
        csv.field_size_limit(1 << 30)
        if self.delimiter == "\t":
            numbered = ((n, _tab_cells(line)) for n, line in enumerate(lines, 1))
        else:
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            numbered = ((reader.line_num, cells) for cells in reader)
        line = 0
        try:
            for line, cells in numbered:
                if any(cells := [cell.strip() for cell in cells]):
                    yield f"{self.path.name}:{line}", cells
        except csv.Error as error:
            raise _Unreadable(f"{self.path}:{line + 1}: {error}. Check its quotes.") from error


class _Unreadable(InputError):
    pass


def _tab_cells(line: str) -> list[str]:
    """Many TSV files do not quote, so a quote never reaches past its line."""
    plain = line.rstrip("\r\n").split("\t")
    with contextlib.suppress(csv.Error):
        return next(csv.reader([line], delimiter="\t", strict=True), plain)
    return plain


def _has_header(head: list[list[str]], options: Options) -> bool:
    first, given = head[0], [options.label_column, *(options.text_columns or [])]
    known = {*LABEL_NAMES, *FILE_NAMES, *TEXT_NAMES} - {"y"}
    known |= {name.lower() for name in given if name and number(name) is None}
    # A name does not come again below itself, as the label `target` or the text `text` may.
    named = [
        cell.lower() in known and not any(row[i : i + 1] == [cell] for row in head[1:])
        for i, cell in enumerate(first)
    ]
    counted = [cell for cell in first if cell and cell.lower() not in LABEL_NAMES]
    if any(named) or (len(counted) > 2 and counted == list(map(str, range(len(counted))))):
        return True
    below = head[1] if head[1:] else []
    if any(map(names_an_image, below)):
        return not any(map(names_an_image, first))
    # A single word above numbers may be a damaged cell, unless the row has no number at all.
    return all(number(cell) is None for cell in first) and any(number(c) is not None for c in below)


def names_an_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)
