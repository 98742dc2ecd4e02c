"""What a stage or a flow is handed as its first argument."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convpipe.errors import StageError
from convpipe.files import user_code
from convpipe.files.paths import files_in
from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.backends import Backend, Predict
from convpipe.sdk.metrics import Metric
from convpipe.sdk.stages import Role, Stage
from convpipe.system.devices import Machine, is_cuda

if TYPE_CHECKING:
    from convpipe.registry.plugins import Registry


@dataclass(kw_only=True)
class _Shared:
    seed: int
    device: str
    """One device, in lower case. A worker sees only its own GPU, and calls it `cuda:0`."""
    trust_code: bool
    """Whether code inside a model file may run."""
    result: dict[str, Any] = field(default_factory=dict)
    """JSON values for the run record."""
    _registry: Registry
    _progress: Callable[[int, int], None]
    _notes: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Record a decision or a rewrite, with its reason."""
        self._notes.append(str(text))

    def warn(self, text: str) -> None:
        """Record what the model's users must know. It is shown last, and kept in the evidence."""
        self._warnings.append(str(text))

    def progress(self, done: int, total: int) -> None:
        """Say how far the work has come."""
        self._progress(int(done), int(total))

    def metric(self, name: str) -> Metric:
        """A metric of any plugin. Take its name in an option called `metric` or `metrics`."""
        return self._registry.metric(name)


@dataclass(kw_only=True)
class Context(_Shared):
    """A stage's view of the run."""

    out: Path
    """An empty folder for the artifact's files."""
    _cache: Path
    _sees_one_gpu: bool = False
    _dependencies: list[Path] = field(default_factory=list)

    def depends_on(self, path: Path | str) -> None:
        """Name a file or folder that was read, though no option names it."""
        self._dependencies.append(Path(path).absolute())

    def keep(self, source: Path, name: str = "") -> Path:
        """Put a file, or a folder's content, at `out / name`. Never write to the result.

        Another artifact's files are shared by hard link. Any other file is copied.
        """
        target = self.out / (name or ("" if source.is_dir() else source.name))
        for file in files_in(source):
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            if not (file.is_relative_to(self._cache) and _link(file, copy)):
                shutil.copyfile(file, copy)
        return target

    def keep_code(self, code: Path) -> str:
        """Copy a PythonCode or PythonObject option into the artifact, with its local imports.

        Returns its reference within the artifact: a path, or an argument for `import_object`.
        """
        root, files, reference = user_code.portable(code)
        for file in files:
            self.keep(file, f"code/{os.path.relpath(file, root)}")
        return f"code/{reference}" if files else reference

    def backend(self, model: Model) -> Backend:
        """The backend that runs a model."""
        return self._registry.backend(type(model))

    def save(self, model: Model, native: Any, **options: Any) -> None:
        """Have a model's backend finish and write it, from its format's own object."""
        if (save := self.backend(model).save) is None:
            raise StageError(f"The {model.kind} backend saves no models. Write the files yourself.")
        save(model, native, **options)

    def __getstate__(self) -> dict[str, Any]:
        """A context can be pickled, so that a stage's own processes can open models."""
        return {**vars(self), "_progress": _unheard}

    def open(self, model: Model) -> Predict:
        """Load a model through its backend, whichever plugin supplies that."""
        return self._start(self._registry.backend(type(model)).open, model)

    def open_scores(self, model: Model) -> Predict | None:
        """Load the floats behind a model's discrete outputs, if its backend can."""
        opener = self._registry.backend(type(model)).open_scores
        return self._start(opener, model) if opener else None

    def _start(self, opener: Callable[..., Predict], model: Model) -> Predict:
        device = model.device or self.device
        if self._sees_one_gpu and is_cuda(device):
            device = self.device
        return opener(model, device=device, settings=dict(model.settings))


@dataclass(kw_only=True)
class FlowContext(_Shared):
    """A flow's view of the run."""

    devices: tuple[str, ...]
    """The run's devices, one for each replica. `device` is the first. To run a stage on another,
    pass it `dataclasses.replace(model, device=...)`."""
    _machine: Machine
    _submit: Callable[[Stage, dict[str, Any], float | None], Future[Artifact]]
    _made: dict[Path, tuple[Stage, dict[str, Any], Model]]
    _shares_calls: bool = False
    """Whether calls run side by side, and equal ones once."""
    _deadline: float | None = None

    def within(self, seconds: float) -> FlowContext:
        """The same context, whose calls time out once this many seconds have passed."""
        return replace(self, _deadline=time.monotonic() + seconds)

    def resolve_devices(self, names: str | Sequence[str]) -> tuple[str, ...]:
        """The devices that an option stands for, read as `--device` is."""
        return self._machine.resolve(names, self.warn)

    def submit(self, stage: Stage | str, /, **arguments: Any) -> Future[Any]:
        """Start a stage or flow. The future gives its artifact, or raises its ConvpipeError."""
        name = stage if isinstance(stage, str) else stage.name
        return self._submit(self._registry.stage(name), arguments, self._deadline)

    def history(self, model: Model) -> list[tuple[Stage, dict[str, Any], Model]]:
        """The calls of this run that led to a model, first to last: stage, arguments and result."""
        if (call := self._made.get(model.path)) is None:
            return []
        earlier = [m for m in call[1].values() if isinstance(m, Model) and m.path != model.path]
        return [*(self.history(earlier[0]) if earlier else []), call]

    def find(self, role: Role, model_type: type[Model]) -> list[Stage]:
        """The stages of any plugin that have this role for this type of model."""
        return self._registry.find(role, model_type)


def _unheard(done: int, total: int) -> None:
    pass


def _link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        return False
    return True
