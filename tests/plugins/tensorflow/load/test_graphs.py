import shutil
from pathlib import Path

import numpy as np
import pytest

from convpipe import InputError
from convpipe.testing import Workbench
from graphs import dense, restored, saving, small_network, tf, verified_ir, weights

pytestmark = pytest.mark.slow
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
X = {"x": np.float32([[1, 2, 3, 4]])}


def original_answer(folder):
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(str(folder / "net.meta"), clear_devices=True)
        saver.restore(session, str(folder / "net"))
        return session.run("y:0", {"x:0": X["x"]})


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("file", ["graph.pb", "graph.pbtxt", "net.meta"])
def test_each_form_of_graph_and_checkpoint_gives_the_original_answers(
    bench, file, version, resource
):
    folder = small_network(version=version, resource=resource)
    shutil.copy(folder / file, folder / "misleading.graph")
    model = restored(bench, folder, "misleading.graph")
    np.testing.assert_allclose(bench.open(model)(X)["y"], original_answer(folder), rtol=1e-6)
    verified_ir(bench, model)


@pytest.mark.parametrize(
    "name", ["net", "net.index", "net.meta", "net.data-00000-of-00001", "checkpoint", "."]
)
def test_a_checkpoint_is_found_by_its_prefix_any_file_or_its_folder(bench, name):
    folder = small_network().rename(Path("mes [2] modèles").absolute())
    graph = bench.run("tf.load_graph", path=folder / "graph.pb", outputs="y")
    bench.run("tf.restore_checkpoint", graph=graph, checkpoint=folder / name)
    assert bench.result == {"variables": 4, "parameters": 51}


@pytest.mark.parametrize(
    ("state", "taken"), [("C:\\\\train\\\\net-9", "net-9 of 3"), ("/gone/net-500", "net-10 of 3")]
)
def test_of_several_checkpoints_the_one_taken_is_named(bench, state, taken):
    folder = small_network()
    for file in list(folder.glob("net.[id]*")):
        for step in (8, 9, 10):
            shutil.copy(file, folder / f"net-{step}{file.suffix}")
        file.unlink()
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{state}"')
    restored(bench, folder)
    assert taken in bench.notes[-1]


def test_missing_and_misshapen_variables_are_named(bench):
    with saving("other") as other:
        weights("one/w", 4, 7), weights("one/b", 6), weights("two/w", 6, 3), weights("two/bias", 3)
    graph = bench.run("tf.load_graph", path=small_network() / "graph.pb", outputs="y")
    with pytest.raises(InputError) as caught:
        bench.run("tf.restore_checkpoint", graph=graph, checkpoint=other)
    assert "'one/w' is [4, 6] in the graph, but [4, 7] in the checkpoint" in str(caught.value)
    assert "'two/b' is missing. Did you mean 'two/bias'?" in str(caught.value)
    with pytest.raises(InputError, match=r"4 variables.*no values"):
        bench.run("tf.export_saved_model", model=graph)


def test_the_savers_own_names_and_slices_are_followed(bench):
    def saver():
        return tf.train.Saver({"renamed": scale, "table": table})

    with saving(saver=saver) as folder:
        scale = weights("scale", 3)
        table = tf.get_variable("table", [4, 3], partitioner=tf.fixed_size_partitioner(2))
        tf.multiply(tf.placeholder("float32", [None, 4], "x") @ table, scale, "y")
    np.testing.assert_allclose(
        bench.open(restored(bench, folder))(X)["y"], original_answer(folder), 1e-5
    )


def test_any_tensor_can_be_an_input_with_a_shape(bench):
    with saving() as folder:
        queue = tf.FIFOQueue(9, ["float32", "float32"], [[2], [4]])
        tf.identity(dense(queue.dequeue_many(8, name="batch")[1], "d", 3), "y")
    model = restored(bench, folder, "graph.pb", inputs="batch:1[?,4]")
    assert str(verified_ir(bench, model).signature) == "batch:1[?,4] float32 -> y[?,3] float32"


