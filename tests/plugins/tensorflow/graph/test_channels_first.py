"""Layouts that TensorFlow cannot run on a CPU."""

import keras
import pytest
import tf_keras

from converting import converted
from graphs import fixed, holder, saving, tf

pytestmark = pytest.mark.slow


def test_a_graph_with_channels_first_is_checked_on_a_cpu(bench):
    first = {"padding": "SAME", "data_format": "NCHW"}
    with saving() as folder:
        x = tf.nn.conv2d(holder("x", (None, 3, 8, 6)), fixed(3, 3, 3, 4), [1, 1, 2, 1], **first)
        x = tf.nn.avg_pool(tf.nn.max_pool(x, [1, 1, 2, 3], [1, 1, 2, 2], **first), 2, 1, **first)
        size = [tf.shape(x)[0], 2, 4, 6]
        tf.nn.conv2d_transpose(x, fixed(2, 2, 2, 4), size, 2, name="y", **first)
    converted(bench, bench.run("load", path=folder / "graph.pb"))


@pytest.mark.parametrize("k", [keras, tf_keras])
def test_a_keras_model_with_channels_first_is_checked_on_a_cpu(bench, k):
    first = {"data_format": "channels_first"}
    layers = [
        k.layers.Conv2D(2, 3, **first),
        k.layers.BatchNormalization(axis=1),
        k.layers.MaxPool2D(**first),
    ]
    k.Sequential([k.Input((1, 8, 8)), *layers]).save("model.h5")
    converted(bench, bench.run("load", path="model.h5"))
