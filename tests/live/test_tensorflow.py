import json
import subprocess
import sys

import numpy as np
import pytest

import convpipe

pytestmark = pytest.mark.slow


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def assert_same(got, want):
    import tensorflow as tf

    tf.nest.assert_same_structure(got, want)
    for ours, theirs in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        assert type(ours) is type(theirs)
        if theirs is not None:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_a_subclassed_keras_3_model_keeps_its_structure_and_an_equal_one_reuses_the_cache(
    runs, tmp_path
):
    import keras

    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.dropout = keras.layers.Dense(3), keras.layers.Dropout(0.5)

        def call(self, inputs, scale=1.0):
            y = self.dropout(self.dense(keras.ops.concatenate([inputs["a"], inputs["b"]], 1)))
            return {"z": y * scale, "pair": (keras.ops.tanh(y), y + inputs["Shift"])}

    def inputs(batch, seed):
        return {"b": noise(batch, 0), "a": noise(batch, 4, seed=seed), "Shift": noise(batch, 3)}

    fast = convpipe.accelerate(model := Net())
    assert_same(fast(inputs(2, 1), scale=2.0), model(inputs(2, 1), scale=2.0))
    assert {path.name for path in tmp_path.iterdir()} == {"cache"}

    (twin := Net())(inputs(2, 1))
    twin.set_weights(model.get_weights())
    assert_same(convpipe.accelerate(twin)(inputs(2, 5), scale=2.0), model(inputs(2, 5), scale=2.0))
    assert [run["workers"] > 0 for run in runs] == [True, False]


def test_a_live_keras_2_model_is_published_with_its_own_names_in_order(tmp_path):
    import tf_keras

    a, b = tf_keras.Input((4,), name="right"), tf_keras.Input((4,), name="left")
    model = tf_keras.Model([a, b], {"score": tf_keras.layers.Dense(2)(a - 2 * b), "gap": a - b})
    np.savez("call.npz", right=noise(1, 4), left=noise(1, 4, seed=1))
    convpipe.convert(model, example="call.npz", output="out")

    left, right = noise(5, 4, seed=2), noise(5, 4, seed=3)
    published = convpipe.load("out/model.xml")
    tensors = (*published.signature.inputs, *published.signature.outputs)
    assert [spec.name for spec in tensors] == ["right", "left", "score", "gap"]
    got = published(left=left, right=right)
    np.testing.assert_allclose(got["score"], model([right, left])["score"], rtol=1e-4, atol=1e-5)
    checks = json.loads((tmp_path / "out/model.xml.json").read_text())["checks"]
    assert [check["stage"] for check in checks] == ["check_openvino", "live_openvino"]


def test_a_module_with_a_branch_and_a_discrete_output_takes_other_batch_sizes(runs):
    import tensorflow as tf

    class Chooser(tf.Module):
        def __init__(self):
            self.kernel = tf.Variable(noise(4, 6))

        def __call__(self, x):
            if tf.reduce_sum(x) > 0:
                x = x * x
            return tf.argmax(x @ self.kernel, 1)

    fast = convpipe.accelerate(model := Chooser())
    for x in map(tf.constant, (noise(1, 4), abs(noise(7, 4)), -abs(noise(7, 4)))):
        assert_same(fast(x), model(x))
    assert len(runs) == 1


def test_a_stateful_model_is_refused_and_keeps_its_state():
    import tf_keras

    layer = tf_keras.layers.SimpleRNN(2, stateful=True, batch_input_shape=(1, 3, 2))
    with pytest.raises(convpipe.CheckError, match="stateful"):
        convpipe.accelerate(tf_keras.Sequential([layer]))(noise(1, 3, 2))
    assert not layer.states[0].numpy().any()


def test_tensors_are_made_though_tensorflow_has_run_nothing_yet():
    code = (
        "import numpy, tensorflow as tf; from convpipe_tensorflow.live import adapt\n"
        "class Model(tf.Module):\n def __call__(self, x): ...\n"
        "assert adapt(Model()).from_numpy(numpy.ones(2)).shape == [2]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_module_that_loops_over_windows_is_published_with_a_bound():
    import tensorflow as tf

    class Listener(tf.Module):
        @tf.function
        def __call__(self, audio):
            starts = range(0, audio.shape[1] or 1, 100)
            return sum(tf.reduce_max(audio[:, start : start + 100], 1) for start in starts)

    convpipe.convert(Listener(), example=noise(1, 50), inputs="audio[?,?]", output="out")
    published = convpipe.load("out/model.xml")
    assert list(map(str, published.signature.conditions)) == ["audio.shape[1] <= 100"]
