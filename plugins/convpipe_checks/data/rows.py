"""From the rows of a table to samples."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from convpipe import Context, InputError, Model, Samples, Tensors, TensorSpec
from convpipe_checks.data import texts
from convpipe_checks.data.columns import in_use, input_widths, text_columns
from convpipe_checks.data.labels import number
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import Row, Table

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PART = 256


def read(ctx: Context, table: Table, model: Model, options: Options) -> Iterator[Samples]:
    if not table.head:
        return
    specs = model.signature.inputs
    is_text = bool(options.text_columns) or texts.takes_text(specs)
    used, label = in_use(ctx, table, model, options, is_text=is_text)
    columns = [i for i in used if i != label]
    _demand_one_decimal_mark(table, [i for i in used if i == label or not is_text])
    if is_text:
        columns = text_columns(table, columns, options)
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
    values, sizes = np.array(rows), input_widths(specs)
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
