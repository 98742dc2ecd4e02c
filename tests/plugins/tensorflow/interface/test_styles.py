"""Training graphs as public repositories write them."""

import numpy as np
import pytest
from tf_keras.src.layers.rnn import legacy_cell_wrappers as wrappers
from tf_keras.src.layers.rnn import legacy_cells as cells

from converting import converted, names, on_any_processor
from graphs import dense, entropy, holder, old_dropout, saving, scramble_names, tf, train, weights

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*is deprecated")]


def convolved(x, name, channels):
    return tf.nn.conv2d(x, weights(name, 3, 3, int(x.shape[-1]), channels), 1, "SAME")


def lstm_lengths():
    x, n, keep = holder("x", (None, None, 4)), holder("n", (None,), "int32"), holder("keep", None)
    cell = cells.MultiRNNCell(
        [wrappers.DropoutWrapper(cells.LSTMCell(5), output_keep_prob=keep) for _ in range(2)]
    )
    _, state = tf.nn.dynamic_rnn(cell, x, n, dtype="float32")
    logits = tf.identity(dense(state[-1].h, "out", 3), "logits")
    train(entropy(logits, holder("labels", (None,), "int64")))
    return ["x", "n"], ["logits"], {"keep": 1.0}


def bi_gru_tagger():
    ids, n = holder("ids", (None, None), "int32"), holder("n", (None,), "int32")
    x = tf.nn.embedding_lookup(weights("table", 30, 4), ids)
    h, _ = tf.nn.bidirectional_dynamic_rnn(
        cells.GRUCell(3), cells.GRUCell(3), x, n, dtype="float32"
    )
    flat = dense(tf.reshape(tf.concat(h, 2), [-1, 6]), "out", 3)
    logits = tf.reshape(flat, [-1, tf.shape(ids)[1], 3], "logits")
    each = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=holder("labels", (None, None), "int32"), logits=logits
    )
    train(tf.reduce_mean(tf.boolean_mask(each, tf.sequence_mask(n))))
    return ["ids", "n"], ["logits"], {}


def batch_size_placeholder():
    x, size = holder("x", (None, 6, 4)), holder("size", (), "int32")
    cell = cells.BasicLSTMCell(5)
    h, _ = tf.nn.dynamic_rnn(cell, x, initial_state=cell.zero_state(size, "float32"))
    logits = tf.identity(dense(h[:, -1], "out", 3), "logits")
    train(entropy(logits, holder("labels", (None,), "int64")))
    return ["x", "size"], ["logits"], {}


def char_rnn():
    ids, start = holder("ids", (None, None), "int32"), holder("start", (None, 5))
    h, state = tf.nn.dynamic_rnn(cells.GRUCell(5), tf.one_hot(ids, 9), initial_state=start)
    tf.identity(state, "end")
    logits = tf.identity(dense(tf.reshape(h, [-1, 5]), "out", 9), "logits")
    tf.nn.softmax(logits, name="probs")
    train(entropy(logits, tf.reshape(holder("labels", (None, None), "int32"), [-1])))
    return ["ids", "start"], ["logits", "probs", "end"], {}


def ctc():
    x, n, labels = (
        holder("x", (None, None, 4)),
        holder("n", (None,), "int32"),
        tf.sparse_placeholder("int32"),
    )
    h, _ = tf.nn.dynamic_rnn(cells.LSTMCell(5), x, n, dtype="float32")
    logits = tf.transpose(
        tf.reshape(dense(tf.reshape(h, [-1, 5]), "out", 6), [tf.shape(x)[0], -1, 6]),
        [1, 0, 2],
        name="logits",
    )
    train(tf.reduce_mean(tf.nn.ctc_loss(labels, logits, n)))
    decoded, _ = tf.nn.ctc_beam_search_decoder(logits, n)
    tf.sparse_tensor_to_dense(decoded[0], -1, name="text")
    tf.reduce_mean(tf.edit_distance(tf.cast(decoded[0], "int32"), labels))
    return ["x", "n"], ["logits"], {}


def text_cnn():
    ids, y, keep = holder("ids", (None, 9), "int32"), holder("y", (None, 2)), holder("keep", None)
    x = tf.expand_dims(tf.nn.embedding_lookup(weights("table", 30, 4), ids), -1)
    p = [
        tf.nn.max_pool(
            tf.nn.relu(tf.nn.conv2d(x, weights(f"k{k}", k, 4, 1, 2), 1, "VALID")),
            [1, 10 - k, 1, 1],
            [1] * 4,
            "VALID",
        )
        for k in (2, 3)
    ]
    w, b = weights("w", 4, 2), weights("b", 2)
    s = tf.nn.xw_plus_b(old_dropout(tf.reshape(tf.concat(p, 3), [-1, 4]), keep), w, b, "scores")
    best = tf.argmax(s, 1, name="best")
    tf.reduce_mean(tf.cast(tf.equal(best, tf.argmax(y, 1)), "float32"))
    train(
        tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=s))
        + 0.1 * tf.nn.l2_loss(w)
    )
    return ["ids"], ["scores", "best"], {"keep": 1.0}


def moving_average_norm():
    x, mode = holder("x", (None, 6, 6, 1)), holder("mode", None, "bool")
    h = convolved(x, "a", 2)
    mean, variance = tf.nn.moments(h, [0, 1, 2])
    ema = tf.train.ExponentialMovingAverage(0.5)

    def update():
        with tf.control_dependencies([ema.apply([mean, variance])]):
            return tf.identity(mean), tf.identity(variance)

    m, v = tf.cond(mode, update, lambda: (ema.average(mean), ema.average(variance)))
    h = tf.nn.batch_normalization(h, m, v, weights("beta", 2), weights("gamma", 2), 1e-1)
    logits = tf.identity(dense(tf.reshape(h, [-1, 72]), "out", 3), "logits")
    train(entropy(logits, holder("labels", (None,), "int64")))
    return ["x"], ["logits"], {"mode": False}


