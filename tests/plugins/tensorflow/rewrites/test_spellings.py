"""Each repair against TensorFlow's own kernel. One test takes several of them to both targets."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from converting import converted
from convpipe import TensorSpec, UnsupportedError
from convpipe_tensorflow import rewrites
from convpipe_tensorflow.export import text
from convpipe_tensorflow.graph import sessions
from convpipe_tensorflow.load.traced_functions import as_graph

ops, quantization = tf.raw_ops, tf.quantization
IDS = np.int64([[3, 1, 7, 0], [0, 0, 0, 0], [5, 0, 0, 0], [2, 2, 6, 4], [0, 0, 0, 0]])


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def graph_of(function, example, autograph=False):
    spec = TensorSpec(
        name="x", dtype=tf.as_dtype(example.dtype).name, shape=(None, *example.shape[1:])
    )
    function = tf.function(function, autograph=autograph)

    def named(x):
        return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(function(x)))}

    traced = tf.function(named, autograph=False)
    return as_graph(traced.get_concrete_function(tf.TensorSpec(spec.shape, spec.dtype)), [spec])[0]


def assert_repaired(operation, graph, example):
    expected = sessions.open_graph(graph, [], {})({"x": example})
    assert operation in {node.op for node in graph.all_nodes()}
    notes = rewrites.for_inference(graph, {}, {}) + rewrites.for_onnx(graph)
    assert operation not in {node.op for node in graph.all_nodes()}
    for name, answer in sessions.open_graph(graph, [], {})({"x": example}).items():
        assert answer.shape == expected[name].shape
        np.testing.assert_allclose(answer, expected[name], rtol=1e-4, atol=1e-5)
    return " ".join(notes)


def ragged(x):
    return tf.RaggedTensor.from_tensor(x, padding=0)


def sparse(x):
    at = tf.where(x > 0)
    return {"indices": at, "values": tf.gather_nd(x, at), "shape": tf.shape(x, tf.int64)}


def block_lstm(x):
    state = {"cs_prev": x[0], "h_prev": x[1], "w": numbers(6, 12), "b": numbers(12)}
    peepholes = dict(zip(("wci", "wcf", "wco"), numbers(3, 3), strict=True))
    return ops.BlockLSTM(seq_len_max=4, x=x, **state, **peepholes, use_peephole=True)[1::5]


ON_IDS = {
    "DenseBincount": lambda x: ops.DenseBincount(input=x, size=np.int64(6), weights=numbers(5, 4)),
    "RaggedTensorToTensor": lambda x: ragged(x).to_tensor(-1, shape=[6, None]),
    "RaggedRange": lambda x: tf.ragged.range(x[:, 0], 1, -2).flat_values,
    "RaggedGather": lambda x: tf.gather(ragged(x), [3, 1, 0]).flat_values,
    "RaggedTensorToSparse": lambda x: ragged(x).to_sparse().indices,
    "SparseFillEmptyRows": lambda x: ops.SparseFillEmptyRows(
        **dict(zip(("indices", "values", "dense_shape"), sparse(x).values(), strict=True)),
        default_value=9,
    ),
    "SparseReshape": lambda x: tf.sparse.reshape(tf.sparse.from_dense(x), [2, -1, 5]).indices,
    "SparseSegmentSqrtN": lambda x: tf.sparse.segment_sqrt_n(
        numbers(8, 2), sparse(x)["values"], sparse(x)["indices"][:, 0]
    ),
    "SegmentMin": lambda x: tf.math.segment_min(x, [0, 0, 2, 2, 3]),
    "ScatterNd": lambda x: tf.scatter_nd(x[:, :1], numbers(5, 2), [6, 2]),
}
ON_NUMBERS = {
    "Bucketize": lambda x: ops.Bucketize(input=tf.round(x), boundaries=[-1.0, 0.0, 0.7]),
    "LowerBound": lambda x: tf.searchsorted(np.sort(numbers(300)), tf.reshape(x, [-1])),
    "FakeQuantWithMinMaxArgs": lambda x: quantization.fake_quant_with_min_max_args(x, -1, 1),
    "FakeQuantWithMinMaxVarsPerChannel": lambda x: ops.FakeQuantWithMinMaxVarsPerChannel(
        inputs=x, min=[-1.0, 0.2, -3], max=[1.0, 2, -1], num_bits=4, narrow_range=True
    ),
    "QuantizeAndDequantizeV4": lambda x: quantization.quantize_and_dequantize_v2(
        x, 0, 0, num_bits=5
    ),
    "BlockLSTM": block_lstm,
    "Cumprod": lambda x: tf.math.cumprod(x, 1, exclusive=True, reverse=True),
    "MatrixInverse": tf.linalg.inv,
    "Lgamma": tf.math.lgamma,
    "RGBToHSV": lambda x: tf.image.rgb_to_hsv(tf.sigmoid(x)),
    "HSVToRGB": lambda x: tf.image.hsv_to_rgb(tf.sigmoid(x)),
    "ScaleAndTranslate": lambda x: tf.image.resize(x[None], [2, 5], "bicubic", antialias=True),
}


@pytest.mark.parametrize("operation", [*ON_IDS, *ON_NUMBERS])
def test_a_spelling_answers_as_its_operation_does_and_is_named(operation):
    example = IDS if operation in ON_IDS else numbers(5, 3, 3)
    graph = graph_of((ON_IDS | ON_NUMBERS)[operation], example)
    assert operation in assert_repaired(operation, graph, example)


@pytest.mark.parametrize("count", [3, 500])
def test_a_table_of_numbers_becomes_a_search_even_within_a_loop(count):
    keys = np.arange(count, dtype="int64")[::-1] * 2 + 1
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, keys * 10), -1)
    graph = graph_of(lambda x: tf.map_fn(table.lookup, x), IDS)
    assert "1 lookup table" in assert_repaired("LookupTableFindV2", graph, IDS)


def test_an_array_that_grows_in_nested_loops_becomes_a_tensor():
    def positive_rows(x):
        found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for row in tf.range(tf.shape(x)[0]):
            for column in tf.range(3):
                if x[row, column, 0] > 0:
                    found = found.write(found.size(), x[:, column])
        return found.stack()

    graph = graph_of(positive_rows, example := numbers(4, 3, 2), autograph=True)
    assert "1 TensorArray" in assert_repaired("TensorListSetItem", graph, example)


def test_items_of_different_lengths_are_joined_without_their_padding():
    def known_ids(x):
        found = tf.TensorArray(tf.int64, 0, dynamic_size=True, infer_shape=False)
        for row in tf.range(tf.shape(x)[0]):
            found = found.write(row, x[row][x[row] > 0])
        return found.concat()

    assert_repaired("TensorListConcatV2", graph_of(known_ids, IDS, autograph=True), IDS)


def test_hashed_text_is_refused_with_the_layer_and_the_cut_behind_it():
    lookup = keras.layers.StringLookup(vocabulary=["a"], num_oov_indices=2, name="city")
    graph = graph_of(lambda x: lookup(x) + 1, np.array([[b"a"]], object))
    rewrites.for_inference(graph, {}, {})
    with pytest.raises(UnsupportedError, match=r"(?s)/city.*--input \S*/city\S*/SelectV2\n"):
        text.refuse_hashing(graph)


@pytest.mark.slow
def test_a_search_tells_neighbouring_ids_apart_that_float32_cannot(bench):
    module, keys = tf.Module(), 20_000_000 + np.arange(200)
    rows = np.arange(200, dtype="float32")
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, rows), -1)
    serve = tf.function(
        lambda x: module.table.lookup(x), input_signature=[tf.TensorSpec([None], tf.int64)]
    )
    tf.saved_model.save(module, "saved", signatures=serve)
    for model in converted(bench, bench.run("load", path=Path("saved").absolute())):
        (answer,) = bench.open(model)({"x": keys}).values()
        assert answer.tolist() == rows.tolist()


@pytest.mark.slow
def test_lookups_and_a_choice_beside_nan_reach_both_targets(bench):
    module = tf.Module()
    Path("ids.txt").write_text("7\n3\n")
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer("ids.txt", tf.int64, -2, tf.int64, -1), -1
    )

    def serve(x):
        place = tf.cast(module.table.lookup(x), tf.float32)
        return tf.where(place >= 0, tf.sqrt(place), 5.0)

    module.serve = tf.function(serve, input_signature=[tf.TensorSpec([None], tf.int64)])
    tf.saved_model.save(module, "first")
    again = tf.saved_model.load("first")  # As TensorFlow Transform does. A call then makes a table.
    tf.saved_model.save(again, "saved", signatures=again.serve)
    source = bench.run("load", path=Path("saved").absolute())
    assert b"LookupTableFindV2" in source.file.read_bytes()  # The reference is not repaired.
    for model in converted(bench, source):
        (answer,) = bench.open(model)({"x": np.int64([3, 4, 7])}).values()
        assert answer.tolist() == [1, 5, 0]
