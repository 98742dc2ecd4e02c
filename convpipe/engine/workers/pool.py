"""What the executor needs of a pool of workers, whether on this machine or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from convpipe.engine.placement import WorkerDevice
from convpipe.errors import StageError


class TimedOut(StageError):
    pass


@dataclass(frozen=True, kw_only=True)
class Job:
    """One attempt at a stage call."""

    folder: Path
    """Holds the request, and then the outcome."""
    imports: Sequence[str]
    place: WorkerDevice
    alone: bool
    memory: int
    on_any_host: bool = False
    """Whether it needs no library, and runs no code that could mind one."""
    starting: Callable[[], float | None]
    """Called once it is the job's turn. Gives its time limit."""
    progress: Callable[[int, int], None]
    under_way: Callable[[], None] = lambda: None
    """Called once its host is free for other imports."""


class Pool(Protocol):
    jobs: int
    """How many may run at a time."""
    started: int
    cpus: list[tuple[str, str]]
    """Each kind of processor that may get a job."""

    def warm(self, imports: Sequence[str], place: WorkerDevice) -> None:
        """Begin the imports for a stage that will run later."""

    def run(self, job: Job) -> int:
        """Returns the worker's exit status, negative for a signal. May raise TimedOut."""

    def close(self) -> None:
        """End every worker at once."""
