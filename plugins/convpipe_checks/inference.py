"""`infer`, and the stages that it is made of."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from convpipe import Artifact, Context, Files, FlowContext, Model, flow, stage

Count = Annotated[int, Field(ge=1)]


class Share(Artifact):
    """One replica's outputs, batch by batch."""

    samples: int
    batches: int
    names: tuple[str, ...]
    """The outputs, in the order in which each batch holds them."""


@flow("infer")
def infer(
    ctx: FlowContext,
    model: Model,
    data: Path,
    devices: list[str] | None = None,
    batch_size: Count = 32,
) -> Files:
    """Run a model over a data set, with one replica on each device.

    `data` is an .npz or .npy file with samples along the first axis. `devices` default to the
    run's. A model with a fixed batch size uses that in place of `batch_size`. The result has one
    .npy file for each output, in the order of the samples, and `outputs.json`, which names them.
    """
    if devices is not None:
        chosen = ctx.resolve_devices(devices)
    elif model.device and model.device.lower() not in ctx.devices:
        chosen = (model.device,)
    else:
        chosen = ctx.devices
    ctx.result["devices"] = list(chosen)
    shared = {"data": data, "replicas": len(chosen), "batch_size": batch_size}
    running = [
        ctx.submit(replica, model=replace(model, device=device), index=index, **shared)
        for index, device in enumerate(chosen)
    ]
    shares = [future.result() for future in running]
    ctx.result["samples"] = sum(share.samples for share in shares)
    files: Files = ctx.submit(gather, shares=shares).result()
    return files


@stage("infer.replica")
def replica(
    ctx: Context,
    model: Model,
    data: Path,
    index: Annotated[int, Field(ge=0)] = 0,
    replicas: Count = 1,
    batch_size: Count = 32,
) -> Share:
    """Part of `infer`: run one of `replicas` equal, consecutive shares of the samples."""
    from convpipe_checks import replicating

    samples, batches = replicating.run_share(ctx, model, data, index, replicas, batch_size)
    ctx.result.update(device=model.device or ctx.device, samples=samples)
    names = tuple(spec.name for spec in model.signature.outputs)
    return Share(ctx.out, samples=samples, batches=batches, names=names)


@stage("infer.gather")
def gather(ctx: Context, shares: list[Share]) -> Files:
    """Part of `infer`: join the replicas' outputs."""
    from convpipe_checks import gathering

    gathering.join(ctx.out, shares[0].names, [(share.path, share.batches) for share in shares])
    return Files(ctx.out)
