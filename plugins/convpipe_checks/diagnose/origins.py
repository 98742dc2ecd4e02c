"""Find the stage with which a fault came in."""

from typing import Any, Literal

from convpipe import ConvpipeError, FlowContext, Model, Stage, results


def origin(
    ctx: FlowContext, reference: Model, candidate: Model, checking: dict[str, Any]
) -> results.Origin | None:
    """Check each model on the way from the reference. None for one that was converted elsewhere."""

    def passes(model: Model) -> bool:
        verdict = ctx.submit("validate", reference=reference, candidate=model, **checking).result()
        return bool(verdict.status != "failed")

    history = ctx.history(candidate)
    starts = (i + 1 for i, (*_, made) in enumerate(history) if made.path == reference.path)
    if (start := next(starts, None)) is None:
        return None
    previous = reference
    kind: Literal["rewrite", "converter", "precision"]
    for stage, arguments, model in history[start:]:
        if model.path == candidate.path or not passes(model):
            name = stage.name
            if stage.joins:  # Its two steps are told apart, as they are for a smaller model.
                first = model if model.intermediate else _first_step(ctx, stage, previous)
                if first and (first is model or not passes(first)):
                    return results.Origin(kind="rewrite", stage=stage.joins[0])
                name = stage.joins[1] if first else name
            kind = "rewrite" if model.intermediate or type(model) is type(previous) else "converter"
            if model.precision != previous.precision:
                kind = "precision" if _fine_in_f32(ctx, stage, arguments, passes) else kind
            return results.Origin(kind=kind, stage=name)
        previous = model
    return None


def _first_step(ctx: FlowContext, shortcut: Stage, model: Model) -> Model | None:
    """What the shortcut held in memory between its two converters."""
    for stage in ctx.find("convert", type(model)):
        if stage.name == shortcut.joins[0] and stage.subject:
            call = ctx.submit(stage, **{stage.subject: model})
            return None if call.exception() else call.result()
    return None


def _fine_in_f32(ctx: FlowContext, stage: Any, arguments: dict[str, Any], passes: Any) -> bool:
    if "precision" not in arguments:
        return True
    try:
        return bool(passes(ctx.submit(stage, **{**arguments, "precision": "f32"}).result()))
    except ConvpipeError:
        return False
