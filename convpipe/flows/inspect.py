"""`inspect`: what a model holds."""

from convpipe.sdk.artifacts import Description, Model
from convpipe.sdk.context import FlowContext
from convpipe.sdk.generators.artifacts import Generator
from convpipe.sdk.stages import flow


@flow("inspect")
def inspect(ctx: FlowContext, model: Model) -> Model:
    """Put a model's signature, parameter count and operations into the record."""
    ctx.result.update(type=model.kind, precision=model.precision, signature=model.signature)
    if isinstance(model, Generator):
        ctx.result.update(vocabulary=model.decoding.vocabulary, context=model.decoding.context)
    for stage in ctx.find("describe", type(model))[:1]:
        assert stage.subject
        found: Description = ctx.submit(stage, **{stage.subject: model}).result()
        operations = dict(sorted(found.operations.items(), key=lambda item: (-item[1], item[0])))
        ctx.result.update(
            parameters=found.parameters,
            operations=operations,
            obstacles=found.obstacles,
            layers=found.layers,
        )
    return model
