"""A run's progress: live rows on a terminal, and in a log a line whenever it has been silent."""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from rich.progress import Progress as LiveRows
from rich.progress import SpinnerColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from convpipe.cli.printing import printable
from convpipe.cli.terminal import steps
from convpipe.cli.terminal.screen import Screen
from convpipe.sdk.events import Event, StageRecord
from convpipe.sdk.stages import Stage

LONGEST_SILENCE_S = 20.0


@dataclass
class _Running:
    stage: StageRecord
    since: float = field(default_factory=time.monotonic)
    share_done: float | None = None
    row: TaskID | None = None


class Progress:
    def __init__(self, screen: Screen, stages: Mapping[str, Stage], *, in_words: bool) -> None:
        self.screen, self.stages, self.in_words = screen, stages, in_words
        self.running: dict[str, _Running] = {}
        self.finished = threading.Event()
        self.lock = threading.Lock()
        one_line = Column(no_wrap=True, overflow="ellipsis", max_width=screen.table_width - 16)
        self.live = LiveRows(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False, table_column=one_line),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=screen.console,
            transient=True,
            redirect_stdout=False,
        )

    def __call__(self, event: Event) -> None:
        stage, is_live = event.stage, self.screen.console.is_interactive
        with self.lock:
            if event.kind == "run_started" and is_live:
                self.live.start()
            elif event.kind == "run_started":
                threading.Thread(target=self._break_silences, daemon=True).start()
            elif event.kind == "run_finished":
                self.finished.set()
                if is_live:
                    self.live.stop()
            elif stage and event.kind == "stage_started":
                self._begin(stage)
            elif stage and (call := self.running.get(stage["id"])):
                if event.kind == "stage_progress":
                    self._advance(call, event.done, event.total)
                elif event.kind == "stage_finished":
                    self._end(call)

    def _begin(self, stage: StageRecord) -> None:
        if stage["id"] not in self.running:  # A retry starts it again.
            call = self.running[stage["id"]] = _Running(stage)
            if not stage["parent"]:
                call.row = self.live.add_task(_sentence(self._title(stage)), total=None)
            elif activity := self._activity(stage):
                call.row = self.live.add_task(f"  {activity}", total=None)

    def _advance(self, call: _Running, done: int, total: int) -> None:
        call.share_done = done / total if total else None
        if call.row is not None:
            self.live.update(call.row, completed=done, total=total)

    def _end(self, call: _Running) -> None:
        del self.running[call.stage["id"]]
        if call.row is not None:
            self.live.remove_task(call.row)

    def _title(self, stage: StageRecord) -> str:
        return printable(steps.doing(stage) if self.in_words else f"running {steps.by_name(stage)}")

    def _activity(self, call: StageRecord) -> str:
        """What a flow's call does: the first clause of its docstring, unless that names a stage."""
        stage = self.stages.get(call["uses"])
        if stage is None or stage.is_flow:
            return ""
        clause = re.split(r"[.,:;](?: |$)|\n", re.sub(r"^Part of `\S+`: ", "", stage.doc))[0]
        if any(name in self.stages for name in re.findall(r"`(\w+\.\S+)`", clause)):
            return ""
        return printable(clause[:1].lower() + clause[1:]).replace("`", "")

    def _break_silences(self) -> None:
        def seconds_left() -> float:
            return LONGEST_SILENCE_S - (time.monotonic() - self.screen.last_written)

        while not self.finished.wait(max(seconds_left(), LONGEST_SILENCE_S / 20)):
            with self.lock:
                if seconds_left() <= 0 and not self.finished.is_set():
                    self._tell_what_runs()

    def _tell_what_runs(self) -> None:
        nodes = [call for call in self.running.values() if not call.stage["parent"]]
        if not nodes:
            return
        oldest, *others = nodes
        inner = [c for c in self.running.values() if steps.node_of(c.stage) == oldest.stage["id"]]
        latest = next((c for c in reversed(inner[1:]) if self._activity(c.stage)), oldest)
        text = f"Still {self._title(oldest.stage)} ({time.monotonic() - oldest.since:.0f} s)"
        if latest is not oldest:
            text += f": {self._activity(latest.stage)}"
        if latest.share_done is not None:
            text += f", {latest.share_done:.0%}"
        self.screen.say(f"{text}. {len(others)} more under way." if others else f"{text}.")


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
