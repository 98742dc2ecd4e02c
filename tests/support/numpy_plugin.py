"""Models that are NumPy expressions, so that a test knows each one's answers and its speed."""

import os
import time
from dataclasses import replace

import numpy as np

from convpipe import (
    Backend,
    Context,
    Dataset,
    InputShapes,
    Metric,
    Model,
    Signature,
    TensorSpec,
    hookimpl,
    stage,
)


class Formula(Model):
    entry = "model.txt"


class Fast(Formula):
    pass


def written(ctx, kind, signature, y, pause, **fields):
    (ctx.out / "model.txt").write_text(f"{pause}\n{y}")
    return kind(ctx.out, signature=signature, **fields)


@stage("np.model")
def model(
    ctx: Context,
    y: str = "x",
    inputs: InputShapes | None = None,
    dtype: str = "float32",
    pause: float = 0,
) -> Formula:
    specs = (
        TensorSpec(name=n, dtype=dtype, shape=s) for n, s in (inputs or {"x": (None, 3)}).items()
    )
    output = TensorSpec(name="y", dtype="float32", shape=None)
    return written(ctx, Formula, Signature(inputs=tuple(specs), outputs=(output,)), y, pause)


@stage("np.convert", role="convert")
def convert(ctx: Context, model: Formula) -> Fast:
    return written(ctx, Fast, model.signature, model.file.read_text().partition("\n")[2], 0.008)


@stage("fast.rough", role="variant")
def rough(ctx: Context, model: Fast, dataset: Dataset | None = None) -> Fast:
    """The quickest, but wrong on a tenth of the samples."""
    ctx.result["calibrated_on"] = [n for batch in dataset.batches(99) for n in batch.names]
    y = "np.where(x[:, :1] > 1.28, -x, x)"
    return written(ctx, Fast, model.signature, y, 0.001, precision="int8")


@stage("fast.careful", role="variant")
def careful(ctx: Context, model: Fast, max_drop: float = 0) -> Fast:
    time.sleep(float(os.environ.get("CAREFUL_TAKES", 0)))
    return replace(written(ctx, Fast, model.signature, "x * 1.01", 0.003), precision="int8")


def open_model(model, *, device, settings):
    pause, _, text = model.file.read_text().partition("\n")
    code = compile(text, "y", "eval")

    def predict(inputs):
        time.sleep(float(pause) / settings.get("threads", 1))
        y = eval(code, {"np": np, "os": os, **inputs})
        if isinstance(y, dict):
            return y
        return {spec.name: np.asarray(y) for spec in model.signature.outputs}

    return predict


@hookimpl
def convpipe_stages():
    return [model, convert, rough, careful]


@hookimpl
def convpipe_backends():
    return [Backend(model_type=Formula, open=open_model)]


@hookimpl
def convpipe_metrics():
    def largest(batch):
        return batch.output.max(1)

    return [Metric(name="largest", measure=largest, combine=np.max, higher_is_better=False)]
