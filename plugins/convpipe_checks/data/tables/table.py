"""A table: its columns, and the rows of it that are samples."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from convpipe import InputError, TensorSpec, suggest
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import body, header, names
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.numbers import Marks, number
from convpipe_checks.data.tables.records import Record, Records, separated
from convpipe_checks.data.tables.row_pattern import RowPattern

LINES_ADVICE = "If it is no sample, give the table's own lines with --lines FIRST:LAST."


class Row(NamedTuple):
    where: str
    cells: list[str]


@dataclass(frozen=True)
class Table:
    records: Records
    pattern: RowPattern
    head: list[Record]
    top: header.Top
    count: int
    left_out: dict[int, body.Reason]
    """By line."""
    columns: list[Column]

    @classmethod
    def open(
        cls, path: Path, options: Options, inputs: Sequence[TensorSpec], *, is_text: bool = False
    ) -> Self:
        known = _likely_names(options, inputs)
        lines = options.line_span()
        records = separated(path, lines, known)
        if not (head := records.head()):
            next(iter(records), None)  # It names a row that cannot be read.
            raise InputError(f"{path} holds no rows that can be read as CSV or TSV.")
        pattern = RowPattern.of(head, is_text=is_text)
        top = header.find(head, pattern, known, options.header, path.name)
        if not (below := head[top.start :]):
            next(islice(records, top.start, None), None)  # It names a row that cannot be read.
            raise InputError(f"{path} holds no samples, only a header.")
        left_out: dict[int, body.Reason] = {
            row.line: "titles" for i, row in enumerate(head[: top.start]) if i != top.header
        }
        marks = _marks(records, options)
        for row in below:
            marks.see("", (row.cells[i] for i in pattern.numbers if i < len(row.cells)))
        rows = _below_the_header(records, head, top, left_out)
        found = body.survey(
            rows, below, pattern, marks.thousands_mark(), ends_with_data=lines[1] is not None
        )
        if found.doubtful:
            end, line = found.doubtful
            raise InputError(
                f"{path.name}:{line} looks like a row of totals, but is not the sum or the mean "
                f"of the rows above it. Pass --lines :{end} to leave it out, or :{line} to keep it."
            )
        columns = [
            Column(i, name, [row.cells[i] if i < len(row.cells) else "" for row in found.examples])
            for i, name in enumerate(top.names or [None] * pattern.width)
        ]
        return cls(records, pattern, head, top, found.count, left_out | found.left_out, columns)

    @property
    def path(self) -> Path:
        return self.records.path

    def rows(self) -> Iterator[Row]:
        name, width = self.path.name, len(self.columns)
        for line, cells, _ in _below_the_header(self.records, self.head, self.top, {}):
            if line not in self.left_out:
                where = f"{name}:{line}"
                yield Row(where, cells if len(cells) == width else self._evened(where, cells))

    def chosen_rows(self, options: Options) -> Iterator[Row]:
        wanted = set(options.rows(self.count)) if options.limit else None
        return (row for i, row in enumerate(self.rows()) if wanted is None or i in wanted)

    def column(self, given: str) -> Column:
        """The one that the user means, by its name or by its number from 0."""
        exact = [column for column in self.columns if column.name == given]
        if found := exact or ([] if given.startswith("-") else self.named([given])):
            return found[0]
        width = len(self.columns)
        if re.fullmatch(r"-?\d+", given) and -width <= int(given) < width:
            return self.columns[int(given)]
        advice = f"Count from 0 to {width - 1}."
        advice = suggest(given, filter(None, self.top.names)) if self.top.names else advice
        raise InputError(f"{self.path} has no column '{given}'. {advice}")

    def span(self, given: str) -> list[Column]:
        """One column, or those from FIRST to LAST of `FIRST:LAST`."""
        first, colon, last = given.partition(":")
        if not colon or given in (self.top.names or ()):
            return [self.column(given)]
        return self.columns[self.column(first or "0").index : self.column(last or "-1").index + 1]

    def named(self, wanted: Iterable[str]) -> list[Column]:
        keys = set(map(names.key, wanted))
        return [column for column in self.columns if column.key in keys]

    def usable(self, options: Options) -> list[Column]:
        """One without a name is the index that pandas and R write, or a spreadsheet's margin."""
        skipped = {column for given in options.skip_columns or [] for column in self.span(given)}
        return [
            column
            for column in self.columns
            if column not in skipped and column.name != "" and (column.name or not column.is_blank)
        ]

    def thousands_mark(self, columns: Sequence[Column], options: Options) -> str | None:
        marks = _marks(self.records, options)
        with_units = [column for column in columns if column.unit]
        for where, cells in self.rows() if columns else ():
            for column in with_units:
                cells[column.index] = column.as_number(cells[column.index])
            marks.see(where, [cells[column.index] for column in columns])
        marks.demand_one_reading()
        return marks.thousands_mark()

    def _evened(self, where: str, cells: list[str]) -> list[str]:
        """Remarks may be missing from a row's end, or hold the separator, or have no column."""
        width, pattern = len(self.columns), self.pattern
        if len(cells) < width and not pattern.has_gaps(cells):
            return cells + [""] * (width - len(cells))
        if len(cells) > width:
            is_remark = self.columns[-1].is_remarks
            beyond = cells[width - is_remark :]
            may_spill = is_remark or (width - 1 in pattern.numbers and not pattern.is_text)
            if not any(cells[width:]) or (may_spill and all(number(c) is None for c in beyond)):
                return cells[:width]
        raise InputError(
            f"{where} has {len(cells)} cells, but the table has {width} columns. Mend the row, "
            f"or put quotes around a cell that holds the separator. {LINES_ADVICE}"
        )


def _below_the_header(
    records: Records, head: list[Record], top: header.Top, left_out: dict[int, body.Reason]
) -> Iterator[Record]:
    """Where files were joined, the top comes again, and maybe with another order of columns."""
    above = [row.cells for row in head[: top.start]]
    own = [] if top.header is None else head[top.header].cells
    keys, order = list(map(names.key, own)), None
    starts = {cell.casefold() for cell in own}
    for row in islice(records, top.start, None):
        cells = row.cells
        if cells[-1].casefold() in starts and header.same_names(cells, own):
            theirs = list(map(names.key, cells))
            is_moved = theirs != keys and set(theirs) == set(keys) and len(set(keys)) == len(keys)
            order = [theirs.index(name) for name in keys] if is_moved else None
            left_out[row.line] = "repeated headers"
        elif cells in above:
            left_out[row.line] = "titles"
        elif order and len(cells) == len(order):
            yield row._replace(cells=[cells[i] for i in order])
        else:
            yield row


def _marks(records: Records, options: Options) -> Marks:
    if options.decimal is None:
        return Marks(records.separator)
    decimal, grouping = ".," if options.decimal == "point" else ",."
    return Marks(records.separator, {decimal}, {grouping})


def _likely_names(options: Options, inputs: Sequence[TensorSpec]) -> set[str]:
    given = [options.label_column, *(options.text_columns or []), *(options.skip_columns or [])]
    given += [entry.rpartition("=")[2] for entry in options.columns or []]
    # A lone input is called `x` or `input`, whatever the table calls its columns.
    given += [spec.name.removesuffix(":0") for spec in inputs if len(inputs) > 1]
    usual = {*names.LABEL_NAMES, *names.FILE_NAMES, *names.TEXT_NAMES} - {"y"}
    return {names.key(name) for name in (*usual, *given) if name and number(name) is None}
