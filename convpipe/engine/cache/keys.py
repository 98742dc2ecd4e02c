"""Cache keys: everything that can change a stage's result, and nothing else."""

import os
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from convpipe.engine.cache import digests
from convpipe.engine.cache.store import Store
from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.errors import InputError
from convpipe.files.json_values import plain, read_json, write_json
from convpipe.files.paths import files_behind, files_in
from convpipe.registry.plugins import Plugin, Registry, core_code
from convpipe.sdk.artifacts import Artifact, Model, encode
from convpipe.sdk.parameters import Parameter, find, swap
from convpipe.sdk.stages import Stage, parameters_of
from convpipe.system import libraries


@dataclass
class Key:
    value: str = ""
    origin: str = ""
    sources: dict[Path, str] = field(default_factory=dict)
    """The digest of each file that an option names."""
    dependencies: dict[Path, str] = field(default_factory=dict)
    """The same for the files that the stage named with `depends_on`."""
    stamps: dict[Path, list[int]] = field(default_factory=dict)

    def check_sources(self) -> None:
        """Refuse a result that may have been made from other bytes than the key says."""
        for file, before in self.stamps.items():
            unchanged = file.is_file() and (
                digests.stamp(file) == before or digests.of_file(file) == self.sources[file]
            )
            if not unchanged:
                raise InputError(f"{file} changed during the run. Run again once it is complete.")


class Keys:
    def __init__(
        self, registry: Registry, store: Store, settings: Settings, cpus: list[tuple[str, str]]
    ) -> None:
        self.registry, self.store, self.settings = registry, store, settings
        self.cpus = cpus
        self.origins: dict[Path, str] = {}
        """The origin of each artifact of this run, by its folder."""
        self._code: dict[Plugin, str] = {}
        core = self._of_code(core_code())
        self._engine = [core, sys.version_info[:2], libraries.version("numpy")]

    def of_call(self, stage: Stage, arguments: dict[str, Any], place: WorkerDevice) -> Key:
        key = Key()
        described = {
            name: self._describe(parameters_of(stage)[name], value, key)
            for name, value in arguments.items()
        }
        saved = [b.model_type for b in self.registry.backends_for([stage.returns]) if b.save]
        backends = self.registry.backends_for([*map(type, find(arguments, Model)), *saved])
        runs_models = any(p.runs_any_model for p in parameters_of(stage).values())
        takes_metrics = bool({"metric", "metrics"} & parameters_of(stage).keys())
        places = [*(artifact.path for artifact in find(arguments, Artifact)), *key.sources]
        origins = {self.origins.get(folder) for p in places for folder in (p, *p.parents)} - {None}
        key.origin = digests.of_value(
            [self._of_supplier(stage.name, stage.imports), sorted(map(str, origins))]
        )
        key.value = digests.of_value(
            [
                self._engine,
                stage.name,
                key.origin,
                [self._of_supplier(b.model_type, b.imports) for b in backends],
                self.cpus if stage.hardware or runs_models else None,
                # A stage that takes a metric's name runs that metric's code.
                [self._of_plugin(p) for p in self.registry.metric_plugins() if takes_metrics],
                asdict(self.settings),
                [place.device, place.gpu and place.gpu.name],
                plain(described),
            ]
        )
        return key

    def of_entry(self, key: Key) -> str:
        """The key, with today's content of the files that the stage read the last time it ran."""
        try:
            paths = [Path(path) for path in read_json(self._dependency_list(key))]
        except (OSError, ValueError, TypeError):
            return key.value
        files = [file for path in paths for file in files_in(path) if file.is_file()]
        key.dependencies = {file: self.store.digests.of_file(file) for file in files}
        return digests.of_value(plain([key.value, paths, key.dependencies]))

    def remember_dependencies(self, key: Key, paths: list[str]) -> None:
        if paths:
            write_json(self._dependency_list(key), sorted(set(paths)))
        else:
            self._dependency_list(key).unlink(missing_ok=True)

    def _dependency_list(self, key: Key) -> Path:
        # An equal file in another folder may have other neighbours, so the places count here.
        places = [Path.cwd(), *key.sources, *self.registry.local_files]
        return self.store.dependencies / digests.of_value([key.value, list(map(str, places))])

    def _describe(self, parameter: Parameter, value: Any, key: Key) -> Any:
        def content(path: Path) -> Any:
            named = {}
            for file in files_behind(path, parameter.companions):
                try:
                    key.stamps[file] = digests.stamp(file)
                    key.sources[file] = self.store.digests.of_file(file)
                except OSError as error:
                    raise InputError(f"{file} cannot be read: {error.strerror}.") from error
                start = path if path.is_dir() else path.parent
                named[os.path.relpath(file, start)] = key.sources[file]
            return {"name": "" if path.is_dir() else path.name, "files": named}

        return swap(swap(parameter.dump(value), Path, content), Artifact, encode)

    def _of_supplier(self, supplied: str | type[Model], imports: Iterable[str]) -> Any:
        versions = [libraries.version(name) for name in imports]
        return [self._of_plugin(self.registry.owners[supplied]), versions]

    def _of_plugin(self, plugin: Plugin) -> list[str]:
        if plugin not in self._code:
            self._code[plugin] = self._of_code(plugin.code())
        return [plugin.version, self._code[plugin]]

    def _of_code(self, files: list[Path]) -> str:
        return digests.of_value([(file.name, self.store.digests.of_file(file)) for file in files])
