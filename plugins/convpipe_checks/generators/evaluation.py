"""The parts of `evaluate` that are a generator's own."""

from collections.abc import Sequence

from convpipe import Context, Dataset, FlowContext, Generator, InputError, Model, stage

_METRICS = ("agreement", "kl")


def are_generators(models: Sequence[Model]) -> bool:
    """Whether all are. Raises InputError unless they can be fed alike."""
    if not (decodings := [model.decoding for model in models if isinstance(model, Generator)]):
        return False
    if len(decodings) < len(models):
        raise InputError("Only some of the models are generators. Pass --task generate.")
    if len({tuple(spec.name for spec in own.signature.inputs) for own in decodings}) > 1:
        raise InputError("The generators take different inputs. Run them apart.")
    return True


def demand_comparable(models: Sequence[Model], metrics: Sequence[str], score: str | None) -> None:
    if len(models) == 1:
        raise InputError("A generator is scored against another. Name the reference first.")
    if len({model.decoding.vocabulary for model in models if isinstance(model, Generator)}) > 1:
        raise InputError("The generators' vocabularies differ, so their tokens cannot be compared.")
    for name in (name for name in metrics if name not in _METRICS):
        raise InputError(f"A generator is scored by {' and '.join(_METRICS)}, not by {name}.")
    if score not in (None, "logits"):
        raise InputError("A generator has only the output 'logits'. Leave --score out.")


def answers(ctx: FlowContext, models: Sequence[Model], dataset: Dataset) -> list[list[Dataset]]:
    led = ctx.submit(lead, model=models[0], dataset=dataset).result()
    running = [ctx.submit(follow, model=model, led=led) for model in models[1:]]
    return [[led], *([future.result()] for future in running)]


@stage("generator.lead", hardware=True, internal=True)
def lead(ctx: Context, model: Model, dataset: Dataset) -> Dataset:
    """Part of `evaluate`: record what the reference expects after each token of each passage."""
    from convpipe_checks.generators import next_tokens

    assert isinstance(model, Generator)
    return Dataset.write(ctx.out, next_tokens.lead(ctx, model, dataset), whole_calls=True)


@stage("generator.follow", hardware=True, internal=True)
def follow(ctx: Context, model: Model, led: Dataset) -> Dataset:
    """Part of `evaluate`: feed another model the same tokens."""
    from convpipe_checks.generators import next_tokens

    assert isinstance(model, Generator)
    return Dataset.write(ctx.out, next_tokens.follow(ctx, model, led), whole_calls=True)
