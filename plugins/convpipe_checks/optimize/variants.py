"""The variants that the installed plugins can make of a model."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from convpipe import (
    Dataset,
    FlowContext,
    Generator,
    InputError,
    Model,
    Signature,
    Stage,
    results,
    suggest,
)

_FIRST = ("openvino", "onnx")


Make = Callable[[FlowContext], Future[Any]]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a stage makes a variant of a model."""

    name: str
    make: Make
    draft: Make | None = None
    """Quickly makes a model that is as fast, but whose answers are of no use."""
    stage: Stage | None = None


@dataclass(frozen=True)
class Time:
    row: results.Timing
    blocks: list[float]
    """The median seconds of a call in each block."""


@dataclass(eq=False)
class Variant:
    name: str
    model: Model | None = None
    finish: Make | None = None
    """Set while `model` is a draft."""
    accuracy: results.ModelAccuracy | None = None
    rough: Time | None = None
    in_turns: Time | None = None
    """From the last timing of the close rivals, if it was among them."""
    lost: str | None = None
    """Why it cannot win."""
    over_budget: bool = False
    is_plain: bool = False
    """Whether it is the f32 conversion, which `convert` has validated."""
    is_static: bool = False
    """Whether the search fixed its input shapes."""
    made_from: "Variant | None" = field(default=None, repr=False)

    @property
    def time(self) -> Time | None:
        return self.in_turns or self.rough

    @property
    def rough_seconds(self) -> float:
        """Of its quickest block, since noise only ever slows a model."""
        return min(self.rough.blocks) if self.rough else math.inf

    @property
    def median_ms(self) -> float:
        return self.time.row.p50_ms if self.time else math.inf

    @property
    def distance(self) -> float:
        """How far its answers are from the source's. A generator has its divergence."""
        assert self.accuracy
        if self.accuracy.distance is not None:
            return self.accuracy.distance
        return self.accuracy.metrics["kl"].value if "kl" in self.accuracy.metrics else 0.0


def speedup(variant: Variant, over: Variant) -> tuple[float, float, float] | None:
    """With its 95% interval. Times are compared only with those that were taken alike."""
    from convpipe_checks.bench import statistics

    for own, other in ((variant.in_turns, over.in_turns), (variant.rough, over.rough)):
        if own and other:
            return statistics.ratio(other.blocks, own.blocks)
    return None


def targets(ctx: FlowContext, model: Model, wanted: Sequence[str] | None) -> list[str]:
    """The runtimes that the model can reach."""
    kinds, pending = {model.kind: type(model)}, [type(model)]
    while pending:
        for made in (stage.returns for stage in ctx.find("convert", pending.pop())):
            if issubclass(made, Model) and made.kind not in kinds:
                pending.append(kinds.setdefault(made.kind, made))
    made_here = {s.returns for kind in kinds.values() for s in ctx.find("convert", kind)}
    known = [name for name, kind in kinds.items() if kind in made_here and not kind.intermediate]
    if isinstance(model, Generator):
        generators = (kind for kind in kinds.values() if issubclass(kind, Generator))
        known = [kind.runtime for kind in generators if kind.runtime]
    for name in (name for name in wanted or [] if name not in known):
        raise InputError(f"'{name}' is no runtime that the model can reach. {suggest(name, known)}")
    return list(wanted or sorted(known, key=lambda name: (*_FIRST, name).index(name)))


def batch_size(signature: Signature, dataset: Dataset, wanted: int | None) -> int:
    """The size to time at. A model with a fixed one can be timed at no other."""
    shape = dataset.specs[0].shape if dataset.whole_calls else signature.inputs[0].shape
    own = shape[0] if shape else None
    if own and wanted not in (None, own):
        raise InputError(f"The model is called with batches of {own}. Leave --batch-size out.")
    return own or wanted or 1


def fixed(signature: Signature, dataset: Dataset, batch_size: int) -> Signature:
    """With each size that the samples have in common."""
    sampled = {spec.name: spec.shape for spec in dataset.specs}
    inputs = []
    for spec in signature.inputs:
        if (shape := sampled.get(spec.name)) is not None:
            shape = shape if dataset.whole_calls else (batch_size, *shape)
            own = spec.shape or (None,) * len(shape)
            spec = replace(spec, shape=tuple(a or b for a, b in zip(own, shape, strict=True)))
        inputs.append(spec)
    return replace(signature, inputs=tuple(inputs))


def converted_again(source: Model, base: Model, signature: Signature, precision: str) -> Make:
    """From the converted model where its type has a converter to itself, which is quicker."""

    def make(ctx: FlowContext) -> Any:
        for stage in ctx.find("convert", type(base)):
            if stage.subject and stage.returns is type(base) and "precision" in stage.arguments:
                model = replace(base, signature=with_shapes(base.signature, signature))
                return ctx.submit(stage, **{stage.subject: model}, precision=precision)
        model = replace(source, signature=signature)
        return ctx.submit("convert", model=model, to=base.kind, precision=precision, validate=False)

    return make


def with_shapes(converted: Signature, source: Signature) -> Signature:
    """A conversion keeps its own types, which may be narrower than its source's."""
    shapes = {spec.name: spec.shape for spec in source.inputs}
    inputs = (replace(spec, shape=shapes.get(spec.name, spec.shape)) for spec in converted.inputs)
    return replace(converted, inputs=tuple(inputs))


def offered(
    ctx: FlowContext, base: Model, features: Collection[str], *, searching: bool, **options: Any
) -> Iterator[Recipe]:
    """A stage that takes `max_drop` searches for itself, which is slow, so it comes last.

    `features` are those of the processor that a variant may need. With VNNI, the full range of
    int8 takes the place of the narrow one, which is no faster and loses more.
    """
    options["full_range"] = "vnni" in features or None

    def recipe(stage: Stage) -> Recipe:
        assert stage.subject
        own = {n: v for n, v in options.items() if n in stage.arguments and v is not None}
        arguments = {stage.subject: base, **own}

        def draft(ctx: FlowContext) -> Future[Any]:
            return ctx.submit(stage, **arguments, draft=True)

        return Recipe(
            name=stage.name.removeprefix(f"{base.kind}.") + " full-range" * ("full_range" in own),
            make=lambda ctx: ctx.submit(stage, **arguments),
            draft=draft if "draft" in stage.arguments else None,
            stage=stage,
        )

    for stage in ctx.find("variant", type(base)):
        can_run = set(stage.processor_needs) <= set(features)
        if can_run and ("max_drop" in stage.arguments) == searching:
            yield recipe(stage)
