"""cuDNN's recurrent layers as plain loops. TensorFlow has no kernel for them on a CPU."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import tensorflow as tf

from convpipe import Shape
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import Shapes
from convpipe_tensorflow.graph.graph import Graph, data_inputs
from convpipe_tensorflow.graph.replacement import attributes, replace_node

OUTPUTS = {"CudnnRNN": 4, "CudnnRNNV2": 5, "CudnnRNNV3": 5}
"""The operations, and how many outputs each has."""
_GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def runnable(graph: Graph) -> Graph:
    """The graph with loops in their place, for a session on the CPU."""
    if not any(node.op in OUTPUTS for node in graph.all_nodes()):
        return graph
    flat = functions.inlined(graph)
    shapes = Shapes(flat)
    sized = {node.name: [shapes[t] for t in data_inputs(node)] for node in flat.having(*OUTPUTS)}
    for name, given in sized.items():
        node = flat[name]
        if is_covered(options := attributes(node), *given[:2]):
            flat.redirect(
                replace_node(flat, node, partial(results, options, OUTPUTS[node.op]), given)
            )
    return flat


def note(graph: Graph) -> str | None:
    """For the evidence, since the check cannot show a fault that both sides share."""
    if not any(node.op in OUTPUTS for node in graph.all_nodes()):
        return None
    return (
        "CudnnRNN runs only on a GPU, so the reference runs a stand-in: the same loop that is "
        "exported. The checks cover its conversion, and do not compare with cuDNN."
    )


def scan(step: Callable[..., list[Any]], frames: Any, start: list[Any]) -> list[Any]:
    """Each part of the state after each frame."""
    length = tf.shape(frames)[0]

    def body(time: Any, state: list[Any], histories: list[Any]) -> tuple[Any, ...]:
        following = step(tf.gather(frames, time), *state)
        state = [tf.reshape(new, tf.shape(old)) for new, old in zip(following, state, strict=True)]
        for part, first in zip(state, start, strict=True):
            part.set_shape(first.shape)
        return time + 1, state, [h.write(time, s) for h, s in zip(histories, state, strict=True)]

    arrays = [tf.TensorArray(frames.dtype, length, element_shape=part.shape) for part in start]
    *_, arrays = tf.while_loop(lambda time, *_: time < length, body, (0, start, arrays))
    return [array.stack() for array in arrays]


def is_covered(options: dict[str, Any], x: Shape | None, h: Shape | None) -> bool:
    """The sizes of the input and the state must tell where each weight lies in cuDNN's buffer."""
    is_sized = x and h and x[2] and h[2] and h[0 if options.get("time_major", True) else 1]
    is_plain = options["input_mode"] == "linear_input" and not options.get("num_proj")
    return bool(is_sized and is_plain and not (options["dropout"] and options["is_training"]))


def _layers(
    options: dict[str, Any], x: Any, h: Any, c: Any, buffer: Any, lengths: Any = None
) -> list[Any]:
    """The outputs, and the last `h` and `c` of each layer and direction."""
    mode, ways = options["rnn_mode"], 2 if options["direction"] == "bidirectional" else 1
    states = [h, c] if mode == "lstm" else [h]
    if is_batch_major := not options.get("time_major", True):
        x, *states = (tf.transpose(part, [1, 0, 2]) for part in (x, *states))
    count, _, units = states[0].shape
    if lengths is None:
        lengths = tf.fill([tf.shape(x)[1]], tf.shape(x)[0])
    is_taken = tf.cast(tf.range(tf.shape(x)[0])[:, None] < lengths, x.dtype)[:, :, None]
    weights = _unpacked(buffer, _GATES[mode] * units, units, x.shape[2], count, ways)
    finals = []
    for layer in range(0, count, ways):
        outputs = []
        for index in range(layer, layer + ways):
            frames = x if index == layer else tf.reverse_sequence(x, lengths, 0, 1)
            history = _layer(mode, frames, [state[index] for state in states], *weights[index])
            ends = tf.cast(tf.equal(tf.range(tf.shape(x)[0])[:, None], lengths - 1), x.dtype)
            finals.append([tf.reduce_sum(part * ends[:, :, None], 0) for part in history])
            output = history[0] * is_taken
            outputs.append(output if index == layer else tf.reverse_sequence(output, lengths, 0, 1))
        x = tf.concat(outputs, 2)
    results = [x, *map(tf.stack, zip(*finals, strict=True))]
    if is_batch_major:
        results = [tf.transpose(result, [1, 0, 2]) for result in results]
    return results


def results(options: dict[str, Any], count: int, *inputs: Any) -> list[Any]:
    """All `count` outputs of an operation. Those that only gradients take are zeros."""
    found = _layers(options, *inputs)
    found += [tf.zeros((), found[0].dtype) for _ in range(4 - len(found))]
    return found + [tf.zeros((), tf.int8) for _ in range(count - 4)]


def _unpacked(buffer: Any, rows: int, units: int, width: int, count: int, ways: int) -> list[Any]:
    """The buffer holds both matrices of every layer, and after them both biases of every layer."""
    widths = [n for index in range(count) for n in (width if index < ways else ways * units, units)]
    starts = list(accumulate([rows * n for n in widths] + [rows] * 2 * count, initial=0))
    parts = [buffer[start:end] for start, end in pairwise(starts)]
    matrices = [
        tf.transpose(tf.reshape(part, [rows, n])) for part, n in zip(parts, widths, strict=False)
    ]
    biases = parts[2 * count :]
    return [(*matrices[at : at + 2], *biases[at : at + 2]) for at in range(0, 2 * count, 2)]


def _layer(mode: str, x: Any, start: list[Any], *weights: Any) -> list[Any]:
    kernel, recurrent, bias, recurrent_bias = weights

    def step(fed: Any, h: Any, c: Any = None) -> list[Any]:
        kept = tf.matmul(h, recurrent) + recurrent_bias
        if mode == "lstm":
            i, f, new, o = tf.split(fed + kept, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(new)
            return [tf.sigmoid(o) * tf.tanh(c), c]
        if mode == "gru":
            reset, update, _ = tf.split(tf.sigmoid(fed + kept), 3, 1)
            new = tf.tanh(tf.split(fed, 3, 1)[2] + reset * tf.split(kept, 3, 1)[2])
            return [new + update * (h - new)]
        return [(tf.tanh if mode == "rnn_tanh" else tf.nn.relu)(fed + kept)]

    return scan(step, tf.matmul(x, kernel) + bias, start)
