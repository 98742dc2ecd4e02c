"""Recognise a model's file or folder, by asking the plugins."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from convpipe.errors import ConvpipeError, InputError, summarise
from convpipe.files.companions import beside_a_config
from convpipe.files.evidence_file import Evidence
from convpipe.files.paths import check_file, describe_file, is_name, require
from convpipe.registry.plugins import Registry
from convpipe.sdk.hooks import Source


def detect(registry: Registry, path: Path) -> Source:
    """The first of its notes says what the path is."""
    source = _source_at(registry, path)
    shown = path if is_name(path) else path.name or path
    return replace(source, notes=[f"{shown} is {source.format}.", *source.notes])


def _source_at(registry: Registry, path: Path) -> Source:
    if path.is_file():
        check_file(path)
    if source := _ask_plugins(registry, path):
        return source
    if is_name(path):
        raise InputError(f"{path} is no file, and no plugin knows such names.{registry.faults()}")
    require(path)
    if path.is_file():
        raise InputError(
            f"{path} is no model that convpipe knows: it is {describe_file(path)}. "
            f"Check the file, or install a plugin for its format.{registry.faults()}"
        )
    entries = sorted(path.iterdir())
    published = {entry: known for entry in entries if (known := Evidence.of(entry))}
    companions = {file for known in published.values() for file in known.companions.values()}
    companions.update(beside_a_config(path).values())
    files = [file for file in entries if file.is_file() and file.stat().st_size]
    found = _models_among(registry, (file for file in files if file not in companions))
    found = found or _models_among(registry, filter(Path.is_dir, published))
    if len(found) == 1:
        file, source = found.popitem()[1]
        return replace(source, notes=[f"Took {file.name}, the one model in it.", *source.notes])
    if not found:
        raise InputError(f"{path} holds no model that convpipe knows.{registry.faults()}")
    listed = "".join(f"\n  {file}" for file, _ in list(found.values())[:10])
    raise InputError(f"{path} holds several models. Name one of them:{listed}")


def _models_among(registry: Registry, paths: Iterable[Path]) -> dict[str, tuple[Path, Source]]:
    found: dict[str, tuple[Path, Source]] = {}
    for path in paths:
        if source := _ask_plugins(registry, path):
            # Two files of one model give the same arguments.
            found.setdefault(repr((source.stage, source.arguments)), (path, source))
    return found


def _ask_plugins(registry: Registry, path: Path) -> Source | None:
    """Each detector is asked alone, so that one that breaks hides no other."""
    for impl in reversed(registry.manager.hook.convpipe_detect.get_hookimpls()):
        try:
            found = impl.function(*[path][: len(impl.argnames)])
            if found is not None and not isinstance(found, Source):
                raise TypeError(f"it returned {type(found).__name__}, not a Source")
        except ConvpipeError:
            raise
        except Exception as error:
            plugin = next(plugin for plugin in registry.plugins if plugin.module is impl.plugin)
            plugin.faults.append(f"convpipe_detect failed. {summarise(error)}")
            continue
        if found:
            return found
    return None
