"""What a stage or a flow is handed as its first argument. The engine implements these."""

import contextlib
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from convpipe.errors import StageError, UnsupportedError
from convpipe.files import kept_code, user_code
from convpipe.sdk.artifacts import Model
from convpipe.sdk.backends import Backend, Predict, RuntimeDefaults
from convpipe.sdk.hooks import Source
from convpipe.sdk.metrics import Metric
from convpipe.sdk.stages import Role, Stage

_WAYS_OUT = (
    "Try another target with --to, leave that part out (--input and --output cut a graph), or "
    "replace it with a plugin's rewrite."
)


def _with_places(operation: str, places: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(places))
    more = f", and {len(distinct) - 1} more" if len(distinct) > 1 else ""
    return f"{operation} (in {distinct[0]}{more})" if distinct else operation


@dataclass(kw_only=True)
class _Shared(ABC):
    seed: int
    device: str
    """One device, in lower case. A worker sees only its own GPU, and calls it `cuda:0`."""
    trust_code: bool
    """Whether code inside a model file may run."""
    result: dict[str, Any] = field(default_factory=dict)
    """JSON values for the run record."""

    @abstractmethod
    def note(self, text: str) -> None:
        """Record a decision or a rewrite, with its reason."""

    @abstractmethod
    def warn(self, text: str) -> None:
        """Record what the model's users must know. It is shown last, and kept in the evidence."""

    @abstractmethod
    def progress(self, done: int, total: int) -> None:
        """Say how far the work has come."""

    @abstractmethod
    def as_run(self, model: Model) -> Model:
        """The model with the settings and the precision that its device forces on it."""

    @abstractmethod
    def metric(self, name: str) -> Metric:
        """A metric of any plugin. Take its name in an option called `metric` or `metrics`."""


@dataclass(kw_only=True)
class Context(_Shared):
    """A stage's view of the run. It can be pickled, for the stage's own processes."""

    out: Path
    """An empty folder for the artifact's files."""

    @abstractmethod
    def depends_on(self, path: Path | str) -> None:
        """Name a file or folder that was read, though no option names it."""

    @abstractmethod
    def keep(self, source: Path, name: str = "") -> Path:
        """Put a file, or a folder's content, at `out / name`. Never write to the result.

        Another artifact's files are shared by hard link. Any other file is copied.
        """

    def keep_code(self, code: Path) -> str:
        """Copy a PythonCode or PythonObject option into the artifact, with its local imports.

        Returns its reference within the artifact: a path, or an argument for `import_object`.
        While the original is unchanged, that is what runs, so it finds the files beside it.
        """
        root, files, reference = user_code.portable(code)
        for file in files:
            self.keep(file, f"{kept_code.FOLDER}/{os.path.relpath(file, root)}")
            self.depends_on(file)  # The artifact holds its place, which the key does not.
        if not files:
            return reference
        kept_code.remember_home(self.out, root, files)
        return f"{kept_code.FOLDER}/{reference}"

    @abstractmethod
    def backend(self, model: Model) -> Backend:
        """The backend that runs a model."""

    @abstractmethod
    def open(self, model: Model) -> Predict:
        """Load a model through its backend, whichever plugin supplies that."""

    @abstractmethod
    def open_scores(self, model: Model) -> Predict | None:
        """Load the floats behind a model's discrete outputs, if its backend can."""

    @abstractmethod
    def open_logits(self, model: Model) -> Predict | None:
        """Load what feeds a model's final sigmoids and softmaxes, if its backend can."""

    @abstractmethod
    def runtime_defaults(self, model: Model) -> RuntimeDefaults | None:
        """What a model's runtime would choose on this device, if that differs from its settings."""

    def processor_features(self, model: Model) -> Collection[str]:
        """The `processor_needs` that a model's runtime meets on this device."""
        features = self.backend(model).features
        return features(model, model.device or self.device) if features else ()

    def unmet_needs(self, model: Model) -> list[str]:
        """Those of a model's `processor_needs` that its runtime is known not to meet here."""
        if not (model.processor_needs and self.backend(model).features):
            return []
        met = self.processor_features(model)
        return [feature for feature in model.processor_needs if feature not in met]

    def save(self, model: Model, native: Any, **options: Any) -> None:
        """Have a model's backend finish and write it, from its format's own object."""
        if (save := self.backend(model).save) is None:
            raise StageError(f"The {model.kind} backend saves no models. Write the files yourself.")
        save(model, native, **options)

    def refusal(
        self, model: Model, converter: str, operations: Collection[str], cause: str = ""
    ) -> UnsupportedError:
        """The error to raise for operations that a converter cannot take.

        It says where in the model they are, and what to do next. `cause` is the converter's own
        reason, where it knows the operation but not this use of it.
        """
        kinds = sorted(operations)
        places: Mapping[str, Sequence[str]] = {}
        cuts: Sequence[str] = ()
        with contextlib.suppress(Exception):  # The refusal stands, with or without the places.
            if kinds and (locate := self.backend(model).locate):
                places = locate(model, kinds)
            if kinds and (find_cuts := self.backend(model).cuts):
                cuts = find_cuts(model, kinds)
        named = ", ".join(_with_places(kind, places.get(kind, ())) for kind in kinds)
        what = f"these operations: {named}" if kinds else "the model"
        lines = [f"{converter} cannot convert {what}.", *([f"It says: {cause}"] if cause else [])]
        if not kinds:
            lines = [" ".join(lines)]
        advice = _WAYS_OUT
        if cuts:
            flags = " ".join(f"--input {shlex.quote(cut)}" for cut in cuts)
            advice = f"Do that step outside the model, and feed its result with {flags}"
        return UnsupportedError("\n".join([*lines, advice]))


@dataclass(kw_only=True)
class FlowContext(_Shared):
    """A flow's view of the run."""

    devices: tuple[str, ...]
    """The run's devices, one for each replica. `device` is the first. To run a stage on another,
    pass it `dataclasses.replace(model, device=...)`."""

    @abstractmethod
    def submit(self, stage: Stage | str, /, **arguments: Any) -> Future[Any]:
        """Start a stage or flow. The future gives its artifact, or raises its ConvpipeError."""

    @abstractmethod
    def prefetch(self, stage: Stage | str, /, **arguments: Any) -> None:
        """Start a call that will be submitted later, if the run can work on it meanwhile."""

    @abstractmethod
    def within(self, seconds: float) -> "FlowContext":
        """The same context, whose calls time out once this many seconds have passed."""

    @abstractmethod
    def stage(self, name: str) -> Stage:
        """The stage or flow of this name, from any plugin."""

    @abstractmethod
    def find(self, role: Role, model_type: type[Model]) -> list[Stage]:
        """The stages of any plugin that have this role for this type of model."""

    @abstractmethod
    def routes(
        self, model_type: type[Model], to: str, options: Collection[str] = ()
    ) -> list[tuple[Stage, ...]]:
        """The chains of converters to a target, best first. Each one's last takes `options`."""

    @abstractmethod
    def detect(self, path: Path) -> Source:
        """Recognise a model by its content. Raises InputError if no plugin does."""

    @abstractmethod
    def history(self, model: Model) -> list[tuple[Stage, dict[str, Any], Model]]:
        """The calls of this run that led to a model, first to last: stage, arguments and result."""

    @abstractmethod
    def resolve_devices(self, names: str | Sequence[str]) -> tuple[str, ...]:
        """The devices that an option stands for, read as `--device` is."""
