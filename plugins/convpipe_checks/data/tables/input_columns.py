"""Which columns feed which of a model's inputs: those of its name, or else those in its place."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from convpipe import Context, InputError, Model, TensorSpec, suggest
from convpipe_checks.arrays import is_float
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import label_column, names
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.label_column import Answer
from convpipe_checks.data.tables.numbers import YEARS, number
from convpipe_checks.data.tables.summary import listed
from convpipe_checks.data.tables.table import Table

Feeds = dict[str, list[Column]]
"""For each input's name, its columns."""

_HIGH_ID = 100
_PLAINEST_LABELS = ("label", "labels", "target")
_INPUT_AFFIX = re.compile(r"^(serving_default_)?(input_(?=\D{2}))?|(?<=\D{2})_input$")
"""What exports and authors put around a feature's name. The 1 of `input_1` is no such name."""
_SPARE_KINDS: tuple[Callable[[Column], bool], ...] = (
    lambda column: column.numbers_the_rows,
    lambda column: column.is_sparse,
    lambda column: not column.holds_numbers,
    lambda column: column.is_id and column.index == 0,
    lambda column: column.is_id,
    lambda column: column.refers_to_ids,
)
"""Where there are too many columns, these go first."""


@dataclass(frozen=True)
class Roles:
    inputs: Feeds
    label: Column | None


def roles(ctx: Context, table: Table, model: Model, options: Options) -> Roles:
    specs, answer = model.signature.inputs, Answer.of(model)
    usable = table.usable(options)
    label = label_column.by_name(table, usable, options)
    is_taken = options.label_column is not None
    offered = [column for column in usable if column is not label or not is_taken]
    if feeds := _as_given(table, offered, specs, options) or by_name(table, offered, specs):
        fed = {column for own in feeds.values() for column in own}
        spare = [column for column in usable if column not in fed]
        label = label_column.by_name(table, spare, options)
        if label is None and len(likely := label_column.among(spare, answer)) == 1:
            label = likely[0]
        return Roles(feeds, label)
    columns, label = _by_position(table, usable, label, model, options)
    _demand_no_id(ctx, table, columns, specs)
    feeds = _shared_out(table, columns, label, specs)
    _demand_no_other_order(table, columns, feeds)
    return Roles(feeds, label)


def width_of(spec: TensorSpec) -> int | None:
    if spec.shape is None or None in spec.shape[1:]:
        return None
    return math.prod(size or 0 for size in spec.shape[1:])


def by_name(table: Table, offered: Sequence[Column], specs: Sequence[TensorSpec]) -> Feeds | None:
    """None if no name matches. Position is no way out where some do: it would be a guess."""
    feeds = {spec.name: _columns_called(spec, offered) for spec in specs}
    if len(specs) == 1:  # The `x` of x, y and z is not the whole input `x`.
        return feeds if len(feeds[specs[0].name]) == width_of(specs[0]) and specs[0].shape else None
    if not any(feeds.values()):
        return None
    if not all(feeds.values()):
        raise _partly_named(table, offered, specs, feeds)
    return feeds


def _partly_named(
    table: Table, offered: Sequence[Column], specs: Sequence[TensorSpec], feeds: Feeds
) -> InputError:
    fed = {column for own in feeds.values() for column in own}
    spare = [c for c in offered if c not in fed and c.key not in names.LABEL_NAMES]
    likely = (str(c) for c in spare if c.may_be_a_feature and not c.is_id)
    missing = [spec for spec in specs if not feeds[spec.name]]
    pairs = []
    for spec in missing:
        own = list(islice(likely, width_of(spec) or 1)) or ["COLUMN"]
        pairs.append(f"{spec.name}={own[0]}" + (f":{own[-1]}" if own[1:] else ""))
    return InputError(
        f"{table.path} has a column named for {', '.join(name for name in feeds if feeds[name])}, "
        f"but no column for {', '.join(repr(spec.name) for spec in missing)}. "
        "Where only some names match, the order of the columns may be wrong too. "
        + (f"Its spare columns are {listed(spare)}. " if spare else "")
        + f"Add or rename the column, or say which it is, as in --columns '{','.join(pairs)}'."
    )


