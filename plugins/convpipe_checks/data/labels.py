"""Labels that were written as text."""

import contextlib
from collections.abc import Collection

from convpipe import Context, InputError, Model, suggest
from convpipe_checks.data.companions import settings_in
from convpipe_checks.data.options import Options


class Labels:
    """`words` are the distinct labels that are not numbers."""

    def __init__(self, ctx: Context, words: Collection[str], model: Model, options: Options):
        self.classes = {name: index for index, name in enumerate(options.classes or [])}
        if words and not self.classes:
            own = _classes_of(model)
            if all(word.lower() in own for word in words):
                self.classes = {word: own[word.lower()] for word in words}
            else:
                self.classes = {word: index for index, word in enumerate(sorted(words))}
                shown = ", ".join(list(self.classes)[:8]) + ", ..." * (len(words) > 8)
                ctx.result["guessed_classes"] = len(words)
                ctx.note(f"Numbered the classes from 0: {shown}. --classes overrides this.")

    def value(self, text: str, where: str) -> float:
        if text in self.classes:
            return self.classes[text]
        if not text:
            raise InputError(f"{where} has no label. Mend the data.")
        if self.classes or (found := number(text)) is None:
            advice = "The others are numbers. Mend it, or list the classes with --classes."
            advice = suggest(text, self.classes) if self.classes else advice
            raise InputError(f"{where} has the label '{text}'. {advice}")
        return found


def number(text: str) -> float | None:
    """A decimal comma can reach a cell only where it does not part the cells."""
    text = text.replace("\N{MINUS SIGN}", "-")
    with contextlib.suppress(ValueError):
        return int(text) if "_" not in text else None
    with contextlib.suppress(ValueError):
        value = float(text.replace(",", "."))
        return int(value) if value.is_integer() else value
    return {"true": 1, "false": 0}.get(text.lower())


def _classes_of(model: Model) -> dict[str, int]:
    config = settings_in(model, "config.json")
    names = config.get("id2label") or dict(enumerate(config.get("label_names") or ()))  # timm's.
    return {name.lower(): int(index) for index, name in names.items()}
