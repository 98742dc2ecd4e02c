"""Progress on stderr: a live view on a terminal, and plain lines in a log."""

import os
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress as LiveRows
from rich.progress import SpinnerColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from convpipe.cli.printing import printable, table
from convpipe.sdk.events import Event, RunRecord, StageRecord

_COLOURS = {"ran": "green", "cached": "cyan", "failed": "red", "skipped": "yellow"}


class Progress:
    def __init__(self, *, verbose: bool, quiet: bool = False) -> None:
        """A quiet one leaves nothing but errors on the screen."""
        self.verbose, self.quiet = verbose, quiet
        self.console = Console(file=sys.stderr, soft_wrap=True, highlight=False)
        self.live = LiveRows(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
        )
        self.rows: dict[str, TaskID] = {}
        self.said: set[tuple[str, str]] = set()

    def __call__(self, event: Event) -> None:
        stage = event.stage
        if event.kind == "run_started" and self.console.is_interactive:
            self.live.start()
            self.rows[""] = self.live.add_task(printable(event.run["name"]), total=None)
        elif event.kind == "run_finished":
            if self.console.is_interactive:
                self.live.stop()
            self.summarise(event.run)
        elif stage and event.kind == "stage_started":
            self.begin(stage)
        elif stage and event.kind == "stage_progress" and stage["id"] in self.rows:
            self.live.update(self.rows[stage["id"]], completed=event.done, total=event.total)
        elif stage and event.kind == "stage_finished":
            self.end(stage, Path(event.run["output"] or ""))

    def begin(self, stage: StageRecord) -> None:
        if not self.console.is_interactive:
            if self.verbose or not stage["parent"]:
                self.line(f"{'started':8}{_title(stage)}")
        elif stage["id"] not in self.rows:
            self.rows[stage["id"]] = self.live.add_task(printable(_title(stage)), total=None)

    def end(self, stage: StageRecord, output: Path) -> None:
        if stage["id"] in self.rows:
            self.live.remove_task(self.rows.pop(stage["id"]))
        status, node = stage["status"], stage["id"].partition("/")[0]
        passed = stage["result"].get("verdict") == "passed" and not stage["parent"]
        details = [*stage["notes"], *([stage["result"]["message"]] if passed else [])]
        details = [text for text in details if (node, text) not in self.said]
        self.said.update((node, text) for text in details)
        if self.verbose or details or not stage["parent"]:
            seconds = f"  {stage['seconds']:.1f} s" if status in ("ran", "failed") else ""
            self.line(f"{_title(stage)}{seconds}", f"{status:8}", _COLOURS.get(status, ""))
        for text in details:
            self.line(textwrap.indent(text, " " * 10))
        if self.verbose and stage["log"]:
            log = (output / stage["log"]).read_text(encoding="utf-8", errors="replace")
            self.line(textwrap.indent(log.rstrip(), " " * 8 + "| "))

    def summarise(self, run: RunRecord) -> None:
        output = _short(Path(run["output"] or ""))
        stages = [stage for stage in run["stages"] if not stage["handled"]]
        if self.quiet:
            self.quiet = False
            for error in run["errors"]:
                self.line(error, "Error: ", "bold red")
            return
        self.line("")
        for stage in (stage for stage in stages if not stage["parent"]):
            if rows := table(stage["result"].get("table"), "  "):
                self.line(f"\n{rows}\n", stage["id"], "bold")
        warnings = [*run["warnings"], *(text for stage in stages for text in stage["warnings"])]
        for warning in dict.fromkeys(warnings):
            self.line(warning, "Warning: ", "bold yellow")
        for error in run["errors"]:
            self.line(error.replace("\n", "\n  "), "Error: ", "bold red")
            for stage in stages:
                crashed = stage["exit_status"] == 3 and stage["log"]
                if crashed and error.startswith(stage["id"].partition("/")[0] + ": "):
                    self.line(f"  Log: {output / str(stage['log'])}")
        for item in run["published"]:
            verdict = {"passed": " (verified)", "unverified": " (unverified)"}
            ending = verdict.get(item.get("verdict", ""), "")
            self.line(f"{output / item['path']}{ending}", "Published ", "bold green")
            for backup in item["moved_aside"]:
                self.line(f"  A file that was in its way is now {backup}.")
        if run["cells"]:
            rows = table([("Cell", "Status", "Outcome"), *map(_cell_row, run["cells"])], "  ")
            self.line(f"\n{rows}\n")
        counts = Counter(stage["status"] for stage in stages if not stage["parent"])
        tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no stages"
        colour = "bold green" if run["status"] == "passed" else "bold red"
        title, file = ("Report", run["report"]) if run["report"] else ("Record", "run.json")
        where = f"{title}: {output / file}"
        self.line(f" in {run['seconds']:.1f} s: {tally}. {where}", run["status"].title(), colour)

    def line(self, text: str, lead: str = "", style: str = "") -> None:
        if not self.quiet:
            self.console.print(Text.assemble((lead, style), printable(text)))


def _cell_row(cell: dict[str, Any]) -> tuple[str, ...]:
    outcome = (cell["error"] or "").partition("\n")[0][:100] or ", ".join(cell["published"])
    return cell["name"], cell["status"], outcome


def _title(stage: StageRecord) -> str:
    return stage["id"] if stage["parent"] else f"{stage['id']} ({stage['uses']})"


def _short(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.is_relative_to(Path.cwd()) else path
