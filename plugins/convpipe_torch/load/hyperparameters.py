"""A constructor's arguments: from a checkpoint, a YAML or JSON file, or a meta_tags.csv."""

import argparse
import csv
import inspect
import io
import re
from collections.abc import Callable, Container, ItemsView, Iterator, KeysView, Mapping
from pathlib import Path
from typing import Any

from convpipe import InputError, check_switches, read_settings, read_text, suggest

_IN_CHECKPOINT = ("hyper_parameters", "hparams", "module_arguments")
_NAMESPACES = ("args", "config", "cfg", "conf", "opt", "opts", "params", "hp", "hyperparams")
_Plain = int | float | str | None
_WORDS = {"true": True, "false": False, "none": None}
_NOT_ARGUMENTS = ("_instantiator", "_class_path")
"""What LightningCLI keeps among the hyperparameters for its own use."""


class Namespace(argparse.Namespace):
    """Constructors read their one argument by attribute or by key."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)

    def keys(self) -> KeysView[str]:
        return vars(self).keys()

    def items(self) -> ItemsView[str, Any]:
        return vars(self).items()


def in_checkpoint(checkpoint: Any) -> Any:
    keys = (key for key in _IN_CHECKPOINT if isinstance(checkpoint, Mapping) and key in checkpoint)
    found: Any = next((checkpoint[key] for key in keys), {})
    return vars(found) if isinstance(found, argparse.Namespace) else found


def beside(checkpoint: Path) -> list[Path]:
    """Where Lightning's loggers leave them."""
    folders = [checkpoint.parent, *checkpoint.parents[1:2]]
    folders = folders if checkpoint.parent.name == "checkpoints" else folders[:1]
    return [folder / name for folder in folders for name in ("hparams.yaml", "meta_tags.csv")]


def read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if path.suffix.lower() in (".csv", ".tsv") or re.match(r'"?key"?\s*[,;\t]', text, re.I):
        return _from_rows(path, text)
    if "!!python/" in text:
        return _from_tagged_yaml(path, text)
    return read_settings(path, unambiguous=True)


def arguments_for(
    factory: Callable[..., Any],
    saved: Mapping[str, Any],
    given: Mapping[str, Any],
    *,
    on_gpu: bool,
    notes: list[str],
    saved_as: str = "",
) -> dict[str, Any]:
    """The keywords to call it with. The user's values go over the checkpoint's.

    `saved_as` is Lightning's `hparams_name`: the argument that held all the values.
    """
    parameters = inspect.signature(factory).parameters.values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    check_switches(factory, given)
    values = {n: value for n, value in {**saved, **given}.items() if n not in _NOT_ARGUMENTS}
    if whole := saved_as if saved_as in named else _takes_a_namespace(named, values):
        if isinstance(inner := values.get(whole), argparse.Namespace | Mapping):
            del values[whole]
            values = {**(inner if isinstance(inner, Mapping) else vars(inner)), **values}
        others = {name: values[name] for name in named if name in values and name != whole}
        return {whole: Namespace(**{**values, "on_gpu": on_gpu}), **others}
    if "on_gpu" in values or "on_gpu" in named:
        values["on_gpu"] = on_gpu
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return values
    ignored = [name for name in values if name not in named]
    for name in (name for name in ignored if name in given):
        # A misspelt name would leave the default in place, and so give another model.
        if advice := suggest(name, named.keys() - given.keys(), only_close=True):
            raise InputError(f"The model has no argument '{name}'. {advice}")
        if place := next(_nested(given[name], name, named.keys() - values.keys()), None):
            raise InputError(
                f"The hyperparameters have '{place}' within a section, where the model would not "
                "get it. Put the model's arguments at the top level of the --hparams file."
            )
    if ignored:
        notes.append(f"Ignored {', '.join(ignored)}: the constructor has no such argument.")
    return {name: value for name, value in values.items() if name in named}


def _nested(section: Any, place: str, wanted: Container[str]) -> Iterator[str]:
    """The dotted place of each wanted name within a section of a training config."""
    for name, value in section.items() if isinstance(section, Mapping) else ():
        if name in wanted:
            yield f"{place}.{name}"
        yield from _nested(value, f"{place}.{name}", wanted)


