"""`diagnose`: which stages to ask, and what to make of their findings."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from convpipe import (
    ConvpipeError,
    DataPath,
    Dataset,
    Files,
    FlowContext,
    Generator,
    InputError,
    Model,
    Trace,
    ValueRanges,
    flow,
    results,
)
from convpipe_checks import pairing
from convpipe_checks.bench.stages import Seconds
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.diagnose import origins, stages, summary
from convpipe_checks.diagnose.findings import Layers
from convpipe_checks.validate.options import INTEGERS, Tolerance, limit_for, precision_of


@flow("diagnose")
def diagnose(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    example: Path | None = None,
    data: DataPath | None = None,
    rename: dict[str, str] | None = None,
    tolerance: Tolerance = None,
    seconds: Seconds = 300,
    ranges: ValueRanges | None = None,
) -> Files:
    """Find the first layer at which a candidate departs from its reference, and why.

    It looks at one call: the `example`, or else the worst that `validate` finds. It runs by itself
    when a check fails. It gives a reproducer, if it found a layer. After `seconds`, it reports
    what it has.
    """
    if isinstance(reference, Generator) or isinstance(candidate, Generator):
        raise InputError(
            "diagnose does not look inside a generator. compare names the first step that differs, "
            "and evaluate measures what quantised weights lose."
        )
    if baked.is_baked(reference) != baked.is_baked(candidate):
        raise InputError("diagnose does not look behind baked preprocessing. Convert without it.")
    limit, deadline = limit_for(reference, candidate, tolerance), time.monotonic() + seconds
    rename = rename or {}
    names = pairing.leftovers(reference.signature, candidate.signature, rename) | rename
    diagnoser = _Diagnoser(ctx.within(seconds), reference, candidate, names, limit)
    try:
        diagnoser.examine(
            example, data, {"tolerance": tolerance, "ranges": ranges, "any_order": True}
        )
    except ConvpipeError as error:
        late = time.monotonic() >= deadline
        cause = f"its {seconds:g} s ran out." if late else str(error).splitlines()[0]
        diagnoser.remarks.append(f"The diagnosis is incomplete: {cause}")
    causes = {cause.name: cause for cause in reversed(diagnoser.causes)}
    found = replace(diagnoser.found, causes=list(causes.values()))
    ctx.result.update(summary.with_message(found, diagnoser.remarks).to_json())
    files: Files = diagnoser.reproducer or ctx.submit(stages.nothing).result()
    return files


class _Diagnoser:
    def __init__(
        self,
        ctx: FlowContext,
        reference: Model,
        candidate: Model,
        names: dict[str, str],
        limit: float,
    ) -> None:
        self.ctx, self.reference, self.candidate, self.limit = ctx, reference, candidate, limit
        self.pair = {"reference": reference, "candidate": candidate, "rename": names}
        self.found = results.Diagnosis(
            first_divergence=None, pattern=None, origin=None, causes=[], limit=limit, message=""
        )
        self.causes: list[results.Cause] = []
        self.remarks: list[str] = []
        self.reproducer: Files | None = None

    def examine(self, example: Path | None, data: Path | None, options: dict[str, Any]) -> None:
        """`options` go to each check."""
        ctx = self.ctx
        if example is None and data and self.candidate.precision in INTEGERS:
            # Made-up inputs lie outside the calibrated range, and would decide the ranking.
            samples = data_stages.given(ctx, self.reference, data, None, limit=8, labels=False)
            example = (
                ctx.submit(stages.first_batch, model=self.reference, dataset=samples).result().path
                / "example.npz"
            )
        if example is None:
            verdict = ctx.submit("validate", **self.pair, data=data, **options).result()
            example = next(filter(Path.is_file, [verdict.path / "example.npz"]), None)
        if example is None:
            from convpipe_checks.diagnose import causes

            self.causes += causes.in_signatures(self.reference, self.candidate)
            return
        call = ctx.submit(stages.one_call, model=self.reference, example=example).result()
        theirs = ctx.submit(stages.renamed, call=call, **self.pair)
        wanted = ctx.submit(stages.ask_reference, model=self.reference, call=call, limit=self.limit)
        traces = [self.tap(self.reference, call), self.tap(self.candidate, theirs.result())]
        seen = ctx.submit(
            stages.ask_candidate,
            model=self.candidate,
            reference=self.reference,
            rename=self.pair["rename"],
            call=call,
            wanted=wanted.result(),
            limit=self.limit,
        ).result()
        self.causes += seen.causes
        quantised = self.candidate.precision in INTEGERS
        if seen.differs is None:
            return
        if not seen.differs and not quantised:
            self.remarks.append("The two models agree on the call that was looked at.")
            return

        @cache
        def is_rounding() -> bool:
            answers = {"call": call, "wanted": wanted.result(), "seen": seen, "limit": self.limit}
            precision = precision_of(self.reference, self.candidate)
            measured = ctx.submit(
                stages.measure_rounding, model=self.reference, precision=precision, **answers
            )
            return bool(measured.result().within_rounding)

        # These lie at the model's edge, and spoil every layer or none.
        at_the_edge = {"layout", "channel order", "outputs swapped"}
        if all(traces) and not at_the_edge & {cause.name for cause in self.causes}:
            self.locate(traces[0].result(), traces[1].result(), is_rounding)
        checking = {"example": example, "rename": self.pair["rename"], **options}
        origin = origins.origin(ctx, self.reference, self.candidate, checking)
        lowered = self.candidate.precision != self.reference.precision
        if (
            not origin
            and lowered
            and (quantised or self.found.pattern == "gradual")
            and is_rounding()
        ):
            origin = results.Origin(kind="precision", stage=None)
        self.found = replace(self.found, origin=origin)

    def tap(self, model: Model, call: Dataset) -> Any:
        for tapper in self.ctx.find("tap", type(model))[:1]:
            assert tapper.subject
            return self.ctx.submit(tapper, **{tapper.subject: model}, call=call)
        self.remarks.append(f"No plugin can look inside a {model.kind} model.")
        return None

    def locate(self, ours: Trace, theirs: Trace, is_rounding: Callable[[], bool]) -> None:
        settings = {"limit": self.limit, "precision": precision_of(self.reference, self.candidate)}
        findings: Layers = self.ctx.submit(
            stages.compare_layers, ours=ours, theirs=theirs, **settings
        ).result()
        found = findings.found
        self.found = replace(self.found, matched=found.matched, layers=found.layers)
        self.causes += found.causes
        if (ranking := found.ranking) is not None:
            self.found = replace(self.found, ranking=ranking, table=summary.table(ranking))
        elif added := found.added:
            self.found = replace(self.found, pattern="jump", added=added)
            self.remarks.append(
                f"The models part just before '{added.ahead_of}'. There the candidate has "
                f"'{added.layer}' ({added.operation}), and the reference nothing like it."
            )
        elif found.rounds and is_rounding():
            self.found = replace(self.found, pattern="gradual")
            self.remarks.append("No layer is off by more than its precision allows.")
        elif not (suspect := found.suspect):
            self.remarks.append("No one layer can be named on this evidence.")
        elif found.jumps and self.confirmed(findings, suspect):
            self.found = replace(self.found, pattern="jump", first_divergence=suspect)
        elif is_rounding():
            self.found = replace(self.found, pattern="gradual")
            self.remarks.append(
                "No layer is wrong by itself: rounding builds up, and reaches "
                f"{suspect.after:.2g} at '{suspect.layer}'."
            )
        else:
            self.remarks.append(
                "No one layer can be named, but the error is more than rounding explains. "
                f"It reaches {suspect.after:.2g} at '{suspect.layer}'."
            )

    def confirmed(self, call: Layers, suspect: results.WrongLayer) -> bool:
        """Extra outputs change how a runtime fuses, and a layer may just magnify rounding."""
        for cutter in self.ctx.find("cut", type(self.candidate))[:1]:
            assert cutter.subject
            arguments = {"call": call, "output": call.found.cut}
            try:
                piece = self.ctx.submit(cutter, **{cutter.subject: self.candidate}, **arguments)
                tried = self.ctx.submit(stages.run_cut, model=piece.result(), call=call).result()
            except ConvpipeError as error:
                self.remarks.append(
                    f"It could not be confirmed on a cut: {str(error).splitlines()[0]}"
                )
                return True
            if tried.cut_error <= max(self.limit / 3, suspect.before):
                return False
            self.reproducer = tried
        return True
