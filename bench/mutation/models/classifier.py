"""A CNN that tells ten textures apart, and ends in a softmax that saturates."""

import numpy as np

from mutation.graphs import Graph, Subject

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build(seed: int, variant: bool = False) -> Subject:
    """The variant takes bytes' values with the channels last, and has other blocks."""
    rng = np.random.default_rng(seed)
    colours = rng.uniform(0.25, 0.75, (10, 3))

    def labelled(rng, rows):
        labels = rng.integers(10, size=rows)
        y, x = np.mgrid[:32, :32]
        angle = (labels * np.pi / 5 + rng.normal(0, 0.1, rows))[:, None, None]
        pitch = np.where(labels < 5, 0.5, 1.0)[:, None, None]
        phase = rng.uniform(0, 7, (rows, 1, 1))
        wave = np.sin(pitch * (x * np.cos(angle) + y * np.sin(angle)) + phase)
        tint = (colours[labels] + rng.normal(0, 0.05, (rows, 3)))[..., None, None]
        image = tint + rng.uniform(0.15, 0.35, (rows, 1, 1, 1)) * wave[:, None]
        image = np.round(255 * np.clip(image + rng.normal(0, 0.04, image.shape), 0, 1))
        image = image.transpose(0, 2, 3, 1) if variant else image / 255
        return {"image": np.ascontiguousarray(image, "f4")}, labels

    training, labels = labelled(rng, 400)
    g = Graph(rng, training, image=["batch", 32, 32, 3] if variant else ["batch", 3, 32, 32])
    x = "image"
    if variant:
        x = g.add("rescale", "Mul", g.add("layout", "Transpose", x, perm=[0, 3, 1, 2]), 1 / 255)
    x = g.add("spread", "Div", g.add("centre", "Sub", x, MEAN[:, None, None]), STD[:, None, None])
    x = g.convolve("stem", x, 3, 16, size=5 if variant else 3, stride=2)
    x = g.add("stem_gain", "Mul", x, 2.0)
    if variant:
        stem = g.add("stem_act", "LeakyRelu", x, alpha=0.1)
    else:
        stem = g.add("stem_act", "Clip", x, 0.0, 6.0)
    x = g.convolve("depthwise", stem, 16, 16, group=4 if variant else 16)
    if variant:
        x = g.add("block_act", "Mul", x, g.add("block_sigmoid", "Sigmoid", x))
    else:
        x = g.add("block_act", "HardSwish", x)
    gate = g.add("squeeze", "GlobalAveragePool", x)
    gate = g.add("excite", "Conv", gate, g.random(16, 16, 1, 1), g.random(16))
    x = g.add("gated", "Mul", x, g.add("gate", "HardSigmoid", gate, alpha=1 / 6))
    x = g.add("residual", "Add", g.convolve("pointwise", x, 16, 16, size=1), stem)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    x = g.add("pool", "AveragePool" if variant else "MaxPool", x, **window)
    x = g.add("top_act", "Relu", g.convolve("top", x, 16, 48))
    x = g.add("smooth", "MaxPool" if variant else "AveragePool", x, **window)
    x = g.add("features", "Flatten", g.add("summary", "GlobalAveragePool", x))
    g.add("probabilities", "Softmax", g.classify("head", x, labels, gain=3.0), axis=1)
    return Subject(
        g.finish(probabilities=("f4", ["batch", 10])),
        draw=lambda rng, rows: labelled(rng, rows)[0],
        decide=lambda outputs: outputs["probabilities"].argmax(1),
    )
