"""An LSTM and a GRU that name a sound from frames of any number, padded with zeros."""

import numpy as np
from onnx import TensorProto

from mutation.graphs import Graph, Subject, lengths_of

BANDS, WIDTH, CLASSES = 8, 16, 5


def build(seed: int, variant: bool = False) -> Subject:
    """It takes the lengths. The variant takes a mask, has longer inputs, and pools by attention."""
    rng = np.random.default_rng(seed)
    spectra, rates = rng.normal(0, 0.7, (CLASSES, BANDS)), rng.uniform(0.1, 1, (CLASSES, BANDS))

    def labelled(rng, rows):
        labels = rng.integers(CLASSES, size=rows)
        lengths = lengths_of(rng, rows, *((60, 400) if variant else (40, 300)))
        time = np.arange(lengths.max())
        waves = np.sin(rates[labels, None] * time[:, None] + rng.uniform(0, 7, (rows, 1, BANDS)))
        frames = spectra[labels, None] + waves + rng.normal(0, 0.4, waves.shape)
        mask = time < lengths[:, None]
        frames = (frames * rng.lognormal(0, 0.3, (rows, 1, 1)) * mask[..., None]).astype("f4")
        extent = {"mask": mask} if variant else {"lengths": lengths}
        return {"frames": frames, **extent}, labels

    training, labels = labelled(rng, 200)
    extent = {"mask": ["batch", "time"]} if variant else {"lengths": ["batch"]}
    g = Graph(rng, training, frames=["batch", "time", BANDS], **extent)
    if variant:
        mask = g.add("present", "Cast", "mask", to=TensorProto.FLOAT)
        lengths = g.add("lengths", "ReduceSum", mask, [1], keepdims=0)
    else:
        lengths, time = "lengths", g.add("time", "Gather", g.add("shape", "Shape", "frames"), 1)
        ends = g.add("ends", "Unsqueeze", lengths, [1])
        inside = g.add("inside", "Less", g.add("steps", "Range", 0, time, 1), ends)
        mask = g.add("mask", "Cast", inside, to=TensorProto.FLOAT)
    lengths = g.add("counts", "Cast", lengths, to=TensorProto.INT32)
    x = g.add("limit", "Clip", "frames", -4.0, 4.0)
    x = g.add("time_major", "Transpose", x, perm=[1, 0, 2])
    first, second = ("GRU", "LSTM") if variant else ("LSTM", "GRU")
    x = _recur(g, first, x, lengths, BANDS, directions=2)
    x = g.add("sides", "Transpose", x, perm=[0, 2, 1, 3])
    x = _recur(g, second, g.add("both", "Reshape", x, [0, 0, -1]), lengths, 2 * WIDTH, directions=1)
    last = g.add("state", "Squeeze", f"{x}_last", [0])
    x = g.add("batch_major", "Transpose", g.add("one_side", "Squeeze", x, [1]), perm=[1, 0, 2])
    weights = g.add("weights", "Unsqueeze", mask, [2])
    if variant:
        # Not a MatMul: ONNX Runtime crashes on loading this one in f16.
        query = g.add("query", "Mul", x, 3 * g.random(WIDTH, fan_in=WIDTH))
        interest = g.add("interest", "Exp", g.add("attention", "ReduceSum", query, [2]))
        weights = g.add("masked_interest", "Mul", interest, weights)
    total = g.add("total", "ReduceSum", g.add("masked", "Mul", x, weights), [1], keepdims=0)
    mean = g.add("mean", "Div", total, g.add("count", "ReduceSum", weights, [1], keepdims=0))
    x = g.classify("head", g.add("summary", "Concat", mean, last, axis=1), labels)
    g.add("log_probabilities", "LogSoftmax", x, axis=1)
    return Subject(
        g.finish(log_probabilities=("f4", ["batch", CLASSES])),
        draw=lambda rng, rows: labelled(rng, rows)[0],
        decide=lambda outputs: outputs["log_probabilities"].argmax(1),
    )


def _recur(g: Graph, operator: str, x: str, lengths: str, ins: int, directions: int) -> str:
    name, rows = operator.lower(), WIDTH * (4 if operator == "LSTM" else 3)
    bias = 0.2 * g.random(directions, 2 * rows)
    options = {"direction": "bidirectional" if directions == 2 else "forward", "hidden_size": WIDTH}
    if operator == "LSTM":
        bias[:, 2 * WIDTH : 3 * WIDTH] += 1.5  # A trained forget gate is mostly open.
    else:
        options["linear_before_reset"] = 1
    kernel = 1.2 * g.random(directions, rows, ins, fan_in=ins)
    recurrent = 0.7 * g.random(directions, rows, WIDTH, fan_in=WIDTH)
    outputs = [name, f"{name}_last"]
    return g.add(name, operator, x, kernel, recurrent, bias, lengths, outputs=outputs, **options)
