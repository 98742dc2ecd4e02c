"""A runtime with defaults of its own, and variants that need something of a processor.

A model's file holds its seconds for a call, and the size of the noise in its answers.
"""

import os
from dataclasses import replace

import numpy as np

from convpipe import (
    Backend,
    Context,
    Model,
    RuntimeDefaults,
    Signature,
    TensorSpec,
    hookimpl,
    stage,
)


class Untuned(Model):
    entry = "model.txt"


class Tuned(Model):
    entry = "model.txt"


def written(ctx, signature, seconds, noise, kind=Tuned, **fields):
    (ctx.out / "model.txt").write_text(f"{seconds} {noise}")
    return kind(ctx.out, signature=signature, **fields)


@stage("untuned.model")
def source(ctx: Context) -> Untuned:
    x, y = (TensorSpec(name=name, dtype="float32", shape=(None, 3)) for name in "xy")
    return written(ctx, Signature(inputs=(x,), outputs=(y,)), 0.05, 0, Untuned)


@stage("untuned.convert", role="convert")
def convert(ctx: Context, model: Untuned) -> Tuned:
    return written(ctx, model.signature, 0.02, 0)


@stage("tuned.coarse", role="variant")
def coarse(ctx: Context, model: Tuned) -> Tuned:
    return written(ctx, model.signature, 0.00495, 0.01, precision="int8")


@stage("tuned.fine", role="variant")
def fine(ctx: Context, model: Tuned, full_range: bool = False, draft: bool = False) -> Tuned:
    noise, needs = (0.001, ("vnni",)) if full_range else (0.02, ())
    noise = 9 if draft else noise
    return written(ctx, model.signature, 0.005, noise, precision="int8", processor_needs=needs)


@stage("tuned.heavy", role="variant")
def heavy(ctx: Context, model: Tuned, draft: bool = False) -> Tuned:
    ctx.note("Drafted heavy." if draft else "Finished heavy.")
    return written(ctx, model.signature, 0.012, 0, precision="int8")


@stage("tuned.half", role="variant", processor_needs=["bf16"])
def half(ctx: Context, model: Tuned) -> Tuned:
    return replace(model, settings={"half": 1}, processor_needs=(*model.processor_needs, "bf16"))


def open_model(model, *, device, settings):
    noise = float(model.file.read_text().split()[1])
    return lambda inputs: {"y": inputs["x"] + noise * np.sin(1e3 * inputs["x"])}


@hookimpl
def convpipe_stages():
    return [source, convert, coarse, fine, heavy, half]


@hookimpl
def convpipe_backends():
    tuned = Backend(
        model_type=Tuned,
        open=open_model,
        defaults=lambda *_, **__: RuntimeDefaults(settings={"half": 1}, pinning_line=""),
        features=lambda *_: os.environ.get("TUNED_FEATURES", "vnni bf16").split(),
    )
    return [Backend(model_type=Untuned, open=open_model), tuned]
