"""Ways in which the libraries go wrong, most of them without raising anything."""

import shutil
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tf_keras

from commands import convpipe, write
from converting import converted
from convpipe import InputError
from graphs import holder, restored, saving, small_network, tf, verified_ir

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])
X = np.float32([[1, 2, 3, 4]])


@pytest.fixture
def ir_folder(bench):
    ir = verified_ir(bench, restored(bench, small_network()))
    return Path(shutil.copytree(ir.path, "ir", copy_function=shutil.copyfile)).absolute()


def test_an_ir_shares_no_weights_with_the_file_it_was_read_from(bench, ir_folder):
    predict = bench.open(bench.run("load", path=ir_folder / "model.xml"))
    before = predict({"x": X})["y"]
    with (ir_folder / "model.bin").open("r+b") as file:
        file.write(bytes((ir_folder / "model.bin").stat().st_size))
    np.testing.assert_array_equal(predict({"x": X})["y"], before)


def test_converting_an_ir_into_its_own_folder_leaves_its_weights_whole(ir_folder):
    before = (ir_folder / "model.bin").read_bytes()
    done = convpipe("convert", ir_folder / "model.xml", "--to", "openvino", "-o", ir_folder)
    assert done.returncode == 0, done.stderr
    assert (ir_folder / "model.bin").read_bytes() == before


def test_fractions_are_not_cast_to_an_integer_input(bench):
    with saving() as folder:
        tf.add(holder("x", dtype="int32"), 1, "y")
    source = restored(bench, folder, "graph.pb")
    np.savez("example.npz", x=X + 0.5)
    with pytest.raises(InputError, match="int32"):
        bench.run(
            "validate",
            reference=source,
            candidate=verified_ir(bench, source),
            example=Path("example.npz").absolute(),
        )


def test_colocation_with_a_node_that_is_cut_off_is_cleared(bench):
    with saving() as folder:
        x, other = holder("x"), holder("other")
        with tf.colocate_with(other):
            tf.tanh(x, "y")
    ir = verified_ir(bench, restored(bench, folder, "graph.pb"))
    assert str(ir.signature) == "x[?,4] float32 -> y[?,4] float32"


@pytest.mark.parametrize("content", [b"", onnx.ModelProto(ir_version=9).SerializeToString()])
def test_an_onnx_file_without_nodes_is_refused(bench, content):
    Path("m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"is empty|no nodes"):
        bench.run("onnx.load", path=Path("m.onnx").absolute())


def layers(k, *names):
    return k.Sequential([k.Input((4,), name="x"), *(k.layers.Dense(4, name=n) for n in names)])


@BOTH
def test_a_model_compiled_with_its_own_loss_loads_without_it(bench, k):
    def own_loss(truth, answer):
        return (truth - answer) ** 2

    model = layers(k, "y")
    model.compile("adam", own_loss)
    model.save("m.h5")
    source = bench.run("load", path=Path("m.h5").absolute())
    np.testing.assert_allclose(bench.open(source)({"x": X})["y"], model(X), atol=1e-6)


@BOTH
def test_weights_for_only_some_layers_are_refused(bench, k):
    weights = Path("w.weights.h5" if k is keras else "w.h5").absolute()
    layers(k, "hidden").save_weights(str(weights))
    architecture = write("m.json", layers(k, "hidden", "y").to_json()).absolute()
    with pytest.raises(InputError, match=r"does not fit|values for"):
        bench.run("load", path=architecture, weights=weights)


def test_a_keras_3_argmax_converts_though_it_reads_the_sign_bit(bench, tmp_path):
    x = keras.Input((4,))
    keras.Model(x, keras.ops.argmax(keras.layers.Dense(5)(x), 1)).save("m.keras")
    converted(bench, bench.run("load", path=tmp_path / "m.keras"))
    assert "Spelled a test of the sign bit with comparisons." in bench.notes
