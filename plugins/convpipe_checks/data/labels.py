"""Labels that were written as text."""

import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from convpipe import Context, InputError, Model, suggest
from convpipe_checks.arrays import Array
from convpipe_checks.data.companions import settings_in
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.numbers import lost_digits, number


class Labels:
    """`words` are the distinct labels that are not numbers, with the commonest first.

    `a` and `A` are two classes, unless the model's `count` of classes or their names say otherwise.
    """

    def __init__(
        self,
        ctx: Context,
        words: Collection[str],
        model: Model,
        options: Options,
        count: int | None = None,
    ) -> None:
        self.classes = {name: index for index, name in enumerate(options.classes or [])}
        if words and not self.classes:
            own = classes_of(model)
            if all(word.lower() in own for word in words):
                self.classes = {word: own[word.lower()] for word in words}
            else:
                usual = {folded(word): word for word in reversed(list(words))}
                names = sorted(usual.values() if len(usual) == count else words)
                self.classes = {word: index for index, word in enumerate(names)}
                shown = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
                ctx.result["guessed_classes"] = len(names)
                ctx.note(f"Numbered the classes from 0: {shown}. --classes overrides this.")

    def value(self, text: str, where: str, grouping: str | None = None) -> float:
        if text in self.classes:
            return self.classes[text]
        if (
            len(alike := {n for name, n in self.classes.items() if folded(name) == folded(text)})
            == 1
        ):
            return alike.pop()
        if not text:
            raise InputError(f"{where} has no label. Mend it, or leave it out with --lines.")
        if self.classes or (found := number(text, grouping)) is None:
            advice = "The others are numbers. Mend it, or list the classes with --classes."
            advice = suggest(text, self.classes) if self.classes else advice
            raise InputError(f"{where} has the label '{text}'. {advice}")
        if lost_digits(text):
            raise InputError(
                f"{where} has the label '{text}', which has lost its last digits. "
                "Export that column as text."
            )
        return found


def folded(word: str) -> str:
    """The same for each way to type a class's name."""
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".")


def exact_array(values: Sequence[float]) -> Array:
    """NumPy would make floats of whole numbers on both sides of 2**63, and so round them."""
    if all(isinstance(value, int) for value in values):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(values) and max(values) <= np.iinfo(dtype).max:
                return np.array(values, dtype)
    return np.array(values, np.float64)


def classes_of(model: Model) -> dict[str, int]:
    config = settings_in(model, "config.json")
    names = config.get("id2label") or dict(enumerate(config.get("label_names") or ()))  # timm's.
    return {name.lower(): int(index) for index, name in names.items()}
