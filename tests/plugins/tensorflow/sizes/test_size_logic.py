from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from commands import write
from converting import converted
from convpipe import TensorSpec, UnsupportedError, import_object
from convpipe_tensorflow.load.traced_functions import trace
from convpipe_tensorflow.sizes import size_logic

pytestmark = pytest.mark.slow
SEQUENCE, IMAGE = (None, None, 2), (None, None, None, 2)


def last_steps(x):
    return x[:, -128:] if x.shape[1] is not None and x.shape[1] > 128 else x


def computed_crop(x):
    return x[:, max(0, (x.shape[1] or 0) - 1000) :]


def crop_in_the_export_only(x):
    return x[:, : x.shape[1] or 100]


def windows(x):
    parts = (x[:, start : start + 64] for start in range(0, x.shape[1] or 1, 64))
    return tf.concat([part - tf.reduce_mean(part, 1, keepdims=True) for part in parts], 1)


def padded_to_a_multiple(x):
    length = x.shape.as_list()[1]
    return tf.pad(x, [[0, 0], [0, -length % 16], [0, 0]]) if length else x


def padded_when_short(x):
    _, length, _ = x.shape
    return tf.pad(x, [[0, 0], [0, 20 - length], [0, 0]]) if length and length < 20 else x


def large_batches(x):
    return x / 2 if (tf_keras.backend.int_shape(x)[0] or 0) > 32 else x


def scaled_when_long(x):
    return x * max(1.0, (x.shape[1] or 1) / 512)


def asks_for_an_int(x):
    length = keras.ops.shape(x)[1]
    return x[:, :300] if isinstance(length, int) and length > 300 else x


def shrunk(x):
    height, width = x.shape[1:3]
    if height and width:
        scale = min(1.0, 256 / max(height, width))
        x = tf.image.resize(x, (max(1, int(height * scale)), max(1, int(width * scale))))
    return x


def unpacks_the_shape(x):
    _, _, channels = x.shape
    return x / channels


def falls_back_on_tf_shape(x):
    length = tf.shape(x)[1] if x.shape[1] is None else x.shape[1]
    return x[:, -50:] / tf.cast(length, x.dtype)


def conditions(call, shape=SEQUENCE, trace=trace):
    spec = TensorSpec(name="x", dtype="float32", shape=shape)
    found = size_logic.traced(lambda inputs: {"y": call(inputs["x"])}, [spec], trace)[1]
    return [str(condition) for condition in found]


def network(k, body, shape=SEQUENCE):
    x = k.Input(shape[1:])
    return k.Model(x, k.layers.Dense(3)(k.layers.Lambda(body, output_shape=shape[1:])(x)))


@pytest.mark.parametrize(
    ("k", "body", "shape", "expected"),
    [
        (keras, last_steps, SEQUENCE, ["x.shape[1] <= 128"]),
        (tf_keras, computed_crop, SEQUENCE, ["x.shape[1] <= 1000"]),
        (keras, crop_in_the_export_only, SEQUENCE, ["x.shape[1] <= 100"]),
        (tf_keras, windows, SEQUENCE, ["x.shape[1] <= 64"]),
        (keras, padded_to_a_multiple, SEQUENCE, ["x.shape[1] % 16 == 0"]),
        (tf_keras, padded_when_short, SEQUENCE, ["x.shape[1] >= 20"]),
        (tf_keras, large_batches, SEQUENCE, ["x.shape[0] <= 32"]),
        (keras, scaled_when_long, SEQUENCE, ["x.shape[1] <= 512"]),
        (keras, asks_for_an_int, SEQUENCE, ["x.shape[1] <= 300"]),
        (keras, shrunk, IMAGE, ["x.shape[1] <= 256", "x.shape[2] <= 256"]),
        (keras, unpacks_the_shape, SEQUENCE, []),
        (tf_keras, falls_back_on_tf_shape, SEQUENCE, []),
    ],
)
def test_an_export_is_bounded_to_where_the_code_does_the_same(k, body, shape, expected):
    assert conditions(network(k, body, shape), shape) == expected


def test_a_crop_shows_behind_an_argmax_and_a_tf_function_still_crops_afterwards():
    class Cropper(tf.Module):
        @tf.function
        def __call__(self, x):
            return last_steps(x)

    crop = Cropper()
    found = conditions(lambda x: tf.argmax(tf.reduce_mean(crop(x), 1) + np.float32([9, 0]), 1))
    assert found == ["x.shape[1] <= 128"]
    assert crop(tf.ones((1, 200, 2))).shape == (1, 128, 2)


def test_two_inputs_that_must_have_one_length_are_bounded_together():
    def call(inputs):
        return {"y": last_steps(inputs["values"] * inputs["mask"][..., None])}

    specs = [
        TensorSpec(name="values", dtype="float32", shape=SEQUENCE),
        TensorSpec(name="mask", dtype="float32", shape=(None, None)),
    ]
    found = list(map(str, size_logic.traced(call, specs, trace)[1]))
    assert found == ["values.shape[1] <= 128", "mask.shape[1] <= 128"]


def test_an_export_that_is_right_at_no_size_is_refused():
    with pytest.raises(UnsupportedError, match=r"reads a size that is None.*tf\.shape"):
        conditions(lambda x: x / (x.shape[1] or 0.5))


@pytest.mark.parametrize("k", [tf_keras, keras])
def test_built_in_layers_and_dynamic_shapes_are_traced_just_once(k):
    def proper(x):
        return x / tf.cast(tf.shape(x)[1] + keras.ops.shape(x)[1] + x.shape[-1], x.dtype)

    def counted(call, specs):
        traces.append(specs)
        return trace(call, specs)

    layers = [k.layers.Lambda(proper), k.layers.Conv1D(2, 3), k.layers.GRU(2), k.layers.Flatten()]
    model, traces = k.Sequential([k.Input(SEQUENCE[1:]), *layers]), []
    assert conditions(model, trace=counted) == []
    assert len(traces) == 1


LAYER = """
import keras

class Shorten(keras.layers.Layer):
    def call(self, x):
        return x[:, -40:] if x.shape[1] is not None and x.shape[1] > 40 else x
"""


def test_every_published_form_raises_beyond_the_bound_and_the_reference_crops(bench):
    code = write("layers.py", LAYER).absolute()
    layers = [import_object(f"{code}:Shorten")(), keras.layers.Dense(2, name="y")]
    keras.Sequential([keras.Input((None, 2), name="x"), *layers]).save("m.keras")
    source = bench.run("load", path=Path("m.keras").absolute(), custom_objects=code)
    short, long = ({"x": np.ones((1, length, 2), "float32")} for length in (40, 41))
    assert bench.open(source)(long)["y"].shape == (1, 40, 2)
    models = converted(bench, source, ["saved_model", "onnx", "openvino"])
    models.append(bench.run("load", path=models[0].path))
    for model in models:
        assert [str(condition) for condition in model.signature.conditions] == ["x.shape[1] <= 40"]
        assert bench.open(model)(short)["y"].shape == (1, 40, 2)
        with pytest.raises(Exception, match=r"holds only|size|shape"):
            bench.open(model)(long)
