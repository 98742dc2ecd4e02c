from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.tools import flatbuffer_utils

from convpipe import InputError, UnsupportedError
from convpipe.testing import Workbench, check_backend, check_converter


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


def saved(bench, tmp_path, build, shape=(4,)):
    x = keras.Input(shape, name="x")
    keras.Model(x, build(x)).save(tmp_path / "m.keras")
    return bench.run("keras.export_saved_model", model=bench.run("load", path=tmp_path / "m.keras"))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_the_converter_and_the_backend_keep_the_contract(bench, tmp_path, precision):
    source = saved(bench, tmp_path, lambda x: [keras.layers.Dense(8, name=n)(x) for n in "ba"])
    result = check_converter(bench, "litert.convert", source, precision=precision)
    loaded = bench.run("load", path=result.file)
    assert (loaded.precision, loaded.signature) == (precision, source.signature)


def test_labels_alone_are_judged_by_their_scores(bench, tmp_path):
    source = saved(bench, tmp_path, lambda x: {"y": keras.ops.argmax(keras.layers.Dense(5)(x), 1)})
    verdict = bench.run(
        "validate", reference=source, candidate=bench.run("litert.convert", model=source)
    )
    assert verdict.figures["outputs"]["the floats behind y"]["proven"]


def test_an_operation_that_litert_lacks_is_named(bench, tmp_path):
    source = saved(bench, tmp_path, keras.ops.erfinv)
    with pytest.raises(UnsupportedError, match="no built-in form of these operations: Erfinv"):
        bench.run("litert.convert", model=source)


def test_a_file_that_is_cut_short_is_refused(bench, tmp_path):
    result = bench.run("litert.convert", model=saved(bench, tmp_path, keras.layers.Dense(8)))
    (tmp_path / "cut.tflite").write_bytes(result.file.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        bench.run("load", path=tmp_path / "cut.tflite")


def test_the_sign_bit_of_keras_converts_exactly(bench, tmp_path):
    result = bench.run("litert.convert", model=saved(bench, tmp_path, keras.ops.signbit))
    x = np.float32([[-0.0, 0.0, -2.0, 2.0]])
    (answer,) = bench.open(result)({"x": x}).values()
    np.testing.assert_array_equal(answer, np.signbit(x))


def with_two_signatures(folder):
    module, spec = tf.Module(), tf.TensorSpec([None, 4], name="x")
    module.w = tf.Variable(np.tri(4, dtype="float32"))
    bodies = {
        "serving_default": lambda x: {"y": x @ module.w, "z": tf.tanh(x)},
        "double": lambda x: {"twice": 2 * x},
    }
    signatures = {key: tf.function(f).get_concrete_function(spec) for key, f in bodies.items()}
    tf.saved_model.save(module, str(folder), signatures)
    return folder


@pytest.mark.parametrize(
    ("hints", "signature"),
    [
        ({"inputs": "x[2,4]"}, "x[2,4] float32 -> y[2,4] float32, z[2,4] float32"),
        ({"outputs": "z"}, "x[?,4] float32 -> z[?,4] float32"),
        ({"signature": "double"}, "x[?,4] float32 -> twice[?,4] float32"),
    ],
)
def test_the_file_has_the_interface_that_was_asked_for(bench, tmp_path, hints, signature):
    source = bench.run("load", path=with_two_signatures(tmp_path / "saved"), **hints)
    result = bench.run("convert", model=source, to="litert")
    assert str(bench.run("load", path=result.file).signature) == signature
    assert list(Interpreter(model_path=str(result.file)).get_signature_list()) == [
        "serving_default"
    ]


@pytest.mark.parametrize("keys", [["double", "serving_default"], ["serving_default", "double"]])
def test_of_several_signatures_the_default_is_run(bench, tmp_path, keys):
    folder = with_two_signatures(tmp_path / "saved")
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder), signature_keys=keys)
    (tmp_path / "two.tflite").write_bytes(converter.convert())
    model = bench.run("load", path=tmp_path / "two.tflite")
    assert (
        bench.run("compare", reference=bench.run("load", path=folder), candidate=model).status
        == "passed"
    )
    other = bench.run("load", path=tmp_path / "two.tflite", signature="double")
    x = np.float32([[1, 2, 3, 4]])
    np.testing.assert_array_equal(bench.open(other)({"x": x})["twice"], 2 * x)
    with pytest.raises(InputError, match="--signature double"):
        bench.run("load", path=tmp_path / "two.tflite", signature="duble")


def test_an_old_file_without_signatures_goes_by_tensor_names(bench, tmp_path):
    result = bench.run("litert.convert", model=saved(bench, tmp_path, keras.layers.Dense(3)))
    content = flatbuffer_utils.read_model(str(result.file))
    content.signatureDefs = []
    flatbuffer_utils.write_model(content, str(tmp_path / "old.tflite"))
    old = bench.run("load", path=tmp_path / "old.tflite")
    assert old.signature.inputs[0].name == content.subgraphs[0].tensors[0].name.decode()
    check_backend(bench, old)


def test_it_says_so_when_it_runs_on_the_cpu_instead(bench, tmp_path, caplog):
    result = bench.run("litert.convert", model=saved(bench, tmp_path, keras.layers.Dense(3)))
    for device, warns in (("cpu", False), ("cuda:0", True), ("GPU", True)):
        caplog.clear()
        bench.open(replace(result, device=device))
        assert ("LiteRT runs on the CPU" in caplog.text) == warns


def test_only_quantised_weights_give_a_file_the_limit_of_int8(bench, tmp_path):
    table, weights = np.uint8([3, 1, 2]), np.random.default_rng(0).normal(size=(64, 64))

    @tf.function(input_signature=[tf.TensorSpec([1, 64])])
    def label(x):
        y = x @ weights.astype("float32")
        return y, tf.gather(table, tf.argmax(y[:, :3], 1))

    for optimizations, precision in (([], "f32"), ([tf.lite.Optimize.DEFAULT], "int8")):
        function = label.get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], label)
        converter.optimizations = optimizations
        (file := tmp_path / f"{precision}.tflite").write_bytes(converter.convert())
        assert bench.run("load", path=file).precision == precision
