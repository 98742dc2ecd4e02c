import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from commands import write
from convpipe import InputError, UnsupportedError
from convpipe.testing import Workbench
from convpipe_tensorflow.graph.graph import op_def
from convpipe_tensorflow.graph.harmless_ops import HARMLESS
from graphs import tf as v1

pytestmark = pytest.mark.slow
X = {"x": np.ones((1, 2), "float32")}


def here(name):
    return str(Path(name).absolute())


def dump_tensor(x):
    op = tf.compat.v1.get_default_graph().create_op(
        "DumpTensor",
        [x],
        attrs={
            "enabled": v1.AttrValue(b=True),
            "log_dir_path": v1.AttrValue(s=here("written").encode()),
            **{key: v1.AttrValue(s=b"x") for key in ("file_name", "func_name", "node_name")},
        },
    )
    with tf.control_dependencies([op]):
        return tf.identity(x)


def record_input(x):
    records = tf.raw_ops.RecordInput(file_pattern=here("records"), batch_size=1)
    return x + tf.cast(tf.strings.length(records), tf.float32)


def unigram_sampler(x):
    vocabulary = str(write("vocabulary.csv", "a,1\nb,2\n").absolute())
    ids = tf.random.fixed_unigram_candidate_sampler([[0]], 1, 1, True, 2, vocabulary)[0]
    return x + tf.cast(ids, tf.float32)


def debug_identity(x):
    return tf.raw_ops.DebugIdentity(
        input=x, tensor_name="x:0", debug_urls=[f"file://{here('written')}"]
    )


def print_to_file(x):
    with tf.control_dependencies([tf.print(x, output_stream=f"file://{here('written')}")]):
        return tf.identity(x)


def graph_file(body):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        tf.identity(body(x), "y")
        tf.multiply(x, 2.0, "twice")
    (path := Path(here("graph.pb"))).write_bytes(graph.as_graph_def().SerializeToString())
    return path


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize(
    ("op", "body"),
    [
        ("DumpTensor", dump_tensor),
        ("RecordInput", record_input),
        ("FixedUnigramCandidateSampler", unigram_sampler),
        ("PrintV2", print_to_file),
    ],
)
def test_an_operation_that_is_not_known_to_be_harmless_is_named(bench, op, body, in_function):
    def branch(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: body(x), lambda: x)

    path = graph_file(tf.function(branch, autograph=False) if in_function else body)
    with pytest.raises(InputError, match=rf"{op} .*--trust-code"):
        bench.run("load", path=path, outputs="y", inputs="x")
    cut_away = bench.run("load", path=path, outputs="twice")
    np.testing.assert_array_equal(bench.open(cut_away)(X)["twice"], 2 * X["x"])
    assert not Path("written").exists()


def test_looking_for_shapes_and_switches_runs_nothing_doubtful(bench):
    path = graph_file(lambda x: tf.reshape(x, tf.constant([-1, 2], name="shape") + 0))
    proto = v1.GraphDef.FromString(path.read_bytes())
    node = next(node for node in proto.node if node.op == "AddV2")
    node.op, node.input[:] = "DebugIdentity", ["shape"]
    node.attr["tensor_name"].s = b"shape:0"
    node.attr["debug_urls"].list.s.append(f"file://{here('written')}".encode())
    path.write_bytes(proto.SerializeToString())
    bench.run("load", path=path, inputs="y", outputs="y")
    with pytest.raises(InputError, match=r"DebugIdentity.*--trust-code"):
        bench.run("load", path=path)
    assert not Path("written").exists()


def test_an_operation_that_this_tensorflow_lacks_is_named_unless_it_is_cut_away(bench):
    path = graph_file(tf.tanh)
    proto = v1.GraphDef.FromString(path.read_bytes())
    next(node for node in proto.node if node.op == "Tanh").op = "Novel"
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(UnsupportedError, match="lacks these operations: Novel"):
        bench.run("load", path=path, outputs="y")
    assert bench.run("load", path=path, outputs="twice").fetches == {"twice": "twice"}


