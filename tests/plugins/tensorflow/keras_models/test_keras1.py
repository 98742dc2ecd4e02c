"""The expected answers spell out, in NumPy, what Keras 1's source computes."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import tf_keras
from scipy.signal import convolve2d, correlate2d

from commands import write
from convpipe import InputError
from convpipe_tensorflow.keras_models import configs, theano_layers
from convpipe_tensorflow.keras_models.keras1 import assembly

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "float32")


def layer(kind, name, shape=None, **options):
    first = {"batch_input_shape": [None, *shape]} if shape else {}
    return {"class_name": kind, "config": {"name": name, **first, **options}}


def sequential(*layers):
    return {"class_name": "Sequential", "config": list(layers)}


def dense(name, units, shape=None):
    return layer("Dense", name, shape, output_dim=units, activation="linear", init="uniform")


def save(groups, suffix=""):
    with h5py.File("w.h5", "w") as file:
        file.attrs["layer_names"] = list(groups)
        for name, arrays in groups.items():
            named = {f"param_{index}{suffix}": array for index, array in enumerate(arrays)}
            file.create_group(name).attrs["weight_names"] = list(named)
            file[name].update(named)
    return Path("w.h5").absolute()


def built(config, groups, backend="theano", version="1.2.2"):
    return assembly.build(config, save(groups), {"backend": backend, "version": version}, {})


@pytest.mark.parametrize(
    ("suffix", "flag", "slide"),
    [("", None, convolve2d), (":0", None, correlate2d), ("", "tensorflow", correlate2d)],
)
def test_kernels_are_flipped_by_backend_whatever_the_layout(bench, suffix, flag, slide):
    window = {"nb_row": 3, "nb_col": 2, "subsample": [1, 1], "border_mode": "valid"}
    window |= {"nb_filter": 2, "dim_ordering": "th", "activation": "linear", "bias": False}
    config = sequential(
        layer("ZeroPadding2D", "pad", (1, 3, 4), padding=[1, 0]),
        layer("Convolution2D", "conv", **window),
        layer("Flatten", "flat"),
        dense("y", 2),
    )
    x, kernel, matrix, bias = normal(1, 1, 3, 4), normal(2, 1, 3, 2), normal(18, 2), normal(2)
    save({"conv": [kernel], "y": [matrix, bias]}, suffix)
    text = json.dumps(config)
    # Many scripts call json.dump(model.to_json()), which encodes it twice.
    path = write("m.json", json.dumps(text) if flag else text).absolute()
    source = bench.run("load", path=path, keras_backend=flag)
    maps = [slide(np.pad(x[0, 0], [(1, 1), (0, 0)]), one[0], "valid") for one in kernel]
    answer = bench.open(source)({"pad_input": x})["y"]
    np.testing.assert_allclose(answer[0], np.ravel(maps) @ matrix + bias, atol=1e-5)
    assert any("--keras-backend" in text for text in bench.warnings) == (slide is convolve2d)


def test_theano_pads_a_strided_convolution_and_a_pooling_at_the_start():
    window = {"nb_filter": 1, "filter_length": 3, "subsample_length": 2, "activation": "linear"}
    config = sequential(
        layer("Convolution1D", "conv", (8, 1), border_mode="same", bias=False, **window),
        layer("AveragePooling1D", "pool", pool_length=2, stride=2, border_mode="same"),
    )
    x, kernel = normal(1, 8, 1), normal(1, 1, 3, 1)
    y = np.convolve(x.ravel(), kernel.ravel(), "same")[::2]
    answer = built(config, {"conv": [kernel]})(x)
    np.testing.assert_allclose(np.ravel(answer), [y[0], y[1:3].mean()], atol=1e-5)


def test_a_keras_2_file_from_theano_has_its_kernels_flipped(bench):
    model = tf_keras.Sequential([tf_keras.layers.Conv1D(1, 3, input_shape=(5, 1), name="y")])
    model.save("m.h5")
    with h5py.File("m.h5", "a") as file:
        file.attrs["backend"] = "theano"
    x = normal(1, 5, 1)
    answer = bench.open(bench.run("load", path=Path("m.h5").absolute()))({"y_input": x})["y"]
    expected = np.convolve(x.ravel(), model.get_weights()[0].ravel(), "valid")
    np.testing.assert_allclose(answer.ravel(), expected, atol=1e-5)


def test_theanos_transposed_convolution_has_its_kernel_flipped():
    kinds = (theano_layers.CLASSES["Conv2DTranspose"], tf_keras.layers.Conv2DTranspose)
    old, new = (kind(1, 3, strides=2) for kind in kinds)
    x, kernel = normal(1, 2, 3, 1), normal(3, 3, 1, 1)
    for one, weights in ((old, kernel), (new, kernel[::-1, ::-1])):
        one(x)
        one.set_weights([weights, np.ones(1)])
    np.testing.assert_allclose(old(x), new(x), atol=1e-5)


@pytest.mark.parametrize(
    ("backend", "version", "divisor"),
    [
        ("theano", "", lambda stored: stored + 0.1),
        ("theano", "1.0.6", lambda stored: stored + 0.1),
        ("tensorflow", "1.0.6", lambda stored: np.sqrt(stored + 0.1)),
        ("theano", "1.0.7", lambda stored: np.sqrt(stored) + 0.1),
        ("theano", "1.2.2", lambda stored: np.sqrt(stored + 0.1)),
    ],
)
def test_batch_normalization_divides_as_its_version_did(backend, version, divisor):
    config = sequential(layer("BatchNormalization", "norm", (3,), mode=0, axis=-1, epsilon=0.1))
    x, (gamma, beta, mean), stored = normal(2, 3), normal(3, 3), np.float32([0.2, 2, 5])
    model = built(config, {"norm": [gamma, beta, mean, stored]}, backend, version)
    np.testing.assert_allclose(model(x), (x - mean) / divisor(stored) * gamma + beta, atol=1e-5)


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", "icfo"), ("GRU", "zrh")])
def test_recurrent_layers_take_their_weights_gate_by_gate(kind, gates):
    inner = layer(kind, "rnn", output_dim=2, activation="tanh", inner_activation="hard_sigmoid")
    table = layer("Embedding", "table", (3,), input_dim=5, output_dim=4, mask_zero=False)
    rows, weights = normal(5, 4), {g: (normal(4, 2), normal(2, 2), normal(2)) for g in gates}
    groups = {"table": [rows], "rnn": [array for gate in gates for array in weights[gate]]}

    def gate(name, x, h):
        total = x @ weights[name][0] + h @ weights[name][1] + weights[name][2]
        return np.tanh(total) if name in "ch" else np.clip(0.2 * total + 0.5, 0, 1)

    h = c = np.zeros(2)
    for x in rows[[4, 1, 2]]:
        if kind == "LSTM":
            c = gate("f", x, h) * c + gate("i", x, h) * gate("c", x, h)
            h = gate("o", x, h) * np.tanh(c)
        else:
            h = gate("z", x, h) * h + (1 - gate("z", x, h)) * gate("h", x, gate("r", x, h) * h)
    answer = built(sequential(table, inner), groups)(np.int32([[4, 1, 2]]))
    np.testing.assert_allclose(answer[0], h, atol=1e-5)


def test_a_time_distributed_layer_neither_makes_a_mask_nor_heeds_one():
    table = layer("Embedding", "table", input_dim=2, output_dim=1, mask_zero=True)
    inner = layer("SimpleRNN", "rnn", output_dim=1, activation="linear")
    words = layer("TimeDistributed", "words", (1, 3), layer=table, input_dtype="int32")
    config = sequential(words, layer("TimeDistributed", "sums", layer=inner))
    one = np.ones((1, 1))
    groups = {"words": [np.float32([[1], [10]])], "sums": [one, one, np.zeros(1)]}
    assert built(config, groups)(np.int32([[[1, 0, 0]]])).numpy().item() == 12


def test_an_activation_that_names_a_module_is_refused():
    named = {"class_name": "function", "module": "elsewhere", "config": "f", "registered_name": "f"}
    with pytest.raises(InputError, match="activation by name"):
        built(sequential(layer("Activation", "y", (1,), activation=named)), {})


def test_highway_and_maxout_layers_are_rebuilt():
    highway = layer("Highway", "h", (2,), activation="tanh")
    config = sequential(highway, layer("MaxoutDense", "m", nb_feature=3, output_dim=4))
    x, kernels, biases = normal(5, 2), normal(2, 2, 2), normal(2, 2)
    planes, offsets = normal(3, 2, 4), normal(3, 4)
    gate = 1 / (1 + np.exp(-(x @ kernels[1] + biases[1])))
    y = np.tanh(x @ kernels[0] + biases[0]) * gate + x * (1 - gate)
    answer = built(config, {"h": [*kernels, *biases], "m": [planes, offsets]})(x)
    np.testing.assert_allclose(answer, (np.dot(y, planes) + offsets).max(1), atol=1e-5)


def test_a_sequential_may_start_by_merging_branches():
    branches = [sequential(dense("a", 2, (3,))), sequential(dense("b", 2, (4,)))]
    config = sequential(layer("Merge", "y", mode="mul", layers=branches))
    a, b, x = [normal(3, 2), normal(2)], [normal(4, 2), normal(2)], [normal(1, 3), normal(1, 4)]
    answer = built(config, {"a": a, "b": b})(x)
    np.testing.assert_allclose(answer, (x[0] @ a[0] + a[1]) * (x[1] @ b[0] + b[1]), atol=1e-5)


def test_a_nested_model_is_shared_and_saved_its_statistics_last():
    norm = layer("BatchNormalization", "norm", (2,), mode=0, axis=-1, epsilon=0.0)
    parts = {
        "x": (layer("InputLayer", "x", (2,)), []),
        "inner": (sequential(norm, dense("d", 2)), [[["x", 0, 0]], [["inner", 1, 0]]]),
        "y": (layer("Merge", "y", mode="sum"), [[["inner", 2, 0], ["x", 0, 0]]]),
    }
    layers = [{**part, "name": n, "inbound_nodes": calls} for n, (part, calls) in parts.items()]
    config = layer("Model", "m", layers=layers, input_layers=[["x", 0, 0]])
    config["config"]["output_layers"] = [["y", 0, 0]]
    x, matrix, (gamma, beta, bias, mean) = normal(1, 2), normal(2, 2), normal(4, 2)
    model = built(config, {"inner": [gamma, beta, matrix, bias, mean, np.float32([4, 4])]})

    def inner(x):
        return ((x - mean) / 2 * gamma + beta) @ matrix + bias

    np.testing.assert_allclose(model(x), inner(inner(x)) + x, atol=1e-5)


def test_keras_0_wrote_yaml_and_numbered_its_weights():
    text = "layers:\n- {name: Dense, custom_name: dense, output_dim: 2, activation: linear,\n"
    text += "  init: uniform, input_shape: !!python/tuple [3]}\nname: Sequential\n"
    config, generation = configs.read(write("m.yaml", text))
    x, matrix, bias = normal(1, 3), normal(3, 2), normal(2)
    with h5py.File("w.h5", "w") as file:
        file.update({"layer_0/param_0": matrix, "layer_0/param_1": bias})
        file.attrs["nb_layers"], file["layer_0"].attrs["nb_params"] = 1, 2
    model = assembly.build(config, Path("w.h5"), {"backend": "theano", "version": ""}, {})
    assert generation == 1
    np.testing.assert_allclose(model(x), x @ matrix + bias, atol=1e-5)


@pytest.mark.parametrize(
    ("first", "groups", "message"),
    [
        (layer("BatchNormalization", "a", (2,), mode=2), {"a": normal(4, 2)}, "'a'.*mode 2"),
        (layer("SReLU", "a", (2,)), {"a": normal(4, 2)}, "'a' is a SReLU(.|\n)*--custom-obj"),
        (layer("UpSampling2D", "a", (2, 2, 2), size=[2, 2]), {}, "where its channels are"),
        (dense("a", 2, (2,)), {"a": [normal(3, 2), normal(2)]}, "do not fit.*'a'"),
        (dense("a", 2, (2,)), {"a": normal(2, 2), "b": normal(2, 2)}, "weights for 2 layers"),
    ],
)
def test_what_is_not_certain_is_refused(first, groups, message):
    with pytest.raises(InputError, match=message):
        built(sequential(first), groups)
