"""The pipelines that commands such as `convert` stand for."""

import contextlib
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from convpipe.commands.baking import Baking
from convpipe.commands.options import FOR_CHECK, FOR_CONVERT, FOR_DATA, PATHS
from convpipe.commands.packages import Packages
from convpipe.errors import InputError, suggest
from convpipe.files.paths import expand_home, is_name
from convpipe.flows.load import load
from convpipe.sdk.parameters import swap

Document = dict[str, Any]
_FOR_PAIRS = ("rename", "any_order")


def convert(
    model: Any, to: str | Sequence[str], options: Mapping[str, Any], *, validate: bool = True
) -> Document:
    listed = ",".join([to] if isinstance(to, str) else to).split(",")
    targets = list(dict.fromkeys(name.strip().lower() for name in listed if name.strip()))
    if not targets:
        raise InputError("Name a target, such as openvino or onnx.")
    given, models = _given(options), model if isinstance(model, list | tuple) else [model]
    if not models:
        raise InputError("Name a model.")
    packages = Packages.taken_from(given)
    baking = Baking.taken_from(given)
    stages = {"source": _load(models[0], given, others=(*FOR_CONVERT, *FOR_CHECK, *FOR_DATA))}
    head = _head(models[0])
    if models[1:]:
        head |= {"name": "models", "matrix": {"model": list(map(_model_path, models))}}
        stages["source"]["with"]["path"] = "${model}"
    checking = _checking(stages, "source", given) if validate else {"validate": False}
    for target in targets:
        settings = {"model": "source", "to": target, **_pick(given, FOR_CONVERT), **checking}
        stages[target] = {"uses": "convert", "with": settings}
        if validate:
            pair = {"reference": "source", "candidate": target, **checking}
            stages[f"check_{target}"] = {"uses": "validate", "with": pair}
    unverified = {} if validate else {"allow_unverified": True}
    document = {**head, **unverified, "stages": stages, "publish": {"model": targets}}
    document = baking.add_to(document, reference="source", validate=validate)
    checks = [f"check_{node}" for node in document["publish"]["model"]] if validate else []
    checking = baking.for_later_checks(checking)
    return packages.add_to(document, source="source", to=targets, checks=checks, checking=checking)


def inspect(model: Any, options: Mapping[str, Any]) -> Document:
    source = _load(model, _given({**options, "incomplete": True}), others=FOR_CHECK)
    facts = {"uses": "inspect", "with": {"model": "source"}}
    return {**_head(model), "stages": {"source": source, "facts": facts}}


def compare(reference: Any, candidate: Any, options: Mapping[str, Any]) -> Document:
    """The hints are the reference's: the candidate is what a converter made of them."""
    given = _given(options)
    stages = {
        "reference": _load(reference, given, others=(*FOR_CHECK, *FOR_DATA, *_FOR_PAIRS)),
        "candidate": _load(candidate, {}),
    }
    checking = _checking(stages, "reference", given) | _pick(given, _FOR_PAIRS)
    pair = {"reference": "reference", "candidate": "candidate", **checking}
    return {**_head(candidate), "stages": {**stages, "check": {"uses": "compare", "with": pair}}}


def verify(paths: Sequence[Any]) -> Document:
    stage = {"uses": "verify", "with": {"paths": list(map(_path, paths))}}
    return {"version": 1, "name": "verify", "stages": {"verify": stage}}