def siamese():
    w = weights("w", 4, 3)
    a, b = tf.tanh(holder("l") @ w, "a"), tf.tanh(holder("r") @ w, "b")
    y = holder("y", (None,))
    d = tf.sqrt(tf.reduce_sum(tf.square(a - b), 1) + 1e-6, "d")
    train(tf.reduce_mean(y * tf.square(d) + (1 - y) * tf.square(tf.maximum(1 - d, 0))))
    return ["l", "r"], ["d"], {}


def critic():
    first, second = weights("first", 4, 5), weights("second", 5, 1)
    return lambda x: tf.nn.relu(x @ first) @ second


def gan():
    fake, judge = tf.sigmoid(dense(holder("z", (None, 2)), "g", 4), "fake"), critic()

    def loss(logits, labels):
        return tf.reduce_mean(
            tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=labels(logits))
        )

    train(loss(judge(holder("real")), tf.ones_like) + loss(judge(fake), tf.zeros_like))
    return ["z"], ["fake"], {}


def paired_gan():
    fake, real, judge = tf.tanh(dense(holder("x"), "g", 4), "fake"), holder("real"), critic()
    train(tf.reduce_mean(judge(fake)) - tf.reduce_mean(judge(real)))
    train(tf.reduce_mean(tf.abs(real - fake)) - tf.reduce_mean(judge(fake)))
    return ["x"], ["fake"], {}


def style_transfer():
    h = convolved(holder("x", (None, None, None, 3)), "a", 3)
    mean, variance = tf.nn.moments(h, [1, 2], keep_dims=True)
    out = tf.add(tf.tanh((h - mean) / (variance + 1e-3) ** 0.5) * 150, 127.5, "out")
    kernel = np.random.default_rng(0).random((3, 3, 3, 2), "float32")

    def features(image):
        return tf.nn.relu(tf.nn.conv2d(image - 120, kernel, 1, "SAME"))

    content = tf.nn.l2_loss(features(out) - features(holder("content", (None, None, None, 3))))
    train(content + tf.nn.l2_loss(out[:, 1:] - out[:, :-1]))
    return ["x"], ["out"], {}


def penalised_code():
    code = dense(x := holder("x"), "a", 2)
    again = tf.sigmoid(dense(code, "b", 4), "again")
    train(tf.reduce_mean(tf.reduce_sum(tf.square(x - again), 1) + tf.reduce_sum(tf.abs(code), 1)))
    return ["x"], ["again"], {}


def metrics_everywhere():
    logits, y = tf.identity(dense(holder("x"), "out", 3), "logits"), holder("y", (None, 3))
    tf.metrics.auc(y, tf.nn.softmax(logits, name="probs"))
    tf.confusion_matrix(tf.argmax(y, 1), tf.argmax(logits, 1, name="best"))
    train(tf.losses.softmax_cross_entropy(y, logits))
    return ["x"], ["logits", "probs", "best"], {}


def detector():
    raw = tf.identity(dense(holder("x"), "out", 4), "raw")
    centre, size = tf.sigmoid(raw[:, :2], "centre"), tf.exp(raw[:, 2:], "size")
    y = holder("y")
    train(tf.reduce_mean(tf.square(centre - y[:, :2]) + tf.square(size - y[:, 2:])))
    return ["x"], ["raw", "centre", "size"], {}


STYLES = [
    *(lstm_lengths, bi_gru_tagger, batch_size_placeholder, char_rnn),
    *(ctc, text_cnn, moving_average_norm, siamese),
    *(gan, paired_gan, style_transfer, penalised_code, metrics_everywhere, detector),
]


@pytest.mark.parametrize("style", STYLES)
def test_the_interface_is_found_without_names_and_the_model_converts(bench, style):
    with saving() as folder:
        inputs, outputs, constants = style()
    renamed = scramble_names(folder)
    source = bench.run("load", path=folder / "graph.pb")
    assert names(source.signature.inputs) == [renamed[name] for name in inputs]
    assert set(names(source.signature.outputs)) == {renamed[name] for name in outputs}
    assert source.constants == {renamed[name]: value for name, value in constants.items()}
    converted(bench, source)
    assert not on_any_processor(bench.warnings)


@pytest.mark.parametrize("style", [lstm_lengths, bi_gru_tagger])
def test_a_trained_loop_of_tensorflow_2_converts(bench, style):
    with saving(v1_flow=False) as folder:
        inputs, outputs, _ = style()
    source = bench.run("load", path=folder / "net.meta")
    assert (names(source.signature.inputs), names(source.signature.outputs)) == (inputs, outputs)
    converted(bench, source)


@pytest.mark.parametrize("fault", ["batch size", "lengths"])
def test_made_up_integers_exercise_batch_sizes_and_lengths(bench, fault):
    def model(folder, *, faulty):
        with saving(folder) as path:
            x, size = holder("x", (None, 6)), holder("size", (), "int32")
            mask = tf.sequence_mask(holder("lengths", (None,), "int32"), 6, "float32")
            x = tf.reshape(
                x * (tf.sign(mask[:, :1]) if faulty and fault == "lengths" else mask), [size, 6]
            )
            tf.identity(x[:1] + 0 * x if faulty and fault == "batch size" else x, "y")
        return bench.run("load", path=path / "graph.pb", outputs="y")

    verdict = bench.run(
        "validate", reference=model("a", faulty=False), candidate=model("b", faulty=True)
    )
    assert verdict.status == "failed"
