"""The engine's side of `Context` and `FlowContext`."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

from convpipe.files.paths import files_in
from convpipe.registry import detection, routes
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.backends import Backend, Predict, RuntimeDefaults, need_in_words
from convpipe.sdk.context import Context, FlowContext
from convpipe.sdk.hooks import Source
from convpipe.sdk.metrics import Metric
from convpipe.sdk.stages import Role, Stage
from convpipe.system.devices import Machine, is_cuda

History: TypeAlias = dict[Path, tuple[Stage, dict[str, Any], Any]]
"""The stage, the arguments and the result of each call so far, by the result's folder."""


@dataclass(kw_only=True)
class _Reporting:
    registry: Registry
    device: str
    on_progress: Callable[[int, int], None] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(str(text))

    def warn(self, text: str) -> None:
        self.warnings.append(str(text))

    def progress(self, done: int, total: int) -> None:
        if self.on_progress:
            self.on_progress(int(done), int(total))

    def as_run(self, model: Model) -> Model:
        backends = self.registry.backends_for([type(model)])
        return backends[0].as_run(model, self.device) if backends else model

    def metric(self, name: str) -> Metric:
        return self.registry.metric(name)


@dataclass(kw_only=True)
class RunningStage(_Reporting, Context):
    cache: Path
    sees_one_gpu: bool = False
    dependencies: list[Path] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "on_progress": None}

    def depends_on(self, path: Path | str) -> None:
        self.dependencies.append(Path(path).absolute())

    def keep(self, source: Path, name: str = "") -> Path:
        target = self.out / (name or ("" if source.is_dir() else source.name))
        for file in files_in(source):
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            if not (file.is_relative_to(self.cache) and _link(file, copy)):
                shutil.copyfile(file, copy)
        return target

    def backend(self, model: Model) -> Backend:
        return self.registry.backend(type(model))

    def open(self, model: Model) -> Predict:
        return self._start(self.backend(model).open, model)

    def open_scores(self, model: Model) -> Predict | None:
        opener = self.backend(model).open_scores
        return self._start(opener, model) if opener else None

    def open_logits(self, model: Model) -> Predict | None:
        opener = self.backend(model).open_logits
        return self._start(opener, model) if opener else None

    def runtime_defaults(self, model: Model) -> RuntimeDefaults | None:
        if not (backend := self.backend(model)).defaults:
            return None
        model = self.as_run(model)
        return backend.defaults(
            model, device=self._device_for(model), settings=backend.settings_for(model)
        )

    def _start(self, opener: Callable[..., Predict], model: Model) -> Predict:
        for feature in self.unmet_needs(model):
            # Through the logger, it also reaches whoever calls `convpipe.load`.
            logging.getLogger("convpipe").warning("%s This one lacks it.", need_in_words(feature))
        settings = self.backend(model).settings_for(model)
        return opener(model, device=self._device_for(model), settings=settings)

    def _device_for(self, model: Model) -> str:
        device = model.device or self.device
        return self.device if self.sees_one_gpu and is_cuda(device) else device


@dataclass(kw_only=True)
class RunningFlow(_Reporting, FlowContext):
    machine: Machine
    start: Callable[[Stage, dict[str, Any], float | None], Future[Artifact]]
    made: History
    shares_calls: bool = False
    """Whether calls run side by side, and equal ones once."""
    deadline: float | None = None

    def submit(self, stage: Stage | str, /, **arguments: Any) -> Future[Any]:
        name = stage if isinstance(stage, str) else stage.name
        return self.start(self.stage(name), arguments, self.deadline)

    def prefetch(self, stage: Stage | str, /, **arguments: Any) -> None:
        if self.shares_calls:
            self.submit(stage, **arguments)

    def within(self, seconds: float) -> Self:
        return replace(self, deadline=time.monotonic() + seconds)

    def stage(self, name: str) -> Stage:
        return self.registry.stage(name)

    def find(self, role: Role, model_type: type[Model]) -> list[Stage]:
        return self.registry.find(role, model_type)

    def routes(
        self, model_type: type[Model], to: str, options: Collection[str] = ()
    ) -> list[tuple[Stage, ...]]:
        return routes.between(self.registry, model_type, routes.target(self.registry, to), options)

    def detect(self, path: Path) -> Source:
        return detection.detect(self.registry, path)

    def history(self, model: Model) -> list[tuple[Stage, dict[str, Any], Model]]:
        if (call := self.made.get(model.path)) is None:
            return []
        earlier = [m for m in call[1].values() if isinstance(m, Model) and m.path != model.path]
        return [*(self.history(earlier[0]) if earlier else []), call]

    def resolve_devices(self, names: str | Sequence[str]) -> tuple[str, ...]:
        return self.machine.resolve(names, self.warn)


def _link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        return False
    return True
