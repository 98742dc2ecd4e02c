"""The pool of workers on this machine, for one run."""

import contextlib
import os
import threading
import uuid
from collections.abc import Container, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.engine.workers import shared_hosts
from convpipe.engine.workers.host_process import HostProcess, Visitor, can_fork
from convpipe.engine.workers.pool import Job
from convpipe.engine.workers.slots import Slots
from convpipe.errors import StageError
from convpipe.files import local_imports
from convpipe.system import libraries
from convpipe.system.libraries import NO_TELEMETRY


class LocalPool:
    """At most `jobs` stages at a time, on one host for each GPU and framework.

    A stage's framework is its first import.
    """

    def __init__(self, settings: Settings, jobs: int, unset: Container[str] = ()) -> None:
        """Workers get this process's environment, but for the variables in `unset`."""
        self.started, self.jobs, self.cpus = 0, jobs, [libraries.cpu()]
        self._slots = Slots(jobs, libraries.free_memory())
        self._lender = shared_hosts.for_a_run() if can_fork() else shared_hosts.SharedHosts()
        self._hosts: dict[object, HostProcess] = {}
        self._running: dict[Path, HostProcess] = {}
        self._warming: list[threading.Thread] = []
        self._lock = threading.RLock()
        self._spare_cores = threading.Semaphore(max(libraries.cores() - 1, 1))
        self._closed: Future[None] = Future()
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
        self._visitor = Visitor(
            name=uuid.uuid4().hex[:6],
            folder=_working_directory(),
            variables={name: self._environment.get(name) for name in shared_hosts.PER_RUN},
        )

    def warm(self, imports: Sequence[str], place: WorkerDevice) -> None:
        """One core is left to the stage that is needed now, and to its imports."""

        def in_turn() -> None:
            with self._spare_cores, contextlib.suppress(StageError, OSError):
                self._wait_for([self._host(imports, place).load(imports, self._visitor)])

        if can_fork():
            (thread := threading.Thread(target=in_turn, daemon=True)).start()
            self._warming.append(thread)

    def run(self, job: Job) -> int:
        imports = self._of_an_idle_host(job.place) if job.on_any_host else job.imports
        if can_fork():
            self._wait_for([self._host(imports, job.place).load(imports, self._visitor)])
        with self._slots.taken(memory=job.memory, alone=job.alone):
            if job.alone:
                self._finish_imports()
            host = self._host(imports, job.place, None if can_fork() else job.folder)
            self._wait_for([host.load(imports, self._visitor)])
            timeout = job.starting()
            with self._lock:
                self._demand_open()
                self.started += 1
                self._running[job.folder] = host
                host.start(job.folder, self._visitor)
            try:
                job.under_way()
                status = host.wait(job.folder, timeout, job.progress)
            finally:
                del self._running[job.folder]
        if host.gone and status:
            with (job.folder / "log").open("ab") as log:
                log.write(host.last_words)
        return status

    def close(self) -> None:
        with self._lock:
            if not self._closed.done():
                self._closed.set_result(None)
            for job, host in list(self._running.items()):
                host.kill(job)
            while self._hosts:
                self._lender.give_back(host := self._hosts.popitem()[1])
                host.clear_up_after(self._visitor)

    def _host(
        self, imports: Sequence[str], place: WorkerDevice, only_for: Path | None = None
    ) -> HostProcess:
        kind = only_for or (place.gpu and place.gpu.uuid, *imports[:1])
        with self._lock:
            self._demand_open()
            if kind in self._hosts and self._hosts[kind].gone:
                self._lender.give_back(self._hosts.pop(kind))
            if kind not in self._hosts:
                self._hosts[kind] = self._lender.borrow(kind, self._environment | place.environment)
            return self._hosts[kind]

    def _of_an_idle_host(self, place: WorkerDevice) -> Sequence[str]:
        """The framework of the newest host that imports nothing just now, if there is one."""
        gpu = place.gpu and place.gpu.uuid
        with self._lock:
            for kind, host in reversed(self._hosts.items()):
                is_idle = all(imported.done() for imported in host.imports()) and not host.gone
                if is_idle and isinstance(kind, tuple) and kind[0] == gpu:
                    return kind[1:]
        return ()

    def _finish_imports(self) -> None:
        for thread in list(self._warming):
            thread.join()
        for host in self._lender.hosts():
            self._wait_for(host.imports())

    def _wait_for(self, imports: Iterable[Future[None]]) -> None:
        for imported in imports:
            wait([imported, self._closed], return_when=FIRST_COMPLETED)

    def _demand_open(self) -> None:
        if self._closed.done():
            raise StageError("The run was stopped.")


def _working_directory() -> str:
    with contextlib.suppress(OSError):  # It was removed.
        return str(Path.cwd())
    return ""
