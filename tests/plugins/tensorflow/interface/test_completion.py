"""Finding the interface of training graphs in many styles, with their names and without."""

import numpy as np
import onnx
import pytest
from tf_keras.src.legacy_tf_layers import convolutional, core, normalization

from converting import converted, names
from convpipe import InputError
from graphs import dense, entropy, holder, old_dropout, saving, scramble_names, tf, train, weights

pytestmark = pytest.mark.slow


def accuracy(logits, labels):
    return tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), "float32"))


def tf_layers():
    x, labels, mode = (
        holder("x", (None, 8, 8, 1)),
        holder("labels", (None,), "int64"),
        holder("mode", None, "bool"),
    )
    h = normalization.batch_normalization(convolutional.conv2d(x, 2, 3), training=mode)
    logits = tf.identity(core.dense(core.dropout(core.flatten(h), 0.5, training=mode), 3), "logits")
    tf.nn.softmax(logits, name="probs"), tf.argmax(logits, 1, name="best")
    accuracy(logits, labels), train(entropy(logits, labels))
    return ["x"], ["logits", "probs", "best"], {"mode": False}


def slim_scopes():
    x, labels = holder("x"), holder("labels", (None, 3))
    mode, keep = (
        tf.placeholder_with_default(True, [], "mode"),
        tf.placeholder_with_default(0.5, [], "keep"),
    )
    with tf.variable_scope("net"), tf.variable_scope("block1"):
        h = normalization.batch_normalization(dense(x, "fc", 6), training=mode, fused=False)
    logits = tf.identity(dense(old_dropout(h, keep), "out", 3), "logits")
    decay = 1e-4 * tf.add_n([tf.nn.l2_loss(v) for v in tf.trainable_variables()])
    train(tf.losses.softmax_cross_entropy(labels, logits, label_smoothing=0.1) + decay)
    return ["x"], ["logits"], {"mode": False, "keep": 1.0}


def estimator_pipeline():
    spec = {"x": tf.FixedLenFeature([4], "float32"), "y": tf.FixedLenFeature([], "int64")}
    data = tf.data.TFRecordDataset("train.tfrecord").map(lambda r: tf.parse_single_example(r, spec))
    batch = tf.data.make_one_shot_iterator(data.batch(32, drop_remainder=True)).get_next(
        name="next"
    )
    logits = tf.identity(dense(batch["x"], "out", 3), "logits")
    tf.metrics.accuracy(batch["y"], tf.argmax(logits, 1, name="best"))
    train(tf.losses.sparse_softmax_cross_entropy(batch["y"], logits))
    return ["next"], ["logits", "best"], {}


def queue_towers():
    queue = tf.FIFOQueue(99, ["int64", "float32"], [[], [4]])
    w, losses = weights("w", 4, 3), []
    for tower in range(2):
        labels, x = queue.dequeue_many(16, name=f"batch{tower}")
        losses.append(entropy(tf.matmul(x, w, name=f"logits{tower}"), labels))
    train(tf.add_n(losses))
    return ["batch0:1"], ["logits0"], {}


def training_and_test_towers():
    hidden, out = weights("hidden", 4, 6), weights("out", 6, 3)
    train(
        entropy(
            old_dropout(holder("batch", (64, 4)) @ hidden, 0.5) @ out,
            holder("labels", (64,), "int64"),
        )
    )
    tf.nn.softmax(holder("x") @ hidden @ out, name="probs")
    return ["x"], ["probs"], {}


def handwritten_entropy():
    probs = tf.nn.softmax(dense(holder("x"), "out", 3), name="probs")
    train(-tf.reduce_sum(holder("labels", (None, 3)) * tf.log(tf.clip_by_value(probs, 1e-9, 1))))
    return ["x"], ["probs"], {}


