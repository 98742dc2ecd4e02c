"""What the names of columns and files say."""

import re
import unicodedata

LABEL_NAMES = ("label", "labels", "target", "class", "y")
FILE_NAMES = ("file", "filename", "file_name", "path", "image")
TEXT_NAMES = ("text", "sentence", "sentence1", "sentence2", "review", "premise", "hypothesis")
ROW_NAMES = ("id", "idx", "index", "rowid", "row", "rownames", "no", "nr", "#", "unnamed: 0")
"""These number the rows."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".ppm", ".pgm"),
)

_ID_WORDS = {"id", "idx", "no", "nr", "key", "uuid", "unnamed", "serial"}
_TIME_WORDS = {
    "time",
    "step",
    "epoch",
    "period",
    "second",
    "minute",
    "hour",
    "day",
    "week",
    "month",
    "year",
    "age",
}
_REMARK_WORDS = {"remark", "remarks", "note", "notes", "comment", "comments"}


def key(name: str) -> str:
    """The same for `Net Income`, `net-income` and `netIncome`."""
    return "".join(words(name)) or name


def words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def without_unit(name: str) -> str:
    """`Age` of `Age (years)`."""
    return re.sub(r"(?<=.)[(\[].*[)\]]$", "", unicodedata.normalize("NFKC", name))


def names_an_id(name: str) -> bool:
    parts = words(name)
    return bool(_ID_WORDS.intersection(parts[:1] + parts[-1:]))


def names_a_time(name: str) -> bool:
    return any(word.removesuffix("s") in _TIME_WORDS for word in words(name))


def names_remarks(name: str) -> bool:
    return bool(_REMARK_WORDS.intersection(words(name)))


def names_an_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)
