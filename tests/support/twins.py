"""One small network in each framework. A `fault` changes one of its layers, and nothing else."""

from pathlib import Path

import numpy as np

FAULTS = {
    "conv1": "one weight is wrong",
    "act1": "another activation",
    "pool": "average for maximum",
    "conv2": "the kernel is mirrored",
    "norm": "another epsilon",
    "hidden": "the weights are rolled",
    "out": "the bias is lost",
}


def weights(fault):
    rng = np.random.default_rng(0)
    shapes = {"conv1": (3, 3, 3, 4), "conv2": (3, 3, 4, 6), "hidden": (6, 8), "out": (8, 5)}
    w = {name: rng.normal(0, 0.4, shape).astype("f4") for name, shape in shapes.items()}
    b = {name: rng.normal(0, 0.3, shape[-1]).astype("f4") for name, shape in shapes.items()}
    norm = [*rng.uniform(0.5, 1.5, (4, 6)).astype("f4")]
    w["conv1"][0, 0, 0, 0] += 0.05 * (fault == "conv1")
    w["conv2"] = w["conv2"][::-1].copy() if fault == "conv2" else w["conv2"]
    w["hidden"] = np.roll(w["hidden"], int(fault == "hidden"), 0)
    b["out"] *= fault != "out"
    return w, b, norm, 0.1 if fault == "norm" else 1e-3


def keras_model(fault):
    import keras
    from keras import layers

    w, b, norm, epsilon = weights(fault)
    pool = layers.AveragePooling2D if fault == "pool" else layers.MaxPooling2D
    model = keras.Sequential(
        [
            keras.Input((10, 10, 3), name="x"),
            layers.Conv2D(4, 3, name="conv1"),
            layers.Activation("elu" if fault == "act1" else "relu", name="act1"),
            pool(2, name="pool"),
            layers.Conv2D(6, 3, padding="same", name="conv2"),
            layers.Activation("tanh", name="act2"),
            layers.BatchNormalization(epsilon=epsilon, name="norm"),
            layers.GlobalAveragePooling2D(name="mean"),
            layers.Dense(8, "tanh", name="hidden"),
            layers.Dense(5, name="out"),
        ]
    )
    for name in w:
        model.get_layer(name).set_weights([w[name], b[name]])
    model.get_layer("norm").set_weights(norm)
    model.save(path := Path(f"{fault}.keras").absolute())
    return {"path": path}


def _in_tensorflow(x, fault):
    import tensorflow as tf

    w, b, (scale, shift, mean, variance), epsilon = weights(fault)
    with tf.name_scope("conv1"):
        x = tf.nn.bias_add(tf.nn.conv2d(x, w["conv1"], 1, "VALID"), b["conv1"])
    with tf.name_scope("act1"):
        x = (tf.nn.elu if fault == "act1" else tf.nn.relu)(x)
    with tf.name_scope("pool"):
        x = (tf.nn.avg_pool2d if fault == "pool" else tf.nn.max_pool2d)(x, 2, 2, "VALID")
    with tf.name_scope("conv2"):
        x = tf.nn.bias_add(tf.nn.conv2d(x, w["conv2"], 1, "SAME"), b["conv2"])
    x = tf.tanh(x)
    with tf.name_scope("norm"):
        x = tf.nn.batch_normalization(x, mean, variance, shift, scale, epsilon)
    x = tf.reduce_mean(x, (1, 2))
    with tf.name_scope("hidden"):
        x = tf.tanh(x @ w["hidden"] + b["hidden"])
    with tf.name_scope("out"):
        return x @ w["out"] + b["out"]


def graph(fault):
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as built:
        tf.identity(_in_tensorflow(tf.placeholder("float32", (None, 10, 10, 3), "x"), fault), "y")
    (path := Path(f"{fault}.pb").absolute()).write_bytes(built.as_graph_def().SerializeToString())
    return {"path": path}


def saved_model(fault):
    import tensorflow as tf

    module, spec = tf.Module(), tf.TensorSpec((None, 10, 10, 3), name="x")
    inner = tf.function(lambda x: _in_tensorflow(x, fault))
    module.serve = tf.function(lambda x: {"y": inner(x)}, input_signature=[spec])
    tf.saved_model.save(module, path := Path(f"saved-{fault}").absolute(), module.serve)
    return {"path": path}


def build_torch(fault=None):
    from collections import OrderedDict

    import torch
    from torch import nn

    w, b, norm, epsilon = weights(fault)
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 4, 3),
        act1=nn.ELU() if fault == "act1" else nn.ReLU(inplace=True),
        pool=(nn.AvgPool2d if fault == "pool" else nn.MaxPool2d)(2),
        conv2=nn.Conv2d(4, 6, 3, padding=1),
        act2=nn.Tanh(),
        norm=nn.BatchNorm2d(6, epsilon),
        mean=nn.AdaptiveAvgPool2d(1),
        flat=nn.Flatten(),
        hidden=nn.Linear(6, 8),
        act3=nn.Tanh(),
        out=nn.Linear(8, 5),
    )
    for name in w:
        turned = w[name].transpose(3, 2, 0, 1) if w[name].ndim == 4 else w[name].T
        layers[name].load_state_dict(
            {"weight": torch.tensor(turned), "bias": torch.tensor(b[name])}
        )
    keys = ("weight", "bias", "running_mean", "running_var")
    layers["norm"].load_state_dict(dict(zip(keys, map(torch.tensor, norm), strict=True)), False)
    return nn.Sequential(layers).eval()


def torch_model(fault):
    import torch

    torch.save(build_torch(fault).state_dict(), path := Path(f"{fault}.pt").absolute())
    (hparams := Path(f"{fault}.yaml").absolute()).write_text(f"fault: {fault or 'null'}")
    code = Path(f"{__file__}:build_torch")
    return {"path": path, "model_class": code, "hparams": hparams, "inputs": "input[?,3,10,10]"}


def onnx_model(fault):
    import torch

    path, names = Path(f"{fault}.onnx").absolute(), {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(build_torch(fault), (torch.rand(2, 3, 10, 10),), path, dynamo=False, **names)
    return {"path": path}