def test_an_old_graph_is_repaired_and_its_unknown_shape_inferred(bench):
    with saving() as folder:
        x = tf.placeholder("float32", None, "x")
        tf.nn.conv2d(x / 255, weights("k", 3, 3, 2, 4), 1, "SAME", name="y")
    meta = tf.MetaGraphDef.FromString((folder / "net.meta").read_bytes())
    meta.graph_def.versions.producer = 15
    meta.meta_info_def.tensorflow_version = "0.12.head"
    for node in meta.graph_def.node:
        node.attr["_output_shapes"].list.shape.add().dim.add(size=7)
    meta.graph_def.node[0].attr["shape"].shape.Clear()
    (folder / "net.meta").write_bytes(meta.SerializeToString())
    assert verified_ir(bench, restored(bench, folder)).signature.inputs[0].shape == (
        None,
        None,
        None,
        2,
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"outputs": "yy"}, "no node 'yy' for an output. Did you mean 'y'"),
        ({"outputs": "y:3"}, "has 1 output"),
        ({"inputs": "x[1,5]"}, "does not import with these inputs"),
        ({"inputs": "one/b"}, "also need 'x'"),
        ({"constants": {"x": "text"}}, "takes float32"),
    ],
)
def test_a_wrong_interface_is_explained(bench, options, said):
    with pytest.raises(InputError, match=said):
        restored(bench, small_network(), **options)


@pytest.mark.parametrize(
    ("file", "damage", "said"),
    [
        ("graph.pb", lambda data: b"", "is empty"),
        ("graph.pb", lambda data: LFS, "Git LFS pointer"),
        ("graph.pb", lambda data: data[:333], "cut short"),
        ("graph.pb", lambda data: b"\x89PNG\r\n" + data, "a PNG image"),
        ("graph.pb", lambda data: b"<!DOCTYPE html><p>404", "a web page"),
        ("graph.pb", lambda data: b'"\x02\x08\x01', "no nodes"),
        ("graph.pbtxt", lambda data: data[:333], "cut short"),
        ("net.meta", lambda data: data[:-99], "cut short"),
        ("net.index", lambda data: data[:99], "cut short"),
        ("net.index", lambda data: b"", "is empty"),
        ("net.data-00000-of-00001", lambda data: data[:99], "cut short"),
        ("net.data-00000-of-00001", lambda data: data[::-1], "damaged"),
        ("net.data-00000-of-00001", lambda data: LFS, "Git LFS pointer"),
    ],
)
def test_a_bad_file_is_the_inputs_fault(bench, file, damage, said):
    folder = small_network()
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(InputError, match=said):
        restored(bench, folder, file if file.endswith(("pb", "pbtxt")) else "net.meta")


def test_a_graph_that_touches_files_needs_trust(bench, tmp_path):
    with saving() as folder:
        x = tf.placeholder("float32", [1], "x")
        with tf.control_dependencies([tf.write_file("written", "x")]):
            tf.identity(x, "y")
    with pytest.raises(InputError, match=r"WriteFile.*--trust-code"):
        restored(bench, folder, "graph.pb")
    assert restored(Workbench(tmp_path, trust_code=True), folder, "graph.pb").fetches == {"y": "y"}
    assert not Path("written").exists()


def test_a_fixed_batch_size_is_replaced_only_if_the_samples_stay_apart(bench):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [1, 2, 3], name="x")
        tf.nn.softmax(tf.reshape(x, [-1, 6]), name="apart")
        tf.nn.softmax(tf.reshape(x, [1, -1]), name="mixed")
    (path := Path("one.pb").absolute()).write_bytes(graph.as_graph_def().SerializeToString())
    verified_ir(bench, bench.run("load", path=path, inputs="x[?,2,3]", outputs="apart"))
    with pytest.raises(InputError, match="'mixed' does not answer each sample on its own"):
        bench.run("convert", model=bench.run("load", path=path, inputs="x[?,2,3]", outputs="mixed"))


def test_a_placeholder_with_a_default_can_be_an_input(bench):
    with tf.Graph().as_default() as graph:
        tf.tanh(tf.placeholder_with_default(tf.ones([1, 2]), [None, 2], "x"), "y")
    (path := Path("default.pb").absolute()).write_bytes(graph.as_graph_def().SerializeToString())
    source = bench.run("load", path=path, inputs="x", outputs="y")
    assert str(source.signature) == "x[?,2] float32 -> y[?,2] float32"