def job(
    name: str, models: Sequence[Any], options: Mapping[str, Any], own: Mapping[str, Any]
) -> Document:
    """`evaluate`, `bench` or `optimize`. `own` are the job's options, and `options` the hints."""
    given, settings = _given(options), _given(own)
    if "data" not in given and name != "bench":
        raise InputError(f"{name} needs samples. Name them with --data.")
    packages = Packages.taken_from(given if name == "optimize" else {})
    baking = Baking.taken_from(given)
    nodes = [f"model{index or ''}" for index in range(len(models))]
    stages = {}
    for node, model in zip(nodes, models, strict=True):
        alike = _form(model) == _form(models[0])
        stages[node] = _load(
            model, given if alike else _pick(given, ["task"]), others=("data", *FOR_DATA)
        )
    few = {"limit": 32, "labels": False} if name == "bench" else {}
    settings |= _dataset(stages, "model", given, **few)
    if name == "optimize":
        same = _pick(settings, ["dataset", "max_drop", "score"])
        check = {"models": ["model", name], "names": ["source", "optimized"], "held_out": True}
        metrics = {"metrics": settings["metric"]} if "metric" in settings else {}
        stages[name] = {"uses": name, "with": {"model": "model", **settings}}
        stages["check"] = {"uses": "evaluate", "with": {**check, **same, **metrics}}
        document = {**_head(models[0]), "stages": stages, "publish": {"model": name}}
        document = baking.add_to(document, reference=name)
        checks = ["check", f"check_baked_{name}"] if baking.is_wanted else ["check"]
        to, checking = settings.get("to", []), baking.for_later_checks(_pick(settings, ["dataset"]))
        return packages.add_to(document, source="model", to=to, checks=checks, checking=checking)
    if name == "bench" and "example" in stages["model"]["with"]:
        settings["example"] = stages["model"]["with"]["example"]
    if name == "evaluate":
        settings["store_calls"] = False  # It publishes nothing.
    short = [Path(model).name or str(model) for model in models]
    titles = short if len(set(short)) == len(short) else list(map(str, models))
    stages[name] = {
        "uses": name,
        "with": {"models": nodes, **_given({"names": titles}), **settings},
    }
    return {**_head(models[0]), "stages": stages}


def load_arguments(model: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_load(model, _given(options))["with"])


def save(document: Document, file: Path, *, seed: int | None, flags: str) -> None:
    """Write a pipeline file. Paths below its folder are relative, so that they can move with it."""
    from ruamel.yaml import YAML

    folder = file.absolute().parent

    def text(path: Path) -> str:
        if path.resolve() == file.resolve():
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


def _checking(stages: Document, model: str, given: Mapping[str, Any]) -> Document:
    """The options of a check. Data that needs no settings is read by the check itself."""
    if not _pick(given, FOR_DATA):
        return _pick(given, FOR_CHECK)
    samples = _dataset(stages, model, given, limit=64, labels=False)
    return _pick(given, [name for name in FOR_CHECK if name != "data"]) | samples


def _dataset(stages: Document, model: str, given: Mapping[str, Any], **defaults: Any) -> Document:
    """Add a stage that reads the data, and give the option that names it."""
    settings = _pick(given, FOR_DATA)
    if "data" not in given:
        for name in settings:
            raise InputError(f"'{name}' says how to read data. Name the data with --data.")
        return {}
    arguments = {"path": given["data"], "model": model, **defaults, **settings}
    stages["data"] = {"uses": "dataset", "with": arguments}
    return {"dataset": "data"}


def _form(model: Any) -> str | None:
    return "name" if is_name(model) else None if Path(model).is_dir() else Path(model).suffix


def _head(model: Any) -> Document:
    name = re.sub(r"[^\w.-]+", "-", Path(os.path.abspath(model)).stem)  # noqa: PTH100
    return {"version": 1, "name": name or "model"}


def _load(model: Any, given: Mapping[str, Any], others: Iterable[str] = ()) -> Document:
    for name in given.keys() - {*load.options, *others}:
        raise InputError(f"There is no option '{name}'. {suggest(name, [*load.options, *others])}")
    hints = _pick(given, load.options)
    with contextlib.suppress(KeyError, TypeError):
        hints["example"] = hints["example"][0]
    return {"uses": "load", "with": {"path": _model_path(model), **hints}}


def _model_path(model: Any) -> Path | str:
    return model if isinstance(model, str) and is_name(model) else _path(model)


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with absolute paths, and with text that stays as it is."""
    given = {}
    for name, value in options.items():
        if (
            value is None
            or (value is False and name != "header")
            or (isinstance(value, list | tuple | dict) and not value)
        ):
            continue
        if name in PATHS:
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
