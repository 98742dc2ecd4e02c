"""Walk the DAG: start each node once those before it have passed, then publish."""

import contextlib
import queue
import re
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

from convpipe import report
from convpipe.engine.cache.store import Store, default_folder
from convpipe.engine.dispatch import Dispatcher
from convpipe.engine.executor import Executor, StageCall
from convpipe.engine.imports_ahead import ImportsAhead
from convpipe.engine.output import cells
from convpipe.engine.output.publish import publish_all
from convpipe.engine.output.record import Recorder, new_record
from convpipe.engine.placement import Placement
from convpipe.engine.settings import Settings
from convpipe.engine.workers.cluster import ClusterPool
from convpipe.engine.workers.local import LocalPool
from convpipe.engine.workers.pool import Pool
from convpipe.errors import STOPPED, InputError, StageError, summarise
from convpipe.files.paths import expand_home
from convpipe.pipeline.dag import Edge, Node, Pipeline
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Artifact, Verdict
from convpipe.sdk.events import Listener, RunRecord
from convpipe.sdk.parameters import find, swap
from convpipe.system import libraries, stop_signals


def execute(
    pipeline: Pipeline,
    registry: Registry,
    settings: Settings,
    placement: Placement,
    *,
    output: Path | None,
    jobs: int | None,
    cache: bool,
    cluster: str | None,
    listeners: Sequence[Listener],
    command: str,
) -> RunRecord:
    """Run a pipeline. Once it has started, every failure ends up in the record."""
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(_store(cache, shared=bool(cluster)))
        scratch = stack.enter_context(store.scratch())
        record = new_record(pipeline.name, settings.seed)
        workers: Pool = LocalPool(settings, jobs or libraries.cores())
        if cluster:
            with contextlib.suppress(stop_signals.Stopped):  # The walk records that.
                workers = remote = ClusterPool(cluster, registry, settings, scratch, jobs)
                stack.callback(workers.close)
                sources = find([node.arguments for node in pipeline.nodes.values()], Path)
                with stop_signals.stoppable():
                    record["host"]["cluster"] = remote.survey(sources, record["warnings"].append)
        folder = _output_folder(output, pipeline.name)
        record["devices"], record["host"]["gpus"] = list(placement.devices), placement.gpus()
        record["warnings"] += placement.warnings
        record["command"] = command
        needs = {name: node.upstream for name, node in pipeline.nodes.items()}
        recorder = Recorder(record, folder, registry, listeners, needs)
        executor = Executor(registry, store, settings, placement, scratch, workers)
        walk = _Walk(pipeline, executor, recorder, width=max(16, 4 * workers.jobs))
        # By then the hosts have started, and this process mostly waits.
        preparing = threading.Timer(2, report.prepare, [templates := store.root / "templates"])
        preparing.start()
        stack.callback(preparing.join)
        stack.callback(preparing.cancel)
        stack.callback(executor.close)
        try:
            with stop_signals.stoppable():
                walk.run()
            executor.close()
            files, lineage = walk.dispatcher.files, walk.dispatcher.lineage
            publish_all(pipeline, walk.passed, files, lineage, recorder, store.digests.of_file)
            stop_signals.raise_if_received()
        except (KeyboardInterrupt, SystemExit) as stop:  # A program's own handler may exit.
            status = stop_signals.exit_status()
            resuming = " Run it again to go on from here." if cache else ""
            recorder.fail(status, f"{STOPPED[status]}.{resuming}")
            if isinstance(stop, SystemExit):
                raise
        except BaseException as error:
            recorder.fail(StageError.exit_status, summarise(error))
            raise
        finally:
            recorder.run["workers"] = executor.workers.started
            recorder.run["cells"] = cells.summarise(pipeline, recorder.run)
            recorder.close(templates)
    return recorder.run


class _Walk:
    def __init__(self, pipeline: Pipeline, executor: Executor, recorder: Recorder, width: int):
        self.pipeline, self.executor, self.recorder, self.width = (
            pipeline,
            executor,
            recorder,
            width,
        )
        ahead = ImportsAhead(pipeline, executor)
        self.dispatcher = Dispatcher(executor, recorder, ahead, pipeline.diagnose)
        self.passed: dict[str, Artifact] = {}
        self.blamed: dict[str, str] = {}

    def run(self) -> None:
        graph = self.pipeline.graph
        waiting = dict(graph.in_degree)
        ready = deque(name for name, count in waiting.items() if count == 0)
        done: queue.SimpleQueue[tuple[str, Future[Artifact] | None]] = queue.SimpleQueue()
        running = 0
        while ready or running:
            while ready and running < self.width:
                running += 1
                if future := self.start(self.pipeline.nodes[name := ready.popleft()]):
                    future.add_done_callback(lambda f, name=name: done.put((name, f)))  # type: ignore[misc]
                else:
                    done.put((name, None))
            name, ended = done.get()
            running -= 1
            if ended and not ended.exception() and _passes(ended.result()):
                self.passed[name] = ended.result()
            else:
                self.blamed.setdefault(name, name)
            for successor in graph.successors(name):
                waiting[successor] -= 1
                if waiting[successor] == 0:
                    ready.appendleft(successor)  # So that cells finish one by one.

    def start(self, node: Node) -> Future[Artifact] | None:
        def resolve(edge: Edge) -> Artifact | Path:
            artifact = self.passed[edge.source]
            return artifact.path / edge.file if edge.file else artifact

        if causes := [self.blamed[name] for name in node.upstream if name in self.blamed]:
            self.blamed[node.id] = causes[0]
            call = StageCall(id=node.id, stage=node.stage, arguments=node.arguments)
            self.recorder.skipped(call, f"'{causes[0]}' failed.")
            return None
        return self.dispatcher.submit(
            StageCall(
                id=node.id,
                stage=node.stage,
                arguments=swap(node.arguments, Edge, resolve),
                timeout=node.timeout,
                retries=node.retries,
            )
        )


def _passes(artifact: Artifact) -> bool:
    return not isinstance(artifact, Verdict) or artifact.status == "passed"


@contextlib.contextmanager
def _store(cache: bool, *, shared: bool) -> Iterator[Store]:
    if cache:
        yield Store(default_folder())
    else:
        home = Store(default_folder()).folder if shared else None  # Workers must see it.
        with tempfile.TemporaryDirectory(
            "", "convpipe-", home, ignore_cleanup_errors=True
        ) as folder:
            yield Store(Path(folder))


def _output_folder(chosen: Path | None, name: str) -> Path:
    folder = expand_home(chosen or "runs").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        if chosen:
            return folder
        stem = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "run"
        endings = (run.name.removeprefix(f"{stem}-") for run in folder.glob(f"{stem}-*"))
        number = max((int(ending) for ending in endings if ending.isdecimal()), default=0)
        while True:
            with contextlib.suppress(FileExistsError):
                (run := folder / f"{stem}-{(number := number + 1)}").mkdir()
                return run
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        advice = "Choose another folder with -o."
        raise InputError(
            f"The output folder {folder} cannot be written: {cause}. {advice}"
        ) from error
