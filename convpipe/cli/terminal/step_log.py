"""A line for each step that ends, with the decisions that it made."""

import textwrap
from collections import defaultdict
from pathlib import Path

from convpipe.cli.terminal import steps
from convpipe.cli.terminal.screen import Screen
from convpipe.sdk.events import Event, StageRecord

_COLOURS = {"ran": "green", "cached": "cyan", "failed": "red", "skipped": "yellow"}


class StepLog:
    def __init__(self, screen: Screen, *, in_words: bool, verbose: bool) -> None:
        self.screen, self.in_words, self.verbose = screen, in_words, verbose
        self.said: set[tuple[str, str]] = set()
        self.ended: dict[str, list[StageRecord]] = defaultdict(list)
        """The calls that each running step has finished."""

    def __call__(self, event: Event) -> None:
        stage = event.stage
        if event.kind == "run_started" and not self.in_words:
            self.screen.say(f"Running {event.run['name']}")
        elif stage and event.kind == "stage_started" and self.verbose:
            self.screen.say(steps.by_name(stage), "started ")
        elif stage and event.kind == "stage_finished":
            if self.verbose:
                self._in_full(stage, Path(event.run["output"] or ""))
            elif stage["parent"]:
                self.ended[steps.node_of(stage)].append(stage)
            else:
                self._in_brief(stage, self.ended.pop(stage["id"], []))

    def _in_full(self, stage: StageRecord, output: Path) -> None:
        self._by_name(stage)
        self._details(steps.node_of(stage), [*stage["notes"], *self._verdict(stage)])
        if stage["log"]:
            log = (output / stage["log"]).read_text(encoding="utf-8", errors="replace")
            self.screen.show(textwrap.indent(log.rstrip(), "  | "))

    def _in_brief(self, stage: StageRecord, calls: list[StageRecord]) -> None:
        own = _own_notes(stage)
        inner = [] if stage["status"] == "failed" else _inner_notes(stage, calls)
        if not self.in_words:
            self._by_name(stage)
            self._details(stage["id"], [*own, *inner, *self._verdict(stage)])
            return
        notes = [*own[1:], *inner] if steps.model_format(stage) else [*own, *inner]
        if stage["uses"] == "optimize":  # Its choice is for the summary.
            notes = inner
        if (title := steps.done(stage)) and stage["status"] in ("ran", "cached"):
            took = "cached" if stage["status"] == "cached" else f"{stage['seconds']:.1f} s"
            self.screen.say(f"{title} ({took})")
        elif self._new(steps.cell_of(stage), notes):
            self.screen.say(f"While {steps.doing(stage)}:")
        self._details(steps.cell_of(stage), notes)

    def _by_name(self, stage: StageRecord) -> None:
        status = stage["status"]
        seconds = f"  {stage['seconds']:.1f} s" if status in ("ran", "failed") else ""
        self.screen.show(f"{status:8}{steps.by_name(stage)}{seconds}", 8, _COLOURS.get(status, ""))

    def _verdict(self, stage: StageRecord) -> list[str]:
        """A command's summary gives each verdict beside the model that it is about."""
        has_passed = stage["result"].get("verdict") == "passed" and not stage["parent"]
        return [stage["result"]["message"]] if has_passed and not self.in_words else []

    def _new(self, scope: str, texts: list[str]) -> list[str]:
        return [text for text in dict.fromkeys(texts) if (scope, text) not in self.said]

    def _details(self, scope: str, texts: list[str]) -> None:
        for text in self._new(scope, texts):
            self.said.add((scope, text))
            self.screen.detail(text)


def _own_notes(call: StageRecord) -> list[str]:
    """The notes of `convert` list the routes that failed, by their stages. The report has them."""
    if call["uses"] != "convert":
        return call["notes"]
    attempts = len(call["result"].get("routes", ()))
    is_told = attempts > 1 and call["status"] != "failed" and not call["parent"]
    return [f"It took {attempts} attempts. The report says why."] if is_told else []


def _inner_notes(node: StageRecord, calls: list[StageRecord]) -> list[str]:
    """The notes of a step's calls, except on routes that failed."""
    by_id = {call["id"]: call for call in (node, *calls)}
    notes: list[str] = []
    for call in calls:
        if not call["handled"] and not _is_detour(call, by_id.get(str(call["parent"]), node)):
            notes += _own_notes(call)
    return notes


def _is_detour(call: StageRecord, parent: StageRecord) -> bool:
    """Whether `convert` made a model with it, and then took another route."""
    routes = parent["result"].get("routes") if parent["uses"] == "convert" else None
    if not routes or not (made := call["artifact"]) or "signature" not in made:
        return False
    is_result = made["digest"] == (parent["artifact"] or {}).get("digest")
    return not is_result and call["uses"] not in routes[-1]["stages"]
