from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from commands import write
from convpipe import InputError, import_object

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])
X = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")

CODE = """
import tensorflow as tf
import LIBRARY as k

class Body(k.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.body = k.layers.Dense(4)
    def call(self, x):
        return self.body(x)

class Headed(Body):
    def __init__(self):
        super().__init__()
        self.head = k.layers.Dense(4)
    def call(self, x):
        return self.head(self.body(x))

class Helped(Headed):
    def call(self, x, training=False):
        return self.body(x) + (self.head(x) if training else 0)

class Holder(tf.Module):
    def __init__(self):
        self.body = k.layers.Dense(4)
    def __call__(self, x):
        return self.body(x)
"""


def named(k, name):
    return f"{write('net.py', CODE.replace('LIBRARY', k.__name__)).absolute()}:{name}"


def built(k, name, **mode):
    (model := import_object(named(k, name))())(X, **mode)
    model(X)
    return model


def load(bench, path, k, name, **hints):
    hints |= {"model_class": named(k, name), "inputs": "x[?,4]"}
    source = bench.run("load", path=Path(path).absolute(), **hints)
    return bench.open(source)({"x": X})["output"]


@pytest.mark.parametrize(
    ("k", "file"),
    [(tf_keras, "w.h5"), (tf_keras, "ckpt"), (keras, "w.weights.h5"), (keras, "ckpt")],
)
def test_a_head_that_the_class_lacks_is_an_error_unless_the_load_is_partial(bench, k, file):
    model = built(k, "Headed")
    if file == "ckpt":
        file = tf.train.Checkpoint(model=model).save("ckpt/c")
    else:
        model.save_weights(file)
    with pytest.raises(InputError, match=r"(?s)(lacks: .*(head|dense_1)|count).*--partial"):
        load(bench, file, k, "Body")
    if file != "w.h5":  # That format goes by layers' names, which depend on the process.
        answer = load(bench, file, k, "Body", partial=True)
        np.testing.assert_allclose(answer, model.body(X), atol=1e-6)


def test_a_head_beside_the_model_in_a_checkpoint_is_an_error_too(bench):
    prefix = tf.train.Checkpoint(net=built(keras, "Holder"), top=tf.Variable([1.0])).save("ckpt/c")
    with pytest.raises(InputError, match="lacks: top"):
        load(bench, prefix, keras, "Holder")


@BOTH
def test_the_state_of_optimizers_and_metrics_is_no_lost_weight(bench, k):
    model = built(k, "Body")
    model.compile(adam := k.optimizers.Adam(), "mse", metrics=[k.metrics.AUC(from_logits=True)])
    model.train_on_batch(X, (X > 0).astype("float32"))
    model.save_weights("w.weights.h5")
    prefix = tf.train.Checkpoint(net=model, opt=adam, best=tf.Variable(0.5)).save("ckpt/c")
    for path in ("w.weights.h5", prefix):
        np.testing.assert_allclose(load(bench, path, k, "Body"), model(X), atol=1e-6)


@BOTH
def test_a_head_that_only_training_calls_is_no_lost_weight(bench, k):
    model = built(k, "Helped", training=True)
    prefix = tf.train.Checkpoint(model).save("ckpt/c")
    np.testing.assert_allclose(load(bench, prefix, k, "Helped"), model(X), atol=1e-6)


def test_a_partial_load_of_the_older_format_goes_by_the_names_of_layers(bench):
    def network(*names):
        layers = [tf_keras.layers.Dense(4, name=name) for name in names]
        return tf_keras.Sequential([tf_keras.Input((4,), name="x"), *layers])

    (whole := network("body", "head")).save_weights("w.h5")
    path = write("m.json", network("body").to_json()).absolute()
    source = bench.run("load", path=path, weights=Path("w.h5").absolute(), partial=True)
    np.testing.assert_allclose(bench.open(source)({"x": X})["body"], whole.layers[0](X), atol=1e-6)
