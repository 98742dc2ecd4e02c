"""The pipelines that `convert`, `inspect` and `compare` stand for."""

import contextlib
import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from convpipe.errors import InputError, suggest
from convpipe.parameters import swap
from convpipe.sources import expand_home, is_name

Document = dict[str, Any]

_PATHS = {
    "path",
    "weights",
    "model_class",
    "hparams",
    "example",
    "data",
    "custom_objects",
    "extensions",
}
_FOR_CONVERT = ("precision", "opset", "extensions")
_FOR_CHECK = ("example", "data", "tolerance")


def convert(
    model: Any, to: str | Sequence[str], options: Mapping[str, Any], *, validate: bool = True
) -> Document:
    listed = ",".join([to] if isinstance(to, str) else to).split(",")
    targets = list(dict.fromkeys(name.strip().lower() for name in listed if name.strip()))
    if not targets:
        raise InputError("Name a target, such as openvino or onnx.")
    given = _given(options)
    checking = _pick(given, _FOR_CHECK) if validate else {"validate": False}
    stages = {"source": _load(model, given, others=(*_FOR_CONVERT, *_FOR_CHECK))}
    for target in targets:
        settings = {"model": "source", "to": target, **_pick(given, _FOR_CONVERT), **checking}
        stages[target] = {"uses": "convert", "with": settings}
        if validate:
            pair = {"reference": "source", "candidate": target, **checking}
            stages[f"check_{target}"] = {"uses": "validate", "with": pair}
    unverified = {} if validate else {"allow_unverified": True}
    return {**_head(model), **unverified, "stages": stages, "publish": {"model": targets}}


def inspect(model: Any, options: Mapping[str, Any]) -> Document:
    source = _load(model, _given({**options, "incomplete": True}), others=_FOR_CHECK)
    facts = {"uses": "inspect", "with": {"model": "source"}}
    return {**_head(model), "stages": {"source": source, "facts": facts}}


def compare(reference: Any, candidate: Any, options: Mapping[str, Any]) -> Document:
    """The hints are the reference's: the candidate is what a converter made of them."""
    given, checking = _given(options), (*_FOR_CHECK, "rename")
    pair = {"reference": "reference", "candidate": "candidate", **_pick(given, checking)}
    stages = {
        "reference": _load(reference, given, others=checking),
        "candidate": _load(candidate, {}),
        "check": {"uses": "compare", "with": pair},
    }
    return {**_head(candidate), "stages": stages}


def load_arguments(model: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_load(model, _given(options))["with"])


def save(document: Document, file: Path, *, seed: int | None, flags: str) -> None:
    """Write a pipeline file. Paths below its folder are relative, so that they can move with it."""
    from ruamel.yaml import YAML

    folder = file.absolute().parent

    def text(path: Path) -> str:
        if path == file.absolute():
            raise InputError(f"{file} is a source of this run. Save the pipeline elsewhere.")
        shown = path.relative_to(folder) if path.is_relative_to(folder) else path
        return str(shown).replace("${", "$${")

    head = {key: document[key] for key in ("version", "name")}
    yaml, stream = YAML(), io.StringIO()
    yaml.representer.ignore_aliases = lambda *_: True
    yaml.width = 1000
    yaml.indent(sequence=4, offset=2)
    yaml.dump({**head, "seed": seed or 0, **swap(document, Path, text)}, stream)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        usage = f"# Run it with: convpipe run {file.name}{flags}".splitlines()[0]
        file.write_text(f"{usage}\n{stream.getvalue()}", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from error


def _head(model: Any) -> Document:
    name = re.sub(r"[^\w.-]+", "-", Path(os.path.abspath(model)).stem)  # noqa: PTH100
    return {"version": 1, "name": name or "model"}


def _load(model: Any, given: Mapping[str, Any], others: Sequence[str] = ()) -> Document:
    from convpipe.flows.loading import load

    for name in given.keys() - load.parameters.keys() - set(others):
        raise InputError(
            f"There is no option '{name}'. {suggest(name, [*load.parameters, *others])}"
        )
    hints = _pick(given, load.parameters)
    with contextlib.suppress(KeyError, TypeError):
        hints["example"] = hints["example"][0]
    path = model if isinstance(model, str) and is_name(model) else _path(model)
    return {"uses": "load", "with": {"path": path, **hints}}


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with absolute paths, and with text that stays as it is."""
    given = {}
    for name, value in options.items():
        if (
            value is None
            or value is False
            or (isinstance(value, list | tuple | dict) and not value)
        ):
            continue
        if name in _PATHS:
            given[name] = swap(value, (str, os.PathLike), _path)  # type: ignore[arg-type]
        else:
            given[name] = swap(value, str, lambda text: text.replace("${", "$${"))
    return given


def _pick(given: Mapping[str, Any], names: Any) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A path is needed, not {type(path).__name__}.")
    return expand_home(path).absolute()
