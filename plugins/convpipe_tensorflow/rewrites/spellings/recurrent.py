"""The fused cells and layers of recurrent networks."""

from functools import partial
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.graph import cudnn
from convpipe_tensorflow.graph.analysis import as_shape
from convpipe_tensorflow.rewrites.spellings.spelling import Options, Spelling, require, size


def _gru_cell(options: Options, x: Any, h: Any, *weights: Any) -> list[Any]:
    w_gates, w_new, b_gates, b_new = weights
    gates = tf.sigmoid(tf.raw_ops.MatMul(a=tf.concat([x, h], 1), b=w_gates) + b_gates)
    reset, update = tf.split(gates, 2, 1)
    new = tf.tanh(tf.raw_ops.MatMul(a=tf.concat([x, h * reset], 1), b=w_new) + b_new)
    return [reset, update, new, update * (h - new) + new]


def _lstm_gates(options: Options, order: str, sums: Any, c: Any, peepholes: Any) -> list[Any]:
    def gate(value: Any, index: int, cell: Any) -> Any:
        return tf.sigmoid(value + cell * peepholes[index] if options["use_peephole"] else value)

    parts = dict(zip(order, tf.split(sums, 4, -1), strict=True))
    i, new = gate(parts["i"], 0, c), tf.tanh(parts["c"])
    f = gate(parts["f"] + options.get("forget_bias", 0), 1, c)
    c = new * i + c * f
    if (limit := options["cell_clip"]) > 0:
        c = tf.maximum(tf.minimum(c, limit), -limit)
    o, squashed = gate(parts["o"], 2, c), tf.tanh(c)
    return [i, c, f, o, new, squashed, squashed * o]


def _lstm_cell(options: Options, x: Any, c: Any, h: Any, w: Any, *vectors: Any) -> list[Any]:
    sums = tf.raw_ops.MatMul(a=tf.concat([x, h], 1), b=w) + vectors[-1]
    return _lstm_gates(options, "icfo", sums, c, vectors)


def _lstm_layer(order: str, options: Options, length: Any, x: Any, *rest: Any) -> list[Any]:
    c, h, w, *vectors = rest

    def step(frame: Any, c: Any, h: Any) -> list[Any]:
        sums = tf.raw_ops.MatMul(a=tf.concat([frame, h], 1), b=w) + vectors[-1]
        results = _lstm_gates(options, order, sums, c, vectors)
        return [results[1], results[6]]

    cs, hs = cudnn.scan(step, x, [c, h])
    # Only gradients take the gates. They follow from the states, outside the loop.
    c_before, h_before = (tf.concat([a[None], b[:-1]], 0) for a, b in ((c, cs), (h, hs)))
    sums = tf.matmul(tf.concat([x, h_before], 2), w) + vectors[-1]
    i, _, f, o, new, squashed, _ = _lstm_gates(options, order, sums, c_before, vectors)
    is_taken = tf.cast(tf.range(size(x, 0)) < tf.cast(length, tf.int32), x.dtype)[:, None, None]
    return [i, cs * is_taken, f, o, new, squashed, hs * is_taken]


def _cudnn(outputs: int, options: Options, *inputs: Any) -> list[Any]:
    require(cudnn.is_covered(options, *(as_shape(tensor.shape) for tensor in inputs[:2])))
    return cudnn.results(options, outputs, *inputs)


COMMON: dict[str, Spelling] = {
    **{operation: partial(_cudnn, outputs) for operation, outputs in cudnn.OUTPUTS.items()},
    "GRUBlockCell": _gru_cell,
    "LSTMBlockCell": _lstm_cell,
    "BlockLSTMV2": partial(_lstm_layer, "ifco"),
}
FOR_ONNX: dict[str, Spelling] = {"BlockLSTM": partial(_lstm_layer, "icfo")}
