"""LSTM, GRU and RNN without `sequence_lens`, which OpenVINO gets wrong at dynamic shapes."""

import numpy as np

from convpipe_onnx.rewrites.editing import INT64, Node, Value, attribute, inputs, op, scalar, size

_SATURATING = 1e4
"""A gate with this much more is exactly 1, and with this much less exactly 0."""


def without_lengths(node: Node) -> list[Value] | None:
    """Run each direction forwards over all steps, and read each row's results at its own end."""
    frames, _, _, _, lengths = inputs(node, 5)
    is_plain = not {"activation_alpha", "activation_beta", "clip"}.intersection(node.attributes)
    if lengths is None or attribute(node, "layout") or not is_plain:
        return None
    lengths = op.Cast(lengths, to=INT64)
    steps = op.Unsqueeze(op.Range(0, scalar(size(frames, 0)), 1), [1])
    direction = attribute(node, "direction", "forward")
    backwards = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    runs = [_run(node, steps, lengths, n, is_backwards) for n, is_backwards in enumerate(backwards)]
    states, *lasts = zip(*runs, strict=True)
    joined = op.Concat(*(op.Unsqueeze(part, [1]) for part in states), axis=1)
    return [joined, *(op.Concat(*parts, axis=0) for parts in lasts)]


def _run(node: Node, steps: Value, lengths: Value, place: int, is_backwards: bool) -> list[Value]:
    frames, *others = inputs(node, 8 if node.op_type == "LSTM" else 6)
    others[3] = None
    weights, *others = (None if x is None else op.Slice(x, [place], [place + 1]) for x in others)
    is_live = op.Less(steps, lengths)
    live = op.Unsqueeze(is_live, [2])
    mirrored = op.Where(is_live, lengths - 1 - steps, steps)
    frames = op.Where(live, _at_steps(frames, mirrored) if is_backwards else frames, 0)
    settings = {name: a.value for name, a in node.attributes.items() if name != "direction"}
    if names := settings.get("activations"):
        count = {"LSTM": 3, "GRU": 2, "RNN": 1}[node.op_type]
        settings["activations"] = names[place * count : (place + 1) * count]
    if node.op_type == "LSTM":
        frames, weights = _holding_the_cell(frames, weights, live, settings["hidden_size"])
    run = getattr(op, node.op_type)
    states, _, *cell = run(
        frames, weights, *others, outputs=2 + (node.op_type == "LSTM"), **settings
    )
    states = op.Where(live, op.Squeeze(states, [1]), 0)
    last = _at_steps(states, op.Unsqueeze(op.Max(lengths - 1, 0), [0]))
    has_steps = op.Unsqueeze(op.Greater(lengths, 0), [1])
    cell = [op.Where(has_steps, value, 0) for value in cell]
    return [_at_steps(states, mirrored) if is_backwards else states, last, *cell]


def _holding_the_cell(
    frames: Value, weights: Value, live: Value, units: int
) -> tuple[Value, Value]:
    """One more feature marks the padding. It shuts the input gate and opens the forget gate."""
    gates = np.repeat([-_SATURATING, 0, _SATURATING, 0], units).reshape(1, -1, 1).astype("float32")
    marked = op.Concat(frames, op.CastLike(op.Not(live), frames), axis=2)
    return marked, op.Concat(weights, op.CastLike(gates, weights), axis=2)


def _at_steps(values: Value, steps: Value) -> Value:
    """Of values[step, row, feature], those at steps[n, row]."""
    by_row = op.Transpose(values, perm=[1, 0, 2])
    picked = op.GatherND(by_row, op.Unsqueeze(op.Transpose(steps, perm=[1, 0]), [2]), batch_dims=1)
    return op.Transpose(picked, perm=[1, 0, 2])
