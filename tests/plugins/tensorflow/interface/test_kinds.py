"""Graphs that hold more than the model: other networks, copies, pipelines and decoders."""

import numpy as np
import pytest
from tf_keras.src.layers.rnn import legacy_cells as cells

from converting import names
from convpipe import InputError
from graphs import dense, entropy, holder, old_dropout, saving, tf, weights

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")


class Network:
    def __init__(self, name, inputs=4, outputs=3):
        self.weights = [weights(f"{name}/a", inputs, 5), weights(f"{name}/b", 5, outputs)]

    def __call__(self, x, name=None):
        return tf.matmul(tf.nn.relu(x @ self.weights[0]), self.weights[1], name=name)

    def train(self, loss):
        tf.train.GradientDescentOptimizer(0.1).minimize(loss, var_list=self.weights)


def squared(error):
    return tf.reduce_mean(tf.square(error))


def classes(name="labels"):
    return holder(name, (None,), "int64")


def double_q_learning():
    online, target = Network("online"), Network("target")
    q, following = online(holder("state"), "q"), holder("following")
    best = tf.reduce_sum(target(following) * tf.one_hot(tf.argmax(online(following), 1), 3), 1)
    goal = tf.stop_gradient(holder("reward", (None,)) + 0.9 * best)
    online.train(squared(tf.reduce_sum(q * tf.one_hot(classes(), 3), 1) - goal))
    return ["state"], ["q"]


def actor_trained_through_its_critic():
    actor, critic, state = Network("actor", 4, 2), Network("critic", 6, 1), holder("state")
    q = critic(tf.concat([state, tf.multiply(tf.tanh(actor(state)), 2.0, "action")], 1), "q")
    critic.train(squared(q - holder("goal", (None, 1))))
    actor.train(-tf.reduce_mean(q))
    return ["state"], ["q", "action"]


def actor_trained_by_fed_gradients():
    actor, critic = Network("actor", 4, 2), Network("critic", 6, 1)
    action = tf.tanh(actor(holder("state")), "action")
    gradients = tf.gradients(action, actor.weights, holder("slope", (None, 2)))
    tf.train.GradientDescentOptimizer(0.1).apply_gradients(
        zip(gradients, actor.weights, strict=True)
    )
    critic.train(squared(critic(holder("pair", (None, 6))) - holder("goal", (None, 1))))
    return ["state"], ["action"]


def policy_beside_a_value_network():
    policy, value = Network("policy"), Network("value", 4, 1)
    odds = tf.nn.softmax(policy(holder("state")), name="odds")
    taken = tf.reduce_sum(odds * holder("action", (None, 3)), 1)
    policy.train(-tf.reduce_sum(tf.log(taken) * holder("advantage", (None,))))
    value.train(squared(value(holder("seen")) - holder("goal", (None, 1))))
    return ["state"], ["odds"]


def workers_that_train_a_shared_network():
    shared, worker = Network("shared"), Network("worker")
    shared(holder("x"), "y")
    gradients = tf.gradients(entropy(worker(holder("own")), classes()), worker.weights)
    tf.train.GradientDescentOptimizer(0.1).apply_gradients(
        zip(gradients, shared.weights, strict=True)
    )
    return ["x"], ["y"]


def sampled_action():
    odds = tf.nn.softmax(Network("policy")(holder("state")), name="odds")
    tf.squeeze(tf.random.categorical(tf.log(odds), 1), 1)
    return ["state"], ["odds"]


def loss_that_checks_shapes():
    network, labels = Network("network"), holder("labels", (None, 3))
    y = network(holder("x"), "y")
    with tf.control_dependencies([tf.assert_equal(tf.shape(y), tf.shape(labels))]):
        network.train(squared(tf.identity(y) - labels))
    return ["x"], ["y"]


def masked_pair():
    network = Network("network")
    left, right = (network(holder(name)) * holder(f"{name}_mask", (None, 3)) for name in "ab")
    distance = tf.reduce_sum(tf.square(left - right), 1, name="distance")
    network.train(squared(distance - holder("labels", (None,))))
    return ["a", "a_mask", "b", "b_mask"], ["distance"]


def triplets():
    network = Network("embedding")
    anchor, near, far = (
        network(holder(name), f"{name}_code") for name in ("anchor", "near", "far")
    )
    network.train(tf.maximum(squared(anchor - near) - squared(anchor - far) + 0.2, 0))
    return ["anchor"], ["anchor_code"]


