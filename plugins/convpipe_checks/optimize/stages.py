"""`optimize`: build the variants, measure each, and keep the fastest within the budget."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from convpipe import (
    CheckError,
    ConvpipeError,
    DataPath,
    Dataset,
    FlowContext,
    Generator,
    Model,
    StageError,
    Verdict,
    flow,
    results,
)
from convpipe_checks.bench import tables
from convpipe_checks.bench.limits import Milliseconds, takes
from convpipe_checks.bench.stages import Seconds
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.data.options import Count
from convpipe_checks.evaluate import limits
from convpipe_checks.evaluate.stages import Drop
from convpipe_checks.optimize import variants
from convpipe_checks.optimize.variants import Make, Variant
from convpipe_checks.validate.options import INTEGERS

_TIE = 1.02
_NO_TIME = "the time budget ran out"


@flow("optimize")
def optimize(
    ctx: FlowContext,
    model: Model,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    max_drop: Drop = 0.01,
    metric: str | None = None,
    score: str | None = None,
    to: list[str] | None = None,
    batch_size: Count | None = None,
    keep_shapes: bool = False,
    time_budget: Seconds | None = None,
    seconds: Seconds = 5,
    max_latency: Milliseconds | None = None,
) -> Model:
    """Find the fastest form of a model that loses at most `max_drop` of its metric.

    `to` limits the runtimes. Speed is the median latency at `batch_size` (the model's own, or 1),
    timed for up to `seconds` each. Variants may fix the input shapes, unless `keep_shapes` is set.
    After `time_budget` seconds, no more are built. To publish the result, add an `evaluate` stage
    with the source and the result as its models, the same `max_drop`, and `held_out: true`.
    It fails if no variant within the budget meets `max_latency` (20, 20ms or 0.02s).
    A generator keeps its shapes, and its variants get no data, so that all samples judge.
    """
    deadline = time_budget and time.monotonic() + time_budget
    runtimes = variants.targets(ctx, model, to)
    samples = data_stages.given(ctx, model, data, dataset)
    batch_size = variants.batch_size(model.signature, samples, batch_size)
    if is_generator := isinstance(model, Generator):
        calibration, keep_shapes = None, True
    else:
        calibration = ctx.submit(data_stages.split, dataset=samples, held_out=False).result()
    keep_shapes = keep_shapes or baked.is_baked(model)  # It is to take images of any size.
    judging = {"dataset": samples, "metrics": metric, "score": score, "max_drop": max_drop}
    search = _VariantSearch(ctx, model, judging, calibration or samples, deadline, max_latency)
    shapes = (
        model.signature if keep_shapes else variants.fixed(model.signature, samples, batch_size)
    )
    options = {"dataset": calibration, "max_drop": max_drop, "metric": metric, "score": score}
    for runtime in runtimes:
        arguments = {"model": model, "to": runtime, "dataset": search.checked_on}
        base = search.add(runtime, lambda ctx, a=arguments: ctx.submit("convert", **a))  # type: ignore[misc]
        base.is_plain = True
        if base.model and shapes != model.signature:
            make = variants.converted_again(model, base.model, shapes, "f32")
            static = search.add(f"{runtime} static", make, is_static=True)
            base = static if static.model and not static.lost else base
        if base.model:
            for name, make in variants.offered(ctx, base.model, searching=False, **options):
                search.add(f"{base.name} {name}", make, base.is_static).made_from = base
        if base.model and not is_generator:
            own = shapes if base.is_static else model.signature
            make = variants.converted_again(model, base.model, own, "f16")
            search.add(f"{base.name} f16", make, base.is_static)
    timing = {"dataset": calibration, "batch_sizes": [batch_size], "seconds": seconds}
    best = search.fastest(timing)
    tempting = [v for v in search.found if v.over_budget and _time(v) * _TIE < _time(best)]
    bases = {v.made_from.name: v.made_from for v in tempting if v.made_from}
    if search.metric != "top1":  # Agreement, the usual aim, bounds the drop in no other metric.
        options["metric"] = search.metric
    more = [
        search.add(f"{start.name} {name}", make, start.is_static)
        for start in bases.values()
        if start.model
        for name, make in variants.offered(ctx, start.model, searching=True, **options)
    ]
    if any(variant.model for variant in more):
        best = search.fastest(timing)
    search.report(best)
    assert best.model
    return best.model


@dataclass
class _VariantSearch:
    ctx: FlowContext
    source: Model
    judging: dict[str, Any]
    checked_on: Dataset
    deadline: float | None
    max_latency: float | None
    found: list[Variant] = field(default_factory=list)
    original: Variant = field(default_factory=lambda: Variant("source"))
    metric: str = ""
    errors: list[ConvpipeError] = field(default_factory=list)

    def add(self, name: str, make: Make, is_static: bool = False) -> Variant:
        """Build and score a variant. Until there is one to publish, time does not count."""
        limited = self.deadline and any(v.model and not v.lost for v in self.found)
        left = self.deadline - time.monotonic() if self.deadline and limited else None
        self.found.append(variant := Variant(name, is_static=is_static))
        try:
            ctx = self.ctx if left is None else self.ctx.within(left)
            model = make(ctx).result()
            self.score(ctx, variant, model)
        except ConvpipeError as error:
            if isinstance(error, _InconclusiveData):
                raise
            self.errors.append(error)
            late = left is not None and time.monotonic() >= (self.deadline or 0)
            variant.lost = _NO_TIME if late else str(error).splitlines()[0][:160]
        return variant

    def score(self, ctx: FlowContext, variant: Variant, model: Model) -> None:
        pair = {"models": [self.source, model], "held_out": True, "store_calls": False}
        verdict: Verdict = ctx.submit("evaluate", **pair, **self.judging).result()
        if verdict.status == "inconclusive":
            raise _InconclusiveData(verdict.message)
        evaluation = results.Evaluation.from_json(verdict.figures)
        self.metric, rows = evaluation.metric, evaluation.accuracy
        self.original.accuracy, variant.accuracy = (row.metrics[self.metric] for row in rows)
        self.original.scores, variant.scores = (row.metrics for row in rows)
        variant.model = model
        if verdict.status == "failed":
            variant.over_budget = not any(row.broken_sample for row in rows)
            variant.lost = "over the accuracy budget" if variant.over_budget else "answers with NaN"
        elif name := rows[1].changed_output:
            variant.lost = f"changes the output '{name}'"

    def fastest(self, timing: dict[str, Any]) -> Variant:
        """Of near ties the plainest wins. One that stays in floats must also pass `validate`."""
        if not (fit := [v for v in self.found if v.model and not v.lost]):
            failed = "".join(f"\n  {v.name}: {v.lost}" for v in self.found)
            kind = type(self.errors[0]) if self.errors else CheckError if self.found else StageError
            raise kind(f"No variant of the model can be published.{failed}")
        self.original.model, plain = self.source, fit[0]
        timed = [plain, *(v for v in self.found if v.model and v is not plain), self.original]
        entrants = {"models": [v.model for v in timed], "names": [v.name for v in timed]}
        measured = self.ctx.submit("bench", **entrants, **timing).result()
        rows = results.Benchmark.from_json(measured.figures).latency
        for variant in timed:
            variant.latency = next((row for row in rows if row.name == variant.name), None)
        while True:
            clear = [v for v in fit[1:] if _is_clearly_faster(v.latency)]
            field_ = self.within_limit([plain, *(v for v in clear if not v.lost)], fit)
            best = next(v for v in field_ if _time(v) <= _TIE * min(map(_time, field_)))
            if best.is_plain or (best.model and best.model.precision in INTEGERS):
                return best
            pair = {"reference": self.source, "candidate": best.model}
            verdict = self.ctx.submit("validate", **pair, dataset=self.checked_on).result()
            if verdict.status == "passed":
                return best
            best.lost = verdict.message.splitlines()[0][:160]
            if best is plain:  # The others were timed against it.
                return self.fastest(timing)

    def within_limit(self, favoured: list[Variant], fit: list[Variant]) -> list[Variant]:
        """Meeting `max_latency` counts for more than plainness. If none does, the nearest."""
        left = [v for v in fit if not v.lost]
        for group in (favoured, left):
            if meeting := [v for v in group if not self.is_too_slow(v)]:
                return meeting
        return [min(left, key=_median)]

    def is_too_slow(self, variant: Variant) -> bool:
        return self.max_latency is not None and _median(variant) > self.max_latency

    def missed_limit(self, fastest: Variant) -> CheckError:
        assert fastest.latency and self.max_latency
        lines = [
            "No variant within the accuracy budget is fast enough.",
            f"At the fastest, {takes(fastest.latency, self.max_latency)}.",
        ]
        if quick := [v for v in self.found if v.over_budget and not self.is_too_slow(v)]:
            lines.append(f"{quick[0].name} is fast enough, but needs a larger --max-drop.")
        if fastest.latency.p50_interval_ms[0] <= self.max_latency:
            lines.append("The machine was too noisy to tell. Run it again.")
        if any(v.lost == _NO_TIME for v in self.found):
            lines.append("Some variants were not built. Raise --time-budget.")
        return CheckError("\n".join(lines))

    def report(self, best: Variant) -> None:
        """Raises CheckError, once the table is in the result, if even the best is too slow."""
        plain = next(v for v in self.found if v.model and not v.lost)
        metric = self.ctx.metric(self.metric)
        rates = tables.TOKEN_TITLES if isinstance(self.source, Generator) else ()
        also = [name for name in best.scores if name != self.metric]
        accuracy = [self.metric, "Drop (95% interval)", *also]
        table = [["Variant", "p50 ms", *rates, "Speed-up", *accuracy, "MB", "Outcome"]]
        rows = []
        for variant in (self.original, *self.found):
            speed, own = variant.latency, variant.accuracy
            drop = limits.drops(own, metric) if own and own.interval else None
            slower = "slower" if _time(variant) > _TIE * _time(best) else "not clearly faster"
            outcome = "chosen" if variant is best else slower
            outcome = "over the latency limit" if self.is_too_slow(variant) else outcome
            outcome = variant.lost or outcome
            outcome = "the reference" if variant is self.original else outcome
            row = results.VariantOutcome(
                name=variant.name, outcome=outcome, accuracy=own, latency=speed
            )
            rows.append(replace(row, drop=drop[0]) if drop else row)
            table.append(
                [
                    variant.name,
                    tables.short(speed.p50_ms) if speed else "",
                    *([*map(tables.short, tables.token_figures(speed))] or [""] * len(rates)),
                    tables.speedup(speed) or "1" * bool(speed),
                    f"{own.value:.4f}" if own else "",
                    "{:.4f} ({:.4f} to {:.4f})".format(*drop) if drop else "",
                    *(f"{variant.scores[name].value:.4f}" if own else "" for name in also),
                    tables.short(speed.file_bytes / 1e6) if speed else "",
                    outcome,
                ]
            )
        budget = self.judging["max_drop"]
        found = results.Search(
            metric=self.metric,
            max_drop=budget,
            chosen="" if self.is_too_slow(best) else best.name,
            variants=rows,
            table=table,
            max_latency_ms=self.max_latency,
        )
        self.ctx.result.update(found.to_json())
        if self.is_too_slow(best):
            raise self.missed_limit(best)
        if self.max_latency and best.latency:
            self.ctx.note(f"{takes(best.latency, self.max_latency)}.")
        usual = f"plain f32 on {plain.name}" if plain.is_plain else plain.name
        if best is plain:
            self.ctx.note(f"Nothing within the budget clearly beats {usual}.")
        else:
            ratio = tables.speedup(best.latency)
            self.ctx.note(f"Chose {best.name}: {ratio} times as fast as {usual}.")
        assert best.model and best.accuracy
        most = limits.drops(best.accuracy, metric)[2]
        # An f32 winner has passed `validate`, which says more than the samples' labels can.
        if most > budget and best.model.precision != "f32":
            self.ctx.warn(
                f"The measured drop is within the budget, but the true one may be {most:.4f}. "
                "More samples would tell."
            )
        taken = best.model.signature.inputs
        if best.is_static and taken != self.source.signature.inputs:
            shapes = ", ".join(map(str, taken))
            self.ctx.warn(f"The model takes only {shapes}. --keep-shapes keeps its dynamic axes.")


class _InconclusiveData(CheckError):
    """The data cannot tell a good variant from a bad one."""


def _time(variant: Variant) -> float:
    """Relative to the plain model, from paired blocks."""
    return 1 / (variant.latency.speedup or 1) if variant.latency else float("inf")


def _median(variant: Variant) -> float:
    return variant.latency.p50_ms if variant.latency else float("inf")


def _is_clearly_faster(timing: results.Timing | None) -> bool:
    return bool(timing and timing.speedup_interval and timing.speedup_interval[0] > 1)
