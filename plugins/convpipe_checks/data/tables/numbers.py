"""Numbers, as spreadsheets and people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from convpipe import InputError

EXACT_IN_A_FLOAT = 2**53
YEARS = range(1800, 2200)

_TRUTHS = {"true": 1, "false": 0}
_MISSING = {"", "na", "n/a", "null", "none", "\\n", "?", "-", "\N{EN DASH}", "\N{EM DASH}", "."}
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NEGATIVE = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")
_CURRENCY = re.compile(r" ?[$€£¥₹₩] ?")


def number(text: str, grouping: str | None = None) -> float | None:
    """Whole numbers are ints, with every digit. `grouping` is the mark that parts thousands."""
    if grouping and grouping in text and _EITHER.fullmatch(bare := _bare(text)):
        text = bare.replace(grouping, "")
    try:
        value = float(text)
    except ValueError:
        return _spelt(text)
    if "_" in text:
        return None
    if not value.is_integer():
        return value
    return int(value) if abs(value) < EXACT_IN_A_FLOAT else int(Decimal(text))


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING or bool(_SHEET_ERROR.fullmatch(text))


def lost_digits(text: str) -> bool:
    """Whether a long whole number went through a float, as 1.23457E+17 did."""
    return "e" in text.lower() and EXACT_IN_A_FLOAT <= abs(number(text) or 0) < 2**64


def _spelt(text: str) -> float | None:
    """A decimal comma can reach a cell only where it does not part the cells."""
    if (truth := _TRUTHS.get(text.lower())) is not None:
        return truth
    bare = text if _PLAIN.fullmatch(text) else _bare(text)
    if not _PLAIN.fullmatch(bare):
        if not (grouped := _GROUPED.fullmatch(bare)):
            return None
        bare = bare.replace(grouped[1], "")
    return number(bare.replace(",", "."))


def _bare(text: str) -> str:
    """Without what a cell's format adds: a currency, an accountant's minus, Excel's ="..."."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = _CURRENCY.sub("", text).lstrip("'")
    if text.startswith('="') and text.endswith('"'):
        text = text[2:-1]
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


@dataclass
class Marks:
    """1,234 and 1.234 are each a thousand to some, so the other cells must show what they mean."""

    separator: str
    decimal: set[str] = field(default_factory=set)
    grouping: set[str] = field(default_factory=set)
    unsure: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def see(self, where: str, cells: Iterable[str]) -> None:
        cells = list(cells)
        joined = " ".join(cells)
        for mark in (mark for mark in ".," if mark not in self.decimal and mark in joined):
            for cell in (cell for cell in cells if mark in cell and number(cell) is not None):
                grouped = _GROUPED.fullmatch(bare := _bare(cell))
                if _EITHER.fullmatch(bare):
                    self.unsure[mark] += 1
                    self.examples.setdefault(mark, f"{where} holds '{cell}'")
                elif grouped and grouped[1] == mark:
                    self.grouping.add(mark)
                else:
                    self.decimal.add(mark)

    def thousands_mark(self) -> str | None:
        """A lone 1,234 among decimal points may be a slip. Several are a format."""
        for mark in sorted({".", ","} - self.decimal):
            if mark in self.grouping or (self.decimal and self.unsure[mark] > 1):
                return mark
        return None

    def demand_one_reading(self) -> None:
        usual = "," if self.separator == ";" and self.unsure[","] else "."
        known = {*(self.decimal or [usual]), self.thousands_mark()}
        for mark in self.examples.keys() - known:
            raise InputError(
                f"{self.examples[mark]}, where '{mark}' may group thousands or mark decimals. "
                "Say which mark is the decimal one: --decimal point, or --decimal comma."
            )