def passed_over(
    factory: Callable[..., Any], checkpoint: Any, arguments: Container[str]
) -> Iterator[str]:
    """The arguments that keep their defaults, though a training script saved other values."""
    parameters = inspect.signature(factory).parameters
    for key in _NAMESPACES if isinstance(checkpoint, Mapping) else ():
        saved = checkpoint.get(key)
        saved = vars(saved) if isinstance(saved, argparse.Namespace) else saved
        for name, value in saved.items() if isinstance(saved, Mapping) else ():
            if name in parameters and name not in arguments:
                default = parameters[name].default
                if isinstance(default, _Plain) and isinstance(value, _Plain) and default != value:
                    yield f"{name} is {default!r}, but the checkpoint's '{key}' has {value!r}"


def _takes_a_namespace(named: Mapping[str, inspect.Parameter], values: Mapping[str, Any]) -> str:
    if "hparams" in named:
        return "hparams"
    required = [name for name, p in named.items() if p.default is p.empty]
    alone = len(required) == 1 and required[0] in _NAMESPACES and required[0] not in values
    return required[0] if alone and values else ""


def _from_rows(path: Path, text: str) -> dict[str, Any]:
    text = re.sub(r"\Asep=.\r?\n", "", text)
    text = re.sub(r"\r\n?", "\n", text)
    header = re.search(r'^"?(key|value)"? *([,;\t]) *"?(?!\1)(key|value)\b', text, re.I | re.M)
    delimiter = header[2] if header else next(iter(re.findall(r"[,;\t]", text)), ",")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    title_lines = text.count("\n", 0, header.end()) + 1 if header else 0
    values: dict[str, Any] = {}
    columns = 2
    for row in rows:
        cells = [cell.strip() for cell in row]
        if rows.line_num == title_lines:
            columns = max(index for index, cell in enumerate(cells, 1) if cell)
        if not any(cells) or rows.line_num <= title_lines:
            continue
        if header and header[1].lower() == "value":
            cells[:2] = reversed(cells[:2])
        where = f"{path}:{rows.line_num}"
        if len(cells) < 2 or not cells[0] or any(cells[columns:]):
            raise InputError(f"{where}: a row holds a key and a value. Put quotes around a comma.")
        if cells[0] in values:
            raise InputError(f"{where}: '{cells[0]}' is set twice. Remove one row.")
        values[cells[0]] = _typed(cells[1], decimal_comma=delimiter != ",")
    return values


def _typed(text: str, *, decimal_comma: bool) -> Any:
    number = text.replace(",", ".") if decimal_comma else text
    if re.fullmatch(r"[+-]?(0|[1-9]\d*)", number):
        return int(number)
    if re.fullmatch(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=e))(e[+-]?\d+)?|[+-]?inf", number, re.I):
        return float(number)
    return _WORDS.get(text.lower(), text)


def _from_tagged_yaml(path: Path, text: str) -> dict[str, Any]:
    """Lightning tags tuples, paths and namespaces. Nothing that a tag names is run."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    def construct(loader: Any, tag: str, node: Any) -> Any:
        if tag == "tuple":
            return tuple(loader.construct_sequence(node, deep=True))
        if tag.startswith("object/apply:pathlib."):
            return Path(*loader.construct_sequence(node, deep=True))
        if tag == "object:argparse.Namespace":
            return Namespace(**loader.construct_mapping(node, deep=True))
        line = node.start_mark.line + 1
        raise InputError(f"{path}:{line}: this is a Python object ({tag}). Write a plain value.")

    class Constructor(SafeConstructor):
        yaml_multi_constructors = {"tag:yaml.org,2002:python/": construct}  # noqa: RUF012

    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        values = yaml.load(text)
    except YAMLError as error:
        raise InputError(f"{path} cannot be read as YAML: {error}") from error
    if not isinstance(values, dict | Namespace):
        raise InputError(f"{path} must hold names with values.")
    return values if isinstance(values, dict) else vars(values)
