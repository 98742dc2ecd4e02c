"""What a run tells its listeners, and the record that it leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

RECORD_VERSION = 1


class StageRecord(TypedDict):
    """One call of a stage or flow."""

    id: str
    uses: str
    parent: str | None
    needs: list[str]
    status: Literal["running", "ran", "cached", "failed", "skipped"]
    handled: bool
    started: float
    seconds: float
    arguments: dict[str, Any]
    sources: dict[str, str]
    artifact: dict[str, Any] | None
    result: dict[str, Any]
    notes: list[str]
    warnings: list[str]
    error: str | None
    exit_status: int
    log: str | None


class RunRecord(TypedDict):
    """One run, as saved in `run.json`."""

    version: int
    name: str
    status: Literal["passed", "failed", "error"]
    exit_status: int
    errors: list[str]
    warnings: list[str]
    command: str
    directory: str | None
    output: str | None
    report: str | None
    published: list[dict[str, Any]]
    cells: list[dict[str, Any]]
    stages: list[StageRecord]
    sources: dict[str, str]
    seed: int
    devices: list[str]
    started: str
    seconds: float
    workers: int
    versions: dict[str, str]
    host: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened in a run. Listeners must ignore kinds that they do not know."""

    kind: Literal[
        "run_started", "stage_started", "stage_progress", "stage_finished", "run_finished"
    ]
    run: RunRecord
    stage: StageRecord | None = None
    done: int = 0
    total: int = 0


Listener = Callable[[Event], None]
