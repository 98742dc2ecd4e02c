"""A detector of coloured spots, with a score threshold, clipped boxes, and NMS or a top-k."""

import numpy as np
from onnx import TensorProto

from mutation.graphs import Graph, Subject, fit_values

SIZE, STRIDE, CLASSES, WIDTH = 48, 4, 3, 48
CELLS = SIZE // STRIDE
CENTRES = (np.mgrid[:CELLS, :CELLS][::-1].reshape(2, -1).T + 0.5) * STRIDE


def build(seed: int, variant: bool = False) -> Subject:
    """It takes one image and suppresses boxes. The variant keeps the top peaks of a batch."""
    rng = np.random.default_rng(seed)
    training, heat, offsets = _scenes(rng, 200)
    g = Graph(rng, training, image=["batch" if variant else 1, 3, SIZE, SIZE])
    x = g.add("centre", "Sub", "image", 0.25)
    x = g.add("stem_act", "Relu", g.convolve("stem", x, 3, 16, stride=2))
    fine = g.add("fine_act", "LeakyRelu", g.convolve("fine", x, 16, 32, stride=2), alpha=0.1)
    x = g.add("coarse_act", "Relu", g.convolve("coarse", fine, 32, 32, stride=2))
    x = g.add("upsample", "Resize", x, "", [1.0, 1, 2, 2], mode="nearest" if variant else "linear")
    x = g.add("merge", "Concat", fine, x, axis=1)
    x = g.add("neck_act", "Relu", g.convolve("neck", x, 64, WIDTH))
    x = g.add("features", "Concat", x, fine, axis=1)

    features = g.values(x).transpose(0, 2, 3, 1).reshape(len(heat), -1)
    kernel, bias = fit_values(features, heat, decay=0.01)
    near = heat.max(1) > 0.4
    # A spot's peak gets a logit of about 2, and the background one of -6.
    gain = 8 / np.median((features @ kernel + bias)[heat > 0.8])
    logits = g.add("class_head", "Conv", x, gain * kernel.T[..., None, None], gain * bias - 6)
    scores = g.add("confidence", "Sigmoid", logits)
    kernel, bias = fit_values(features[near], offsets[near])
    boxes = _decode(g, g.add("box_head", "Conv", x, kernel.T[..., None, None], bias))
    return (_top_peaks if variant else _suppressed)(g, boxes, scores)


def _scenes(rng, rows):
    """Images, and for each cell its classes' heat and the offset and log size of its spot."""
    y, x = np.mgrid[:SIZE, :SIZE] + 0.5
    images = rng.uniform(0.1, 0.3, (rows, 1, 1, 1)) + rng.normal(0, 0.02, (rows, 3, SIZE, SIZE))
    heat, offsets = np.zeros((rows, CELLS**2, CLASSES)), np.zeros((rows, CELLS**2, 4))
    for row in range(rows):
        for _ in range(rng.poisson(2.5)):
            kind, centre, size = rng.integers(3), rng.uniform(2, SIZE - 2, 2), rng.uniform(9, 18, 2)
            distance = ((x - centre[0]) / size[0]) ** 2 + ((y - centre[1]) / size[1]) ** 2
            images[row, kind] += rng.uniform(0.5, 0.8) * np.exp(-8 * distance)
            warmth = np.exp(-((CENTRES - centre) ** 2).sum(1) / 24)
            own = warmth > heat[row].max(1)
            offsets[row, own, :2] = (centre - CENTRES[own]) / STRIDE
            offsets[row, own, 2:] = np.log(size / 12)
            heat[row, :, kind] = np.maximum(heat[row, :, kind], warmth)
    images = (np.round(255 * images.clip(0, 1)) / 255).astype("f4")
    return {"image": images}, heat.reshape(-1, CLASSES), offsets.reshape(-1, 4)


def _draw(rng, rows):
    return _scenes(rng, rows)[0]


def _decode(g: Graph, x: str) -> str:
    x = g.add("box_rows", "Transpose", g.add("box_cells", "Reshape", x, [0, 4, -1]), perm=[0, 2, 1])
    shift = g.add("shift", "Mul", g.add("offsets", "Slice", x, [0], [2], [2]), float(STRIDE))
    centre = g.add("centres", "Add", shift, CENTRES)
    size = g.add("size_clip", "Min", g.add("log_sizes", "Slice", x, [2], [4], [2]), 1.0)
    half = g.add("half_sizes", "Mul", g.add("sizes", "Exp", size), [6.0, 6.0])
    corners = g.add("low", "Sub", centre, half), g.add("high", "Add", centre, half)
    return g.add("box_clip", "Clip", g.add("corners", "Concat", *corners, axis=2), 0.0, float(SIZE))


def _suppressed(g: Graph, boxes: str, scores: str) -> Subject:
    scores = g.add("class_scores", "Reshape", scores, [0, CLASSES, -1])
    kept = g.add("nms", "NonMaxSuppression", boxes, scores, [4], [0.3], [0.4])
    g.add("labels", "Gather", kept, 1, axis=1)
    g.add("scores", "GatherND", scores, kept)
    g.add("boxes", "GatherND", boxes, g.add("kept_cells", "Gather", kept, [0, 2], axis=1))
    model = g.finish(boxes=("f4", ["found", 4]), scores=("f4", ["found"]), labels=("i8", ["found"]))
    return Subject(model, _draw, lambda out: _census(out["labels"]), batch=1)


def _census(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.arange(CLASSES)).sum(0, keepdims=True)


def _top_peaks(g: Graph, boxes: str, scores: str) -> Subject:
    around = g.add("around", "MaxPool", scores, kernel_shape=[3, 3], pads=[1] * 4)
    peaks = g.add("peaks", "Where", g.add("is_peak", "GreaterOrEqual", scores, around), scores, 0.0)
    g.add("top", "TopK", g.add("flat", "Flatten", peaks), [6], outputs=["best", "where"])
    sure = g.add("sure", "Greater", "best", 0.3)
    g.add("scores", "Where", sure, "best", 0.0)
    g.add("labels", "Where", sure, g.add("kinds", "Div", "where", CELLS**2), -1)
    cells = g.add("cell_column", "Unsqueeze", g.add("cells", "Mod", "where", CELLS**2), [2])
    chosen = g.add("chosen", "GatherND", boxes, cells, batch_dims=1)
    shown = g.add(
        "shown", "Cast", g.add("sure_column", "Unsqueeze", sure, [2]), to=TensorProto.FLOAT
    )
    g.add("boxes", "Mul", chosen, shown)
    slots = ["batch", 6]
    model = g.finish(boxes=("f4", [*slots, 4]), scores=("f4", slots), labels=("i8", slots))
    return Subject(model, _draw, lambda outputs: np.sort(outputs["labels"], axis=1))
