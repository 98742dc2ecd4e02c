"""Run stages in the calling process."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe.engine.cache import digests
from convpipe.engine.contexts import History, RunningFlow, RunningStage
from convpipe.engine.workers import job
from convpipe.errors import ConvpipeError, StageError, summarise
from convpipe.files.json_values import plain
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.backends import Backend, Predict
from convpipe.sdk.stages import Stage, bind
from convpipe.system.devices import Machine, parse


class Workbench:
    """Runs stages and flows in this process, with no cache, so that a debugger can follow.

    Artifacts are written below `folder`. `plugins` are local plugin files to load beside the
    installed plugins, and `backends` are added to theirs.
    """

    def __init__(
        self,
        folder: Path,
        *,
        plugins: Iterable[Path] = (),
        backends: Iterable[Backend] = (),
        seed: int = 0,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        self.notes: list[str] = []
        """The notes of every call so far."""
        self.warnings: list[str] = []
        self.result: dict[str, Any] = {}
        """The `ctx.result` of the last call."""
        self._folder = Path(folder).absolute()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._registry = Registry()
        self._made: History = {}
        for file in plugins:
            self._registry.add_file(Path(file).absolute())
        self._registry.backends |= {backend.model_type: backend for backend in backends}
        self._devices, self._machine = tuple(parse(device)), Machine()
        self._shared: dict[str, Any] = {
            "seed": seed,
            "device": self._devices[0],
            "trust_code": trust_code,
            "registry": self._registry,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def run(self, stage: Stage | str, /, **arguments: Any) -> Any:
        """Check the arguments as a pipeline would, call the stage, and return its artifact."""
        stage = self.stage(stage)
        arguments = bind(stage, arguments)
        ctx: RunningStage | RunningFlow
        if stage.is_flow:
            ctx = RunningFlow(
                **self._shared,
                devices=self._devices,
                machine=self._machine,
                start=self._submit,
                made=self._made,
            )
            artifact = job.check_returned(stage, stage.function(ctx, **arguments))
        else:
            ctx = self._context()
            artifact = job.settle(stage, arguments, stage.function(ctx, **arguments), ctx)
            artifact = replace(artifact, digest=digests.of_value(digests.of_folder(ctx.out)))
            self._made[artifact.path] = (stage, arguments, artifact)
        self.result = plain(ctx.result)
        return artifact

    def stage(self, stage: Stage | str) -> Stage:
        """The stage of that name."""
        return self._registry.stage(stage) if isinstance(stage, str) else stage

    def open(self, model: Model) -> Predict:
        """Load a model through its backend."""
        return self._context().open(model)

    def _context(self) -> RunningStage:
        out = Path(tempfile.mkdtemp(prefix="stage-", dir=self._folder), "out")
        out.mkdir()
        # No folder counts as the cache, so a test can alter one artifact and leave the others.
        return RunningStage(**self._shared, out=out, cache=out)

    def _submit(
        self, stage: Stage, arguments: dict[str, Any], deadline: float | None
    ) -> Future[Artifact]:
        future: Future[Artifact] = Future()
        try:
            future.set_result(self.run(stage, **arguments))
        except ConvpipeError as error:
            future.set_exception(error)
        except Exception as error:
            failure = StageError(summarise(error))
            failure.__cause__ = error
            future.set_exception(failure)
        return future
