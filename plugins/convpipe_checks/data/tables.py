"""CSV and TSV files, as people save them."""

import contextlib
import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from convpipe import Context, InputError, Model, Samples, Tensors, TensorSpec, read_lines, suggest
from convpipe_checks.calls import is_float
from convpipe_checks.data import texts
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
_TEXT_NAMES = ("text", "sentence", "sentence1", "sentence2", "review", "premise", "hypothesis")
_ID_NAMES = ("id", "idx", "index", "unnamed: 0")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PART = 256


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


def read(ctx: Context, table: Table, model: Model, options: Options) -> Iterator[Samples]:
    if not table.head:
        return
    specs = model.signature.inputs
    is_text = bool(options.text_columns) or texts.takes_text(specs)
    unnamed = table.named([""])  # The index that pandas writes, or a spreadsheet's spare column.
    blank = [i for i in range(table.width) if not table.names and not any(r[i] for r in table.head)]
    used = [i for i in range(table.width) if i not in (*unnamed, *blank)]
    sizes = None if is_text else _sizes(specs)
    label = named_label(table, options)
    if is_text or (sizes and len(used) - (label is not None) > sum(sizes)):
        used = [i for i in used if i == label or i not in table.named(_ID_NAMES)]
    if label is None and len(used) == (sum(sizes) + 1 if sizes else 2):
        label = _label_at_an_end(table, (used[0], used[-1]), model, words=bool(sizes))
    elif sizes and len(used) == sum(sizes) and options.label_column is None:
        # Of these names, a feature may have any but the plainest.
        label = label if label in table.named(("label", "labels", "target")) else None
    columns = [i for i in used if i != label]
    if table.names and all(number(table.names[i]) is not None for i in used):
        ctx.note("Took the first row for the columns' numbers. --no-header overrides this.")
    if label is not None and options.labels and options.label_column is None:
        shown = f"'{table.names[label]}'" if table.names else label
        ctx.note(f"Took column {shown} as the labels. --label-column overrides this.")
    _demand_one_decimal_mark(table, [i for i in used if i == label or not is_text])
    if is_text:
        columns = _text_columns(table, columns, options)
        every = ([cells[i] for i in columns] for _, cells in table.rows())
        encode = texts.encoder(ctx, model, options, every)
    labelled = label is not None and options.labels
    labels = table.labels(ctx, label or 0, model, options) if labelled else None
    rows = table.chosen_rows(options)
    while part := list(islice(rows, _PART)):
        if is_text:
            tensors = encode([[cells[i] for i in columns] for _, cells in part])
        else:
            tensors = _features(table, part, columns, specs)
        values = np.array([labels.value(c[label or 0], at) for at, c in part]) if labels else None
        yield Samples(names=[where for where, _ in part], tensors=tensors, labels=values)


def _tab_cells(line: str) -> list[str]:
    """Many TSV files do not quote, so a quote never reaches past its line."""
    plain = line.rstrip("\r\n").split("\t")
    with contextlib.suppress(csv.Error):
        return next(csv.reader([line], delimiter="\t", strict=True), plain)
    return plain


def _has_header(head: list[list[str]], options: Options) -> bool:
    first, given = head[0], [options.label_column, *(options.text_columns or [])]
    known = {*LABEL_NAMES, *FILE_NAMES, *_TEXT_NAMES} - {"y"}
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


def _demand_one_decimal_mark(table: Table, columns: list[int]) -> None:
    """1,234 and 1.234 are each a thousand to some, so the other cells must show what they mean."""
    sure: dict[str, str] = {}
    unsure: dict[str, str] = {}
    for where, cells in table.rows():
        row = " ".join(cells)
        for mark in (mark for mark in ".," if mark not in sure and mark in row):
            for cell in (cells[i] for i in columns if mark in cells[i]):
                if number(cell) is not None:
                    found = unsure if _GROUPED.fullmatch(cell) else sure
                    found.setdefault(mark, f"{where} holds '{cell}'")
    marks = {*sure} or ({","} if table.delimiter == ";" and "," in unsure else {"."})
    for mark in unsure.keys() - marks:
        raise InputError(
            f"{unsure[mark]}, where '{mark}' may group thousands or mark decimals. "
            "Save the numbers with decimal points, and without thousands separators."
        )


