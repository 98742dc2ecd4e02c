"""What `accelerate` costs over calling OpenVINO directly, on a model that takes about 10 ms."""

import statistics
import time
from functools import partial

import numpy as np
import pytest

import convpipe

TARGET_S = 0.010
BLOCKS, CALLS = 200, 10


def torch_model():
    import torch

    layers = [torch.nn.Conv2d(channels, 64, 3, padding=1) for channels in (3, 64, 64, 64)]
    pooling = [torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()]
    return torch.nn.Sequential(*layers, *pooling), (3, 24, 24), torch.from_numpy


def keras_model():
    import keras
    import tensorflow as tf

    layers = [keras.layers.Conv2D(64, 3, padding="same") for _ in range(4)]
    return keras.Sequential([*layers, keras.layers.GlobalAvgPool2D()]), (24, 24, 3), tf.constant


def seconds(call):
    """The median of a block of calls. Two compiled models slow each other if calls alternate."""
    time.sleep(0.05)
    call()
    times = []
    for _ in range(CALLS):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


@pytest.mark.parametrize("build", [torch_model, keras_model])
def test_accelerate_costs_at_most_5_percent_over_openvino(build, benchmark, figures, tmp_path):
    import openvino as ov

    model, shape, as_tensor = build()

    def batch_of(size):
        return np.random.default_rng(0).normal(size=(size, *shape)).astype("float32")

    convpipe.convert(model, example=batch_of(2), output=tmp_path)
    compiled = ov.compile_model(tmp_path / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    fast = convpipe.accelerate(model)
    fast(as_tensor(array := batch_of(8)))
    # The batch size brings the model to the target on any processor.
    for _ in range(3):
        taken = min(seconds(partial(compiled, array)) for _ in range(3))
        array = batch_of(max(1, round(len(array) * TARGET_S / taken)))
    tensor = as_tensor(array)
    np.testing.assert_allclose(fast(tensor), compiled(array)[0], rtol=1e-4, atol=1e-5)

    pairs = [
        (seconds(lambda: fast(tensor)), seconds(lambda: compiled(array))) for _ in range(BLOCKS)
    ]
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    peer_ms = 1000 * statistics.median(theirs for _, theirs in pairs)
    figures(ratio=ratio, openvino_ms=peer_ms, batch=len(array))
    benchmark(fast, tensor)
    assert ratio <= 1.05
