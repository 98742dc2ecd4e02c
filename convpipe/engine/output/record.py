"""Keeps the run record, and tells the listeners of each change to it."""

import contextlib
import functools
import platform
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pluggy

from convpipe.engine.executor import StageCall
from convpipe.engine.output import run_files
from convpipe.errors import CheckError, ConvpipeError, summarise
from convpipe.files.json_values import plain
from convpipe.pipeline.dag import Edge
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Artifact, Model, Verdict
from convpipe.sdk.events import RECORD_VERSION, Event, Listener, RunRecord, StageRecord
from convpipe.sdk.parameters import find, swap
from convpipe.sdk.stages import parameters_of
from convpipe.system import libraries


def new_record(name: str, seed: int = 0) -> RunRecord:
    return RunRecord(
        version=RECORD_VERSION,
        name=name,
        status="passed",
        exit_status=0,
        errors=[],
        warnings=[],
        command="",
        directory=_working_directory(),
        output=None,
        report=None,
        published=[],
        cells=[],
        stages=[],
        sources={},
        seed=seed,
        devices=[],
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=0.0,
        workers=0,
        versions={"convpipe": libraries.version("convpipe"), "python": platform.python_version()},
        host={
            "name": platform.node(),
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": libraries.cpu()[0],
            "cores": libraries.cores(),
        },
    )


def add_failure(run: RunRecord, exit_status: int, message: str) -> None:
    run["errors"].append(message)
    run["exit_status"] = max(run["exit_status"], exit_status)
    run["status"] = "failed" if run["exit_status"] == CheckError.exit_status else "error"


