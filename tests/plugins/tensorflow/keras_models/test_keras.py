from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf_keras

from commands import write
from converting import converted, names
from convpipe import CheckError, InputError, import_object
from convpipe.testing import Workbench

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])
X = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")

CODE = """
import tensorflow as tf
import LIBRARY as k

class Scale(k.layers.Layer):
    def call(self, x):
        return x * 3

class Net(k.Model):
    def __init__(self, units=2, extra=False):
        super().__init__()
        self.dense = k.layers.Dense(units)
        self.more = k.layers.Dense(units) if extra else Scale()
    def call(self, x):
        return self.more(self.dense(x))

class Module(tf.Module):
    def __init__(self):
        self.w = tf.Variable(tf.random.normal([4, 2]))
    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def __call__(self, x):
        return x @ self.w
"""


def code(k):
    return write("net.py", CODE.replace("LIBRARY", k.__name__)).absolute()


def load(bench, model, file="m.h5", **hints):
    model.save(file)
    return bench.run("load", path=Path(file).absolute(), **hints)


def small(k, *layers):
    head = [
        k.layers.Dense(5, activation="gelu"),
        k.layers.Dropout(0.5),
        k.layers.BatchNormalization(),
    ]
    return k.Sequential([k.Input((4,), name="x"), *head, *layers, k.layers.Dense(2, name="y")])


def assert_same(bench, source, model):
    (answer,) = bench.open(source)({source.signature.inputs[0].name: X}).values()
    np.testing.assert_allclose(answer, model(X), atol=1e-6)


@BOTH
@pytest.mark.parametrize("form", ["m.h5", "m.keras", "m.json", "m.weights.h5"])
def test_each_format_of_each_generation_converts_with_a_dynamic_batch(bench, k, form):
    model = small(k)
    if form in ("m.h5", "m.keras"):
        model.save(form)
    else:
        write("m.json", model.to_json())
        model.save_weights("m.weights.h5" if k is keras else "m_weights.h5")
        form = form if k is keras else form.replace(".w", "_w")
    source = bench.run("load", path=Path(form).absolute())
    assert_same(bench, source, model)
    for result in converted(bench, source):
        assert str(result.signature) == "x[?,4] float32 -> y[?,2] float32"


@BOTH
@pytest.mark.floors
def test_dict_inputs_and_outputs_go_by_their_keys(bench, k):
    z, a = k.Input((4,), name="z"), k.Input((4,), name="m")
    outputs = {key: k.layers.Dense(2)(z if key == "c" else a) for key in "cab"}
    source = load(bench, k.Model({"z": z, "m": a}, outputs), "m.keras")
    for result in converted(bench, source):
        assert sorted(names(result.signature.outputs)) == ["a", "b", "c"]
        assert names(result.signature.outputs) == names(source.signature.outputs)


@BOTH
def test_listed_outputs_keep_their_order_and_a_layer_can_be_one(bench, k):
    x = k.Input((4,))
    hidden = k.layers.Dense(4, name="hidden")(x)
    model = k.Model(x, [k.layers.Dense(2, name=name)(hidden) for name in "cab"])
    assert [names(m.signature.outputs) for m in converted(bench, load(bench, model))] == [
        list("cab")
    ] * 2
    assert names(
        converted(bench, load(bench, model, outputs=["hidden", "a"]))[0].signature.outputs
    ) == ["hidden", "a"]


@BOTH
@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_recurrent_layers_convert_with_any_batch_and_length(bench, k, cell):
    layers = [
        k.Input((None,), dtype="int32"),
        k.layers.Embedding(20, 4),
        getattr(k.layers, cell)(3),
    ]
    source = load(bench, k.Sequential(layers), "m.keras")
    assert source.signature.inputs[0].bounds == (0, 19)
    assert {m.signature.inputs[0].shape for m in converted(bench, source)} == {(None, None)}


@BOTH
def test_a_stateful_lstm_keeps_its_state(bench, k):
    model = k.Sequential([k.Input((2, 4), batch_size=1), k.layers.LSTM(3, stateful=True)])
    assert [len(m.signature.inputs) for m in converted(bench, load(bench, model, "m.keras"))] == [
        3,
        3,
    ]


def test_an_untrained_mobilenet_proves_nothing(bench):
    model = keras.applications.MobileNetV2((32, 32, 3), alpha=0.35, weights=None, classes=5)
    with pytest.raises(CheckError, match="did not vary"):
        converted(bench, load(bench, model, "m.keras"))


@BOTH
def test_custom_objects_come_from_a_python_file(bench, k):
    model = small(k, import_object(f"{code(k)}:Scale")())
    with pytest.raises(InputError, match=r"Scale.*--custom-objects"):
        load(bench, model)
    source = load(bench, model, custom_objects=code(k))
    code(k).unlink()
    assert_same(bench, source, model)


