"""The pool of workers on a Dask cluster. `cluster_worker.py` is the other side."""

import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.engine.workers import cluster_worker
from convpipe.engine.workers.pool import Job, TimedOut
from convpipe.engine.workers.slots import Slots
from convpipe.errors import InputError, StageError, summarise
from convpipe.files.user_code import with_local_imports
from convpipe.registry.plugins import Registry
from convpipe.system import libraries, stop_signals

_CONNECT, _FIRST_WORKER, _NO_WORKER = 5, 30, 120
_SHARE = (
    "Put the cache (CONVPIPE_CACHE_DIR) and the sources on a file system that all workers share."
)


def _calling(name: str) -> Callable[..., Any]:
    """A closure travels as code, so the scheduler needs no convpipe, and a worker can lack it."""

    def call(*arguments: Any) -> Any:
        import importlib

        try:
            module = importlib.import_module("convpipe.engine.workers.cluster_worker")
        except ImportError as error:
            return {"error": f"convpipe is not installed there ({error})."}
        return getattr(module, name)(*arguments)

    return call


class ClusterPool:
    def __init__(
        self, address: str, registry: Registry, settings: Settings, scratch: Path, jobs: int | None
    ) -> None:
        if advice := libraries.advice_if_missing(["distributed"]):
            raise InputError(f"--cluster {advice}")
        self.started, self.address, self._scratch = 0, address, scratch
        self._registry, self._settings = registry, settings
        self._closed, self._resources = threading.Event(), contextlib.ExitStack()
        self._listeners: dict[str, Callable[[int, int], None]] = {}
        self._plugins = _copy_plugins(registry.local_files, scratch)
        self._client = self._connect(address, jobs or libraries.cores())
        self.jobs = jobs or max(1, sum(self._client.nthreads().values()))
        self.cpus = [libraries.cpu()]
        self._slots, self._versions = Slots(self.jobs), dict[str, str]()

    def survey(self, sources: Iterable[Path], warn: Callable[[str], None]) -> dict[str, Any]:
        """Raise unless every worker can do this run's work. Returns facts for the record."""
        (token := self._scratch / "token").touch()
        modules = {m for stage in self._registry.stages.values() for m in stage.imports}
        asked = sorted({"numpy", *(module.partition(".")[0] for module in modules)})
        paths = [str(token), *sorted({str(path) for path in sources if path.exists()})]
        ours = cluster_worker.survey(asked, [])
        found = self._client.run(_calling("survey"), asked, paths)
        faults = []
        for worker, theirs in found.items():
            if "error" in theirs:
                faults.append(f"{worker}: {theirs['error']}")
                continue
            if unseen := theirs["unseen"]:
                what = f"the cache at {token.parents[3]}" if unseen[0] == paths[0] else unseen[0]
                faults.append(f"{worker} does not see {what}. {_SHARE}")
            lacking = [n for n in asked if n in ours["versions"] and n not in theirs["versions"]]
            same = {name: ours["versions"][name] for name in lacking}
            faults += [
                f"{worker} {line}"
                for line in cluster_worker.differences(ours["versions"], theirs["versions"] | same)
            ]
            if lacking:
                warn(
                    f"{worker} lacks {', '.join(lacking)}. A stage that needs one will fail there."
                )
        if faults:
            raise InputError("The cluster does not match this machine.\n  " + "\n  ".join(faults))
        self._versions = ours["versions"]
        self.cpus = sorted({(theirs["cpu"][0], theirs["cpu"][1]) for theirs in found.values()})
        hosts = {worker: theirs["host"] for worker, theirs in found.items()}
        return {"address": self.address, "workers": hosts}

    def warm(self, imports: Sequence[str], place: WorkerDevice) -> None:
        """Nobody knows yet which worker will get the call."""

    def run(self, job: Job) -> int:
        if job.place.gpu:
            raise InputError(
                "A GPU of this machine cannot be named for a cluster. Use --device cpu."
            )
        tops = {module.partition(".")[0] for module in job.imports}
        needed = {
            n: v
            for n, v in self._versions.items()
            if n in tops or n in ("numpy", "python", "convpipe") or n.startswith("plugin ")
        }
        with self._slots.taken():
            self.started += 1
            self._listeners[job.folder.name] = job.progress
            order = cluster_worker.Order(
                job=str(job.folder),
                imports=list(job.imports),
                device=job.place.device,
                settings=asdict(self._settings),
                alone=job.alone,
                memory=job.memory,
                timeout=job.starting(),
                folder=str(Path.cwd()),
                plugins=self._plugins,
                versions=needed,
            )
            reply = self._awaited(order, f"convpipe-{job.folder.name}")
        if "error" in reply:
            raise StageError(f"A worker cannot run it: {reply['error']}")
        shutil.rmtree(job.folder / "out", ignore_errors=True)
        for part in Path(reply["attempt"]).iterdir():
            part.replace(job.folder / part.name)
        if reply["status"] is None:
            raise TimedOut
        return int(reply["status"])

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            with contextlib.suppress(Exception):  # Workers also notice that the run is gone.
                self._client.run(_calling("stop"), str(self._scratch), callback_timeout=1)
            with contextlib.suppress(Exception):
                self._resources.close()

    def _connect(self, address: str, size: int) -> Any:
        stop_signals.raise_if_received()
        import dask
        import distributed

        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            encrypted = distributed.Security().require_encryption
            if address == "local":
                folder = str(self._scratch / "dask")
                # The scheduler would leave a folder of its own in the system's temporary one.
                self._resources.enter_context(dask.config.set(temporary_directory=folder))
                # Its workers are threads, since each call gets a process of its own anyway.
                address = self._resources.enter_context(
                    distributed.LocalCluster(
                        n_workers=size,
                        threads_per_worker=1,
                        processes=False,
                        protocol="tls://" if encrypted else "tcp://",
                        host="127.0.0.1",
                        dashboard_address="127.0.0.1:0",
                        scheduler_kwargs={"dashboard": False},
                        memory_limit=None,
                        silence_logs=logging.CRITICAL,
                        local_directory=folder,
                    )
                ).scheduler_address
            client = distributed.Client(address, timeout=_CONNECT, set_as_default=False)
            self._resources.callback(client.close, timeout=1)
        except Exception as error:
            self._resources.close()
            cause = summarise(error.__cause__ or error, lines=1)
            if address == "local":
                raise InputError(f"The local cluster did not start.\n{cause}") from error
            advice = "Check the address and any TLS settings, or start one with `dask scheduler`."
            raise InputError(
                f"No Dask scheduler answers at {address}. {advice}\n{cause}"
            ) from error
        try:
            with stop_signals.stoppable():
                client.wait_for_workers(1, timeout=_FIRST_WORKER)
        except KeyboardInterrupt:
            self._resources.close()
            raise
        except Exception as error:
            self._resources.close()
            advice = f"Start some with `dask worker {address}`."
            raise InputError(
                f"The scheduler has had no workers for {_FIRST_WORKER} s. {advice}"
            ) from error
        client.subscribe_topic(self._scratch.name, self._heard)
        return client

    def _heard(self, event: tuple[float, Any]) -> None:
        name, done, total = event[1]
        if listener := self._listeners.get(name):
            listener(done, total)

    def _awaited(self, order: cluster_worker.Order, key: str) -> dict[str, Any]:
        """Dask itself gives a lost worker's task to another."""
        try:
            future = self._client.submit(_calling("run"), asdict(order), key=key)
            staffed = time.monotonic()
            while not self._closed.is_set():
                with contextlib.suppress(TimeoutError):
                    return dict(future.result(timeout=2))
                staffed = time.monotonic() if self._client.nthreads() else staffed
                if time.monotonic() - staffed > _NO_WORKER:
                    raise StageError(f"The cluster has had no workers for {_NO_WORKER} s.")
        except StageError:
            raise
        except BaseException as error:
            raise StageError(f"The cluster lost the call. {summarise(error, lines=1)}") from error
        finally:
            self._listeners.pop(Path(order.job).name, None)
        raise StageError("The run was stopped.")


def _copy_plugins(files: Sequence[Path], scratch: Path) -> dict[str, str]:
    """Local plugins may lie where the workers cannot see them."""
    copies = {}
    for index, plugin in enumerate(files):
        parts = with_local_imports(plugin)
        root = Path(os.path.commonpath([part.parent for part in parts]))
        for part in parts:
            copy = scratch / f"plugin-{index}" / part.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(part, copy)
        copies[str(plugin)] = str(scratch / f"plugin-{index}" / plugin.relative_to(root))
    return copies
