"""How a run ends on the screen: what was made, whether to trust it, and the next step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convpipe.cli.printing import table
from convpipe.cli.terminal import next_step, steps, tables
from convpipe.cli.terminal.screen import Screen
from convpipe.errors import STOPPED, StageError
from convpipe.files.evidence_file import Evidence
from convpipe.sdk import results
from convpipe.sdk.events import RunRecord, StageRecord

_TRUST = {"passed": " (verified)", "unverified": " (unverified)"}
_ENDINGS = {0: "Passed in", 1: "Failed a check after", 2: "Refused after", 3: "Failed after"}
_PUBLISHING = ("convert", "optimize")
_ALL_MADE_UP = "The inputs were made up. Add --data to check real ones too."


@dataclass(frozen=True)
class Summary:
    screen: Screen
    run: RunRecord
    command: str | None
    """None for the user's own pipeline, whose stages go by their names."""

    @property
    def nodes(self) -> dict[str, StageRecord]:
        return {stage["id"]: stage for stage in self.run["stages"] if not stage["parent"]}

    @property
    def output(self) -> Path:
        return Path(self.run["output"] or "")

    def show(self) -> None:
        for part in (self.tables, self.warnings, self.results, self.errors, self.cells):
            self.screen.paragraph()
            part()
        self.next_step()
        self.last_line()

    def show_failure(self) -> None:
        """For a command that keeps no output folder, and prints its own result if it passes."""
        if self.run["errors"]:
            self.errors(with_logs=False)
            self.next_step()

    def next_step(self) -> None:
        self.screen.paragraph()
        if advice := next_step.after(self.command, self.run):
            self.screen.say(advice, "Next: ", "bold")

    def tables(self) -> None:
        for name, node in self.nodes.items():
            if rows := tables.of_result(node["result"], self.screen.table_width):
                self.screen.paragraph()
                if not self.command:
                    self.screen.say("", name, "bold")
                self.screen.show(rows)

    def warnings(self) -> None:
        found = list(self.run["warnings"])
        for stage in (stage for stage in self.run["stages"] if not stage["handled"]):
            cell = steps.cell_of(stage) if self.command else ""
            found += [f"{cell}: {text}" if cell else text for text in stage["warnings"]]
        if self.command in _PUBLISHING:
            found += (f"{path} is from an earlier run, and stays." for path in self._leftovers())
        for warning in dict.fromkeys(found):
            self.screen.say(warning, "Warning: ", "bold yellow")

    def results(self) -> None:
        published, findings = self.run["published"], self._findings()
        if not published and not self.run["errors"]:
            for line in (line for lines in findings.values() for line in lines):
                self.screen.say(line)
        lines_of = [self._take_about(item["stage"], findings) for item in published]
        judged = [lines for lines in lines_of if lines]
        # Each model keeps its first line, which is its verdict.
        details = judged[0][1:] if judged[1:] else []
        shared = [line for line in details if all(line in lines for lines in judged)]
        for item, lines in zip(published, lines_of, strict=True):
            self._published(item, [line for line in lines if line not in shared])
            if shared and lines is judged[-1]:
                self.screen.say("For both:" if len(judged) == 2 else "For each:")
                self.screen.detail("\n".join(shared))

    def errors(self, *, with_logs: bool = True) -> None:
        failed = {f"{name}: {node['error']}": node for name, node in self.nodes.items()}
        alike: dict[tuple[str, str], list[StageRecord]] = {}
        for error in self.run["errors"]:
            node = failed.get(error)
            if node and self.command:
                alike.setdefault((steps.cell_of(node), str(node["error"])), []).append(node)
            else:
                alike["", error] = [node] if node else []
        for (_, error), nodes in alike.items():
            text = _in_words(error, nodes) if nodes and self.command else error
            self.screen.say(text, "Error: ", "bold red")
            if nodes and with_logs and (log := self._log_of(nodes[0])):
                self.screen.detail(f"Log: {log}")

    def cells(self) -> None:
        if cells := self.run["cells"]:
            rows = [(cell["name"], cell["status"]) for cell in cells]
            self.screen.show(table([("Model" if self.command else "Cell", "Status"), *rows], "  "))

    def last_line(self) -> None:
        run, status = self.run, self.run["exit_status"]
        lack = ""
        if status and self.command in _PUBLISHING:
            lack = " Only a part was published." if run["published"] else " Nothing was published."
        title, file = ("Report", run["report"]) if run["report"] else ("Record", "run.json")
        text = f" {run['seconds']:.1f} s.{lack} {title}: {self.output / file}"
        self.screen.say(text, _ending(self.command, run), "bold red" if status else "bold green")

    def _leftovers(self) -> list[Path]:
        """The models in the output folder that this run did not publish, of whatever source."""
        fresh = {self.output / item["path"] for item in self.run["published"]}
        others = sorted(set(self.output.glob("model*")) - fresh)
        return [path for path in others if Evidence.of(path)]

    def _findings(self) -> dict[str, list[str]]:
        """What a search chose and what each check found. A pipeline's steps have told that."""
        found = {}
        for name, node in self.nodes.items() if self.command else ():
            if node["uses"] == "optimize":
                found[name] = node["notes"]
            elif node["result"].get("verdict") == "passed":
                found[name] = _verdict(node)
        return found

    def _take_about(self, made: str, findings: dict[str, list[str]]) -> list[str]:
        """Removes the findings on a step's model, and on the converted models before it."""
        nodes = self.nodes
        makers = set(_makers(nodes, made))
        lines, before_baking = [], []
        for name in [name for name in findings if makers & {name, *nodes[name]["needs"]}]:
            found = findings.pop(name)
            if nodes[name]["uses"] == "validate" and made not in nodes[name]["needs"]:
                before_baking.append(f"Before baking: {found[0]}")
            else:
                lines += found
        return list(dict.fromkeys([*lines, *before_baking]))

    def _published(self, item: dict[str, Any], lines: list[str]) -> None:
        verdict = item.get("verdict", "")
        colour = "bold yellow" if verdict == "unverified" else "bold green"
        path = self.output / item["path"]
        self.screen.say(f"{path}{_TRUST.get(verdict, '')}", "Published ", colour)
        if verdict == "unverified" and lines:
            lines = ["Its source was built from only a part of its weights.", *lines]
        for line in lines:
            self.screen.detail(line)
        for backup in item["moved_aside"]:
            self.screen.detail(f"A file that was in its way is now {backup}.")

    def _log_of(self, node: StageRecord) -> Path | None:
        """Only a failure that is not a check's, nor the input's, has more to say in a log."""
        if node["exit_status"] != StageError.exit_status:
            return None
        calls = (stage for stage in self.run["stages"] if steps.node_of(stage) == node["id"])
        logs = [Path(c["log"]) for c in calls if c["log"] and c["status"] == "failed"]
        if not logs:
            return None
        return self.output / (logs[0].parent if logs[1:] or self.command else logs[0])


