"""Which column holds the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from convpipe import Context, InputError, Model
from convpipe_checks.arrays import is_float
from convpipe_checks.data.labels import Labels, folded
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.names import LABEL_NAMES, OTHER_LABEL_NAMES
from convpipe_checks.data.tables.numbers import number
from convpipe_checks.data.tables.records import demand_decoded
from convpipe_checks.data.tables.table import Table


@dataclass(frozen=True)
class Answer:
    """What the model's first output says of its labels."""

    is_lone_float: bool
    classes: int | None

    @classmethod
    def of(cls, model: Model) -> Self:
        output = model.signature.outputs[0]
        if not is_float(output.dtype) or output.shape is None:
            return cls(False, None)
        axes = [size for size in output.shape[1:] if size != 1]
        return cls(not axes, axes[0] if len(axes) == 1 else None)

    @property
    def count(self) -> int | None:
        """How many classes words could name."""
        return 2 if self.is_lone_float else self.classes

    def may_be(self, column: Column) -> bool:
        """Whether a column with no telling name could hold the labels."""
        if column.is_sparse or column.is_remarks or column.holds_images or column.numbers_the_rows:
            return False
        if not column.holds_numbers:
            words = set(map(folded, column.given))
            return len(words) <= self.count if self.count else not column.is_unique
        if self.classes:
            return column.holds_whole_numbers and max(column.values) < self.classes
        return not (column.counts or (self.is_lone_float and column.is_id))

    def has_classes_like(self, column: Column) -> bool:
        """Whether it holds just what this model, as a classifier, could answer."""
        is_within = all(value in range(self.count or 0) for value in column.values)
        return self.may_be(column) and is_within and column.distinct > 1


def by_name(table: Table, usable: Sequence[Column], options: Options) -> Column | None:
    if options.label_column is not None:
        return table.column(options.label_column)
    is_coordinate = table.named(["x"]) and sum(not c.numbers_the_rows for c in usable) > 2
    names = [name for name in LABEL_NAMES if name != "y" or not is_coordinate]
    names += OTHER_LABEL_NAMES
    return next((c for name in names for c in table.named([name]) if c in usable), None)


def among(spare: Sequence[Column], answer: Answer) -> list[Column]:
    """Those that may hold the labels. One that says the same in each row is the last choice."""
    found = [column for column in spare if answer.may_be(column)]
    found = [column for column in found if not column.is_id] or found
    return [column for column in found if column.distinct > 1] or found


def at_an_end(table: Table, ends: tuple[Column, Column], answer: Answer) -> Column:
    """The end that holds classes. A regression's whole numbers may as well be a feature."""
    fits = dict.fromkeys(ends, True)
    for _, cells in table.rows():
        for end in ends:
            if (value := number(cells[end.index])) is not None:
                is_class = value in (0, 1) or not answer.is_lone_float
                fits[end] &= isinstance(value, int) and is_class
    if all(fits.values()) and answer.classes:
        # A class that is one too high is a fault of the data, which a later error names.
        fits = {end: max(end.values) <= answer.classes for end in ends}
    if sum(fits.values()) != 1 or (answer.is_lone_float and fits[ends[0]]):
        raise InputError(
            f"One column of {table.path} holds the labels, but which? "
            f"Pass --label-column {_flag_value(table, ends[0])} for the first, "
            f"or --label-column {_flag_value(table, ends[1])} for the last. "
            "If there are none, leave one out with --skip-column."
        )
    return max(fits, key=fits.__getitem__)


def unsure(table: Table, columns: Sequence[Column]) -> InputError:
    return InputError(
        f"The labels of {table.path} may be {' or '.join(map(str, columns[:6]))}. "
        "Name their column with --label-column."
    )


def labels_in(ctx: Context, table: Table, column: Column, model: Model, options: Options) -> Labels:
    words, has_numbers = Counter[str](), False
    for where, cells in table.rows():
        if number(cell := cells[column.index]) is not None:
            has_numbers = True
        elif cell:
            words[demand_decoded(where, cell)] += 1
    # A stray word among numbers is a mistake, which `value` then names.
    commonest = [] if has_numbers else [word for word, _ in words.most_common()]
    return Labels(ctx, commonest, model, options, Answer.of(model).count)


def _flag_value(table: Table, column: Column) -> str:
    """Its number, unless another column has that for a name."""
    by_number = str(column.index)
    return by_number if table.column(by_number) is column else str(column)
