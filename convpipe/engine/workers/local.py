"""The pool of workers on this machine. `host.py` is the other side."""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.engine.workers.pool import Job, TimedOut
from convpipe.engine.workers.slots import Slots
from convpipe.errors import StageError
from convpipe.files import local_imports
from convpipe.system import libraries
from convpipe.system.libraries import NO_TELEMETRY


def _can_fork() -> bool:
    method = os.environ.get("CONVPIPE_START_METHOD")
    return method == "fork" and hasattr(os, "fork") if method else sys.platform == "linux"


class Host:
    """A process that has imported some libraries, and runs each job in a fork of itself."""

    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self.log = log
        self._imported: dict[str, threading.Event] = {}
        self.gone = False
        self._inboxes: dict[str, queue.SimpleQueue[dict[str, Any]]] = {}
        self._children: dict[str, int] = {}
        self._lock = threading.Lock()
        mode = "fork" if _can_fork() else "spawn"
        # Workers are killed, so what their libraries put aside is removed for them. It is not in
        # the cache, since a socket's path must be short.
        self._temporary = tempfile.mkdtemp(prefix="convpipe-")
        with log.open("ab") as errors:
            # In its own session, so that Ctrl-C reaches the main process alone.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "convpipe.engine.workers.host", mode, self._temporary],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment | {"TMPDIR": self._temporary},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # On Windows.
            )
        threading.Thread(target=self._listen, daemon=True).start()

    def load(self, modules: Sequence[str]) -> threading.Event:
        """Have it import these. The event is set once it has, or has died."""
        mine = threading.Event()
        event = self._imported.setdefault(names := " ".join(modules), mine)
        if self.gone:
            event.set()
        elif event is mine:
            self._send({"import": names})
        return event

    def finish_imports(self) -> None:
        for event in list(self._imported.values()):
            event.wait()

    def run(self, job: Path, timeout: float | None, progress: Callable[[int, int], None]) -> int:
        """Run the job in this folder, and return its exit status: negative for a signal."""
        inbox = self._inboxes[str(job)] = queue.SimpleQueue()
        if self.gone:
            return self._process.returncode or -1
        self._send({"start": str(job)})
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            while True:
                left = None if deadline is None else max(deadline - time.monotonic(), 0)
                message = inbox.get(timeout=left)
                if "exit" in message:
                    return int(message["exit"])
                progress(*message["progress"])
        except queue.Empty:
            self._send({"kill": str(job)}) if _can_fork() else self.stop()
            while "exit" not in inbox.get():
                continue
            raise TimedOut from None
        finally:
            del self._inboxes[str(job)]

    def stop(self) -> None:
        """End at once. A framework's orderly teardown takes seconds and saves nothing."""
        for pid in list(self._children.values()):
            _kill_group(pid)
        if self._process.poll() is None:
            _kill_group(self._process.pid)
            self._process.kill()
        self._process.wait()
        with self._lock:
            shutil.rmtree(self._temporary, ignore_errors=True)

    def _send(self, message: dict[str, str]) -> None:
        assert self._process.stdin
        with self._lock, contextlib.suppress(OSError, ValueError):  # `_listen` reports its death.
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdin and self._process.stdout
        with self._process.stdout as lines, contextlib.suppress(ValueError):
            for message in map(json.loads, lines):
                if "imported" in message:
                    self._imported[message["imported"]].set()
                elif "pid" in message:
                    self._children[message["job"]] = message["pid"]
                elif inbox := self._inboxes.get(message["job"]):
                    if "exit" in message:
                        self._children.pop(message["job"], None)
                    inbox.put(message)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.stop()
        with self._lock, contextlib.suppress(OSError):
            self._process.stdin.close()
        self.gone = True
        for event in list(self._imported.values()):
            event.set()
        for inbox in list(self._inboxes.values()):
            inbox.put({"exit": self._process.returncode})


class LocalPool:
    """At most `jobs` stages at a time, on one host for each GPU and framework.

    A stage's framework is its first import.
    """

    def __init__(
        self, settings: Settings, scratch: Path, jobs: int, unset: Container[str] = ()
    ) -> None:
        """Workers get this process's environment, but for the variables in `unset`."""
        self.started, self.jobs, self.cpus = 0, jobs, [libraries.cpu()]
        self._scratch = scratch
        self._slots = Slots(jobs, libraries.free_memory())
        self._hosts: dict[object, Host] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._environment = {
            "TF_CPP_MIN_LOG_LEVEL": "2",
            # Beside another stage, torch's spinning threads make it twenty times slower.
            "OMP_WAIT_POLICY": "passive",
            "NVIDIA_TF32_OVERRIDE": "0",  # Otherwise newer GPUs round f32 to 10 bits.
            # cuBLAS repeats its results only with a fixed workspace.
            **({"CUBLAS_WORKSPACE_CONFIG": ":4096:8"} if settings.deterministic else {}),
            **{name: value for name, value in os.environ.items() if name not in unset},
            "KERAS_BACKEND": "tensorflow",
            **NO_TELEMETRY,
            "PYTHONHASHSEED": str(settings.seed),
            "PYTHONPATH": os.pathsep.join(local_imports.search_path()),
            "PYTHONUNBUFFERED": "1",
        }

    def warm(self, imports: Sequence[str], place: WorkerDevice) -> None:
        if _can_fork():
            self._host(imports, place).load(imports)

    def run(self, job: Job) -> int:
        if _can_fork():
            self._host(job.imports, job.place).load(job.imports).wait()
        with self._slots.taken(memory=job.memory, alone=job.alone):
            for other in list(self._hosts.values()) if job.alone else []:
                other.finish_imports()
            host = self._host(job.imports, job.place, None if _can_fork() else job.folder)
            host.load(job.imports).wait()
            self.started += 1
            status = host.run(job.folder, job.starting(), job.progress)
        if host.gone and status:
            with (job.folder / "log").open("ab") as log:
                log.write(host.log.read_bytes())
        return status

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for host in self._hosts.values():
            host.stop()

    def _host(
        self, imports: Sequence[str], place: WorkerDevice, only_for: Path | None = None
    ) -> Host:
        with self._lock:
            if self._closed:
                raise StageError("The run was stopped.")
            host = self._hosts.get(key := only_for or (place.gpu, *imports[:1]))
            if host is None or host.gone:
                log = self._scratch / f"host-{len(self._hosts)}.log"
                host = self._hosts[key] = Host(self._environment | place.environment, log)
            return host


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
