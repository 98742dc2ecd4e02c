"""`infer`, and the stages that it is made of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from convpipe import (
    Context,
    DataPath,
    Dataset,
    Files,
    FlowContext,
    Generator,
    InputError,
    Model,
    flow,
    stage,
)
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.options import Count

BATCH_SIZE = 32


@flow("infer")
def infer(
    ctx: FlowContext,
    model: Model,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    devices: list[str] | None = None,
    batch_size: Count = BATCH_SIZE,
) -> Files:
    """Run a model over a data set, with one replica on each device.

    `devices` default to the run's. A model with a fixed batch size uses that in place of
    `batch_size`, and a CPU takes large samples in smaller batches.
    The result has one .npy file for each output, in the order of the samples, and
    `outputs.json`, which names them.
    """
    if isinstance(model, Generator):
        raise InputError(
            "infer does not run a generator. To write with one, call "
            "convpipe.load(FOLDER).generate(...). To compare two, use evaluate."
        )
    samples = data_stages.given(ctx, model, data, dataset, labels=False)
    chosen = devices_for(ctx, model) if devices is None else ctx.resolve_devices(devices)
    ctx.result.update(devices=list(chosen), samples=samples.samples)
    files: Files = ctx.submit(
        gather, shares=answers(ctx, model, samples, chosen, batch_size)
    ).result()
    return files


def devices_for(ctx: FlowContext, model: Model) -> tuple[str, ...]:
    pinned = model.device and model.device.lower() not in ctx.devices
    return (str(model.device),) if pinned else ctx.devices


def answers(
    ctx: FlowContext, model: Model, dataset: Dataset, devices: tuple[str, ...], batch_size: int
) -> list[Dataset]:
    running = [ctx.submit(replica, **one) for one in _shares(model, dataset, devices, batch_size)]
    return [future.result() for future in running]


def prefetch_answers(ctx: FlowContext, model: Model, dataset: Dataset) -> None:
    """Start on those that `evaluate` will ask for."""
    for arguments in _shares(model, dataset, devices_for(ctx, model), BATCH_SIZE):
        ctx.prefetch(replica, **arguments)


def _shares(
    model: Model, dataset: Dataset, devices: tuple[str, ...], batch_size: int
) -> Iterator[dict[str, Any]]:
    shared = {"dataset": dataset, "replicas": len(devices), "batch_size": batch_size}
    for index, device in enumerate(devices):
        yield {"model": replace(model, device=device), "index": index, **shared}


@stage("infer.replica", internal=True)
def replica(
    ctx: Context,
    model: Model,
    dataset: Dataset,
    index: Annotated[int, Field(ge=0)] = 0,
    replicas: Count = 1,
    batch_size: Count = BATCH_SIZE,
) -> Dataset:
    """Part of `infer`: answer a share of the samples. The `replicas` get equal ones, in order."""
    from convpipe_checks.infer.answers import answer

    start, stop = (dataset.samples * n // replicas for n in (index, index + 1))
    ctx.result.update(device=model.device or ctx.device, samples=stop - start)
    return Dataset.write(ctx.out, answer(ctx, model, dataset, start, stop, batch_size))


@stage("infer.gather", internal=True)
def gather(ctx: Context, shares: list[Dataset]) -> Files:
    """Part of `infer`: join the replicas' outputs."""
    from convpipe_checks.infer import output_files

    output_files.join(ctx.out, [share for share in shares if share.samples])
    return Files(ctx.out)
