"""Lend worker hosts to runs. Within a `warm` block, a host stays for the runs that follow."""

import contextlib
import os
import re
import threading
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from convpipe.engine.workers.host_process import HostProcess
from convpipe.system import stop_signals

PER_RUN = ("CONVPIPE_CACHE_DIR", "CONVPIPE_SEED", "OLDPWD", "PWD", "PYTEST_CURRENT_TEST")
"""No library reads these variables as it is imported, so a host can take them on for each job."""
_MOST_IDLE_OF_A_KIND = 2
"""Each seed needs hosts of its own, for one, and a framework's holds most of a gigabyte."""


@dataclass(eq=False, kw_only=True)
class _Kept:
    host: HostProcess
    kind: Hashable
    inherited: object | None
    """What it got from this process as it started. None once it is not to be lent again."""
    borrowers: int = 0


class SharedHosts:
    """A host ends when no run has it and no block is open, or sooner if it is of no more use."""

    def __init__(self) -> None:
        self.blocks = 0
        self._kept: list[_Kept] = []
        """The one that was lent last comes last."""
        self._lock = threading.RLock()

    def borrow(self, kind: Hashable, environment: Mapping[str, str]) -> HostProcess:
        """A host that is just as one would be that started now, with this environment."""
        inherited = _inherited(environment)
        with self._lock:
            alike = (k for k in self._kept if (k.kind, k.inherited) == (kind, inherited))
            if (kept := next(alike, None)) and kept.host.is_outdated():
                kept.inherited, kept = None, None
            kept = kept or _Kept(host=HostProcess(environment), kind=kind, inherited=inherited)
            kept.borrowers += 1
            self._kept = [*(other for other in self._kept if other is not kept), kept]
            self._end_idle_ones()
            return kept.host

    def give_back(self, host: HostProcess) -> None:
        with self._lock:
            next(kept for kept in self._kept if kept.host is host).borrowers -= 1
            self._end_idle_ones()

    def hosts(self) -> list[HostProcess]:
        return [kept.host for kept in self._kept]

    @contextlib.contextmanager
    def kept_warm(self) -> Iterator[None]:
        with self._lock:
            self.blocks += 1
        try:
            yield
        finally:
            with stop_signals.handled(), self._lock:
                self.blocks -= 1
                self._end_idle_ones()

    def _end_idle_ones(self) -> None:
        spared: list[Hashable] = []
        for kept in [kept for kept in reversed(self._kept) if not kept.borrowers]:
            is_of_use = self.blocks and kept.inherited and not kept.host.gone
            if is_of_use and spared.count(kept.kind) < _MOST_IDLE_OF_A_KIND:
                spared.append(kept.kind)
            else:
                kept.host.stop()
                self._kept.remove(kept)

    def disown(self) -> None:
        """In a fork of the program, the hosts are still the parent's."""
        self._kept, self._lock = [], threading.RLock()


_OF_THE_PROCESS = SharedHosts()


def warm() -> contextlib.AbstractContextManager[None]:
    return _OF_THE_PROCESS.kept_warm()


def for_a_run() -> SharedHosts:
    """Those of the open blocks, on whichever thread. Without any, the run has hosts to itself."""
    return _OF_THE_PROCESS if _OF_THE_PROCESS.blocks else SharedHosts()


def _inherited(environment: Mapping[str, str]) -> object:
    variables = {name: value for name, value in environment.items() if name not in PER_RUN}
    folders = [Path(entry).absolute() for entry in environment["PYTHONPATH"].split(os.pathsep)]
    traits: list[str] = []
    with contextlib.suppress(OSError):
        status = Path("/proc/thread-self/status").read_text(errors="replace")
        traits += re.findall(r"^(?:Umask|Uid|Gid|Groups|Cpus_allowed):.*", status, re.MULTILINE)
        traits.append(Path("/proc/self/limits").read_text())
    return variables, folders, traits


def _leave_the_blocks() -> None:
    global _OF_THE_PROCESS
    _OF_THE_PROCESS.disown()
    _OF_THE_PROCESS = SharedHosts()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_the_blocks)
