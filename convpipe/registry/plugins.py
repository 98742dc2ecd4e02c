"""The plugins of one run, and the stages and backends that they supply."""

import importlib.metadata
import importlib.resources
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from convpipe.errors import InputError, suggest, summarise
from convpipe.files.paths import files_in
from convpipe.files.user_code import import_file, with_local_imports
from convpipe.registry import audit
from convpipe.sdk import hooks
from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.backends import Backend
from convpipe.sdk.live_adapters import LiveAdapter
from convpipe.sdk.metrics import Metric
from convpipe.sdk.stages import Stage, subject_types, takes_metrics


@dataclass(eq=False)
class Plugin:
    name: str
    version: str
    module: ModuleType | None = None
    file: Path | None = None
    """Set for a local plugin, which a pipeline names."""
    project: str = ""
    """The name of the package that pip installed."""
    enabled: bool = True
    faults: list[str] = field(default_factory=list)

    @property
    def is_built_in(self) -> bool:
        return self.project == "convpipe"

    def code(self) -> list[Path]:
        """The files that decide what this plugin does."""
        return with_local_imports(self.file) if self.file else files_in(self.package())

    def package(self) -> Path:
        """The folder, or the one file, of an installed plugin."""
        assert self.module
        parts = (getattr(self.module, "__module__", None) or self.module.__name__).split(".")
        packages = (sys.modules[".".join(parts[:end])] for end in range(1, len(parts) + 1))
        # A namespace package has no file, and is shared with other projects.
        file = next(
            Path(p.__file__) for p in packages if getattr(p, "__file__", None) and p.__file__
        )
        return file.parent if file.stem == "__init__" else file


def core_code() -> list[Path]:
    """Every file of the core, wherever in it this module lies."""
    return files_in(core_folder())


def core_folder() -> Path:
    return Path(str(importlib.resources.files("convpipe")))


