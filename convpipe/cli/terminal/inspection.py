"""What `inspect` prints."""

import sys
from typing import Any

from convpipe.cli.terminal import next_step, steps, tables
from convpipe.cli.terminal.screen import Screen
from convpipe.sdk.events import RunRecord
from convpipe.sdk.signatures import TensorSpec

_UNBROKEN = "\N{NO-BREAK SPACE}"


def show(record: RunRecord, *, has_hints: bool) -> None:
    screen = Screen(sys.stdout)
    stages = {stage["id"]: stage for stage in record["stages"]}
    source, facts = stages["source"], stages["facts"]["result"]
    rows = [("Format", source["result"]["format"]), *_rows(facts)]
    screen.show(tables.with_text_last(rows, screen.table_width).replace(_UNBROKEN, " "))
    if layers := facts.get("layers"):
        screen.paragraph()
        titles = ("Layer", "Kind", "Output", "Parameters")
        screen.show(tables.in_blocks([titles, *map(_layer_row, layers)], screen.table_width))
    decisions = [text for stage in record["stages"] for text in stage["notes"]][1:]
    warnings = [text for stage in record["stages"] for text in stage["warnings"]]
    obstacles = [*warnings, *facts.get("obstacles", [])]
    for title, texts in (("Decisions", decisions), ("In the way", obstacles)):
        if texts:
            screen.paragraph()
            screen.say("", title, "bold")
            screen.detail("\n".join(texts))
    when = "Once that is out of the way" if obstacles else "If the inputs and outputs are right"
    command = next_step.typed("convert", steps.subject(source))
    screen.paragraph()
    hints = " with the same flags" if has_hints else ""
    screen.say(f"{when}, run {command}{hints}.", "Next: ", "bold")


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    for side in ("inputs", "outputs"):
        specs = [str(TensorSpec(**spec)) for spec in facts["signature"][side]]
        rows += [("" if index else side.title(), text) for index, text in enumerate(specs)]
    if "vocabulary" in facts:
        rows += [("Weights", facts["precision"]), ("Vocabulary", f"{facts['vocabulary']:,} tokens")]
        rows.append(("Context", f"{facts['context']:,} tokens" if facts["context"] else "no limit"))
    if "parameters" in facts:
        counts = (f"{name}{_UNBROKEN}{count}" for name, count in facts["operations"].items())
        rows.append(("Parameters", f"{facts['parameters']:,}"))
        if operations := ", ".join(counts):
            rows.append(("Operations", operations))
    return rows


def _layer_row(layer: dict[str, Any]) -> tuple[str, ...]:
    shapes = " ".join(str(shape).replace(" ", "").replace("None", "?") for shape in layer["shapes"])
    return layer["name"], layer["kind"], shapes, f"{layer['parameters']:,}"
