from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
import tf2onnx

from converting import converted
from convpipe import UnsupportedError
from convpipe_tensorflow.rewrites import variables
from graphs import dense, holder, old_dropout, restored, saving, tf

pytestmark = pytest.mark.slow


def test_the_first_onnx_route_keeps_weights_out_and_gives_the_same_graph(bench, monkeypatch):
    blocks = [
        keras.layers.Conv2D(48, 3, padding="same"),
        keras.layers.BatchNormalization(),
        keras.layers.ReLU(),
    ]
    ending = [
        keras.layers.DepthwiseConv2D(11, padding="same"),
        keras.layers.Flatten(),
        keras.layers.Dense(9),
    ]
    keras.Sequential([keras.Input((6, 6, 16)), *blocks, *ending]).save("m.keras")
    source = bench.run("load", path=Path("m.keras").absolute())
    saved, sizes, real = (
        bench.run("keras.export_saved_model", model=source),
        [],
        tf2onnx.convert.from_graph_def,
    )

    def spy(graph, **options):
        sizes.append(graph.ByteSize())
        return real(graph, **options)

    monkeypatch.setattr(tf2onnx.convert, "from_graph_def", spy)
    results = [
        bench.run(stage, model=saved) for stage in ("tf.export_onnx", "tf.export_onnx_plain")
    ]
    assert sizes[0] < sizes[1] / 5
    assert len(onnx.load(results[0].file).graph.node) <= len(onnx.load(results[1].file).graph.node)
    assert {bench.run("validate", reference=source, candidate=m).status for m in results} == {
        "passed"
    }


def test_no_dropout_reaches_onnx_runtime(bench):
    with saving() as folder:
        tf.identity(dense(old_dropout(holder("x"), holder("keep", ())), "d", 3), "y")
    (model,) = converted(bench, restored(bench, folder, constants={"keep": 1}), ["onnx"])
    operations = {node.op_type for node in onnx.load(model.file).graph.node}
    assert not operations & {"RandomUniform", "RandomUniformLike", "Floor", "Dropout"}


def test_negative_integers_are_divided_as_in_tensorflow(bench):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "time")])
    def weekday(time):
        return tf.gather(tf.range(7.0), time // 86400 % 7)

    tf.saved_model.save(tf.Module(), "saved", signatures=weekday)
    model = bench.run("convert", model=bench.run("load", path=Path("saved").absolute()), to="onnx")
    (days,) = bench.open(model)({"time": np.int32([-1, -86401, 86400])}).values()
    assert days.tolist() == [6, 5, 1]


def test_a_variable_too_large_for_a_constant_is_named(bench, monkeypatch):
    with saving() as folder:
        tf.identity(dense(holder("x"), "wide", 64), "y")
    monkeypatch.setattr(variables, "LARGEST_CONSTANT", 64 * 4)
    with pytest.raises(UnsupportedError, match=r"variable 'wide.*' is over 2 GB"):
        bench.run("convert", model=restored(bench, folder), to="onnx")
