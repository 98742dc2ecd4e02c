"""YAML as people save it, read into values that remember their line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from convpipe.errors import InputError
from convpipe.files.paths import check_file
from convpipe.files.readers import read_text

MAX_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_STAGES = 10_000
MAX_EXPANDED = 8 * MAX_BYTES
"""How large aliases and parameters may make a file. Each value counts 8 more than its text."""

Place = tuple[int, int]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_FLOAT = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Item:
    """A scalar, a list of items or a dict of items."""

    value: Any
    place: Place | None = None
    text: str | None = None
    """A scalar as it was typed, for where text is wanted: 1.10 is not 1.1."""
    keys: dict[str, Place | None] = field(default_factory=dict)
    base: Path | None = None
    """The folder that it is relative to as a path, if not the file's."""
    size: int = 8
    depth: int = 0
    quoted: bool = False

    def scalars(self) -> Iterator["Item"]:
        if isinstance(self.value, dict | list):
            for item in self.value.values() if isinstance(self.value, dict) else self.value:
                yield from item.scalars()
        else:
            yield self

    def plain(self, *, as_text: bool = False) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain(as_text=as_text) for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain(as_text=as_text) for item in self.value]
        typed = self.value is None or self.text is None or not as_text
        return self.value if typed else self.text


@dataclass
class Mistakes:
    """Everything that is wrong with one file."""

    file: str | None
    found: list[tuple[Place | None, str]] = field(default_factory=list)

    def add(self, place: Place | None, message: str) -> None:
        self.found.append((place, message))

    def error(self) -> InputError:
        ordered = sorted(dict.fromkeys(self.found), key=lambda mistake: mistake[0] or (0, 0))
        return InputError("\n".join(self._line(*mistake) for mistake in ordered))

    def fatal(self, place: Place | None, message: str) -> InputError:
        self.add(place, message)
        return self.error()

    def _line(self, place: Place | None, message: str) -> str:
        if self.file is None:
            return message[0].upper() + message[1:] if message.startswith("there ") else message
        return ":".join([self.file, *map(str, place or ())]) + f": {message}"


def read(path: Path, mistakes: Mistakes) -> Item:
    check_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise mistakes.fatal(None, "this is over the limit of 1 MiB. Is it a pipeline file?")
    return parse(read_text(path), mistakes)


def parse(text: str, mistakes: Mistakes) -> Item:
    try:
        # The pure parser is the one that follows YAML 1.2, where [logits:0] is a list of names.
        return _Builder(YAML(typ="safe", pure=True).parse(text), mistakes).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = f"this is not valid YAML: {error.problem}. {_advice(text, mark.line)}"
        raise mistakes.fatal((mark.line + 1, mark.column + 1), problem) from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise mistakes.fatal(None, f"this is not YAML: {str(error).splitlines()[0]}.") from None


def from_python(value: Any) -> Item:
    if isinstance(value, Mapping):
        items = {str(key): from_python(item) for key, item in value.items()}
        return Item(items, keys=dict.fromkeys(items))
    if isinstance(value, list | tuple):
        return Item([from_python(item) for item in value])
    if isinstance(value, Path):
        value = str(value).replace("${", "$${")
    return Item(value, text=str(value))


def scalar(text: str) -> Any:
    """The value of an unquoted scalar, by YAML 1.2's core schema."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[-+]?\d{1,100}", text):
        return int(text)
    if re.fullmatch(r"0x[\da-fA-F]{1,100}|0o[0-7]{1,100}", text):
        return int(text, 0)
    if re.fullmatch(r"[-+]?\.inf|\.nan", text.lower()):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text


def _advice(text: str, number: int) -> str:
    line = "".join(text.splitlines()[number : number + 1])
    if "\t" in line:
        return "Use spaces, not tabs."
    if "\xa0" in line:
        return "The line has a no-break space. Type a plain one."
    if "\\" in line and '"' in line:
        return "Put a path with backslashes in single quotes."
    if re.search(r"[\[{].*(\$\{|\w\[)", line):
        return "Within [ ] or { }, put quotes around a value that holds ${...} or a shape."
    return "Check the indentation and the quotes here and on the line above."


class _Builder:
    """Builds items from the parser's events, so that each limit stops it early."""

    def __init__(self, stream: Iterator[Any], mistakes: Mistakes) -> None:
        self.stream = stream
        self.mistakes = mistakes
        self.anchors: dict[str, Item] = {}

    def document(self) -> Item:
        root = Item(None, (1, 1))
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                item = self.item(event, ())
                if root.value is None:
                    root = item
                elif item.value is not None:
                    raise self.mistakes.fatal(item.place, "a second document starts. Remove it.")
        return root

    def item(self, event: Any, trail: tuple[str, ...]) -> Item:
        place = (event.start_mark.line + 1, event.start_mark.column + 1)
        tag = str(getattr(event, "tag", None) or "").replace("tag:yaml.org,2002:", "!!")
        if tag not in ("", "!", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"):
            self.mistakes.add(place, f"the tag {tag} has no meaning here. Remove it.")
        if len(trail) > MAX_DEPTH:
            item = Item(None)
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.mistakes.fatal(place, f"no anchor &{event.anchor} ends before here.")
            item = self.anchors[event.anchor]
        elif isinstance(event, events.ScalarEvent):
            is_text = tag == "!!str" or (event.style and not tag)
            value = event.value if is_text else scalar(event.value)
            item = Item(value, place, event.value, size=8 + len(event.value), quoted=bool(is_text))
        elif isinstance(event, events.SequenceStartEvent):
            item = _holding(Item([self.item(e, (*trail, "")) for e in self.children()], place))
        else:
            item = self.mapping(place, trail)
        if len(trail) + item.depth > MAX_DEPTH:
            raise self.mistakes.fatal(place, f"nesting is over the limit of {MAX_DEPTH} levels.")
        if item.size > MAX_EXPANDED:
            raise self.mistakes.fatal(place, "aliases expand this beyond the limit of 8 MiB.")
        if event.anchor:
            self.anchors[event.anchor] = item
        return item

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def mapping(self, place: Place, trail: tuple[str, ...]) -> Item:
        own, merged = Item({}, place), Item({}, place)
        for event in self.children():
            key = self.item(event, (*trail, ""))
            if key.text is None:
                raise self.mistakes.fatal(key.place, "a key must be a name. Quote this value.")
            value = self.item(next(self.stream), (*trail, key.text))
            if key.text == "<<":
                self.merge(value, merged)
            elif first := own.keys.get(key.text):
                twice = f"'{key.text}' is already set on line {first[0]}. Remove or rename one."
                self.mistakes.add(key.place, twice)
            else:
                own.value[key.text], own.keys[key.text] = value, key.place
            if trail == ("stages",) and len(own.keys) > MAX_STAGES:
                limit = f"there are more than {MAX_STAGES:,} stages. Split the pipeline."
                raise self.mistakes.fatal(key.place, limit)
        return _holding(Item(merged.value | own.value, place, keys=merged.keys | own.keys))

    def merge(self, value: Item, into: Item) -> None:
        for source in reversed(value.value if isinstance(value.value, list) else [value]):
            if not isinstance(source.value, dict):
                raise self.mistakes.fatal(source.place, "<< takes the alias of a mapping.")
            into.value.update(source.value)
            into.keys.update(source.keys)


def _holding(item: Item) -> Item:
    parts = item.value.values() if isinstance(item.value, dict) else item.value
    size = 8 + sum(part.size for part in parts) + sum(map(len, item.keys))
    return replace(item, size=size, depth=1 + max((part.depth for part in parts), default=0))
