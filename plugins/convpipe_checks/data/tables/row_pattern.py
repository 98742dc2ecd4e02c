"""What a table's rows of data look like, and so which rows are something else."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from convpipe_checks.data.tables.names import names_an_image
from convpipe_checks.data.tables.numbers import is_missing, number
from convpipe_checks.data.tables.records import Record

_WIDE = 8
_COMMENT = re.compile(r"[#*(`]|\w[\w ]{0,20}:( |$)")


@dataclass(frozen=True)
class RowPattern:
    width: int
    numbers: list[int]
    """The columns that hold numbers."""
    images: list[int]
    full: list[int]
    """The columns that are hardly ever empty."""
    is_text: bool
    """Whether the model reads text. Then a row of words alone may be a sample."""

    @classmethod
    def of(cls, head: Sequence[Record], *, is_text: bool) -> Self:
        counts = Counter(filled(row.cells) for row in head)
        usual = max(counts, key=lambda count: (min(count, _WIDE) * counts[count], count))
        dense = [row.cells for row in head if filled(row.cells) > usual / 2]
        dense = dense[1:] or dense  # The first may be a header.
        width = Counter(map(len, dense)).most_common(1)[0][0]
        numbers, images, full = [], [], []
        for i, column in enumerate(zip(*(row for row in dense if len(row) == width), strict=True)):
            given = [cell for cell in column if not is_missing(cell)]
            count = sum(number(cell) is not None for cell in given)
            if 2 * count > len(given) or (2 * count == len(given) > 0 and not is_text):
                numbers.append(i)
            elif given and 2 * sum(map(names_an_image, given)) >= len(given):
                images.append(i)
            if column.count("") <= max(len(column) // 4, 1) and column.count("") < len(column) / 2:
                full.append(i)
        return cls(width, numbers, images, full, is_text)

    @property
    def typed(self) -> int:
        return len(self.numbers) + len(self.images)

    def fits(self, cells: list[str]) -> int:
        """How many of its cells hold a number or an image's name where the others do."""
        numbers = sum(number(cells[i]) is not None for i in self.numbers if i < len(cells))
        return numbers + sum(names_an_image(cells[i]) for i in self.images if i < len(cells))

    def is_sparse(self, cells: list[str]) -> bool:
        return filled(cells) <= len(self.full) / 2

    def has_gaps(self, cells: list[str]) -> bool:
        return any(i >= len(cells) or not cells[i] for i in self.full)

    def stands_apart(self, row: Record) -> bool:
        return row.after_gap or len(row.cells) < self.width or is_comment(row.cells)

    def is_note(self, cells: list[str], *, apart: bool) -> bool:
        """Whether it is words about the table. A damaged sample is none, and gets an error."""
        first, fits = next(filter(None, cells)), self.fits(cells)
        if number(first) is not None or names_an_image(first):
            return False
        if fits == self.typed and not self.has_gaps(cells):
            return False
        if apart:
            return not fits or self.is_sparse(cells)
        is_lone = filled(cells) == 1 and self.width > 1 and self.typed > 0
        if self.is_text:
            return is_lone and cells.index(first) in self.numbers
        return not fits and (self.typed > 1 or is_lone)


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def is_comment(cells: list[str]) -> bool:
    return bool(_COMMENT.match(next(filter(None, cells))))
