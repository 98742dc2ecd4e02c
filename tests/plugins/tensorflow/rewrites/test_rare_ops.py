"""Operations that a converter lacks."""

import numpy as np
import pytest

from converting import converted
from graphs import fixed, holder, saving, tf

pytestmark = pytest.mark.slow
ops = tf.raw_ops
PADS = [[0, 0], [1, 1], [1, 1], [0, 0]]
FUSED = {"paddings": PADS, "mode": "REFLECT", "strides": [1, 2, 2, 1], "padding": "VALID"}


def quantised(x):
    codes = tf.constant(np.arange(54, dtype="uint8").reshape(3, 3, 3, 2) * 4, tf.quint8)
    kernel = ops.Dequantize(input=codes, min_range=-0.7, max_range=0.9, mode="MIN_FIRST")
    return tf.nn.conv2d(x, kernel, 1, "SAME")


def gru_in_a_loop(x):
    def step(time, h):
        cell = ops.GRUBlockCell(
            x=x[:, 0, time],
            h_prev=h,
            w_ru=fixed(6, 6),
            w_c=fixed(6, 3),
            b_ru=fixed(6),
            b_c=fixed(3),
        )
        return time + 1, cell[3]

    return tf.while_loop(lambda time, h: time < 3, step, [0, x[:, 1, 0]])[1]


def lstm(x):
    peepholes = {name: fixed(3) * n for n, name in enumerate(("wci", "wcf", "wco"), 1)}
    state = {"x": x[:, 0, 0], "cs_prev": x[:, 1, 0], "h_prev": x[:, 2, 0]}
    return tf.concat(
        ops.LSTMBlockCell(**state, **peepholes, w=fixed(6, 12), b=fixed(12), use_peephole=True), 1
    )


RARE = {
    "elementwise": lambda x: ops.Snapshot(
        input=tf.log1p(tf.abs(x)) + tf.expm1(ops.Inv(x=x * x + 1))
    ),
    # TensorFlow's own kernels for these two are right only for the first image of a batch.
    "padded": lambda x: ops.FusedPadConv2D(input=x[:1], filter=fixed(3, 3, 3, 2), **FUSED),
    "resized": lambda x: ops.FusedResizeAndPadConv2D(
        input=x[:1], size=[12, 9], filter=fixed(3, 3, 3, 2), **FUSED
    ),
    "bicubic": lambda x: tf.image.resize_bicubic(x, [13, 11]),
    "area": lambda x: tf.image.resize_area(x, [3, 4]),
    "patches": lambda x: tf.extract_image_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1] * 4, "SAME"),
    "quantised": quantised,
    "gru": gru_in_a_loop,
    "lstm": lstm,
}


@pytest.mark.parametrize("name", RARE)
def test_a_rare_operation_is_spelled_with_common_ones(bench, name):
    with saving() as folder:
        tf.identity(RARE[name](holder("x", (None, 8, 7, 3))), "y")
    converted(bench, bench.run("load", path=folder / "graph.pb", outputs="y"))


@pytest.mark.parametrize("scaled", [False, True])
def test_the_first_batch_norm_converts_though_tensorflow_has_dropped_it(bench, scaled):
    with saving() as folder:
        holder("x", (None, 4, 4, 3)), tf.identity(fixed(3), "some"), tf.exp(fixed(3), "more")
    graph = tf.GraphDef.FromString((folder / "graph.pb").read_bytes())
    graph.versions.producer = 8
    inputs = ["x", "some", "more", "more", "some"]
    node = graph.node.add(name="y", op="BatchNormWithGlobalNormalization", input=inputs)
    node.attr["T"].type, node.attr["variance_epsilon"].f = tf.float32.as_datatype_enum, 1e-3
    node.attr["scale_after_normalization"].b = scaled
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    converted(bench, bench.run("load", path=folder / "graph.pb"))
