"""A transformer that embeds a padded text, and names its topic."""

import numpy as np
from onnx import TensorProto

from mutation.graphs import Graph, Subject, lengths_of

WIDTH, HEADS, TOPICS = 32, 2, 4


def build(seed: int, variant: bool = False) -> Subject:
    """The variant norms before each block, masks with Where, and has more words and positions."""
    rng = np.random.default_rng(seed)
    words, positions = (2000, 160) if variant else (500, 128)
    # Zipf's law. Ids 0 and 1 pad and start a text, and the last one separates its two parts.
    ids = np.arange(2, words - 1)
    usage = np.where(ids % TOPICS == np.arange(TOPICS)[:, None], 12, 1) / (ids + 8)
    usage /= usage.sum(1, keepdims=True)

    def labelled(rng, rows):
        labels, lengths = rng.integers(TOPICS, size=rows), lengths_of(rng, rows, 20, positions)
        place = np.arange(lengths.max())
        tokens = np.stack([rng.choice(ids, len(place), p=usage[topic]) for topic in labels])
        second = np.where(rng.random(rows) < 0.3, lengths // 2, positions)[:, None]
        tokens = np.where(place == second, words - 1, np.where(place == 0, 1, tokens))
        mask = (place < lengths[:, None]).astype("i8")
        parts = (place > second) * mask
        return {"input_ids": tokens * mask, "attention_mask": mask, "token_type_ids": parts}, labels

    training, labels = labelled(rng, 160)
    g = Graph(rng, training, **dict.fromkeys(training, ("batch", "sequence")))
    table = g.random(words, WIDTH) + 0.7 * g.random(TOPICS, WIDTH)[np.arange(words) % TOPICS]
    x = g.add("tokens", "Gather", 0.05 * table, "input_ids")
    length = g.add("length", "Gather", g.add("shape", "Shape", "input_ids"), 1)
    places = g.add("places", "Range", 0, length, 1)
    places = g.add("positions", "Gather", 0.03 * g.random(positions, WIDTH), places)
    parts = g.add("parts", "Gather", 0.02 * g.random(2, WIDTH), "token_type_ids")
    x = g.add("with_parts", "Add", g.add("with_positions", "Add", x, places), parts)
    x = _norm(g, "embedding_norm", x)
    mask = g.add("mask", "Cast", "attention_mask", to=TensorProto.FLOAT)
    keys = g.add("key_mask", "Unsqueeze", mask, [1, 2])
    if variant:
        hidden = g.add("padding", "Less", keys, 0.5)
    else:
        hidden = g.add("mask_fill", "Mul", g.add("padding", "Sub", 1.0, keys), -10000.0)
    for layer in "ab":
        for name, block in (("attention", _attend), ("mlp", _feed_forward)):
            given = _norm(g, f"{layer}_{name}_norm", x) if variant else x
            x = g.add(f"{layer}_{name}_sum", "Add", x, block(g, layer, given, hidden, variant))
            x = x if variant else _norm(g, f"{layer}_{name}_norm", x)
    weights = g.add("pool_mask", "Unsqueeze", mask, [2])
    total = g.add("total", "ReduceSum", g.add("masked", "Mul", x, weights), [1], keepdims=0)
    x = g.add("mean", "Div", total, g.add("count", "ReduceSum", weights, [1], keepdims=0))
    g.add("embedding", "Div", x, g.add("norm", "ReduceL2", x, axes=[1]))
    x = g.add("pooler_act", "Tanh", g.dense("pooler", x, WIDTH, WIDTH))
    g.add("logits", "Identity", g.classify("head", x, labels))
    return Subject(
        g.finish(logits=("f4", ["batch", TOPICS]), embedding=("f4", ["batch", WIDTH])),
        draw=lambda rng, rows: labelled(rng, rows)[0],
        decide=lambda outputs: outputs["logits"].argmax(1),
    )


def _norm(g: Graph, name: str, x: str) -> str:
    return g.add(name, "LayerNormalization", x, *g.gains_and_shifts(WIDTH), epsilon=1e-12)


def _attend(g: Graph, layer: str, x: str, hidden: str, variant: bool) -> str:
    def heads(name, order):
        y = g.dense(f"{layer}_{name}", x, WIDTH, WIDTH, gain=1.2)
        y = g.add(f"{layer}_{name}_split", "Reshape", y, [0, 0, HEADS, WIDTH // HEADS])
        return g.add(f"{layer}_{name}_heads", "Transpose", y, perm=order)

    y = g.add(f"{layer}_scores", "MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
    y = g.add(f"{layer}_scaled", "Mul", y, (WIDTH // HEADS) ** -0.5)
    if variant:
        y = g.add(f"{layer}_masked", "Where", hidden, -30000.0, y)
    else:
        y = g.add(f"{layer}_masked", "Add", y, hidden)
    y = g.add(f"{layer}_softmax", "Softmax", y, axis=-1)
    y = g.add(f"{layer}_mixed", "MatMul", y, heads("value", [0, 2, 1, 3]))
    y = g.add(f"{layer}_merged", "Transpose", y, perm=[0, 2, 1, 3])
    y = g.add(f"{layer}_joined", "Reshape", y, [0, 0, WIDTH])
    return g.dense(f"{layer}_out", y, WIDTH, WIDTH, gain=0.6)


def _feed_forward(g: Graph, layer: str, x: str, hidden: str, variant: bool) -> str:
    x = g.dense(f"{layer}_up", x, WIDTH, 2 * WIDTH)
    if variant:
        gate = g.add(f"{layer}_gate", "Sigmoid", x)
    else:
        gate = g.add(f"{layer}_erf", "Erf", g.add(f"{layer}_erf_in", "Mul", x, 0.5**0.5))
        gate = g.add(f"{layer}_gate", "Mul", g.add(f"{layer}_erf_up", "Add", gate, 1.0), 0.5)
    return g.dense(f"{layer}_down", g.add(f"{layer}_act", "Mul", x, gate), 2 * WIDTH, WIDTH)