def _sizes(specs: Sequence[TensorSpec]) -> list[int] | None:
    shapes = [spec.shape and spec.shape[1:] for spec in specs]
    if any(shape is None or None in shape for shape in shapes):
        return None
    return [math.prod(size or 0 for size in shape or ()) for shape in shapes]


def named_label(table: Table, options: Options) -> int | None:
    if options.label_column is not None:
        return table.column(options.label_column)
    is_coordinate = table.named(["x"]) and table.width - len(table.named(["", *_ID_NAMES])) > 2
    names = (name for name in LABEL_NAMES if name != "y" or not is_coordinate)
    return next((column for name in names for column in table.named([name])), None)


def _label_at_an_end(table: Table, ends: tuple[int, int], model: Model, *, words: bool) -> int:
    """The end that holds classes. A regression's whole numbers may as well be a feature."""
    output = model.signature.outputs[0]
    lone = is_float(output.dtype) and output.shape is not None and set(output.shape[1:]) <= {1}
    fits = dict.fromkeys(ends, True)
    for _, cells in table.rows():
        for end in ends:
            if (value := number(cells[end])) is None:
                fits[end] &= words
            else:
                fits[end] &= isinstance(value, int) and not (lone and words and value not in (0, 1))
    worded = [end for end in ends if words and all(number(row[end]) is None for row in table.head)]
    if len(worded) == 1:
        return worded[0]
    if sum(fits.values()) != 1 or (lone and words and fits[ends[0]]):
        raise InputError(
            f"One column of {table.path} holds the labels, but which? "
            f"Pass --label-column {ends[0]} for the first, "
            f"or --label-column {ends[1]} for the last."
        )
    return max(fits, key=fits.__getitem__)


def _text_columns(table: Table, spare: list[int], options: Options) -> list[int]:
    chosen = [table.column(name) for name in options.text_columns or []]
    chosen = chosen or table.named(_TEXT_NAMES) or (spare if len(spare) == 1 else [])
    if len(chosen) not in (1, 2):
        raise InputError(
            f"Name the column of {table.path} that holds the text, with --text-column."
        )
    for column in chosen:
        if not any(cells[column] for _, cells in table.rows()):
            raise InputError(f"Column {column} of {table.path} is empty. Check --text-column.")
    return chosen


def _features(
    table: Table, part: list[Row], columns: list[int], specs: Sequence[TensorSpec]
) -> Tensors:
    rows = [[number(cells[i]) for i in columns] for _, cells in part]
    for (where, cells), row in zip(part, rows, strict=True):
        if None in row:
            column = columns[row.index(None)]
            advice = "Mend it, or remove the row or the column."
            if cells == table.head[0]:
                advice = "Above the data, only one row of names may stand, as with --header."
            raise InputError(
                f"{where}: column {column} holds '{cells[column]}', not a number. {advice}"
            )
        if math.inf in row or -math.inf in row:
            raise InputError(f"{where} holds an infinity. Mend the data.")
    values, sizes = np.array(rows), _sizes(specs)
    if len(specs) == 1:
        if sizes and len(specs[0].shape or ()) > 1 and len(columns) != sizes[0]:
            raise InputError(
                f"{table.path} has {len(columns)} columns of features, but the model takes "
                f"{specs[0]}. Keep only those and the labels, with commas, semicolons or tabs "
                "between them."
            )
        return {specs[0].name: values}
    named = [table.named([spec.name.lower()]) for spec in specs]
    if all(named) and {i for own in named for i in own} <= set(columns):
        picks = ([columns.index(i) for i in own] for own in named)
        return {spec.name: values[:, pick] for spec, pick in zip(specs, picks, strict=True)}
    if not sizes or sum(sizes) != len(columns):
        inputs = ", ".join(map(str, specs))
        raise InputError(f"{table.path} has {len(columns)} columns, but the model takes {inputs}.")
    pieces = np.split(values, np.cumsum(sizes)[:-1], axis=1)
    return {spec.name: piece for spec, piece in zip(specs, pieces, strict=True)}