def notebook_that_ran_twice():
    for run in ("old", "new"):
        network = Network(run)
        network.train(entropy(network(holder(f"{run}_x"), f"{run}_y"), classes()))
        tf.train.Saver()
    return ["new_x"], ["new_y"]


def decomposition_before_an_untrained_stage():
    first, x = Network("first", 4, 5), holder("x")
    parts = first(x)
    colour, light = tf.sigmoid(parts[:, :4], "colour"), tf.sigmoid(parts[:, 4:], "light")
    Network("second")(colour)
    first.train(squared(tf.multiply(colour, light, "again") - x))
    return ["x"], ["again", "colour", "light"]


def split_batch(*, joined=False):
    network = Network("tower")
    parts = [network(part, "part") for part in tf.split(holder("x"), 2, name="share")]
    network.train(sum(map(entropy, parts, tf.split(classes(), 2))))
    if joined:
        tf.concat(parts, 0, "whole")
    return (["x"], ["whole"]) if joined else (["share"], ["part"])


def split_and_joined_batch():
    return split_batch(joined=True)


def choice_of_two_queues():
    one, other = (tf.FIFOQueue(9, ["float32", "int64"], [[4], []]).dequeue_many(8) for _ in "ab")
    x, labels = tf.cond(holder("mode", (), "bool"), lambda: one, lambda: other)
    network = Network("network")
    network.train(entropy(network(x, "y"), labels))
    return [x.op.name], ["y"]


@pytest.mark.parametrize(
    "style",
    [
        *(double_q_learning, actor_trained_through_its_critic, actor_trained_by_fed_gradients),
        *(policy_beside_a_value_network, workers_that_train_a_shared_network, triplets),
        *(notebook_that_ran_twice, decomposition_before_an_untrained_stage),
        *(loss_that_checks_shapes, masked_pair),
        *(sampled_action, split_batch, split_and_joined_batch, choice_of_two_queues),
    ],
)
def test_the_model_is_told_from_what_serves_its_training(bench, style):
    with saving() as folder:
        expected = style()
    assert interface(bench.run("tf.load_graph", path=folder / "graph.pb")) == expected
    assert all("Override: --" in note for note in bench.notes)


def interface(model):
    return names(model.signature.inputs), names(model.signature.outputs)


def test_a_network_that_the_saver_leaves_out_is_no_output(bench):
    with saving(saver=lambda: tf.train.Saver(first.weights)) as folder:
        first, second = Network("first"), Network("second")
        for network, name in ((first, "y"), (second, "z")):
            network.train(entropy(network(holder("x"), name), classes()))
    assert interface(bench.run("tf.load", path=folder / "net.meta")) == (["x"], ["y"])
    assert bench.notes[0].startswith("Left out z: the graph's saver")


@pytest.mark.parametrize("form", ["loop", "function", "unrolled"])
@pytest.mark.parametrize("kind", [cells.LSTMCell, cells.GRUCell])
def test_a_fed_state_comes_back_as_an_output(bench, kind, form):
    with saving(v1_flow=form != "function") as folder:
        cell, x = kind(5), holder("x", (None, 2, 4))
        start = tf.nest.map_structure(lambda size: holder("start", (None, size)), cell.state_size)
        if form == "unrolled":
            (*_, h), last = tf.nn.static_rnn(cell, tf.unstack(x, axis=1), start)
        else:
            steps, last = tf.nn.dynamic_rnn(cell, x, initial_state=start)
            h = steps[:, -1]
        entropy(tf.identity(dense(h, "out", 3), "y"), classes())
    outputs = interface(bench.run("tf.load_graph", path=folder / "graph.pb"))[1]
    assert outputs == ["y", *(tensor.op.name for tensor in tf.nest.flatten(last))]


def test_the_counter_of_a_loop_is_no_output(bench):
    with saving(v1_flow=False) as folder:
        network = Network("network", 4, 4)
        _, h = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, network(h)), (0, holder("x")))
        tf.identity(h, "y")
    assert interface(bench.run("tf.load_graph", path=folder / "graph.pb")) == (["x"], ["y"])


def decoded(text):
    return tf.reshape(tf.cast(tf.image.decode_image(text, 3), "float32"), [12])


