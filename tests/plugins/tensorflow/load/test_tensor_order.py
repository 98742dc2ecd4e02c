from collections import namedtuple
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from converting import converted, names

pytestmark = pytest.mark.slow
INPUTS, OUTPUTS = ["width", "colour", "mass"], ["zone", "age", "price"]


def listed(keys, tensors):
    return tensors


def by_key(keys, tensors):
    return dict(zip(keys, tensors, strict=True))


def nested(keys, tensors):
    return (tensors[0], [tensors[1], {"last": tensors[2]}])


def network(k, structure):
    inputs = [k.Input((2,), name=name) for name in INPUTS]
    joined = k.layers.Concatenate()(inputs)
    outputs = [k.layers.Dense(2, name=name)(joined) for name in OUTPUTS]
    return k.Model(structure(INPUTS, inputs), structure(OUTPUTS, outputs))


def order(model):
    return names(model.signature.inputs), names(model.signature.outputs)


def load(bench, path="saved", **hints):
    return bench.run("load", path=Path(path).absolute(), **hints)


@pytest.mark.parametrize("structure", [listed, by_key, nested])
@pytest.mark.parametrize(
    ("k", "path"), [(tf_keras, "saved"), (tf_keras, "m.h5"), (keras, "m.keras")]
)
def test_a_keras_model_keeps_its_order_in_every_format(bench, k, path, structure):
    network(k, structure).save(path)
    assert order(load(bench, path)) == (INPUTS, OUTPUTS)


def test_the_order_reaches_every_target_and_survives_a_shape_hint(bench):
    network(tf_keras, listed).save("saved")
    for model in converted(bench, load(bench)):
        assert order(model) == (INPUTS, OUTPUTS)
    source = load(bench, inputs="mass[1,2]")
    exported = bench.run("tf.export_saved_model", model=source)
    assert order(source) == order(load(bench, exported.path)) == (INPUTS, OUTPUTS)


def test_a_keras_3_export_keeps_the_order_of_twelve_inputs_and_outputs(bench):
    inputs = [keras.Input((2,), name=f"x{number}") for number in range(12, 0, -1)]
    keras.Model(inputs, [x * 2.0 for x in inputs]).export("saved", verbose=False)
    assert order(load(bench)) == ([x.name for x in inputs], [f"output_{n}" for n in range(12)])


def test_a_subclassed_keras_2_model_keeps_the_order_of_twelve_inputs_and_outputs(bench):
    class Twice(tf_keras.Model):
        def call(self, inputs):
            return [x * 2 for x in inputs]

    (model := Twice())([np.ones((1, 2), "float32")] * 12)
    model.save("saved")
    numbers = range(1, 13)
    assert order(load(bench)) == ([f"input_{n}" for n in numbers], [f"output_{n}" for n in numbers])


def test_a_layer_with_several_outputs_keeps_its_place(bench):
    x = tf_keras.Input((3, 2), name="x")
    steps, state = tf_keras.layers.SimpleRNN(2, return_state=True, name="rnn")(x)
    tf_keras.Model(x, [steps, tf_keras.layers.Dense(1, name="head")(steps), state]).save("saved")
    assert order(load(bench))[1] == ["rnn", "head", "rnn_1"]


def test_a_function_keeps_the_order_of_its_arguments_and_of_a_named_tuple(bench):
    result = namedtuple("Result", OUTPUTS)
    module = tf.Module()
    module.serve = tf.function(
        lambda width, colour, mass: result(width + 1, colour + 2, mass + 3),
        input_signature=[tf.TensorSpec([None, 2])] * 3,
    )
    tf.saved_model.save(module, "saved", module.serve)
    assert order(load(bench)) == (INPUTS, OUTPUTS)


def test_a_keras_2_model_that_tensorflow_saved_keeps_its_order(bench):
    tf.saved_model.save(network(tf_keras, listed), "saved")
    assert order(load(bench)) == (INPUTS, OUTPUTS)
