"""From the rows of a table to samples."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Samples, TensorSpec
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.data import texts
from convpipe_checks.data.labels import exact_array
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import input_columns, label_column, summary, text_columns
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.numbers import lost_digits, number
from convpipe_checks.data.tables.records import demand_decoded, printable
from convpipe_checks.data.tables.table import LINES_ADVICE, Row, Table

_PART = 256


def read(ctx: Context, table: Table, model: Model, options: Options) -> Iterator[Samples]:
    specs = model.signature.inputs
    # Several inputs that take strings are like any others: each has its column.
    has_strings = len(specs) > 1 and any(spec.dtype == "string" for spec in specs)
    is_named = has_strings and not options.text_columns and _names_inputs(table, specs, options)
    is_text = table.pattern.is_text and not is_named
    if is_text:
        columns, label = text_columns.find(table, model, options)
        feeds, numeric = {"text": columns}, []
    else:
        roles = input_columns.roles(ctx, table, model, options)
        feeds, label = roles.inputs, roles.label
        numeric = [c for spec in specs if spec.dtype != "string" for c in feeds[spec.name]]
    wanted = label if options.labels else None
    grouping = table.thousands_mark([*numeric, wanted] if wanted else numeric, options)
    ctx.note(summary.line(table, feeds, wanted, options))
    if is_text:
        encode = texts.encoder(ctx, model, options, (_texts(r, columns) for r in table.rows()))
    labels = label_column.labels_in(ctx, table, wanted, model, options) if wanted else None
    rows = table.chosen_rows(options)
    while part := list(islice(rows, _PART)):
        if is_text:
            tensors = encode([_texts(row, columns) for row in part])
        else:
            tensors = {s.name: _tensor(part, feeds[s.name], s, grouping) for s in specs}
        values = None
        if wanted and labels:
            values = exact_array([labels.value(c[wanted.index], at, grouping) for at, c in part])
        yield Samples(names=[row.where for row in part], tensors=tensors, labels=values)


def _names_inputs(table: Table, specs: Sequence[TensorSpec], options: Options) -> bool:
    return bool(options.columns or input_columns.by_name(table, table.usable(options), specs))


def _texts(row: Row, columns: Sequence[Column]) -> list[str]:
    return [demand_decoded(row.where, row.cells[column.index]) for column in columns]


def _tensor(
    part: list[Row], columns: list[Column], spec: TensorSpec, grouping: str | None
) -> Array:
    if spec.dtype == "string":
        return np.array([_texts(row, columns) for row in part])
    places, takes_floats = [column.index for column in columns], is_float(spec.dtype)
    values: list[float] = []
    for row in part:
        own: list[Any] = [number(row.cells[i], grouping) for i in places]
        if None in own:
            pairs = zip(columns, own, strict=True)
            own = [_worded(row, column, grouping) if x is None else x for column, x in pairs]
        if math.inf in own or -math.inf in own:
            raise InputError(f"{row.where} holds an infinity. Mend the data.")
        for cell in () if takes_floats else filter(lost_digits, (row.cells[i] for i in places)):
            raise InputError(
                f"{row.where} holds '{cell}', which has lost its last digits. "
                "Export that column as text."
            )
        values += own
    flat = np.array(values, np.float64) if takes_floats else exact_array(values)
    return flat.reshape(len(part), -1)


def _worded(row: Row, column: Column, grouping: str | None) -> float:
    cell = row.cells[column.index]
    if (value := number(column.as_number(cell), grouping)) is not None:
        return value
    name = f" ({column.name})" if column.name else ""
    raise InputError(
        f"{row.where}: column {column.index} holds '{printable(cell)}'{name}, not a number. "
        f"Mend it, or remove the row. {LINES_ADVICE}"
    )
