"""`optimize`: build the variants, measure the close ones, and keep the fastest in the budget."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from convpipe import DataPath, Dataset, FlowContext, Generator, Model, Signature, flow
from convpipe_checks.bench import stages as bench_stages
from convpipe_checks.bench.limits import Milliseconds
from convpipe_checks.bench.stages import Seconds
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.data.options import Count
from convpipe_checks.evaluate.stages import Drop
from convpipe_checks.infer import stages as infer_stages
from convpipe_checks.optimize import measuring, summary, variants
from convpipe_checks.optimize.measuring import TIE, Abilities
from convpipe_checks.optimize.search import VariantSearch, is_roughly_slower
from convpipe_checks.optimize.variants import Recipe, Variant
from convpipe_checks.validate.options import INTEGERS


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
    portable: bool = False,
) -> Model:
    """Find the fastest form of a model that loses at most `max_drop` of its metric.

    `to` limits the runtimes. Speed is the median latency at `batch_size` (the model's own, or 1),
    timed for up to `seconds` each. Variants may fix the input shapes, unless `keep_shapes` is set.
    After `time_budget` seconds, no more are built. To publish the result, add an `evaluate` stage
    with the source and the result as its models, the same `max_drop`, and `held_out: true`.
    It fails if no variant within the budget meets `max_latency` (20, 20ms or 0.02s).
    With `portable`, no variant needs more of a processor than the plain conversion does.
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
    shapes = (
        model.signature if keep_shapes else variants.fixed(model.signature, samples, batch_size)
    )
    call = ctx.submit(bench_stages.inputs, models=[model], dataset=calibration, example=None)
    search = VariantSearch(
        ctx=ctx,
        source=Variant("source", model),
        judging={"dataset": samples, "metrics": metric, "score": score, "max_drop": max_drop},
        timing={
            "source": model,
            "call": call.result(),
            "batch_size": batch_size,
            "seconds": seconds,
        },
        checked_on=calibration or samples,
        deadline=deadline,
        max_latency=max_latency,
    )
    options = {"dataset": calibration, "max_drop": max_drop, "metric": metric, "score": score}
    builder = _Builder(search, model, shapes, options, portable)
    # Against a deadline, one runtime's result is worth more than every runtime's beginnings.
    for group in [[runtime] for runtime in runtimes] if deadline else [runtimes]:
        plains = [builder.plain(runtime) for runtime in group]
        if not is_generator:
            held_out = ctx.submit(data_stages.split, dataset=samples, held_out=True).result()
            infer_stages.prefetch_answers(ctx, model, held_out)
        for plain in plains:
            builder.forms_of(plain)
        search.time_roughly()
        if search.in_the_running:
            search.leader()
    builder.searching_forms(search.leader())
    builder.with_other_settings(search.leader())
    best = search.winner()
    search.time_one(search.source)
    summary.report(search, best)
    assert best.model
    return best.model


@dataclass
class _Builder:
    """Decides which variants a search gets."""

    search: VariantSearch
    source: Model
    shapes: Signature
    options: dict[str, Any]
    """For the stages that take them."""
    portable: bool
    _features: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Of the processor, by the kind of model."""
    _recipes: dict[Variant, Recipe] = field(default_factory=dict)

    def plain(self, runtime: str) -> Variant:
        arguments = {"model": self.source, "to": runtime, "dataset": self.search.checked_on}
        arguments["store_calls"] = False  # The winner's own check stores them.
        variant = Variant(runtime, is_plain=True)
        return self.search.start(variant, lambda ctx: ctx.submit("convert", **arguments))

    def forms_of(self, base: Variant) -> None:
        search = self.search
        if not (model := search.built(base)):
            return
        able: Abilities = search.ctx.submit(measuring.abilities, model=model).result()
        self._features[model.kind] = () if self.portable else able.features
        if search.default is None:
            left_alone = replace(model, settings={**model.settings, **able.default_settings})
            own = Variant(f"{base.name} default", left_alone)
            search.default = own if able.default_settings else base
        if self.shapes != self.source.signature:
            make = variants.converted_again(self.source, model, self.shapes, "f32")
            static = search.start(Variant(f"{base.name} static", is_static=True), make)
            if fixed := search.built(static):
                base, model = static, fixed
        for recipe in self._offered(base, searching=False):
            self._start(base, recipe)
        if not isinstance(model, Generator):
            shapes = self.shapes if base.is_static else self.source.signature
            make = variants.converted_again(self.source, model, shapes, "f16")
            self._start(base, Recipe(name="f16", make=make))

    def with_other_settings(self, leader: Variant) -> None:
        """A variant that only sets how the runtime computes may speed up a quantised one too."""
        search = self.search
        for setting in [v for v in search.found if _has_its_bases_files(v)]:
            for other in search.in_the_running:
                assert other.model
                is_close = not is_roughly_slower(other, leader)
                is_sibling = other.made_from is setting.made_from
                if is_close and is_sibling and other.model.precision in INTEGERS:
                    self._combine(other, self._recipes[setting])
        search.time_roughly()

    def searching_forms(self, leader: Variant) -> None:
        """Only where a variant that lost too much is faster than the best that did not."""
        search = self.search
        tempting = (
            v
            for v in search.found
            if v.over_budget and v.rough_seconds * TIE < leader.rough_seconds
        )
        if search.metric != "top1":  # Agreement, the usual aim, bounds the drop in no other metric.
            self.options["metric"] = search.metric
        for base in dict.fromkeys(v.made_from for v in tempting if v.made_from):
            for recipe in self._offered(base, searching=True):
                self._start(base, recipe)
        search.time_roughly()

    def _combine(self, base: Variant, recipe: Recipe) -> None:
        stage, finish_base = recipe.stage, base.finish

        def make(ctx: FlowContext, model: Model | None = base.model) -> Future[Any]:
            assert stage and stage.subject
            return ctx.submit(stage, **{stage.subject: model})

        def finish(ctx: FlowContext) -> Future[Any]:
            assert finish_base
            call = finish_base(ctx)
            return call if call.exception() else make(ctx, call.result())

        both = Recipe(name=recipe.name, make=finish, draft=make)
        self._start(base, both if finish_base else Recipe(name=recipe.name, make=make))

    def _offered(self, base: Variant, *, searching: bool) -> list[Recipe]:
        assert base.model
        ctx, features = self.search.ctx, self._features[base.model.kind]
        return [*variants.offered(ctx, base.model, features, searching=searching, **self.options)]

    def _start(self, base: Variant, recipe: Recipe) -> None:
        variant = Variant(
            f"{base.name} {recipe.name}",
            finish=recipe.make if recipe.draft else None,
            is_static=base.is_static,
            made_from=base,
        )
        self._recipes[variant] = recipe
        self.search.start(variant, recipe.draft or recipe.make)


def _has_its_bases_files(variant: Variant) -> bool:
    model, base = variant.model, variant.made_from and variant.made_from.model
    return bool(model and base and model.digest == base.digest and model.settings != base.settings)
