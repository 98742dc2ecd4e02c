"""The main process's side of a worker host. `host.py` is the other side."""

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
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from convpipe.engine.workers.pool import TimedOut

_SECONDS_TO_ANSWER = 2


def can_fork() -> bool:
    method = os.environ.get("CONVPIPE_START_METHOD")
    return method == "fork" and hasattr(os, "fork") if method else sys.platform == "linux"


@dataclass(frozen=True, kw_only=True)
class Visitor:
    """What a host takes on for each order, since it may serve several runs."""

    name: str
    """That of the run's temporary folder, within the host's."""
    folder: str
    """The working directory."""
    variables: dict[str, str | None]


class HostProcess:
    """A process that has imported some libraries, and runs each job in a fork of itself."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.gone = False
        self.last_words = b""
        """What it printed, once it is gone."""
        self._imported: dict[str, Future[None]] = {}
        self._inboxes: dict[str, queue.SimpleQueue[dict[str, Any]]] = {}
        self._outdated: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._children: dict[str, int] = {}
        self._lock = threading.RLock()
        self._forks = can_fork()
        # Workers are killed, so what their libraries put aside is removed for them. It is not in
        # the cache, since a socket's path must be short.
        self._temporary = tempfile.mkdtemp(prefix="convpipe-")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (`_listen` closes it.)
        arguments = ["fork" if self._forks else "spawn", self._temporary, str(time.time_ns())]
        # In its own session, so that Ctrl-C reaches the main process alone.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "convpipe.engine.workers.host", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**environment, "TMPDIR": self._temporary},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # On Windows.
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def load(self, modules: Sequence[str], visitor: Visitor) -> Future[None]:
        """Have it import these. The future is done once it has, or has died."""
        with self._lock:
            if (names := " ".join(modules)) not in self._imported:
                self._imported[names] = Future()
                if self.gone:
                    self._imported[names].set_result(None)
                self._send({"import": names, "visitor": asdict(visitor)})
            return self._imported[names]

    def imports(self) -> list[Future[None]]:
        return list(self._imported.values())

    def is_outdated(self) -> bool:
        """Whether a new host would load other code. One that does not answer is no use either."""
        self._send({"check": True})
        with contextlib.suppress(queue.Empty):
            return self.gone or self._outdated.get(timeout=_SECONDS_TO_ANSWER)
        return True

    def start(self, job: Path, visitor: Visitor) -> None:
        """Start the job in this folder. `wait` must follow."""
        with self._lock:
            inbox = self._inboxes[str(job)] = queue.SimpleQueue()
            if self.gone:
                inbox.put({"exit": self._process.returncode or -1})
            self._send({"start": str(job), "visitor": asdict(visitor)})

    def wait(self, job: Path, timeout: float | None, progress: Callable[[int, int], None]) -> int:
        """The job's exit status: negative for a signal."""
        inbox = self._inboxes[str(job)]
        deadline = None if timeout is None else time.monotonic() + timeout
        try:
            while True:
                left = None if deadline is None else max(deadline - time.monotonic(), 0)
                message = inbox.get(timeout=left)
                if "exit" in message:
                    return int(message["exit"])
                progress(*message["progress"])
        except BaseException as error:
            self.kill(job)
            while "exit" not in inbox.get():
                continue
            if isinstance(error, queue.Empty):
                raise TimedOut from None
            raise
        finally:
            del self._inboxes[str(job)]

    def kill(self, job: Path) -> None:
        if not self._forks:
            self.stop()
            return
        if pid := self._children.get(str(job)):  # An import may hold up the host's threads.
            _kill_group(pid)
        self._send({"kill": str(job)})

    def clear_up_after(self, visitor: Visitor) -> None:
        shutil.rmtree(Path(self._temporary, visitor.name), ignore_errors=True)

    def stop(self) -> None:
        """End at once. A framework's orderly teardown takes seconds and saves nothing."""
        for pid in list(self._children.values()):
            _kill_group(pid)
        if self._process.poll() is None:
            _kill_group(self._process.pid)
            self._process.kill()
        self._process.wait()
        with self._lock:
            self._children.clear()
            shutil.rmtree(self._temporary, ignore_errors=True)

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        with self._lock, contextlib.suppress(OSError, ValueError):  # `_listen` reports its death.
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdin and self._process.stdout
        with self._process.stdout as lines, contextlib.suppress(ValueError):
            for message in map(json.loads, lines):
                if "imported" in message:
                    self._imported[message["imported"]].set_result(None)
                elif "outdated" in message:
                    self._outdated.put(message["outdated"])
                elif "pid" in message:
                    self._children[message["job"]] = message["pid"]
                elif inbox := self._inboxes.get(message["job"]):
                    if "exit" in message:
                        self._children.pop(message["job"], None)
                    inbox.put(message)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.stop()
        with self._lock, self._log:
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            self._log.seek(0)
            self.last_words, self.gone = self._log.read(), True
            self._outdated.put(True)
            for imported in self._imported.values():
                if not imported.done():
                    imported.set_result(None)
            for inbox in list(self._inboxes.values()):
                inbox.put({"exit": self._process.returncode})


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