@BOTH
def test_a_lambda_layer_runs_only_with_trust(bench, tmp_path, k):
    model = small(
        k,
        k.layers.Lambda(
            lambda x: (__import__("pathlib").Path("ran").touch(), x * 2)[1], output_shape=(5,)
        ),
    )
    model.save("m.h5")
    Path("ran").unlink(missing_ok=True)
    with pytest.raises(InputError, match=r"Lambda.*--trust-code"):
        bench.run("load", path=Path("m.h5").absolute())
    assert not Path("ran").exists()
    trusting = Workbench(tmp_path, trust_code=True)
    converted(trusting, trusting.run("load", path=Path("m.h5").absolute()))


def test_the_single_model_within_a_multi_gpu_wrapper_is_taken(bench):
    def get_slice(data, i, parts):
        size = tf.shape(data)[0] // parts
        return data[i * size : (i + 1) * size]

    inner, x = small(tf_keras), tf_keras.Input((4,))
    slices = [tf_keras.layers.Lambda(get_slice, arguments={"i": i, "parts": 2})(x) for i in (0, 1)]
    source = load(
        bench, tf_keras.Model(x, tf_keras.layers.concatenate([inner(s) for s in slices], 0))
    )
    assert_same(bench, source, inner)
    converted(bench, source)


@BOTH
@pytest.mark.parametrize("root", ["", "model"])
def test_an_object_checkpoint_loads_into_a_class_whole_or_not_at_all(bench, k, root):
    model = import_object(f"{code(k)}:Net")(units=3)
    model(X)
    (
        tf.train.Checkpoint(model=model, step=tf.Variable(1))
        if root
        else tf.train.Checkpoint(model)
    ).save("ckpt/c")
    hints = {"path": Path("ckpt").absolute(), "model_class": f"{code(k)}:Net", "inputs": "x[?,4]"}
    source = bench.run("load", **hints, hparams=write("h.yaml", "units: 3"))
    assert_same(bench, source, model)
    converted(bench, source)
    with pytest.raises(InputError, match="values for 2 of the model's 4 variables"):
        bench.run("load", **hints, hparams=write("h.json", '{"units": 3, "extra": true}'))
    with pytest.raises(InputError, match="does not fit the model"):
        bench.run("load", **hints)
    with pytest.raises(InputError, match=r"weights but no architecture.*--model-class"):
        bench.run("load", path=hints["path"])


def test_a_module_takes_its_inputs_from_its_function(bench):
    model = import_object(f"{code(keras)}:Module")()
    prefix = tf.train.Checkpoint(net=model).save("ckpt/c")
    source = bench.run("load", path=Path(prefix).absolute(), model_class=f"{code(keras)}:Module")
    assert_same(bench, source, model)
    converted(bench, source)


@BOTH
@pytest.mark.parametrize("file", ["m.h5", "m.keras"])
def test_a_file_that_is_cut_short_is_named(bench, k, file):
    small(k).save(file)
    Path(file).write_bytes(Path(file).read_bytes()[:2000])
    with pytest.raises(InputError, match="cut short"):
        bench.run("load", path=Path(file).absolute())


def test_opset_and_precision_can_be_chosen(bench):
    source = load(bench, small(keras), "m.keras")
    (result,) = converted(bench, source, ["onnx"], opset=13, precision="f16")
    proto = onnx.load(result.file)
    assert proto.opset_import[0].version == 13
    assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in proto.graph.initializer}
    with pytest.raises(InputError, match="opsets 9 to 18"):
        converted(bench, source, ["onnx"], opset=21)


@BOTH
def test_a_cut_at_a_layer_keeps_the_keys_of_inputs_and_outputs_apart(bench, k):
    b, a = k.Input((4,), name="b"), k.Input((4,), name="a")
    gap = k.layers.Subtract(name="gap")([b, a])
    ends = {"z": k.layers.Rescaling(2.0)(gap), "y": k.layers.Rescaling(3.0)(gap)}
    source = load(bench, k.Model({"b": b, "a": a}, ends), "m.keras", outputs=["gap", "z"])
    answers = bench.open(source)({"b": X, "a": 0 * X})
    np.testing.assert_array_equal(answers["gap"], X)
    np.testing.assert_array_equal(answers["z"], 2 * X)


@pytest.mark.parametrize(("device", "warns"), [("cpu", False), ("cuda:0", True), ("GPU", True)])
def test_tensorflow_says_so_when_it_runs_on_the_cpu_instead(bench, caplog, device, warns):
    if tf.config.list_physical_devices("GPU"):
        pytest.skip("Keras would use this GPU.")
    caplog.set_level("WARNING", logger="convpipe")
    dense = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    source = load(bench, dense)
    for model in (source, bench.run("keras.export_saved_model", model=source)):
        caplog.clear()
        assert_same(bench, replace(model, device=device), dense)
        assert ("TensorFlow runs on the CPU" in caplog.text) == warns


@BOTH
def test_a_sequential_model_can_be_cut_at_a_layer(bench, k):
    model = small(k, k.layers.Dense(3, name="hidden"))
    answers = bench.open(load(bench, model, outputs=["hidden", "y"]))({"x": X})
    assert answers["hidden"].shape == (3, 3)
    np.testing.assert_allclose(answers["y"], model(X), atol=1e-6)


def test_a_layer_norm_is_not_taken_for_training(bench):
    load(bench, small(tf_keras, tf_keras.layers.LayerNormalization()))
    assert not bench.warnings
