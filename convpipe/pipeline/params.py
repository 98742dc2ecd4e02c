"""`${name}` in a pipeline file, and `--set`."""

import contextlib
import copy
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe.errors import InputError, suggest
from convpipe.files.yaml_document import MAX_EXPANDED, Item, Mistakes, from_python, parse, scalar

_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")


class Unresolved(Exception):
    """A value refers to something that is already reported as a mistake."""


class StagePath(str):
    """Text that began with `${stages.NAME}`: the rest is a path within that stage's artifact."""

    stage: str


class Params:
    def __init__(
        self,
        declared: Item,
        overrides: Mapping[str, Any],
        mistakes: Mistakes,
        axes: Collection[str] = (),
    ) -> None:
        """`axes` are the names of the matrix, whose values come later."""
        self.used: set[str] = set()
        self.mistakes = mistakes
        self.budget = MAX_EXPANDED
        self.values: dict[str, Item | None] = {}
        for name in overrides.keys() - {*declared.value, *axes}:
            advice = suggest(name, [*declared.value, *axes])
            mistakes.add(declared.place, f"--set names no parameter '{name}'. {advice}")
        for name, item in declared.value.items():
            self.values[name] = None
            if name in overrides:
                self.values[name] = from_outside(overrides[name])
                continue
            try:
                self.values[name] = self.fill(item)
            except Unresolved:
                continue

    def including(self, values: Mapping[str, Item]) -> "Params":
        """The same, with the values of one cell of a matrix."""
        wider = copy.copy(self)
        wider.values = {**self.values, **values}
        return wider

    def fill(self, item: Item) -> Item:
        """The item with every reference replaced. Raises Unresolved after noting all mistakes."""
        if isinstance(item.value, dict):
            filled = self._each(list(item.value.values()))
            return _sized(item, dict(zip(item.value, filled, strict=True)), filled)
        if isinstance(item.value, list):
            filled = self._each(item.value)
            return _sized(item, filled, filled)
        if not isinstance(item.value, str) or "${" not in item.value:
            return item
        if (whole := _REFERENCE.fullmatch(item.value)) and _names_param(whole):
            return replace(self._value(whole[2], item), place=item.place)
        return self._splice(item)

    def _each(self, items: list[Item]) -> list[Item]:
        filled = []
        for item in items:
            try:
                filled.append(self.fill(item))
            except Unresolved:
                continue
        if len(filled) < len(items):
            raise Unresolved
        return filled

    def _splice(self, item: Item) -> Item:
        base, stage = item.base, None

        def text_for(match: re.Match[str]) -> str:
            nonlocal base, stage
            if match[1]:
                return match[0][1:]
            if _names_param(match):
                value = self._value(match[2], item)
                if value.text is None:
                    raise self._wrong(
                        item, f"{match[0]} is a list or mapping: it must stand alone."
                    )
                text, origin = value.text, getattr(value.value, "stage", None)
                base = value.base if match.start() == 0 else base
            else:
                text, origin = "", match[2].strip().removeprefix("stages.")
            if origin is not None and match.start() > 0:
                raise self._wrong(item, f"{match[0]} must stand at the start of a path.")
            stage = origin or stage
            return text

        text = _REFERENCE.sub(text_for, item.value)
        if stage is not None:
            text = StagePath(text)
            text.stage = stage
        return replace(item, value=text, text=text, base=base, size=8 + len(text))

    def _value(self, name: str, user: Item) -> Item:
        name = name.strip()
        owner, _, key = name.rpartition(".")
        if name not in self.values and owner.partition(".")[0] in self.values:
            parts = self._value(owner, user).value
            if not isinstance(parts, dict) or key not in parts:
                advice = suggest(key, parts if isinstance(parts, dict) else [])
                raise self._wrong(user, f"a value of '{owner}' has no '{key}'. {advice}")
            return parts[key]  # type: ignore[no-any-return]
        if name not in self.values:
            advice = suggest(name, self.values) if self.values else "Declare it under 'params'."
            raise self._wrong(user, f"there is no parameter '{name}'. {advice}")
        self.used.add(name)
        if (value := self.values[name]) is None:
            raise Unresolved
        if value.value is None and user.value != f"${{{name}}}":
            raise self._wrong(user, f"the parameter '{name}' has no value. Pass --set {name}=...")
        self.budget -= value.size
        if self.budget < 0 or value.depth > 50:
            raise self.mistakes.fatal(user.place, "parameters expand this beyond the limits.")
        return value

    def _wrong(self, item: Item, message: str) -> Unresolved:
        self.mistakes.add(item.place, message)
        return Unresolved()


def _names_param(match: re.Match[str]) -> bool:
    return not match[1] and not match[2].strip().startswith("stages.")


def _sized(item: Item, value: Any, parts: list[Item]) -> Item:
    depth = 1 + max((part.depth for part in parts), default=0)
    return replace(item, value=value, size=8 + sum(part.size for part in parts), depth=depth)


def typed(text: str) -> Item:
    """A value from the command line: a YAML scalar, list or mapping, or else text."""
    if text.startswith(("[", "{")):
        with contextlib.suppress(InputError):  # Then it is text, such as the folder "[old] models".
            return parse(text, Mistakes(None))
    return Item(text if text in ("", "~") else scalar(text), text=text)


def from_outside(value: Any) -> Item:
    """A value from `--set` or from Python. As a path, it is relative to the working directory."""
    if isinstance(value, Path):
        return _based(Item(str(value), text=str(value)))
    return _based(typed(value) if isinstance(value, str) else from_python(value))


def _based(item: Item) -> Item:
    value = item.value
    if isinstance(value, dict):
        value = {key: _based(part) for key, part in value.items()}
    elif isinstance(value, list):
        value = [_based(part) for part in value]
    return replace(item, value=value, place=None, base=Path.cwd())