def logistic():
    logits = tf.identity(dense(holder("x"), "out", 1), "logits")
    tf.sigmoid(logits, "probs")
    train(
        tf.reduce_mean(
            tf.nn.sigmoid_cross_entropy_with_logits(
                labels=holder("labels", (None, 1)), logits=logits
            )
        )
    )
    return ["x"], ["logits", "probs"], {}


def residual_denoiser():
    x, rate = holder("x"), holder("rate", ())
    clean = tf.subtract(x, dense(tf.nn.dropout(dense(x, "a", 6), rate=rate), "b", 4), "clean")
    error = tf.abs(clean - holder("target")) * holder("mask")
    tf.train.GradientDescentOptimizer(holder("lr", ())).minimize(tf.reduce_mean(error))
    return ["x"], ["clean"], {"rate": 0.0}


def autoencoder():
    x = holder("x")
    again = tf.sigmoid(dense(tf.tanh(dense(x, "a", 2)), "b", 4), "again")
    train(tf.reduce_mean(tf.pow(x - again, 2)))
    return ["x"], ["again"], {}


def dice():
    mask = tf.sigmoid(tf.nn.conv2d(holder("x", None), weights("k", 3, 3, 2, 1), 1, "SAME"), "mask")
    truth = holder("truth", None)
    train(1 - 2 * tf.reduce_sum(mask * truth) / (tf.reduce_sum(mask) + tf.reduce_sum(truth)))
    return ["x"], ["mask"], {}


def scalar_regression():
    line = tf.add(weights("w", 1) * holder("x", None), weights("b", 1), "line")
    train(tf.reduce_mean(tf.square(line - holder("y", None))))
    return ["x"], ["line"], {}


def two_heads():
    h = tf.tanh(dense(holder("x"), "body", 6))
    kind, box = tf.identity(dense(h, "a", 3), "kind"), tf.identity(dense(h, "b", 4), "box")
    train(
        entropy(kind, holder("labels", (None,), "int64"))
        + tf.losses.huber_loss(holder("boxes"), box)
    )
    return ["x"], ["kind", "box"], {}


def target_network():
    q = tf.identity(dense(holder("x"), "online", 3), "q")
    tf.identity(dense(holder("following"), "target", 3), "q_next")
    taken = tf.reduce_sum(q * tf.one_hot(holder("action", (None,), "int32"), 3), 1)
    train(tf.reduce_mean(tf.squared_difference(holder("reward", (None,)), taken)))
    return ["x"], ["q"], {}


def switch_in_a_variable():
    mode = tf.Variable(True, name="mode", trainable=False)
    h = dense(holder("x"), "a", 4)
    out = tf.identity(dense(tf.cond(mode, lambda: old_dropout(h, 0.5), lambda: h), "b", 3), "out")
    train(tf.losses.mean_squared_error(holder("y", (None, 3)), out))
    return ["x"], ["out"], {"mode": False}


def inverted_switch():
    testing, h = holder("testing", (), "bool"), dense(holder("x"), "a", 4)
    mean, variance = tf.cond(
        testing, lambda: (tf.zeros(4), tf.ones(4)), lambda: tf.nn.moments(h, [0])
    )
    tf.identity(tf.nn.batch_normalization(h, mean, variance, None, None, 1e-3), "out")
    return ["x"], ["out"], {"testing": True}


def recurrent_text():
    ids, keep = holder("ids", (None, None), "int32"), holder("keep", ())
    steps, w = (
        tf.transpose(tf.nn.embedding_lookup(weights("table", 30, 4), ids), [1, 0, 2]),
        weights("w", 4, 4),
    )

    def step(time, h):
        return time + 1, old_dropout(tf.tanh(h @ w + steps[time]), keep)

    last = tf.while_loop(lambda t, h: t < tf.shape(steps)[0], step, [0, tf.zeros_like(steps[0])])[1]
    train(entropy(tf.identity(dense(last, "out", 3), "logits"), holder("labels", (None,), "int64")))
    return ["ids"], ["logits"], {"keep": 1.0}


