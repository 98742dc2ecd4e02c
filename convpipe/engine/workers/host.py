"""A worker host: `python -m convpipe.engine.workers.host fork|spawn TEMPORARY_FOLDER START_NS`.

It imports libraries and never runs an operation, since a fork of TensorFlow or torch hangs
after one. Messages are lines of JSON. When its input closes, the main process is gone, and the
host ends with all that it started.
"""

import contextlib
import ctypes
import gc
import importlib
import importlib.util
import json
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from convpipe.engine.workers.loaded_code import LoadedCode
from convpipe.files.local_imports import is_installed
from convpipe.system.libraries import EXTRAS, SPARED

_PR_SET_PDEATHSIG = 1
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
"""An export makes millions, and keeps most."""


class _Host:
    def __init__(self, temporary: str, started_ns: int) -> None:
        self.temporary, self.code = temporary, LoadedCode(started_ns)
        self.pending: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.unstarted: set[str] = set()
        self.children: dict[str, int] = {}
        self.lock = threading.Lock()
        # The pipes move out of the way of anything that reads stdin or prints.
        self.orders, self.replies = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=self.listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        with contextlib.suppress(OSError):
            os.write(self.replies, json.dumps(message).encode() + b"\n")

    def listen(self) -> NoReturn:
        pending = b""
        while data := os.read(self.orders, 65536):
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                self.receive(json.loads(line))
        for pid in list(self.children.values()):
            _kill(pid)
        shutil.rmtree(self.temporary, ignore_errors=True)
        _kill(os.getpid())
        os._exit(1)

    def receive(self, order: dict[str, Any]) -> None:
        """Answer at once what must not wait for an import."""
        with self.lock:
            if "check" in order:
                self.send(outdated=self.code.is_outdated())
            elif (job := order.get("kill")) in self.unstarted:
                self.unstarted.remove(job)
                self.send(job=job, exit=-signal.SIGKILL)
            elif job:
                if pid := self.children.get(job):
                    _kill(pid)
            else:
                self.unstarted.update([order["start"]] if "start" in order else [])
                self.pending.put(order)

    def serve(self, fork: bool) -> NoReturn:
        gc.disable()
        from convpipe.engine.workers.job import execute, warm_up
        from convpipe.registry.plugins import Registry

        registry = Registry()
        _import(["numpy.random"])  # Every call seeds it.
        while True:
            order = self.pending.get()
            self.take_on(order["visitor"]["folder"], order["visitor"]["variables"])
            if "import" in order:
                _import(order["import"].split())
                self.send(imported=order["import"])
                continue
            warm_up(Path(job := order["start"]), registry)
            if fork and not self.fork(job):
                continue
            try:
                (temporary := Path(self.temporary, order["visitor"]["name"])).mkdir(exist_ok=True)
                tempfile.tempdir = os.environ["TMPDIR"] = str(temporary)
                importlib.invalidate_caches()
                execute(Path(job), registry, lambda *n, j=job: self.send(job=j, progress=n))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)

    def take_on(self, folder: str, variables: dict[str, str | None]) -> None:
        """The run's working directory and variables."""
        try:
            os.chdir(folder)
        except OSError:  # It was removed, and another run's must not stand in for it.
            os.chdir(self.temporary)
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def fork(self, job: str) -> bool:
        """Returns True in the child."""
        host = os.getpid()
        with self.lock:
            if job not in self.unstarted:
                return False
            self.unstarted.remove(job)
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if pid:
                self.children[job] = pid
                self.send(job=job, pid=pid)
                threading.Thread(target=self.reap, args=(job, pid), daemon=True).start()
                return False
        os.setpgid(0, 0)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != host:
            os._exit(1)
        return True

    def reap(self, job: str, pid: int) -> None:
        _, status = os.waitpid(pid, 0)
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # Whatever the stage left running.
        del self.children[job]
        self.send(job=job, exit=os.waitstatus_to_exitcode(status))


def _import(modules: list[str]) -> None:
    gc.disable()  # Collecting during a large import only costs time.
    for module in modules:
        try:
            if not _is_users(module):
                with _hidden(SPARED.get(module)):
                    importlib.import_module(module)
        except Exception:  # The stage will meet the same error, and report it.
            traceback.print_exc()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()


def _is_users(module: str) -> bool:
    """Such a module is left to the worker, which logs what it reads."""
    top = module.partition(".")[0]
    if top in EXTRAS or top in sys.modules or not (spec := importlib.util.find_spec(top)):
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return not any(map(is_installed, places))


@contextlib.contextmanager
def _hidden(module: str | None) -> Iterator[None]:
    """Meanwhile, importing it fails."""
    if module is None or module in sys.modules:
        yield
        return
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]


def _kill(pid: int) -> None:
    if hasattr(os, "killpg"):
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _Host(sys.argv[2], int(sys.argv[3])).serve(sys.argv[1] == "fork")