class Recorder:
    def __init__(
        self,
        run: RunRecord,
        output: Path,
        registry: Registry,
        listeners: Sequence[Listener],
        needs: Mapping[str, list[str]],
    ) -> None:
        self._needs = needs
        self.run, self.output, self.registry = run, output, registry
        hooks = registry.manager.hook.convpipe_event.get_hookimpls()
        self._listeners = [*listeners, *(_taking_an_event(hook) for hook in hooks)]
        self._lock = threading.RLock()
        self._began = time.monotonic()
        self._by_node: dict[str, list[StageRecord]] = defaultdict(list)
        self._closed = False
        run["output"] = str(output)
        self._emit("run_started")

    def of_nodes(self, nodes: Iterable[str]) -> list[StageRecord]:
        """The records of these nodes, and of the calls that they made."""
        return [record for node in nodes for record in self._by_node[node]]

    def sources(self) -> list[Path]:
        """The user's files that the calls so far have read."""
        with self._lock:
            return [Path(path) for record in self.run["stages"] for path in [*record["sources"]]]

    def add(self, call: StageCall) -> StageRecord:
        record = StageRecord(
            id=call.id,
            uses=call.stage.name,
            parent=call.parent,
            needs=self._needs.get(call.id, []),
            status="running",
            handled=False,
            started=self._clock(),
            seconds=0.0,
            arguments={},
            sources={},
            artifact=None,
            result={},
            notes=[],
            warnings=[],
            error=None,
            exit_status=0,
            log=None,
        )
        with self._lock:
            if not self._closed:
                self.run["stages"].append(record)
                self._by_node[call.id.partition("/")[0]].append(record)
        return record

    def bound(self, record: StageRecord, call: StageCall) -> None:
        dumped = {n: parameters_of(call.stage)[n].dump(v) for n, v in call.arguments.items()}
        record["arguments"] = plain(swap(dumped, Artifact, _brief))
        backends = self.registry.backends_for(map(type, find(dumped, Model)))
        modules = ["numpy", *call.stage.imports, *(m for b in backends for m in b.imports)]
        versions = {module.partition(".")[0]: libraries.version(module) for module in modules}
        plugin = self.registry.owners[call.stage.name]
        with self._lock:
            self.run["versions"] |= {**versions, f"plugin {plugin.name}": plugin.version}

    def started(self, record: StageRecord) -> None:
        record["started"] = self._clock()
        self._emit("stage_started", record)

    def progress(self, record: StageRecord, done: int, total: int) -> None:
        self._emit("stage_progress", record, done=done, total=total)

    def as_run(self, model: Model) -> Model:
        backends = self.registry.backends_for([type(model)])
        return backends[0].as_run(model, self.run["devices"][0]) if backends else model

    def settings_of(self, model: Model) -> dict[str, Any]:
        """With those that its backend pins, if it has a backend."""
        backends = self.registry.backends_for([type(model)])
        return backends[0].settings_for(self.as_run(model)) if backends else model.settings

    def finished(self, record: StageRecord, artifact: Artifact) -> None:
        record["artifact"] = _brief(artifact)
        if isinstance(artifact, Model):
            record["artifact"] = _brief(artifact) | {
                "signature": plain(artifact.signature),
                "partial": artifact.partial,
                "precision": artifact.precision,
                "device": self.as_run(artifact).device,
                "settings": plain(self.settings_of(artifact)),
            }
        if isinstance(artifact, Verdict):
            verdict = {"verdict": artifact.status, "message": artifact.message}
            record["result"] = {**record["result"], **plain(artifact.figures), **verdict}
            if artifact.status != "passed":
                self.failed(record, CheckError(artifact.message))
                return
        self._end(record)

    def failed(self, record: StageRecord, error: ConvpipeError) -> None:
        record["status"], record["error"] = "failed", str(error)
        record["exit_status"] = error.exit_status
        if record["parent"] is None:
            self.fail(error.exit_status, f"{record['id']}: {error}")
        self._end(record)

    def recovered(self, flow: StageRecord) -> None:
        for record in self.of_nodes([flow["id"].partition("/")[0]]):
            if record["status"] == "failed" and record["id"].startswith(flow["id"] + "/"):
                record["handled"] = True

    def only_tried(self, flow: StageRecord, used_types: Collection[str]) -> None:
        """Withdraw the warnings about a flow's conversions to types that its model never had."""
        calls = self.of_nodes([flow["id"].partition("/")[0]])
        unused = tuple(
            f"{call['id']}/"
            for call in calls
            if call["parent"] == flow["id"] and call["uses"] == "convert"
            if call["artifact"] and call["artifact"]["type"] not in used_types
        )
        for call in (call for call in calls if f"{call['id']}/".startswith(unused)):
            call["warnings"] = []

    def skipped(self, call: StageCall, reason: str) -> None:
        record = self.add(call)
        record["arguments"] = plain(swap(call.arguments, Edge, str))
        record["status"], record["error"] = "skipped", reason
        self._end(record)

    def keep_log(self, record: StageRecord, text: bytes) -> None:
        if text:
            run_files.add_to_log(record, self.output, text)

    def fail(self, exit_status: int, message: str) -> None:
        with self._lock:
            if not self._closed:
                add_failure(self.run, exit_status, message)

    def close(self, templates: Path) -> None:
        """Write the record and the report. `templates` is where compiled ones are kept."""
        with self._lock:
            for record in self.run["stages"]:
                self.run["sources"] |= record["sources"]
                if record["status"] == "running":
                    record["status"], record["error"] = "skipped", "The run was stopped."
                    record["seconds"] = round(self._clock() - record["started"], 3)
            self.run["seconds"] = self._clock()
            self.run["warnings"] += self.registry.warnings()
            run_files.save_report(self.run, self.output, templates)
            try:
                run_files.save_record(self.run, file := self.output / "run.json")
            except OSError as error:
                self.fail(3, f"{file} cannot be written: {error.strerror}.")
                if self.run["report"]:  # It has the verdict from before this failure.
                    run_files.save_report(self.run, self.output, templates)
            self._emit("run_finished")
            self._closed = True

    def _end(self, record: StageRecord) -> None:
        record["seconds"] = round(self._clock() - record["started"], 3)
        self._emit("stage_finished", record)

    def _clock(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def _emit(self, kind: Any, stage: StageRecord | None = None, **counts: int) -> None:
        event = Event(kind=kind, run=self.run, stage=stage, **counts)
        with self._lock:
            for listener in [] if self._closed else list(self._listeners):
                try:
                    listener(event)
                except Exception as error:  # A listener cannot change how the run ends.
                    self._listeners.remove(listener)
                    owner = getattr(listener, "__module__", "")
                    self.run["warnings"].append(
                        f"The listener in {owner} failed. {summarise(error)}"
                    )


def _taking_an_event(hook: pluggy.HookImpl) -> Listener:
    """pluggy lets an implementation leave out the arguments that it does not need."""
    listener: Listener = functools.wraps(hook.function)(
        lambda event: hook.function(*[event][: len(hook.argnames)])
    )  # type: ignore[assignment]
    return listener


def _working_directory() -> str | None:
    with contextlib.suppress(OSError):
        return str(Path.cwd())
    return None


def _brief(artifact: Artifact) -> dict[str, Any]:
    return {"type": artifact.kind, "digest": artifact.digest}
