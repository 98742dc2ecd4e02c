"""Stages and models that report what their worker sees: devices, seeds and batches."""

import os
import random
import sys
import time
from pathlib import Path

import numpy as np

from convpipe import Backend, Context, Files, Model, Signature, TensorSpec, hookimpl, stage

VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "TF_FORCE_GPU_ALLOW_GROWTH")


class Echo(Model):
    entry = "model.txt"


@stage("probe.look")
def look(ctx: Context) -> Files:
    ctx.result.update({name: os.environ.get(name) for name in VARIABLES}, device=ctx.device)
    ctx.result["drawn"] = [random.random(), np.random.random(), hash("text")]
    ctx.result["frameworks"] = sorted({"tensorflow", "keras", "torch"} & set(sys.modules))
    return Files(ctx.out)


def draw(ctx: Context, framework: str) -> Files:
    if framework == "torch":
        import torch

        drawn = [torch.rand(1).item()]
        ctx.result["deterministic"] = torch.are_deterministic_algorithms_enabled()
    else:
        import keras
        import tensorflow as tf
        import tf_keras
        from tensorflow.python.framework import config

        drawn = [float(tf.random.uniform([])), float(keras.random.uniform([]))]
        drawn += [float(k.initializers.GlorotUniform()([1, 1])[0, 0]) for k in (keras, tf_keras)]
        ctx.result["deterministic"] = config.is_op_determinism_enabled()
    ctx.result["drawn"] = [*drawn, random.random(), np.random.random()]
    return Files(ctx.out)


@stage("probe.echo")
def echo(
    ctx: Context, outputs: list[str], shape: tuple[int | None, ...] = (None, 3), meet: int = 0
) -> Echo:
    """A model with some of the outputs of `open_echo`. It waits for `meet` replicas."""
    (ctx.out / "model.txt").touch()
    signature = Signature(
        inputs=(TensorSpec(name="x", dtype="float32", shape=shape),),
        outputs=tuple(TensorSpec(name=name, dtype="float32", shape=None) for name in outputs),
    )
    return Echo(ctx.out, signature=signature, settings={"meet": meet})


def open_echo(model, *, device, settings):
    Path(f"replica-{os.getpid()}").touch()
    while len(list(Path().glob("replica-*"))) < settings["meet"]:
        time.sleep(0.01)

    def predict(inputs):
        x = inputs["x"]
        assert model.signature.inputs[0].shape[0] in (None, len(x))
        time.sleep(0.3 * bool(settings["meet"]))
        return {
            **dict.fromkeys(["y", "../y", "Y"], x),
            "where": np.array([f"{device} {os.environ['CUDA_VISIBLE_DEVICES']}"] * len(x)),
            "text": np.array([str(int(row.min())) for row in x]),
            "total": x.sum(),
            "square": x @ x.T,
        }

    return predict


@hookimpl
def convpipe_stages():
    declared = [stage(f"probe.{name}", imports=[name])(draw) for name in ("torch", "tensorflow")]
    return [look, echo, stage("probe.undeclared")(draw), *declared]


@hookimpl
def convpipe_backends():
    return [Backend(model_type=Echo, open=open_echo)]
