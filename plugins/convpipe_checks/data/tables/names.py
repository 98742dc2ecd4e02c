"""What the names of columns and files say."""

import re
import unicodedata

LABEL_NAMES = ("label", "labels", "target", "class", "y")
OTHER_LABEL_NAMES = (
    *("ground_truth", "truth", "y_true", "true_label", "true_class", "actual", "outcome"),
    *("label_id", "class_id", "class_label", "class_name", "klasse", "classe", "clase"),
    *("etiqueta", "etiquette", "ziel", "класс", "метка", "标签", "类别", "ラベル"),
)
"""These count where none of the usual ones is there."""
FILE_NAMES = ("file", "filename", "file_name", "path", "image")
TEXT_NAMES = ("text", "sentence", "sentence1", "sentence2", "review", "premise", "hypothesis")
ROW_NAMES = ("id", "idx", "index", "rowid", "row", "rownames", "no", "nr", "#", "unnamed: 0")
"""These number the rows."""
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".ppm", ".pgm"),
)

_ID_WORDS = {"id", "idx", "no", "nr", "key", "uuid", "unnamed", "serial"}
_ID_ENDINGS = (
    *("number", "nummer", "numero", "编号", "番号", "номер"),
    *("userid", "customerid", "patientid", "sampleid", "recordid"),  # But not `acid` or `paid`.
)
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
_REMARK_WORDS = {
    *("remark", "remarks", "note", "notes", "comment", "comments", "bemerkung", "bemerkungen"),
    *("kommentar", "remarque", "remarques", "commentaire", "observaciones", "备注", "備考"),
}
_TOTAL_CAPTION = re.compile(
    r"(grand|sub)?(totals?|totale|sum|summe|gesamt|mean|average|avg|overall|moyenne|promedio"
    r"|durchschnitt|mittelwert|итого|合计|总计|合計|平均)"
)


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
    if parts[1:2] == ["of"]:  # No. of rooms
        return False
    return bool(_ID_WORDS.intersection(parts[:1] + parts[-1:])) or key(name).endswith(_ID_ENDINGS)


def are_alike(one: str, other: str) -> bool:
    """As `debt` and `debt_usd` are, or `age` and `Ages`."""
    fewer, more = sorted(({w.removesuffix("s") for w in words(n)} for n in (one, other)), key=len)
    return bool(fewer) and fewer <= more and (fewer == more or not "".join(fewer).isdecimal())


def names_a_total(cell: str) -> bool:
    return bool(_TOTAL_CAPTION.fullmatch(key(cell)))


def names_a_time(name: str) -> bool:
    return any(word.removesuffix("s") in _TIME_WORDS for word in words(name))


def names_remarks(name: str) -> bool:
    return bool(_REMARK_WORDS.intersection(words(name)))


def names_an_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)
