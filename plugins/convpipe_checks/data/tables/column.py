"""What a column holds, judged by its name and by cells from all over the table."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from convpipe_checks.data.tables import names
from convpipe_checks.data.tables.numbers import is_missing, number

_YES_AND_NO = {"yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}
_WITH_A_UNIT = re.compile(r"(.*\d)\s*([^\W\d]{1,3}(?:/[^\W\d]{1,3})?[²³]?|°[CF]?|%)")
_ROW_KEYS = {names.key(name) for name in names.ROW_NAMES}
_TOO_MANY_FOR_CHANCE = 8
_LONG_ID = 10**14


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    name: str | None
    """None in a table without a header."""
    cells: list[str]
    """Those of the first rows, then some of the others."""

    def __str__(self) -> str:
        return self.name or f"column {self.index}"

    @cached_property
    def key(self) -> str | None:
        return None if self.name is None else names.key(self.name)

    @cached_property
    def given(self) -> list[str]:
        return [cell for cell in self.cells if not is_missing(cell)]

    @cached_property
    def values(self) -> list[float]:
        return [value for value in map(number, self.given) if value is not None]

    @property
    def is_blank(self) -> bool:
        return not any(self.cells)

    @property
    def is_sparse(self) -> bool:
        return 2 * len(self.given) < len(self.cells)

    @property
    def holds_numbers(self) -> bool:
        return bool(self.values) and 2 * len(self.values) >= len(self.given)

    @property
    def holds_whole_numbers(self) -> bool:
        return self.holds_numbers and all(isinstance(value, int) for value in self.values)

    @property
    def holds_images(self) -> bool:
        return 2 * sum(map(names.names_an_image, self.given)) >= max(len(self.given), 1)

    @cached_property
    def holds_yes_and_no(self) -> bool:
        return bool(self.given) and all(cell.lower() in _YES_AND_NO for cell in self.given)

    @cached_property
    def unit(self) -> str | None:
        """What follows each of its numbers. 5% may be 5 or 0.05, unless the name says which."""
        if self.holds_numbers:
            return None
        found = [_WITH_A_UNIT.fullmatch(cell) for cell in self.given]
        units = {match[2] if match and number(match[1]) is not None else None for match in found}
        is_percent = re.search("%|pct|percent", self.name or "", re.IGNORECASE)
        return units.pop() if len(units) == 1 and (is_percent or "%" not in units) else None

    @property
    def may_be_a_feature(self) -> bool:
        if self.holds_numbers:
            return not self.is_remarks
        return self.holds_yes_and_no or self.unit is not None

    def as_number(self, cell: str) -> str:
        """A cell without its unit, or a yes or no as a digit."""
        if self.holds_yes_and_no:
            return str(_YES_AND_NO.get(cell.lower(), cell))
        return cell.removesuffix(self.unit).rstrip() if self.unit else cell

    @property
    def distinct(self) -> int:
        return len(set(self.given))

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.given) >= _TOO_MANY_FOR_CHANCE

    @property
    def is_remarks(self) -> bool:
        has_words = 4 * len(self.values) <= 3 * len(self.given)
        return has_words and names.names_remarks(self.name or "")

    @property
    def numbers_the_rows(self) -> bool:
        """By its name. A `row` or a `no` with other values than an index has is a feature."""
        if self.key in ("id", "idx", "index", "unnamed0"):
            return self.holds_whole_numbers or not self.holds_numbers
        return self.key in _ROW_KEYS and self._has_id_values

    @property
    def counts(self) -> bool:
        first = self.values[:20]
        is_long = len(first) >= _TOO_MANY_FOR_CHANCE
        return is_long and all(b - a == 1 for a, b in pairwise(first)) and self._has_id_values

    @property
    def is_named_as_id(self) -> bool:
        return names.names_an_id(self.name or "") and self._has_id_values

    @property
    def refers_to_ids(self) -> bool:
        """As `patient_id` does, though a patient may come twice."""
        return self.holds_whole_numbers and names.words(self.name or "")[-1:] == ["id"]

    @property
    def is_id(self) -> bool:
        """By its name or by its values. It may still be what a model takes."""
        is_long = self._has_id_values and min(self.values, default=0) >= _LONG_ID
        is_index = self.index == 0 and self.counts
        return self.numbers_the_rows or self.is_named_as_id or is_index or is_long

    @property
    def _has_id_values(self) -> bool:
        # Tables that were joined count from 0 again.
        restarts = self.values[:3] in ([0, 1, 2], [1, 2, 3])
        is_distinct = self.distinct == len(self.given) or restarts
        return is_distinct and (self.holds_whole_numbers or not self.holds_numbers)
