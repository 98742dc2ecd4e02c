"""The inputs and the settings of a benchmark, and a row of figures for each model in each."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from convpipe import Context, Dataset, InputError, Model, Tensors, results
from convpipe_checks import pairing
from convpipe_checks.arrays import numpy_dtype
from convpipe_checks.bench import timed_blocks
from convpipe_checks.validate.inputs import sampler, user_inputs


def one_call(
    ctx: Context, models: Sequence[Model], dataset: Dataset | None, example: Path | None
) -> Tensors:
    """Inputs that all the models take, but for the batch size."""
    first, specs = models[0], list(models[0].signature.inputs)
    for other in models[1:]:
        shapes = {name: spec.shape for name, spec in pairing.inputs_like(first, other).items()}
        specs = pairing.narrow(specs, {n: s and (None, *s[1:]) for n, s in shapes.items()})
    if example:
        inputs = user_inputs.read_examples(ctx, specs, [example])[0].inputs
    elif dataset:
        inputs = next(dataset.calls(first, 32))[0]
    else:
        inputs = sampler.any_inputs(ctx, first, specs)
        if any(None in (spec.shape or (0, None))[1:] for spec in specs):
            shown = ", ".join(f"{name}{list(x.shape[1:])}" for name, x in inputs.items())
            ctx.warn(f"Timed samples of the shape {shown}. Give yours with --input or --data.")
    return inputs


def rows(
    ctx: Context,
    models: Mapping[str, Model],
    call: Tensors,
    batch_sizes: Sequence[int],
    threads: Sequence[int],
    modes: Sequence[str],
    seconds: float,
    new_tokens: int | None = None,
) -> Iterator[results.Timing]:
    """A batch size or a number of threads of 0 stands for the usual one."""
    first = next(iter(models.values()))
    fixed = (model.signature.inputs[0].shape for model in models.values() if model.signature.inputs)
    usual = next((shape[0] for shape in fixed if shape and shape[0]), 1)
    settings = list(product([size or usual for size in batch_sizes], threads, modes))
    for number, (batch, count, mode) in enumerate(settings):
        timed = {}
        for name, model in models.items():
            if (inputs := batched(call, first, model, batch)) is None:
                ctx.warn(f"{name} takes no batch of {batch}, so it was not timed at that size.")
            else:
                timed[name] = (model, inputs)
        if not timed:
            continue
        callers = max(2, count or _cores()) if mode == "throughput" else 1

        def progress(share: float, done: int = number) -> None:
            ctx.progress(round(100 * (done + min(share, 1))), 100 * len(settings))

        timings = timed_blocks.measure(ctx, timed, count, callers, seconds, progress, new_tokens)
        for index, (name, (model, inputs)) in enumerate(timed.items()):
            row = timings[name].timing(
                name=name,
                batch=batch,
                threads=count or None,
                mode=mode,
                shapes=[list(x.shape) for x in inputs.values()],
                file_bytes=file_bytes(model),
            )
            yield timings[name].with_speedup(row, timings[next(iter(timed))]) if index else row


def file_bytes(model: Model) -> int:
    companions = {model.path / name for name in model.companions}
    return sum(f.stat().st_size for f in set(model.path.rglob("*")) - companions if f.is_file())


def batched(call: Tensors, first: Model, model: Model, batch: int) -> Tensors | None:
    inputs = {}
    lead = next((len(x) for x in call.values() if x.ndim), None)
    specs = pairing.inputs_like(first, model)
    dynamic = any(spec.shape and spec.shape[0] is None for spec in specs.values())
    for name, spec in specs.items():
        x = call[name]
        # Beside a dynamic batch axis, a fixed first axis is no batch axis.
        if x.ndim and len(x) == lead and not (dynamic and spec.shape and spec.shape[0]):
            x = x[np.arange(batch) % len(x)]
        if not spec.takes(x.shape):
            if x.ndim and spec.shape and spec.takes((spec.shape[0] or 1, *x.shape[1:])):
                return None
            raise InputError(f"One model takes {spec}, another the shape {list(x.shape)}.")
        inputs[spec.name] = np.ascontiguousarray(x, numpy_dtype(spec.dtype)).reshape(x.shape)
    return inputs


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