@pytest.mark.parametrize("v1_flow", [True, False])
def test_decoding_in_a_loop_is_cut_off_behind_the_loop(bench, v1_flow):
    with saving(v1_flow=v1_flow) as folder:
        images = tf.map_fn(decoded, holder("files", (None,), "string"), "float32")
        Network("network", 12)(images, "y")
    model = bench.run("tf.load_graph", path=folder / "graph.pb")
    assert str(model.signature.inputs[0]) == f"{images.op.name}[?,12] float32"
    assert "starts behind Decode" in bench.warnings[0]


def test_a_network_in_the_loop_that_decodes_is_refused_and_not_cut_away(bench):
    with saving() as folder:
        network, files = Network("network", 12), holder("files", (None,), "string")
        tf.identity(tf.map_fn(lambda text: network(decoded(text)[None]), files, "float32"), "y")
    with pytest.raises(InputError, match="network runs in the same loop"):
        bench.run("tf.load_graph", path=folder / "graph.pb", outputs="y")


def serve(inputs, outputs):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, "served", inputs, outputs)


def test_a_fixed_dropout_rate_in_a_training_graph_is_turned_off(bench):
    with saving() as folder:
        network = Network("network")
        y = network(old_dropout(holder("x"), tf.constant(0.5, name="keep")))
        network.train(entropy(y, classes()))
    assert bench.run("tf.load_graph", path=folder / "graph.pb").constants == {"keep": 1.0}
    assert not bench.warnings


def test_a_switch_in_a_signature_is_fixed_unless_it_is_named_as_an_input(bench):
    with tf.Graph().as_default():
        x, mode = holder("x"), holder("mode", (), "bool")
        y = old_dropout(dense(x, "out", 3), 1 - tf.cast(mode, "float32") * 0.5)
        serve({"x": x, "training": mode}, {"y": y})
    model = bench.run("tf.load_saved_model", path="served")
    assert (interface(model)[0], model.constants) == (["x"], {"mode": False})
    kept = bench.run("tf.load_saved_model", path="served", inputs=["training"])
    assert interface(kept)[0] == ["x", "training"]


def test_sparse_features_are_fed_as_dense_arrays_by_their_keys(bench):
    with tf.Graph().as_default():
        records = holder("records", (None,), "string")
        spec = {"size": tf.FixedLenFeature([2], "float32"), "tags": tf.VarLenFeature("int64")}
        parsed = tf.parse_example(records, spec)
        y = parsed["size"] * tf.cast(tf.sparse.to_dense(parsed["tags"]), "float32")
        serve({"records": records}, {"y": y})
    model = bench.run("tf.load_saved_model", path="served", inputs=["tags[?,2]"])
    call = {"size": np.ones((2, 2), "float32"), "tags": np.array([[1, 2], [3, 4]])}
    answers = bench.open(model)(call)
    assert answers["y"].tolist() == [[1, 2], [3, 4]]


def test_channels_are_shared_out_among_the_parts_of_a_concatenation(bench):
    with saving() as folder:
        both = tf.concat([holder("image", None), holder("mask", None)], 3)
        tf.nn.conv2d(both, weights("kernel", 1, 1, 2, 3), 1, "SAME")
    inputs = bench.run("tf.load_graph", path=folder / "graph.pb").signature.inputs
    assert [spec.shape for spec in inputs] == [(None, None, None, 1)] * 2


def test_an_unrolled_network_shows_its_steps_and_features(bench):
    with saving() as folder:
        rows = tf.reshape(tf.transpose(holder("x", None), [1, 0, 2]), [-1, 3])
        tf.add_n(tf.split(tf.nn.relu(dense(rows, "in", 5)), 6))
    assert bench.run("tf.load_graph", path=folder / "graph.pb").signature.inputs[0].shape == (
        None,
        6,
        3,
    )


@pytest.mark.parametrize(
    ("part", "shape"),
    [(lambda x: x[:, -1, :], (None, None, 4)), (lambda x: tf.unstack(x, 6, 1)[0], (None, 6, 4))],
)
def test_a_shape_is_traced_back_through_a_slice(bench, part, shape):
    with saving() as folder:
        tf.raw_ops.MatMul(a=part(holder("x", None)), b=weights("w", 4, 3))
    assert bench.run("tf.load_graph", path=folder / "graph.pb").signature.inputs[0].shape == shape
