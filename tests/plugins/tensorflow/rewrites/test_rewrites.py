import numpy as np
import pytest
import tensorflow
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from graphs import dense, old_dropout, restored, saving, small_network, tf, verified_ir, weights

pytestmark = pytest.mark.slow


def exported_ops(bench, source):
    """Export, verify as SavedModel and as IR, and return the operations that are left."""
    saved = bench.run("tf.export_saved_model", model=source)
    assert bench.run("validate", reference=source, candidate=saved).status == "passed"
    verified_ir(bench, source)
    return {
        node.op
        for node in SavedModel.FromString(saved.file.read_bytes()).meta_graphs[0].graph_def.node
    }


def test_stock_tensorflow_loads_the_export_and_the_rewrites_are_recorded(bench):
    source = restored(bench, small_network(dtype="float64"))
    saved = bench.run("tf.export_saved_model", model=source)
    assert bench.result["rewrites"] == [
        "Turned 4 variables into constants.",
        "Lowered float64 to float32.",
    ]
    x = np.float32([[1, 2, 3, 4]])
    answer = tensorflow.saved_model.load(str(saved.path)).signatures["serving_default"](x=x)["y"]
    np.testing.assert_allclose(answer, bench.open(source)({"x": x})["y"], rtol=1e-5)
    verified_ir(bench, source)


@pytest.mark.parametrize(
    "dropout",
    [
        old_dropout,
        lambda x, keep: tf.nn.dropout(x, rate=1 - keep),
        lambda x, keep: x * tf.cast(tf.random_uniform(tf.shape(x)) < keep, "float32") / keep,
    ],
)
def test_dropout_that_keeps_everything_is_removed(bench, dropout):
    with saving() as folder:
        x, keep = tf.placeholder("float32", [None, 4], "x"), tf.placeholder("float32", [], "keep")
        tf.identity(dense(dropout(x, keep), "d", 3), "y")
    assert "RandomUniform" not in exported_ops(
        bench, restored(bench, folder, constants={"keep": 1})
    )
    live = restored(bench, folder, constants={"keep": 0.5})
    saved = bench.run("tf.export_saved_model", model=live)
    assert "stateful or random" in bench.run("validate", reference=live, candidate=saved).message


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_constant_branches_are_folded_and_idle_updates_removed(bench, resource, training):
    with saving() as folder:
        x, switch = tf.placeholder("float32", [None, 4], "x"), tf.placeholder("bool", None, "t")
        mean = weights("mean", 4, resource=resource)

        def learn():
            with tf.control_dependencies([tf.assign_add(mean, tf.reduce_mean(x, 0))]):
                return tf.identity(x)

        tf.identity(
            tf.cond(switch, learn, lambda: tf.cond(~switch, lambda: x - mean, lambda: x)), "y"
        )
    source = restored(bench, folder, constants={"t": training})
    assert not {"Switch", "Merge", "AssignAdd", "AssignAddVariableOp"} & exported_ops(bench, source)


@pytest.mark.parametrize("v1_flow", [True, False])
def test_loops_gathers_and_branches_on_the_data_survive(bench, v1_flow):
    with saving(v1_flow=v1_flow) as folder:
        ids = tf.placeholder("int32", [None], "ids")
        x, w = (
            tf.gather(weights("table", 20, 4, resource=True), ids),
            weights("w", 4, 4, resource=True),
        )
        x = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h @ w)), [0, x])[1]
        tf.identity(tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x - 1), "y")
    source = restored(bench, folder)
    assert source.signature.inputs[0].bounds == (0, 19)
    assert not {"VarHandleOp", "ResourceGather"} & exported_ops(bench, source)


def test_assertions_go_and_a_bare_squeeze_gets_its_axes(bench):
    with saving() as folder:
        x = tf.placeholder("float32", [None, 1, 4], "x")
        with tf.control_dependencies([tf.assert_less(x, 1e9)]):
            tf.matmul(tf.squeeze(tf.check_numerics(x, "")), weights("w", 4, 2), name="y")
    assert not {"Assert", "CheckNumerics"} & exported_ops(bench, restored(bench, folder))
    assert "Named the axes of 1 bare squeeze." in bench.notes
