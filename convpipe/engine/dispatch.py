"""Every call of a stage or flow: it runs on a thread of its own, and leaves a record."""

import itertools
import math
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe.engine import failed_checks
from convpipe.engine.contexts import History, RunningFlow
from convpipe.engine.executor import Executor, StageCall, Watcher
from convpipe.engine.imports_ahead import ImportsAhead
from convpipe.engine.output.lineage import CheckCall, Lineage
from convpipe.engine.output.record import Recorder
from convpipe.engine.workers.job import check_returned
from convpipe.errors import BY_NAME, CheckError, ConvpipeError, StageError, summarise
from convpipe.files.json_values import plain
from convpipe.sdk.artifacts import Artifact, Model, Verdict, decode
from convpipe.sdk.events import StageRecord
from convpipe.sdk.stages import ROUTE_ROLES, Stage, bind

_MAX_FLOW_DEPTH = 20


class Dispatcher:
    def __init__(self, executor: Executor, recorder: Recorder, ahead: ImportsAhead, diagnose: bool):
        self.executor, self.recorder, self.ahead = executor, recorder, ahead
        self.files: dict[str, dict[str, str]] = {}
        """The digest of each file, by the digest of the artifact."""
        self.lineage = Lineage()
        self._checking: set[str] = set()
        self._fresh: set[str] = set()
        self._made: History = {}
        self._diagnose = executor.registry.stages.get("diagnose") if diagnose else None
        self._failures: dict[str, list[failed_checks.Failure]] = defaultdict(list)

    def submit(self, call: StageCall) -> Future[Artifact]:
        record = self.recorder.add(call)
        return _in_background(lambda: self._recorded(call, record))

    def _recorded(self, call: StageCall, record: StageRecord) -> Artifact:
        """However the call ends, its record says so. The exit status comes from the records."""
        began, verdict = time.monotonic(), None
        # A check's own flow may ask for several verdicts before it gives one.
        is_part = call.parent in self._checking
        if is_check := issubclass(call.stage.returns, Verdict) or is_part:
            self._checking.add(call.id)
        try:
            call = replace(call, arguments=bind(call.stage, call.arguments))
            self.recorder.bound(record, call)
            run = self._flow if call.stage.is_flow else self._stage
            artifact = run(call, record)
            if isinstance(artifact, Verdict) and artifact.status == "failed":
                self._failures[call.id.partition("/")[0]].append((artifact, call.arguments))
                message = str(self._explained(call, CheckError(artifact.message)))
                artifact = replace(artifact, message=message)
            elif isinstance(artifact, Verdict) and artifact.status == "inconclusive":
                # A flow ends with that, and the cause of an earlier failure would mislead.
                self._failures.pop(call.id.partition("/")[0], None)
            self.recorder.finished(record, artifact)
            verdict = artifact if isinstance(artifact, Verdict) else None
        except ConvpipeError as error:
            self.recorder.failed(record, self._explained(call, error))
            raise
        except BaseException as error:
            self.recorder.keep_log(record, traceback.format_exc().encode())
            failure = StageError(summarise(error))
            self.recorder.failed(record, failure)
            raise failure from error
        finally:
            if (is_check or verdict) and not is_part:
                times = {"began": began, "ended": time.monotonic()}
                check = CheckCall(id=call.id, arguments=call.arguments, verdict=verdict, **times)
                self.lineage.checks.append(check)
        return artifact

    def _explained(self, call: StageCall, error: ConvpipeError) -> ConvpipeError:
        """A node's failed check, with the diagnosis. A flow may yet recover from an inner one."""
        arguments = failed_checks.arguments_for(self._failures.get(call.id, []))
        if not self._diagnose or not arguments or not isinstance(error, CheckError):
            return error
        inner = StageCall(
            id=f"{call.id}/diagnose", stage=self._diagnose, arguments=arguments, parent=call.id
        )
        record = self.recorder.add(inner)
        try:
            files, lines = self._recorded(inner, record), [str(error), record["result"]["message"]]
            output, sources = self.recorder.output, self.recorder.sources()
            if place := failed_checks.save_reproducer(files, output, call.id, sources):
                record["result"]["reproducer"] = place
                lines.append(f"A reproducer is in {output / place}.")
        except Exception:  # The check has failed, with or without a diagnosis.
            return error
        return CheckError("\n".join(lines))

    def _stage(self, call: StageCall, record: StageRecord) -> Artifact:
        def keep_log(log: Path) -> None:
            if log.is_file():
                self.recorder.keep_log(record, log.read_bytes())

        node = call.id.partition("/")[0]
        watcher = Watcher(
            missed=lambda: self.ahead.after_miss(node),
            under_way=lambda: self.ahead.while_loading(node, call.stage),
            starting=lambda: self.recorder.started(record),
            progress=lambda done, total: self.recorder.progress(record, done, total),
            log=keep_log,
        )
        answer = self.executor.answer(call, watcher)
        outcome, cache = answer.outcome, self.executor.store.root
        if answer.fresh:
            self._fresh.update(itertools.accumulate(call.id.split("/"), "{}/{}".format))
        record["status"] = "cached" if answer.cached else "ran"
        record["result"] = dict(outcome.result)
        record["notes"], record["warnings"] = list(outcome.notes), list(outcome.warnings)
        for path, digest in answer.sources.items():
            if not path.is_relative_to(cache):
                record["sources"][str(path)] = digest
        if outcome.artifact is None:
            raise BY_NAME[outcome.error_type or "StageError"](outcome.error)
        artifact = decode(outcome.artifact, answer.folder)
        self.files[artifact.digest] = outcome.files
        self._made[artifact.path] = (call.stage, call.arguments, artifact)
        self.lineage.add(artifact, call.arguments)
        if call.stage.role in ROUTE_ROLES:
            self.lineage.add_conversion(call.id, artifact)
        return artifact

    def _flow(self, call: StageCall, record: StageRecord) -> Artifact:
        if call.id.count("/") > _MAX_FLOW_DEPTH:
            raise StageError(f"{call.stage.name} submits itself without end.")
        deadline = call.deadline or (call.timeout and time.monotonic() + call.timeout)
        submitted: list[Future[Artifact]] = []
        counts: Counter[str] = Counter()

        def submit(stage: Stage, arguments: dict[str, Any], own: float | None) -> Future[Artifact]:
            counts[stage.name] += 1
            name = stage.name + (f"#{counts[stage.name]}" if counts[stage.name] > 1 else "")
            inner = replace(call, id=f"{call.id}/{name}", stage=stage, arguments=arguments)
            inner = replace(inner, parent=call.id, deadline=deadline)
            if own and own < (deadline or math.inf):
                inner = replace(
                    inner, deadline=own, timeout=round(max(own - time.monotonic(), 0), 1)
                )
            submitted.append(future := self.submit(inner))
            return future

        settings, placement = self.executor.settings, self.executor.placement
        ctx = RunningFlow(
            seed=settings.seed,
            device=placement.devices[0],
            devices=placement.devices,
            trust_code=settings.trust_code,
            registry=self.executor.registry,
            on_progress=lambda done, total: self.recorder.progress(record, done, total),
            notes=record["notes"],
            warnings=record["warnings"],
            machine=placement.machine,
            start=submit,
            made=self._made,
            shares_calls=True,
        )
        self.recorder.started(record)
        body = _in_background(lambda: call.stage.function(ctx, **call.arguments))
        # The flow's own calls time out first, so that the record says which one was slow.
        futures.wait([body], None if deadline is None else max(deadline - time.monotonic(), 0) + 1)
        if not body.done():
            raise StageError(f"It timed out after {call.timeout:g} s.")
        futures.wait(submitted)
        record["result"] = plain(ctx.result)
        record["status"] = "ran" if call.id in self._fresh or not submitted else "cached"
        artifact = check_returned(call.stage, body.result())
        if artifact.digest not in self.files:
            raise StageError(f"{call.stage.name} must return an artifact that a stage made.")
        if not isinstance(artifact, Verdict) or artifact.status == "passed":
            self.recorder.recovered(record)
        if isinstance(artifact, Model) and counts["convert"]:
            made = self.lineage.up_to([artifact.path])
            self.recorder.only_tried(record, {self.lineage.artifacts[f].kind for f in made})
        return artifact


def _in_background(work: Callable[[], Artifact]) -> Future[Artifact]:
    """A daemon thread, unlike a pool's, cannot hold up the exit after Ctrl-C."""
    future: Future[Artifact] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return future