class Registry:
    """Loads every installed plugin. One that is broken is set aside with its faults."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("convpipe")
        self.manager.add_hookspecs(hooks)
        self.plugins: list[Plugin] = []
        self.stages: dict[str, Stage] = {}
        self.backends: dict[type[Model], Backend] = {}
        self.owners: dict[str | type[Model], Plugin] = {}
        self._kinds: dict[str, tuple[type[Artifact], Plugin]] = {}
        self._contested: dict[str, list[Plugin]] = {}
        off = set(re.split(r"[\s,]+", os.environ.get("CONVPIPE_DISABLE_PLUGINS", "")))
        points = importlib.metadata.entry_points(group="convpipe")
        # Built-in plugins go first, so that another one cannot take their names.
        for point in sorted(points, key=lambda p: (_project(p) != "convpipe", p.name)):
            version = point.dist.version if point.dist else ""
            plugin = Plugin(point.name, version, project=_project(point))
            self.plugins.append(plugin)
            plugin.enabled = not off & {plugin.name, plugin.project}
            try:
                plugin.module = point.load() if plugin.enabled else None
            except (Exception, SystemExit) as error:
                plugin.faults.append(f"it failed to import. {summarise(error, lines=1)}")
            if plugin.module:
                self._register(plugin)

    @property
    def local_files(self) -> list[Path]:
        return [plugin.file for plugin in self.plugins if plugin.file]

    def add_file(self, path: Path) -> None:
        """Load a local plugin. The pipeline asked for it, so any fault is an error."""
        if path in self.local_files:
            return
        ours = _modules_beside(path)
        for other in self.local_files:
            theirs = _modules_beside(other)
            for name in (
                name for name in ours.keys() & theirs.keys() if ours[name] != theirs[name]
            ):
                raise InputError(
                    f"{path} and {other} each import a {name} of their own. Rename one."
                )
        plugin = Plugin(path.name, "local", import_file(path), path)
        self._register(plugin)
        if plugin.faults:
            raise InputError("\n".join(f"{path.name}: {fault}" for fault in plugin.faults))
        self.plugins.append(plugin)

    def add_flow(self, flow: Stage) -> None:
        """Add one of the core's flows that exists for this run alone."""
        self.stages[flow.name], self.owners[flow.name] = flow, self.owners[self.stage("load").name]

    def stage(self, name: str) -> Stage:
        if rivals := self._contested.get(name):
            raise InputError(
                f"the plugins {' and '.join(repr(plugin.name) for plugin in rivals)} each have "
                f"'{name}'. Switch one off with CONVPIPE_DISABLE_PLUGINS={rivals[-1].name}"
            )
        if name not in self.stages:
            advice = suggest(name, (stage.name for stage in self.listed())) + self.faults()
            raise InputError(f"there is no stage '{name}'. {advice}")
        return self.stages[name]

    def listed(self) -> list[Stage]:
        """The stages that users are shown, by name."""
        return [stage for _, stage in sorted(self.stages.items()) if not stage.internal]

    def backend(self, model_type: type[Model]) -> Backend:
        if backends := self.backends_for([model_type]):
            return backends[0]
        raise InputError(
            f"No backend runs {model_type.kind} models. Install a plugin that has one."
            + self.faults()
        )

    def metric(self, name: str) -> Metric:
        """A plugin's hook is asked only now, so that it may import NumPy."""
        found = [m for p in self.plugins for m in self._supplied(p, "convpipe_metrics", Metric)]
        known = {metric.name: metric for metric in reversed(found)}
        if name in known:
            return known[name]  # type: ignore[no-any-return]
        parts = re.fullmatch(r"([^:]+):(.+)|(\D+?)[-_]?(\d+)", name)
        stem, option = filter(None, parts.groups()) if parts else ("", "")
        if stem in known and known[stem].with_option:
            return known[stem].with_option(option)  # type: ignore[no-any-return]
        raise InputError(f"There is no metric '{name}'. {suggest(name, known)}{self.faults()}")

    def metric_plugins(self) -> list[Plugin]:
        modules = [impl.plugin for impl in self.manager.hook.convpipe_metrics.get_hookimpls()]
        return [plugin for plugin in self.plugins if plugin.module in modules]

    def suppliers(self, stage: Stage, model_types: Iterable[type]) -> list[Plugin]:
        """The plugins whose code a call of this stage may run."""
        saving = (backend for backend in self.backends_for([stage.returns]) if backend.save)
        backends = [*self.backends_for(model_types), *saving]
        metrics = self.metric_plugins() if takes_metrics(stage) else []
        return [self.owners[stage.name], *(self.owners[b.model_type] for b in backends), *metrics]

    def __reduce__(self) -> Any:
        return _with_files, (self.local_files,)

    def backends_for(self, kinds: Iterable[type]) -> list[Backend]:
        """The backend of each of these artifact types that has one, or whose base has one."""
        bases = (next((b for b in kind.__mro__ if b in self.backends), None) for kind in kinds)
        return [self.backends[base] for base in bases if base]

    def find(self, role: str, model_type: type[Artifact]) -> list[Stage]:
        return [
            s
            for s in self.stages.values()
            if s.role == role and issubclass(model_type, subject_types(s))
        ]

    def adapt(self, model: object) -> LiveAdapter:
        adapter: LiveAdapter | None = self.manager.hook.convpipe_adapt(model=model)
        if adapter is None:
            raise InputError(
                f"A {type(model).__name__} is no live model that convpipe knows. Pass a Keras "
                "model, a callable tf.Module or a torch.nn.Module. For a file, give its path to "
                f"convpipe.convert or convpipe.load.{self.faults()}"
            )
        return adapter

    def faults(self) -> str:
        """Lines to add to an error that a broken plugin may have caused."""
        off = [f"The plugin '{p.name}' is switched off." for p in self.plugins if not p.enabled]
        return "".join(f"\n{line}" for line in (*self.warnings(), *off))

    def warnings(self) -> list[str]:
        return [
            f"The plugin '{p.name}' has a fault: {fault}"
            for p in self.plugins
            for fault in p.faults
        ]

    def _register(self, plugin: Plugin) -> None:
        try:
            self.manager.register(plugin.module, f"{plugin.name}#{id(plugin)}")
        except (pluggy.PluginValidationError, ValueError) as error:
            plugin.faults.append(" ".join(str(error).replace(f"#{id(plugin)}", "").split()))
            self.manager.unregister(name=f"{plugin.name}#{id(plugin)}")
            return
        callers = self.manager.get_hookcallers(plugin.module) or []
        plugin.faults += audit.faults_in_hooks(plugin.module, (caller.name for caller in callers))
        for stage in self._supplied(plugin, "convpipe_stages", Stage):
            if fault := audit.fault_in_stage(stage, thorough=plugin.project != "convpipe"):
                plugin.faults.append(f"stage '{stage.name}' is declared wrongly: {fault}")
            elif self._claim_kind(plugin, stage.returns) and self._claim(plugin, stage.name):
                self.stages[stage.name] = stage
        for backend in self._supplied(plugin, "convpipe_backends", Backend):
            kind = backend.model_type
            if not isinstance(kind, type) or not issubclass(kind, Model):
                plugin.faults.append(
                    f"a backend's model_type must be a Model subclass, not {kind!r}."
                )
            elif self._claim_kind(plugin, kind) and self._claim(plugin, kind):
                self.backends[kind] = backend

    def _supplied(self, plugin: Plugin, hook: str, kind: type) -> Sequence[Any]:
        """What one plugin's hook returns. Each is asked alone, so that a fault has an owner."""
        caller = getattr(self.manager.hook, hook)
        ours = [impl for impl in caller.get_hookimpls() if impl.plugin is plugin.module]
        try:
            returned = [impl.function() for impl in ours]
            if None in returned:
                raise TypeError("it returned nothing. End it with `return [...]`.")
            items = [item for group in returned for item in group]
        except (Exception, SystemExit) as error:
            plugin.faults.append(f"{hook} failed. {summarise(error)}")
            return []
        for item in items:
            if not isinstance(item, kind):
                name = getattr(item, "__name__", repr(item))
                plugin.faults.append(f"{hook} returned {name}, which is not a {kind.__name__}.")
        return [item for item in items if isinstance(item, kind)]

    def _claim(self, plugin: Plugin, key: str | type[Model]) -> bool:
        if (owner := self.owners.get(key)) is None:
            self.owners[key] = plugin
            return True
        what = f"the stage name '{key}'" if isinstance(key, str) else f"the {key.kind} backend"
        plugin.faults.append(f"{what} is taken by the plugin '{owner.name}'.")
        if isinstance(key, str) and owner is not plugin and owner.project != "convpipe":
            self._contested.setdefault(key, [owner]).append(plugin)  # Neither has the better right.
        return False

    def _claim_kind(self, plugin: Plugin, kind: type[Artifact]) -> bool:
        """`--to` names a type of model by its kind, so no two may share one."""
        first, owner = self._kinds.setdefault(kind.kind, (kind, plugin))
        if first is not kind and issubclass(kind, Model):
            plugin.faults.append(
                f"the model kind '{kind.kind}' is taken by the plugin '{owner.name}'."
            )
            return False
        return True


def _with_files(files: list[Path]) -> Registry:
    registry = Registry()
    for file in files:
        registry.add_file(file)
    return registry


def _modules_beside(plugin: Path) -> dict[str, Path]:
    files = (file for file in with_local_imports(plugin) if file != plugin)
    return {os.path.relpath(file, plugin.parent): file for file in files}


def _project(point: importlib.metadata.EntryPoint) -> str:
    return point.dist.name if point.dist else point.name