def test_each_listed_operation_exists_and_takes_no_path():
    for op in HARMLESS:
        names = [part.name for part in (*op_def(op).input_arg, *op_def(op).attr)]
        assert not re.search(r"file|_path\b|url|_dir|address", " ".join(names)), op


def saved_with_init(init):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        y = x * v1.get_variable("w", [2])
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder = v1.saved_model.Builder("saved")
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, main_op=tf.group(init())
        )
        builder.save()
    return Path(here("saved"))


def restore_another():
    return tf.raw_ops.RestoreV2(
        prefix=here("other"), tensor_names=["w"], shape_and_slices=[""], dtypes=[tf.float32]
    )


def vocabulary_table():
    words = str(write("words.txt", "a\nb\n").absolute())
    start = tf.lookup.TextFileInitializer(words, tf.string, -2, tf.int64, -1)
    return v1.lookup.StaticHashTable(start, -1)


@pytest.mark.parametrize(
    ("op", "init"),
    [
        ("DumpTensor", lambda: dump_tensor(tf.ones(1))),
        ("InitializeTableFromTextFile", lambda: vocabulary_table().initializer),
        ("RestoreV2", restore_another),
    ],
)
def test_loading_a_saved_model_touches_no_file_outside_it(bench, op, init):
    with pytest.raises(InputError, match=rf"Loading.*{op}.*--trust-code"):
        bench.run("load", path=saved_with_init(init))
    assert not Path("written").exists()


def module_with(**parts):
    module = tf.Module()
    module.w = tf.Variable([1.0, 2.0])
    for name, part in parts.items():
        setattr(module, name, part)
    serve = tf.function(lambda x: {"y": x * module.w})
    spec = tf.TensorSpec([None, 2], name="x")
    tf.saved_model.save(module, "saved", serve.get_concrete_function(spec))
    return Path(here("saved"))


def test_a_saved_model_may_read_its_own_assets(bench):
    source = bench.run("load", path=module_with(table=vocabulary_table()))
    np.testing.assert_array_equal(bench.open(source)(X)["y"], [[1, 2]])


def test_converters_never_see_a_doubtful_function_that_is_not_served(bench, tmp_path):
    folder = module_with(log=tf.function(debug_identity, [tf.TensorSpec([2])]))
    exported = bench.run("tf.export_saved_model", model=bench.run("load", path=folder))
    assert b"DebugIdentity" not in exported.file.read_bytes()
    assert Workbench(tmp_path, trust_code=True).run("load", path=folder).kind == "saved_model"


def keras_file(layer):
    x = tf_keras.Input((2,), name="x")
    tf_keras.Model(x, layer(x)).save("m.h5")
    return Path(here("m.h5"))


def op_layer(op, **attributes):
    node = {"name": "node", "op": op, "input": ["x"], "attr": {"T": {"type": 1}, **attributes}}
    return tf_keras.src.engine.base_layer.TensorFlowOpLayer(node, "node")


def test_keras_layers_that_wrap_an_operation_are_screened_by_the_same_list(bench):
    def ordinary(x):
        return tf.concat([tf.nn.gelu(op_layer("Tanh")(x))[:, :1] + 1, tf.math.erf(x)], 1)

    def sampling(x):
        file = str(write("vocabulary.csv", "a,1\nb,2\n"))
        return tf.random.fixed_unigram_candidate_sampler(tf.cast(x, "int64"), 2, 1, True, 2, file)

    assert bench.run("load", path=keras_file(ordinary)).signature.outputs[0].shape == (None, 3)
    with pytest.raises(InputError, match=r"DebugIdentity in 'node'.*--trust-code"):
        bench.run("load", path=keras_file(op_layer("DebugIdentity")))
    with pytest.raises(InputError, match=r"fixed_unigram_candidate_sampler in .*--trust-code"):
        bench.run("load", path=keras_file(sampling))
