"""Run `compare` on cases, and sum up its verdicts."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from convpipe.testing import Workbench
from mutation.cases import LIMITS, MODELS, Case

MODES = ("no-data", "data")


@dataclass(frozen=True)
class Outcome:
    case: Case
    status: str
    """The verdict's status, or "error" where there was none."""
    message: str

    @property
    def refused(self) -> bool:
        return self.status != "passed"


def judge(folder: Path, cases: list[Case], mode: str) -> Iterator[Outcome]:
    """`folder` is that of the cases' set."""
    for case in cases:
        home = folder.absolute() / case.model
        data = {"data": home / "data.npz"} if mode == "data" else {}
        with tempfile.TemporaryDirectory() as scratch:
            bench = Workbench(Path(scratch))
            try:
                reference = bench.run("load", path=home / "reference.onnx")
                candidate = bench.run("load", path=home / case.file)
                verdict = bench.run("compare", reference=reference, candidate=candidate, **data)
                outcome = Outcome(case, verdict.status, verdict.message)
            except Exception as error:
                outcome = Outcome(case, "error", f"{type(error).__name__}: {error}")
        yield outcome


def share_refused(outcomes: list[Outcome]) -> float:
    return sum(outcome.refused for outcome in outcomes) / len(outcomes)


def summary(outcomes: list[Outcome]) -> str:
    faults = [o for o in outcomes if o.case.fault]
    honest = [o for o in outcomes if not o.case.fault]
    lines = [*_shares("Faults caught", faults), *_shares("Honest candidates refused", honest)]
    # Such a catch says little: the check refuses that form with or without the fault.
    alarms = {(o.case.model, o.case.form) for o in honest if o.refused}
    if hollow := sum(o.refused and (o.case.model, o.case.form) in alarms for o in faults):
        lines.append(f"Caught in a form whose honest candidate is refused too: {hollow}")
    lines += [f"Missed: {o.case} ({o.case.changed_rows} rows)" for o in faults if not o.refused]
    lines += [f"False alarm: {o.case}: {_first_line(o)}" for o in honest if o.refused]
    unsure = [o for o in faults if o.status in ("inconclusive", "error")]
    lines += [f"Caught as {o.status}: {o.case}: {_first_line(o)}" for o in unsure]
    return "\n".join(lines)


def _shares(title: str, outcomes: list[Outcome]) -> Iterator[str]:
    if not outcomes:
        return
    statuses = Counter(outcome.status for outcome in outcomes)
    counts = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    yield f"{title}: {share_refused(outcomes):.1%} of {len(outcomes)} ({counts})"
    for field, values in (("model", MODELS), ("precision", LIMITS)):
        groups = {v: [o.refused for o in outcomes if getattr(o.case, field) == v] for v in values}
        yield "  " + ", ".join(
            f"{v} {sum(group)}/{len(group)}" for v, group in groups.items() if group
        )


def _first_line(outcome: Outcome) -> str:
    return outcome.message.partition("\n")[0][:240]
