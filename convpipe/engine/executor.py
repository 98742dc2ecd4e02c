"""Get the outcome of a stage call: from this run, from the cache, or from a worker."""

import contextlib
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from convpipe.engine.cache import digests
from convpipe.engine.cache.keys import Key, Keys
from convpipe.engine.cache.store import Outcome, Store
from convpipe.engine.placement import Placement, WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.engine.workers import job, slots
from convpipe.engine.workers.pool import Job, Pool, TimedOut
from convpipe.errors import MAKE_ROOM, InputError, StageError, UnsupportedError
from convpipe.files.json_values import read_json
from convpipe.files.paths import files_in
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Model
from convpipe.sdk.parameters import find
from convpipe.sdk.stages import CHANGING_ROLES, Stage, parameters_of, takes_metrics
from convpipe.system import libraries

_LITTLE_ROOM = 4 << 20
_SECONDS_TO_END = 3
_KILLED = "Its worker was killed (SIGKILL), most likely for lack of memory. Free some, or add more."


@dataclass(frozen=True, kw_only=True)
class StageCall:
    id: str
    stage: Stage
    arguments: dict[str, Any]
    parent: str | None = None
    timeout: float | None = None
    deadline: float | None = None
    """When the time of the flow that made this call runs out, on the monotonic clock."""
    retries: int = 0

    @property
    def opened(self) -> list[Model]:
        """The models that the stage runs through their backends."""
        parameters = parameters_of(self.stage)
        return find([v for n, v in self.arguments.items() if parameters[n].runs_any_model], Model)


@dataclass(frozen=True, kw_only=True)
class Watcher:
    """What the caller wants to hear while a call is under way."""

    missed: Callable[[], None]
    starting: Callable[[], None]
    under_way: Callable[[], None]
    progress: Callable[[int, int], None]
    log: Callable[[Path], None]


@dataclass(frozen=True, kw_only=True)
class Answer:
    outcome: Outcome
    folder: Path
    cached: bool = False
    fresh: bool = True
    """Whether a worker made it during this run, if perhaps for an equal call."""
    sources: dict[Path, str] = field(default_factory=dict)


