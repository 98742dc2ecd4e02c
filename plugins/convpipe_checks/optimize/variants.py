"""The variants that the installed plugins can make of a model."""

from collections.abc import Callable, Iterator, Sequence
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


@dataclass
class Variant:
    name: str
    model: Model | None = None
    accuracy: results.Score | None = None
    scores: dict[str, results.Score] = field(default_factory=dict)
    """By metric: the judged one, and any other that `evaluate` gave."""
    latency: results.Timing | None = None
    lost: str | None = None
    """Why it cannot win."""
    over_budget: bool = False
    is_plain: bool = False
    """Whether it is the f32 conversion, which `convert` has validated."""
    is_static: bool = False
    """Whether the search fixed its input shapes."""
    made_from: "Variant | None" = field(default=None, repr=False)


Make = Callable[[FlowContext], Any]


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
                model = replace(base, signature=replace(base.signature, inputs=signature.inputs))
                return ctx.submit(stage, **{stage.subject: model}, precision=precision)
        model = replace(source, signature=signature)
        return ctx.submit("convert", model=model, to=base.kind, precision=precision, validate=False)

    return make


def offered(
    ctx: FlowContext, base: Model, *, searching: bool, **options: Any
) -> Iterator[tuple[str, Make]]:
    """A stage that takes `max_drop` searches for itself, which is slow, so it comes last."""

    def maker(stage: Stage) -> Make:
        assert stage.subject
        own = {n: v for n, v in options.items() if n in stage.arguments and v is not None}
        arguments = {stage.subject: base, **own}
        return lambda ctx: ctx.submit(stage, **arguments)

    for stage in ctx.find("variant", type(base)):
        if ("max_drop" in stage.arguments) == searching:
            yield stage.name.removeprefix(f"{base.kind}."), maker(stage)
