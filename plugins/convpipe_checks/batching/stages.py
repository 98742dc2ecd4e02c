"""`batching`: find whether a server may join a model's requests."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from convpipe import (
    Batching,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    Model,
    ValueRanges,
    flow,
    stage,
)
from convpipe_checks.batching import interface
from convpipe_checks.data import stages as data_stages
from convpipe_checks.validate import input_plan
from convpipe_checks.validate import stages as validate_stages
from convpipe_checks.validate.options import SAMPLES
from convpipe_checks.validate.recording import Recording


@flow("batching")
def batching(
    ctx: FlowContext,
    model: Model,
    largest: Annotated[int, Field(ge=2)] = 8,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    ranges: ValueRanges | None = None,
) -> Batching:
    """Find whether requests that are joined on the first axis get the answers that they get alone.

    `largest` is the most samples in a batch. `example`, `data`, `dataset` and `ranges` are as for
    `validate`. The result says yes or no, and the stage passes either way.
    """
    calls = None
    if not interface.obstacle(model.signature):
        if data or dataset:
            dataset = data_stages.given(ctx, model, data, dataset, limit=SAMPLES, labels=False)
        uses = ctx.submit(validate_stages.graph_uses, model=model).result()
        plan = input_plan.for_reference(model, uses, ranges or {})
        given = {"example": example, "dataset": dataset, "plan": plan}
        calls = ctx.submit(validate_stages.sample, model=model, **given).result()
    found: Batching = ctx.submit(join, model=model, calls=calls, largest=largest).result()
    return found


@stage("batching.join", internal=True)
def join(ctx: Context, model: Model, calls: Recording | None, largest: int) -> Batching:
    """Part of `batching`: make requests of the recorded calls, and run them alone and joined."""
    from convpipe_checks.batching import joining
    from convpipe_checks.validate import recorded_calls

    if calls is None:
        return Batching(ctx.out, obstacle=interface.obstacle(model.signature))
    if calls.problem:
        reason = "the model took no made-up input. Give real ones with --example or --data"
        return Batching(ctx.out, obstacle=reason)
    if not calls.repeatable:
        return Batching(ctx.out, obstacle="the same request gets different answers")
    return joining.check(ctx, model, recorded_calls.load(calls.path), largest, calls.bounds)
