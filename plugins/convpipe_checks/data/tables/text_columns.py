"""Which columns hold the text, and which its labels."""

from statistics import mean

from convpipe import InputError, Model
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import label_column
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.label_column import Answer
from convpipe_checks.data.tables.names import TEXT_NAMES
from convpipe_checks.data.tables.table import Table

_PAIRS = (["sentence1", "sentence2"], ["premise", "hypothesis"], ["question", "sentence"])


def find(table: Table, model: Model, options: Options) -> tuple[list[Column], Column | None]:
    """One text or a pair, and the labels."""
    usable = table.usable(options)
    texts = [table.column(name) for name in options.text_columns or options.columns or []]
    label = label_column.by_name(table, [c for c in usable if c not in texts], options)
    spare = [c for c in usable if c is not label and not c.numbers_the_rows]
    strings = sum(spec.dtype == "string" for spec in model.signature.inputs)
    texts = texts or _pair(spare, strings) or _guessed(table, spare, strings)
    if not max(strings, 1) <= len(texts) <= max(strings, 2):
        each = f" Give one for each of the model's {strings} inputs." if strings > 1 else ""
        raise InputError(
            f"Name the column of {table.path} that holds the text, with --text-column.{each}"
        )
    for column in texts:
        if column.is_blank and not any(cells[column.index] for _, cells in table.rows()):
            raise InputError(
                f"Column {column.index} of {table.path} is empty. Check --text-column."
            )
    if label is None and options.labels:
        label = _label([column for column in spare if column not in texts], Answer.of(model))
    return texts, label


def _pair(spare: list[Column], strings: int) -> list[Column]:
    by_key: dict[str | None, Column] = {column.key: column for column in spare}
    pairs = (pair for pair in _PAIRS if strings != 1 and all(name in by_key for name in pair))
    return [by_key[name] for name in next(pairs, [])]


def _guessed(table: Table, spare: list[Column], strings: int) -> list[Column]:
    """Two columns of prose may be a pair, or a text and remarks. `text_a`, `text_b` is a pair."""
    named = [column for column in spare if column.key in TEXT_NAMES]
    found = [c for c in named if not c.holds_numbers] or _wordiest(spare, strings) or named
    if len(found) == 2 and strings < 2 and len({(c.key or "")[:-1] for c in found}) > 1:
        raise InputError(
            f"The text of {table.path} may be {found[0]} or {found[1]}. "
            "Name its column with --text-column, twice for a pair."
        )
    return found


def _wordiest(spare: list[Column], strings: int) -> list[Column]:
    """The one column of prose, where the others hold numbers, names, classes or remarks."""
    if len(spare) == 1:
        return spare
    words = [column for column in spare if column.given and not column.holds_numbers]
    words = [column for column in words if not column.is_sparse and not column.is_id] or words
    lengths = {column: mean(map(len, column.given)) for column in words}
    if len(words) == max(strings, 1):
        return words
    # A column of comments is the text, unless there is other prose.
    prose = [c for c in words if mean(len(cell.split()) for cell in c.given) > 2]
    prose = [c for c in prose if not c.is_remarks] or prose
    longest = max(lengths.values(), default=0)
    return prose or [column for column in words if 2 * lengths[column] > longest]


def _label(spare: list[Column], answer: Answer) -> Column | None:
    """Of several spare columns, one is taken only if it alone has the model's classes."""
    if len(spare) == 1 and not spare[0].holds_numbers and answer.may_be(spare[0]):
        return spare[0]
    spare = [c for c in spare if not (c.is_sparse or c.is_remarks or (c.is_id and c.is_unique))]
    if len(spare) == 1 and spare[0].holds_whole_numbers:
        return spare[0]
    likely = [
        column
        for column in label_column.among(spare, answer)
        if column.holds_numbers or column.distinct == (answer.classes or max(column.distinct, 2))
    ]
    likely = [c for c in likely if answer.is_lone_float or not c.values or c.holds_whole_numbers]
    return likely[0] if len(likely) == 1 else None
