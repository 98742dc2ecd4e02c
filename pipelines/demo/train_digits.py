"""A local plugin: train a small CNN on scikit-learn's digits, the TensorFlow 1 way."""

from typing import Any

from convpipe import Context, Files, Stage, hookimpl, stage

HELD_OUT = 300
BATCH = 64


@stage("demo.train_digits", imports=["tensorflow", "sklearn"])
def train_digits(ctx: Context, epochs: int = 12) -> Files:
    """Write graph.pbtxt, a checkpoint and the held-out digits."""
    import numpy as np
    import tensorflow.compat.v1 as tf
    from sklearn.datasets import load_digits

    digits = load_digits()
    order = np.random.default_rng(ctx.seed).permutation(len(digits.target))
    images, labels = digits.images[order, ..., None].astype("float32") / 16, digits.target[order]
    np.savez(ctx.out / "held_out.npz", images=images[:HELD_OUT], labels=labels[:HELD_OUT])

    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.set_random_seed(ctx.seed)
        step = build(tf)
        session.run(tf.global_variables_initializer())
        for epoch in range(epochs):
            for start in range(HELD_OUT, len(images), BATCH):
                rows = slice(start, start + BATCH)
                feed = {"images:0": images[rows], "labels:0": labels[rows], "keep_prob:0": 0.8}
                session.run(step, feed)
            ctx.progress(epoch + 1, epochs)
        answers = session.run("probabilities:0", {"images:0": images[:HELD_OUT], "keep_prob:0": 1})
        saver = tf.train.Saver(save_relative_paths=True)
        saver.save(session, str(ctx.out / "model.ckpt"), write_meta_graph=False)
        tf.train.write_graph(graph, str(ctx.out), "graph.pbtxt")

    ctx.result["accuracy"] = (answers.argmax(1) == labels[:HELD_OUT]).mean()
    ctx.note(f"{ctx.result['accuracy']:.1%} right on {HELD_OUT} held-out digits.")
    return Files(ctx.out)


def build(tf: Any) -> Any:
    """Build the network and its loss, and return the training step."""
    images = tf.placeholder(tf.float32, [None, 8, 8, 1], "images")
    labels = tf.placeholder(tf.int64, [None], "labels")
    keep_prob = tf.placeholder(tf.float32, [], "keep_prob")
    features = tf.nn.conv2d(images, tf.get_variable("kernel", [3, 3, 1, 16]), 1, "SAME")
    features = tf.nn.max_pool2d(tf.nn.relu(features + tf.get_variable("bias", [16])), 2, 2, "SAME")
    features = tf.nn.dropout(tf.reshape(features, [-1, 256]), rate=1 - keep_prob)
    logits = features @ tf.get_variable("weights", [256, 10]) + tf.get_variable("offsets", [10])
    tf.nn.softmax(logits, name="probabilities")
    return tf.train.AdamOptimizer(0.01).minimize(
        tf.losses.sparse_softmax_cross_entropy(labels, logits)
    )


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [train_digits]