def real_option():
    h = dense(holder("x"), "a", 4)
    tf.identity(tf.cond(holder("flip", (), "bool"), lambda: -h, lambda: h), "out")
    return ["x", "flip"], ["out"], {}


STYLES = [
    *(tf_layers, slim_scopes, estimator_pipeline, queue_towers, training_and_test_towers),
    *(handwritten_entropy, logistic, residual_denoiser, autoencoder, dice, scalar_regression),
    *(
        two_heads,
        target_network,
        switch_in_a_variable,
        inverted_switch,
        recurrent_text,
        real_option,
    ),
]


@pytest.mark.parametrize("form", ["meta", "nameless", "functions"])
@pytest.mark.parametrize("style", STYLES)
def test_the_interface_is_found_and_the_model_converts(bench, style, form):
    with saving(v1_flow=form != "functions") as folder:
        inputs, outputs, constants = style()
    renamed = scramble_names(folder) if form == "nameless" else {}

    def spelled(name):
        node, colon, port = name.partition(":")
        return renamed.get(node, node) + colon + port

    source = bench.run("load", path=folder / ("net.meta" if form == "meta" else "graph.pb"))
    assert set(names(source.signature.inputs)) == set(map(spelled, inputs))
    assert set(names(source.signature.outputs)) == set(map(spelled, outputs))
    assert source.constants == {spelled(name): value for name, value in constants.items()}
    assert source.signature.inputs[0].shape[0] is None or style is real_option
    assert not bench.warnings
    assert all("Override: --" in note for note in bench.notes if ", since " in note)
    if form != "nameless":
        onnx_file = converted(bench, source)[1].file
        assert " = RandomUniform" not in onnx.printer.to_text(onnx.load(onnx_file))


def test_two_networks_stop_with_flags_to_paste(bench):
    with saving() as folder:
        for name in ("first", "second"):
            tf.nn.softmax(dense(holder(f"{name}_x"), name, 3), name=f"{name}_y")
    with pytest.raises(
        InputError, match=r"2 separate networks.*\n  --output first_y\n  --output second_y"
    ):
        bench.run("load", path=folder)
    assert names(bench.run("load", path=folder, outputs="second_y").signature.inputs) == [
        "second_x"
    ]
    assert names(bench.run("load", path=folder, inputs="first_x").signature.outputs) == ["first_y"]


def test_a_switch_without_proof_stops_and_asks(bench):
    with saving() as folder:
        h = dense(holder("x"), "a", 4)
        mean, variance = tf.nn.moments(h, [0])
        normal = tf.nn.batch_normalization(h, mean, variance, None, None, 1e-3)
        tf.identity(tf.cond(holder("mode", (), "bool"), lambda: normal * 2, lambda: normal), "out")
    with pytest.raises(
        InputError, match=r"No value of mode turns off the batch statistic.*--const mode=VALUE"
    ):
        bench.run("load", path=folder)
    bench.run("load", path=folder, constants={"mode": False})
    assert "in training mode" in bench.warnings[0]


def test_a_front_end_is_cut_off_with_a_warning(bench):
    with saving() as folder:
        image = tf.image.decode_jpeg(tf.read_file(holder("path", (), "string")), 3, name="pixels")
        tf.nn.conv2d(tf.cast(image, "float32")[None], weights("k", 3, 3, 3, 2), 1, "SAME", name="y")
    source = bench.run("load", path=folder)
    assert str(source.signature.inputs[0]) == "pixels[?,?,3] uint8"
    assert "starts behind DecodeJpeg" in bench.warnings[0]
    converted(bench, source)


def test_an_example_settles_an_unknown_rank(bench):
    with saving() as folder:
        tf.identity(dense(tf.reshape(holder("x", None), [-1, 6]), "a", 2), "y")
    np.savez("e.npz", x=np.ones((5, 2, 3)))
    assert bench.run("load", path=folder).signature.inputs[0].shape == (None, 6)
    assert bench.run("load", path=folder, example="e.npz").signature.inputs[0].shape == (None, 2, 3)
