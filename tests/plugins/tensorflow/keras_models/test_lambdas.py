"""old_lambdas.json holds these functions, as each Python marshalled them, in base64:

def f(x, k=2):
    a, b = x
    return K.mean(a[:, 1:] / k, axis=-1, keepdims=True) - tf.reshape(b[1:], [-1, 1, 1])[0] ** 2
g = lambda x: x if x else 1
def h(x):
    from keras import backend as K
    import tensorflow as tf
    x -= 0.5
    near = tf.image.resize_nearest_neighbor(x[..., None], (4, SIZE))  # Written in place.
    return K.concatenate(
        [tf.image.resize_images(x[..., None], (4, SIZE)), K.cast(near > 0, "float32")], -1
    )
bad = lambda x: tf.io.write_file("ran", x)
"""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from convpipe import InputError
from convpipe_tensorflow.keras_models.lambdas.functions import function_of

pytestmark = pytest.mark.slow
STORED = json.loads(Path(__file__).with_name("old_lambdas.json").read_text())
X = np.random.default_rng(0).standard_normal((2, 3, 3), "float32")


def rebuilt(python, name, **supplied):
    return function_of("layer", [STORED[python][name], [2], None], {}, supplied, "2.2.4")


def resized(x):
    image, old = x[..., None] - 0.5, tf.compat.v1.image
    near = old.resize_nearest_neighbor(image, (4, 5)).numpy() > 0
    return np.concatenate([old.resize_bilinear(image, (4, 5)), near], -1)


@pytest.mark.parametrize("python", STORED)
def test_arithmetic_slices_and_calls_are_rebuilt(python):
    answer = rebuilt(python, "f")([tf.constant(X[0]), tf.constant(X[1])])
    expected = X[0, :, 1:].mean(-1, keepdims=True) / 2 - X[1, 1, 0] ** 2
    np.testing.assert_allclose(answer, expected, atol=1e-6)
    np.testing.assert_allclose(rebuilt(python, "h", SIZE=5)(tf.constant(X)), resized(X))


@pytest.mark.parametrize("python", STORED)
def test_anything_else_is_refused_unless_it_is_supplied(python):
    for name, reason in {"g": "does more", "h": "'SIZE'", "bad": "tf.io.write_file"}.items():
        with pytest.raises(InputError, match=rf"'layer'.*{reason}.*\n.*--custom-objects"):
            rebuilt(python, name)
    assert rebuilt(python, "g", layer=abs)(-3) == 3


def test_a_keras_2_file_needs_no_trust_for_a_lambda_that_is_rebuilt(bench):
    inputs = [tf_keras.Input((3,), name=name) for name in "ab"]
    mixed = tf_keras.layers.Lambda(lambda x: x[0][:, :1])(inputs)
    model = tf_keras.Model(inputs, tf_keras.layers.Dense(1, use_bias=False, name="y")(mixed))
    model.save("m.h5")
    with h5py.File("m.h5", "a") as file:
        config = json.loads(file.attrs["model_config"])
        options = config["config"]["layers"][2]["config"]
        options.update(function=[STORED["3.6"]["f"], [2], None], arguments={"k": 4})
        file.attrs["model_config"] = json.dumps(config)
    answer = bench.open(bench.run("load", path=Path("m.h5").absolute()))({"a": X[0], "b": X[1]})
    expected = X[0, :, 1:].mean(-1, keepdims=True) / 4 - X[1, 1, 0] ** 2
    np.testing.assert_allclose(answer["y"], expected @ model.get_weights()[0], atol=1e-6)