def _columns_called(spec: TensorSpec, offered: Sequence[Column]) -> list[Column]:
    called = [name.removesuffix(":0") for name in (spec.name, *spec.aliases)]
    bare = [_INPUT_AFFIX.sub("", name) for name in called]
    keys = {names.key(name.removeprefix("serving_default_")) for name in (*called, *bare)}
    named = [(column, column.name) for column in offered if column.name]
    found = (
        [column for column, name in named if name in called]
        or [column for column, _ in named if column.key in keys]
        or [column for column, name in named if names.key(names.without_unit(name)) in keys]
    )
    width = width_of(spec)
    if width == 1 and all(column.cells == found[0].cells for column in found):
        return found[:1]  # A join in SQL repeats its key.
    part = re.compile(rf"(?:{'|'.join(map(re.escape, keys))})(\d+)")
    places = {c: int(match[1]) for c, _ in named if (match := part.fullmatch(c.key or ""))}
    if len(found) == width or not places or (found and width is None):
        return found
    # R and pandas tell equal names apart as x, x.1 and x.2.
    parts = [*found, *places]
    is_alphabetical = parts == sorted(parts, key=str)  # x1, x10, x2: a model is trained so too.
    return parts if is_alphabetical else sorted(parts, key=lambda column: places.get(column, -1))


def _as_given(
    table: Table, offered: Sequence[Column], specs: Sequence[TensorSpec], options: Options
) -> Feeds | None:
    """By --columns. An input that it leaves out finds its columns by name."""
    if not options.columns:
        return None
    inputs = {names.key(spec.name.removesuffix(":0")): spec.name for spec in specs}
    feeds: Feeds = {}
    in_order = []
    for entry in options.columns:
        name, is_pair, given = entry.partition("=")
        if not is_pair or entry in (table.top.names or ()):
            in_order += table.span(entry)
        elif own := inputs.get(names.key(name.removesuffix(":0"))):
            feeds.setdefault(own, []).extend(table.span(given.strip()))
        else:
            raise InputError(f"The model has no input '{name}'. {suggest(name, inputs.values())}")
    if rest := [spec for spec in specs if spec.name not in feeds]:
        fed = {column for own in feeds.values() for column in own}
        spare = [column for column in offered if column not in fed]
        named = {spec.name: _columns_called(spec, spare) for spec in rest}
        feeds |= _shared_out(table, in_order, None, rest) if in_order else named
    elif in_order:
        raise InputError(f"Which input takes {in_order[0]}? Write --columns INPUT=COLUMN.")
    for name in (name for name, own in feeds.items() if not own):
        raise InputError(f"{table.path} has no column '{name}'. Add {name}=COLUMN to --columns.")
    return {spec.name: feeds[spec.name] for spec in specs}


def _by_position(
    table: Table, usable: list[Column], label: Column | None, model: Model, options: Options
) -> tuple[list[Column], Column | None]:
    """The features and the label, once the columns that are neither have been set aside."""
    answer, need = Answer.of(model), _total_width(model.signature.inputs)
    is_guess = label is not None and options.label_column is None
    if label and is_guess and len(usable) == need and label.key not in _PLAINEST_LABELS:
        return usable, None  # A feature may be called `class` or `y`.
    others = [column for column in usable if column is not label]
    columns = [column for column in others if column.may_be_a_feature]
    kinds = _SPARE_KINDS if need else _SPARE_KINDS[:3]
    # With the labels known, a column too many that counts the rows is an index, wherever it is.
    for is_spare in (*kinds, lambda column: column.counts) if label and need else kinds:
        spare = [column for column in columns if is_spare(column)]
        if label is None and need and len(columns) == need + 1:
            spare = [c for c in spare if not (c is columns[-1] and answer.may_be(c))]
            if columns[-1].holds_numbers and answer.may_be(columns[-1]):
                # The last would become a feature, though it may be the labels.
                named = [c for c in spare if c.is_named_as_id and not answer.classes]
                spare = [c for c in spare if c.numbers_the_rows or not c.values or c in named]
        if len(columns) - len(spare) >= (need or 1):
            columns = [column for column in columns if column not in spare]
    if label is not None:
        # The `class` of a passenger is a feature, if it does not fit the model and the last does.
        is_open = is_guess and label.key not in (*_PLAINEST_LABELS, "y")
        rivals = [column for column in columns[-1:] if answer.has_classes_like(column)]
        if is_open and rivals and label.values and not answer.has_classes_like(label):
            raise label_column.unsure(table, [label, *rivals])
        return columns, label
    words = [column for column in others if column not in columns and not column.holds_numbers]
    classes = label_column.among(words, answer)
    if need is None and len(columns) == 2 and not classes:
        need, answer = 1, replace(answer, classes=None)  # Both may be features.
    if need and len(columns) == need + 1:
        ends = (columns[0], columns[-1])
        worded = [end for end in ends if not end.holds_numbers]
        if len(worded) != 1 and (rivals := [c for c in classes if c.distinct > 1]):
            raise label_column.unsure(table, [*rivals, *label_column.among(ends, answer)])
        label = worded[0] if len(worded) == 1 else label_column.at_an_end(table, ends, answer)
        return [column for column in columns if column is not label], label
    if not classes and len(words) == 1 and words[0] is others[-1] and not words[0].is_remarks:
        # More words than the model has classes: a later error says so.
        classes = [c for c in words if not c.is_unique and not c.is_sparse]
    if len(classes) > 1 and options.labels:
        raise label_column.unsure(table, classes)
    return columns, next(iter(classes), None)


