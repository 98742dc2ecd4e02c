"""Tiny real TensorFlow 1 graphs."""

import contextlib
import re
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf


@contextlib.contextmanager
def saving(folder="model", *, version=2, v1_flow=True, saver=None):
    """Save the graph built in the block as graph.pb, graph.pbtxt, net.meta and a checkpoint."""
    (tf.disable_control_flow_v2 if v1_flow else tf.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            tf.set_random_seed(0)
            yield Path(folder).absolute()
            Path(folder).mkdir(exist_ok=True)
            if tf.global_variables():
                with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
                    session.run(tf.global_variables_initializer())
                    writer = saver() if saver else tf.train.Saver(write_version=version)
                    writer.save(session, str(Path(folder, "net").absolute()))
            tf.train.write_graph(graph, folder, "graph.pb", as_text=False)
            # TensorFlow 2.20's own writer of text fails with protobuf 7.
            Path(folder, "graph.pbtxt").write_text(str(graph.as_graph_def()))
    finally:
        tf.enable_control_flow_v2()


def weights(name, *shape, resource=False, dtype="float32"):
    rng = np.random.default_rng([*name.encode(), *shape])
    value = (rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype(dtype)
    return tf.Variable(value, name=name, use_resource=resource)


def dense(x, name, units, **options):
    options["dtype"] = x.dtype.base_dtype.name
    kernel = weights(f"{name}/w", int(x.shape[-1]), units, **options)
    return tf.matmul(x, kernel) + weights(f"{name}/b", units, **options)


def old_dropout(x, keep):
    return x / keep * tf.floor(keep + tf.random_uniform(tf.shape(x), dtype=x.dtype))


def holder(name, shape=(None, 4), dtype="float32"):
    return tf.placeholder(dtype, shape, name)


def train(loss):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    tf.summary.scalar("loss", loss)


def entropy(logits, labels):
    return tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    )


def small_network(folder="model", *, version=2, **options):
    with saving(folder, version=version) as path, tf.device("/device:GPU:0"):
        x = tf.placeholder(options.get("dtype", "float32"), [None, 4], "x")
        tf.nn.softmax(dense(tf.tanh(dense(x, "one", 6, **options)), "two", 3, **options), name="y")
    return path


def restored(bench, folder, file="net.meta", outputs="y", **options):
    graph = bench.run("tf.load_graph", path=folder / file, outputs=outputs, **options)
    if not graph.variables:
        return graph
    return bench.run("tf.restore_checkpoint", graph=graph, checkpoint=folder)


def verified_ir(bench, source, **options):
    ir = bench.run(
        "openvino.convert", model=bench.run("tf.export_saved_model", model=source), **options
    )
    verdict = bench.run("validate", reference=source, candidate=ir)
    assert verdict.status == "passed", verdict.message
    return ir


def scramble_names(folder):
    """Rename every node but the variables in graph.pb, so that names give nothing away."""
    graph = tf.GraphDef.FromString((folder / "graph.pb").read_bytes())
    kept = ("VariableV2", "VarHandleOp")
    names = {n.name: n.name if n.op in kept else f"n{i}" for i, n in enumerate(graph.node)}
    for node in graph.node:
        node.name = names[node.name]
        node.input[:] = [re.sub(r"[^^:]+", lambda m: names[m[0]], t, count=1) for t in node.input]
        if "_class" in node.attr:
            del node.attr["_class"]
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    return names


def fixed(*shape):
    return tf.constant(np.random.default_rng(shape).normal(0, 0.4, shape), "float32")