def _ending(command: str | None, run: RunRecord) -> str:
    status = run["exit_status"]
    if status in STOPPED:
        return f"{STOPPED[status]} after"
    if status == 0 and any(item.get("verdict") == "unverified" for item in run["published"]):
        return "Finished, unverified, in"
    if status == 0 and next_step.only_measures(command, run):
        return "Finished in"
    if next_step.is_inconclusive(run):
        return "Inconclusive after"
    return _ENDINGS[status]


def _makers(nodes: dict[str, StageRecord], name: str) -> Iterator[str]:
    """The step that made a model, and those that made the converted models before it."""
    node = nodes[name]
    if "signature" in (node["artifact"] or {}) and node["uses"] not in ("load", "package.admit"):
        yield name
        for earlier in node["needs"]:
            yield from _makers(nodes, earlier)


def _verdict(check: StageRecord) -> list[str]:
    lines: list[str] = check["result"]["message"].splitlines()
    found = results.read(check["result"])
    if isinstance(found, results.Check) and all(call.made_up for call in found.calls):
        lines.append(_ALL_MADE_UP)
    return lines


def _in_words(error: str, nodes: list[StageRecord]) -> str:
    """After the model or the targets that it is about, unless it names them itself."""
    if cell := steps.cell_of(nodes[0]):
        return f"{cell}: {error}"
    subjects = sorted({subject for node in nodes if (subject := steps.subject(node))})
    is_named = all(Path(subject).name in error.partition("\n")[0] for subject in subjects)
    return error if is_named else f"{' and '.join(subjects)}: {error}"
