"""Which columns of a table hold the features, the text and the labels."""

import math
from collections.abc import Sequence

from convpipe import Context, InputError, Model, TensorSpec
from convpipe_checks.arrays import is_float
from convpipe_checks.data.labels import number
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import LABEL_NAMES, TEXT_NAMES, Table

_ID_NAMES = ("id", "idx", "index", "unnamed: 0")


def in_use(
    ctx: Context, table: Table, model: Model, options: Options, *, is_text: bool
) -> tuple[list[int], int | None]:
    """The columns that hold data, and the one that holds the labels."""
    unnamed = table.named([""])  # The index that pandas writes, or a spreadsheet's spare column.
    blank = [i for i in range(table.width) if not table.names and not any(r[i] for r in table.head)]
    used = [i for i in range(table.width) if i not in (*unnamed, *blank)]
    sizes = None if is_text else input_widths(model.signature.inputs)
    label = named_label(table, options)
    if is_text or (sizes and len(used) - (label is not None) > sum(sizes)):
        used = [i for i in used if i == label or i not in table.named(_ID_NAMES)]
    if label is None and len(used) == (sum(sizes) + 1 if sizes else 2):
        label = _label_at_an_end(table, (used[0], used[-1]), model, words=bool(sizes))
    elif sizes and len(used) == sum(sizes) and options.label_column is None:
        # Of these names, a feature may have any but the plainest.
        label = label if label in table.named(("label", "labels", "target")) else None
    if table.names and all(number(table.names[i]) is not None for i in used):
        ctx.note("Took the first row for the columns' numbers. --no-header overrides this.")
    if label is not None and options.labels and options.label_column is None:
        shown = f"'{table.names[label]}'" if table.names else label
        ctx.note(f"Took column {shown} as the labels. --label-column overrides this.")
    return used, label


def named_label(table: Table, options: Options) -> int | None:
    if options.label_column is not None:
        return table.column(options.label_column)
    is_coordinate = table.named(["x"]) and table.width - len(table.named(["", *_ID_NAMES])) > 2
    names = (name for name in LABEL_NAMES if name != "y" or not is_coordinate)
    return next((column for name in names for column in table.named([name])), None)


def text_columns(table: Table, spare: list[int], options: Options) -> list[int]:
    chosen = [table.column(name) for name in options.text_columns or []]
    chosen = chosen or table.named(TEXT_NAMES) or (spare if len(spare) == 1 else [])
    if len(chosen) not in (1, 2):
        raise InputError(
            f"Name the column of {table.path} that holds the text, with --text-column."
        )
    for column in chosen:
        if not any(cells[column] for _, cells in table.rows()):
            raise InputError(f"Column {column} of {table.path} is empty. Check --text-column.")
    return chosen


def input_widths(specs: Sequence[TensorSpec]) -> list[int] | None:
    shapes = [spec.shape and spec.shape[1:] for spec in specs]
    if any(shape is None or None in shape for shape in shapes):
        return None
    return [math.prod(size or 0 for size in shape or ()) for shape in shapes]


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