def _demand_no_id(
    ctx: Context, table: Table, columns: list[Column], specs: Sequence[TensorSpec]
) -> None:
    """The count may be right only because an id stands in for a feature that is missing."""
    if len(columns) != _total_width(specs):
        return
    takes_floats = all(is_float(spec.dtype) for spec in specs)
    for column in columns:
        leads = column.index == 0 and (column.is_id or column.refers_to_ids)
        is_id = leads or column.counts or (column.is_id and column.is_unique)
        is_id = is_id and takes_floats and not _may_count_as_a_feature(column, columns)
        if is_id or (column.numbers_the_rows and (takes_floats or len(columns) > 1)):
            raise InputError(
                f"The model takes {len(columns)} values, and {table.path} has that many only "
                f"with '{column}', which looks like an id. Add the missing column. If the model "
                f"does take {listed(columns)}, name them with --columns."
            )
    if takes_floats and len(columns) > 1 and columns[0].counts:
        ctx.warn(
            f"{columns[0]} of {table.path.name} counts the rows, and was taken as a feature. "
            "If the model does take it, name the features with --columns."
        )


def _may_count_as_a_feature(column: Column, columns: list[Column]) -> bool:
    """Time counts too, and so may one of `a`, `b` and `c`, or of `f0`, `f1` and `f2`."""
    if not column.counts or column.is_named_as_id:
        return False
    stems = [re.sub(r"\d", "", other.key or "") for other in columns]
    stem = stems[columns.index(column)]
    is_one_of_many = (len(stem) <= 1 and stem.isascii()) or stems.count(stem) == len(stems)
    # Ids start at 0, at 1 or high up. A column without a name says too little to be refused.
    start = column.values[0]
    is_measure = start > 1 and (start < _HIGH_ID or start in YEARS or not column.name)
    return is_one_of_many or is_measure or names.names_a_time(column.name or "")


def _shared_out(
    table: Table, columns: list[Column], label: Column | None, specs: Sequence[TensorSpec]
) -> Feeds:
    need = _total_width(specs)
    is_any_width = len(specs) == 1 and (need is None or len(specs[0].shape or ()) <= 1)
    if columns and is_any_width:
        return {specs[0].name: columns}
    if len(columns) != need:
        raise _miscounted(table, columns, label, specs)
    rest = iter(columns)
    return {spec.name: list(islice(rest, width_of(spec))) for spec in specs}


def _demand_no_other_order(table: Table, columns: list[Column], feeds: Feeds) -> None:
    """`debt_usd` is not the name of the input `debt`, but it speaks against another place."""
    for name, fed in feeds.items() if len(feeds) > 1 else ():
        alike = [c for c in columns if names.are_alike(name.removesuffix(":0"), c.name or "")]
        if alike and not set(alike) & set(fed):
            raise InputError(
                f"By its place, '{fed[0]}' of {table.path} would feed the input '{name}', but "
                f"'{alike[0]}' is named like it. Name each input's column, as in "
                f"--columns '{name}={alike[0]}'."
            )


def _miscounted(
    table: Table, columns: list[Column], label: Column | None, specs: Sequence[TensorSpec]
) -> InputError:
    found = f"{table.path} has {len(columns)} columns of features"
    found += f" ({listed(columns)})" if columns else ""
    advice = "Choose them with --columns or --skip-column, and the labels with --label-column."
    if len(columns) < (_total_width(specs) or 0):
        advice = "Add what is missing, with commas, semicolons or tabs between the columns."
        words = [c for c in table.columns if c is not label and c.given and not c.holds_numbers]
        if words := sorted(words, key=lambda c: (c.is_remarks, c.is_unique and c.index == 0)):
            cell = next(cell for cell in words[0].given if number(cell) is None)
            advice = f"{words[0]} holds {cell[:40]!r}, which is no number. {advice}"
    return InputError(f"{found}, but the model takes {', '.join(map(str, specs))}. {advice}")


def _total_width(specs: Sequence[TensorSpec]) -> int | None:
    widths = [width_of(spec) for spec in specs]
    return None if None in widths else sum(filter(None, widths))
