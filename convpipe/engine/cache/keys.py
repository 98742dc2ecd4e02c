"""Cache keys: everything that can change a stage's result, and nothing else."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from convpipe.engine.cache import digests
from convpipe.engine.cache.reads import Reads, Surveyor
from convpipe.engine.cache.store import Outcome, Store
from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.errors import InputError
from convpipe.files.json_values import plain, read_json, write_json
from convpipe.files.paths import files_behind
from convpipe.registry.plugins import Plugin, Registry, core_code
from convpipe.sdk.artifacts import Artifact, Model, encode
from convpipe.sdk.parameters import Parameter, find, swap
from convpipe.sdk.stages import Stage, parameters_of, takes_metrics
from convpipe.system import libraries

_HIDDEN = re.compile(r"[/\\]\.\w")


@dataclass
class Key:
    value: str = ""
    origin: str = ""
    sources: dict[Path, str] = field(default_factory=dict)
    """The digest of each file that an option names."""
    dependencies: dict[Path, str] = field(default_factory=dict)
    """The same for the other files that the stage read."""
    places: list[str] = field(default_factory=list)
    """Where the options point. An equal file in another folder may have other neighbours."""
    suppliers: list[Plugin] = field(default_factory=list)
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
        self._surveyor = Surveyor(store.digests)
        core = self._of_code(core_code())
        self._engine = [core, sys.version_info[:2], libraries.version("numpy")]

    def of_call(self, stage: Stage, arguments: dict[str, Any], place: WorkerDevice) -> Key:
        key = Key(suppliers=self.registry.suppliers(stage, map(type, find(arguments, Model))))
        described = {
            name: self._describe(parameters_of(stage)[name], value, key)
            for name, value in arguments.items()
        }
        made = [one.returns for one in (stage, *map(self.registry.stage, stage.joins))]
        saved = [b.model_type for b in self.registry.backends_for(made) if b.save]
        backends = self.registry.backends_for([*map(type, find(arguments, Model)), *saved])
        runs_models = any(p.runs_any_model for p in parameters_of(stage).values())
        metrics = self.registry.metric_plugins() if takes_metrics(stage) else []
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
                [self._of_plugin(plugin) for plugin in metrics],
                asdict(self.settings),
                [place.device, place.gpu and place.gpu.name],
                plain(described),
            ]
        )
        return key

    def of_entry(self, key: Key) -> str:
        """The key, with today's state of all that the stage read the last time it ran."""
        for file in self._read_lists(key):
            with contextlib.suppress(OSError, ValueError, TypeError):
                return self.with_reads(key, Reads(**read_json(file)))
        return key.value

    def reads_of(self, key: Key, outcome: Outcome) -> Reads:
        """What a worker read that the key does not cover."""
        reads = replace(Reads(**outcome.reads), named=sorted(set(outcome.dependencies)))
        own = (plugin for plugin in key.suppliers if not plugin.is_built_in)
        code = (file for plugin in own for file in plugin.code())
        covered = {*map(str, (*key.sources, *code, *self.registry.local_files)), *key.places}
        reads.paths = {path: seen for path, seen in reads.paths.items() if path not in covered}
        return replace(reads, releases=self._surveyor.releases(reads))

    def with_reads(self, key: Key, reads: Reads) -> str:
        state = self._surveyor.state(reads)
        # Libraries keep their settings and tokens in hidden files, which are no sources.
        key.dependencies = {
            Path(file): digest
            for file, digest in state.files.items()
            if file not in reads.paths or not _HIDDEN.search(file)
        }
        return digests.of_value([key.value, state.files, state.rest]) if reads else key.value

    def remember(self, key: Key, reads: Reads) -> None:
        here, anywhere = self._read_lists(key)
        folders = {folder for searched in reads.modules.values() for folder in searched}
        folders -= {str(plugin.parent) for plugin in self.registry.local_files}
        if reads.named or reads.paths or reads.listings or folders:
            write_json(here, asdict(reads))
            return
        here.unlink(missing_ok=True)
        if reads:
            write_json(anywhere, asdict(reads))
        else:
            anywhere.unlink(missing_ok=True)

    def _read_lists(self, key: Key) -> list[Path]:
        """The list for a call whose files lie in these places, and that for any equal call."""
        anywhere = [key.value, *map(str, self.registry.local_files)]
        here = [*anywhere, str(Path.cwd()), key.places]
        return [self.store.dependencies / digests.of_value(name) for name in (here, anywhere)]

    def _describe(self, parameter: Parameter, value: Any, key: Key) -> Any:
        def content(path: Path) -> Any:
            named = {}
            key.places += [str(path), os.path.realpath(path)]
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