class Executor:
    def __init__(
        self,
        registry: Registry,
        store: Store,
        settings: Settings,
        placement: Placement,
        scratch: Path,
        workers: Pool,
    ) -> None:
        self.registry, self.store, self.settings, self.scratch = registry, store, settings, scratch
        self.placement = placement
        self.keys = Keys(registry, store, settings, workers.cpus)
        self.workers = workers
        self.stopped = threading.Event()
        self._answers: dict[str, Future[Answer]] = {}
        self._under_way: set[Future[None]] = set()

    def close(self) -> None:
        """It waits for the calls to end, since one could make a folder again that was removed."""
        self.stopped.set()
        self.workers.close()
        wait(self._under_way.copy(), _SECONDS_TO_END)

    def imports(self, stage: Stage, model_types: list[type]) -> list[str]:
        backends = self.registry.backends_for(model_types)
        return [*stage.imports, *(name for backend in backends for name in backend.imports)]

    def answer(self, call: StageCall, watcher: Watcher) -> Answer:
        self._under_way.add(ended := Future[None]())
        try:
            if self.stopped.is_set():
                raise StageError("The run was stopped.")
            answer = self._once(call, watcher)
        finally:
            self._under_way.discard(ended)
            ended.set_result(None)
        self.keys.origins[answer.folder] = answer.outcome.origin
        return answer

    def _place(self, call: StageCall) -> WorkerDevice:
        return self.placement.place(call.opened)

    def _needs_no_library(self, call: StageCall) -> bool:
        """A built-in helper that only reads artifacts. Users' code may care what is imported."""
        is_helper = call.stage.internal and self.registry.owners[call.stage.name].is_built_in
        files = find(call.arguments, Path)
        has_own_code = call.opened or files or self.registry.local_files
        return is_helper and not has_own_code and not takes_metrics(call.stage)

    def _once(self, call: StageCall, watcher: Watcher) -> Answer:
        key = self.keys.of_call(call.stage, call.arguments, self._place(call))
        if not call.stage.cache:
            return self._work(call, key, watcher)
        mine: Future[Answer] = Future()
        # A call with other limits may end otherwise, so it does not share a failure.
        shared = f"{key.value} {key.places} {call.timeout} {call.deadline} {call.retries}"
        if (first := self._answers.setdefault(shared, mine)) is not mine:
            return replace(
                answer := first.result(), cached=True, sources=key.sources | answer.sources
            )
        try:
            answer = self._through_cache(call, key, watcher)
            mine.set_result(replace(answer, sources=key.sources | key.dependencies))
        except BaseException as error:
            mine.set_exception(error)
        return mine.result()

    def _through_cache(self, call: StageCall, key: Key, watcher: Watcher) -> Answer:
        with self.store.locked(key.value, self.stopped):
            if outcome := self.store.get(entry := self.keys.of_entry(key)):
                folder = self.store.files(entry)
                return Answer(outcome=outcome, folder=folder, cached=True, fresh=False)
            watcher.missed()
            began = time.time_ns()
            answer = self._work(call, key, watcher)
            outcome = answer.outcome
            if outcome.error_type not in (None, UnsupportedError.__name__):
                return answer
            reads = self.keys.reads_of(key, outcome)
            entry = self.keys.with_reads(key, reads)
            if reads.changed_since(began):
                outcome.origin = uuid.uuid4().hex
                return answer
            if reads.paths and issubclass(call.stage.returns, Model):
                # A model may carry code, and then be another one with the same bytes.
                outcome.origin = digests.of_value([outcome.origin, entry])
            with self.store.writable():
                self.keys.remember(key, reads)
                self.store.remove(entry)
                self.store.put(entry, replace(outcome, dependencies=[], reads={}), answer.folder)
            return replace(answer, folder=self.store.files(entry))

    def _work(self, call: StageCall, key: Key, watcher: Watcher) -> Answer:
        stage = call.stage
        imports = self.imports(stage, [type(model) for model in call.opened])
        if advice := libraries.advice_if_missing(imports):
            raise InputError(f"For this, convpipe {advice}")
        failures: list[str] = []
        models = [(_size(files_in(m.path)), m.precision) for m in find(call.arguments, Model)]
        memory = slots.memory_for(_size(key.sources) + sum(size for size, _ in models))
        alone = stage.alone or any(slots.is_large(*model) for model in models)
        while True:
            folder = self.scratch / uuid.uuid4().hex
            outcome = self._attempt(call, imports, folder, watcher, memory, alone)
            if outcome.error == _KILLED and self.workers.jobs > 1 and not self.stopped.is_set():
                folder = self.scratch / uuid.uuid4().hex
                outcome = self._attempt(call, imports, folder, watcher, memory, True)
                outcome.notes.insert(0, "Its first worker was killed, so it ran again, alone.")
            if outcome.error_type != StageError.__name__ or len(failures) == call.retries:
                break
            failures.append(f"Attempt {len(failures) + 1} failed: {outcome.error}")
        outcome.notes[:0] = failures
        key.check_sources()
        if outcome.error and shutil.disk_usage(self.scratch).free < _LITTLE_ROOM:
            # A library may call that anything, and it must not be cached as a refusal.
            error = f"The disk is full. {MAKE_ROOM}\n{outcome.error}"
            outcome = replace(outcome, error=error, error_type=StageError.__name__)
        if outcome.artifact is None:
            shutil.rmtree(folder / "out", ignore_errors=True)
            (folder / "out").mkdir(exist_ok=True)
        else:
            outcome.files = self.store.digests.of_folder(folder / "out")
            outcome.artifact["fields"]["digest"] = digests.of_value(outcome.files)
            # Each run of a converter counts as new, so what it builds again is checked again.
            outcome.origin = uuid.uuid4().hex if stage.role in CHANGING_ROLES else key.origin
        return Answer(outcome=outcome, folder=folder / "out", sources=key.sources)

    def _attempt(
        self,
        call: StageCall,
        imports: list[str],
        folder: Path,
        watcher: Watcher,
        memory: int,
        alone: bool,
    ) -> Outcome:
        def starting() -> float | None:
            watcher.starting()
            return call.timeout if call.deadline is None else call.deadline - time.monotonic()

        if call.deadline is not None and call.deadline <= time.monotonic():
            raise StageError("It timed out before it could start.")
        place = self._place(call)
        with self.store.writable():
            request = (call.stage, call.arguments, self.registry, self.settings, place.device)
            job.prepare(folder, *request, self.store.root)
        try:
            status = self.workers.run(
                Job(
                    folder=folder,
                    imports=imports,
                    place=place,
                    alone=alone,
                    memory=memory,
                    on_any_host=self._needs_no_library(call) and not imports,
                    starting=starting,
                    progress=watcher.progress,
                    under_way=watcher.under_way,
                )
            )
            with contextlib.suppress(OSError, ValueError):
                return Outcome(**read_json(folder / "outcome.json"))
            problem = _crash(status)
        except TimedOut:
            problem = f"It timed out after {call.timeout:g} s. Raise its 'timeout' to wait longer."
        finally:
            watcher.log(folder / "log")
        return Outcome(error=problem, error_type=StageError.__name__)


def _size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.is_file())


def _crash(status: int) -> str:
    if status >= 0:
        return f"Its worker crashed: it exited with status {status} and gave no result."
    if status == -9:
        return _KILLED
    name = next((known.name for known in signal.Signals if known == -status), str(-status))
    return f"Its worker crashed with {name} ({signal.strsignal(-status)})."
