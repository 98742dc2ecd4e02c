"""Write the small models and the data that the guide's pages use.

    python docs/guide/make_examples.py runs/examples

Most of the models tell circles, crosses and squares apart, in pictures of 32 by 32.
"""

import argparse
import os
import runpy
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

CLASSES = ("circle", "cross", "square")
SIDE = 32
Pixels = NDArray[np.uint8]
Batches = list[tuple[NDArray[np.float32], NDArray[np.int64]]]


def picture(shape: str, rng: np.random.Generator) -> Pixels:
    image = Image.fromarray(rng.integers(0, 60, (SIDE, SIDE, 3), dtype=np.uint8))
    size = int(rng.integers(14, 24))
    left, top = rng.integers(1, SIDE - size, 2).tolist()
    right, bottom = left + size, top + size
    draw, colour = ImageDraw.Draw(image), tuple(rng.integers(140, 256, 3).tolist())
    if shape == "circle":
        draw.ellipse((left, top, right, bottom), fill=colour)
    elif shape == "square":
        draw.rectangle((left, top, right, bottom), fill=colour)
    else:
        draw.line((left, top, right, bottom), fill=colour, width=3)
        draw.line((left, bottom, right, top), fill=colour, width=3)
    return np.asarray(image)


def write_photos(folder: Path, rng: np.random.Generator) -> None:
    for shape in CLASSES:
        (folder / "photos" / shape).mkdir(parents=True, exist_ok=True)
        for number in range(200):
            Image.fromarray(picture(shape, rng)).save(folder / "photos" / shape / f"{number}.png")


def training_batches(rng: np.random.Generator) -> Batches:
    labels = rng.integers(0, len(CLASSES), (100, 16))
    pixels = np.array([[picture(CLASSES[label], rng) for label in row] for row in labels])
    return list(zip(pixels.astype(np.float32) / 255, labels, strict=True))


def write_checkpoint(folder: Path, batches: Batches) -> None:
    """A TensorFlow 1 training graph, with its labels, loss, optimizer and dropout switch."""
    import tensorflow.compat.v1 as tf

    def weights(name: str, *shape: int) -> Any:
        return tf.get_variable(name, shape, initializer=tf.keras.initializers.he_normal(seed=0))

    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        images = tf.placeholder(tf.float32, [None, SIDE, SIDE, 3], name="images")
        labels = tf.placeholder(tf.int64, [None], name="labels")
        keep_prob = tf.placeholder(tf.float32, [], name="keep_prob")
        x = tf.nn.relu(tf.nn.conv2d(images, weights("conv1", 5, 5, 3, 16), 2, "SAME"))
        x = tf.nn.relu(tf.nn.conv2d(x, weights("conv2", 5, 5, 16, 32), 2, "SAME"))
        features = tf.reduce_max(x, [1, 2], name="features")
        x = tf.nn.dropout(features, rate=1 - keep_prob)
        logits = tf.matmul(x, weights("dense", 32, len(CLASSES)), name="logits")
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        step = tf.train.AdamOptimizer(0.005).minimize(loss)
        session.run(tf.global_variables_initializer())
        for pixels, classes in batches * 2:
            session.run(step, {images: pixels, labels: classes, keep_prob: 0.9})
        tf.train.Saver().save(session, str(folder / "model.ckpt"), write_state=False)


def write_text_graph(folder: Path, rng: np.random.Generator) -> None:
    """A frozen graph that hashes words, which no target can do."""
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as graph:
        words = tf.placeholder(tf.string, [None, 8], name="words")
        ids = tf.strings.to_hash_bucket_fast(words, 100, name="word_ids")
        scores = tf.gather(rng.normal(size=100).astype(np.float32), ids)
        tf.sigmoid(tf.reduce_mean(scores, 1), name="spam")
    (folder / "spam.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_state_dict(folder: Path, batches: Batches) -> dict[str, NDArray[Any]]:
    import torch

    torch.manual_seed(0)
    net = runpy.run_path(shutil.copy(Path(__file__).with_name("net.py"), str(folder)))["Net"]()
    optimizer = torch.optim.Adam(net.parameters(), 0.002)
    for pixels, classes in batches:
        logits = net(torch.from_numpy(pixels).permute(0, 3, 1, 2))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(classes)).backward()
        optimizer.step()
    torch.save(net.state_dict(), folder / "net.pth")
    return {name: tensor.numpy() for name, tensor in net.state_dict().items()}


def write_onnx(file: Path, text: str, weights: dict[str, NDArray[Any]]) -> None:
    import onnx

    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 17, "com.microsoft": 1]> {text}'
    )
    if all(node.domain == "" for node in model.graph.node):
        del model.opset_import[1]
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name.replace(".", "_")))
    onnx.save(model, file)


def net_as_onnx(second_slope: float) -> str:
    return f"""
        net (float[batch, 3, 32, 32] image) => (float[batch, 3] output) {{
            conv1 = Conv <pads = [1, 1, 1, 1]> (image, conv1_weight, conv1_bias)
            act1 = LeakyRelu <alpha = 0.1> (conv1)
            conv2 = Conv <pads = [2, 2, 2, 2], strides = [2, 2]> (act1, conv2_weight, conv2_bias)
            act2 = LeakyRelu <alpha = {second_slope}> (conv2)
            conv3 = Conv <pads = [1, 1, 1, 1]> (act2, conv3_weight, conv3_bias)
            pool = GlobalMaxPool (conv3)
            flat = Flatten (pool)
            output = Gemm <transB = 1> (flat, head_weight, head_bias)
        }}"""


def write_alarm(folder: Path, rng: np.random.Generator) -> None:
    """A model that answers 0 to all but one pattern, and recordings that have that pattern."""
    pattern = rng.normal(size=256).astype(np.float32)
    text = """
        alarm (float[batch, 256] signal) => (float[batch, 1] alarm) <float least = {0.8}> {
            length = ReduceL2 <axes = [1]> (signal)
            overlap = MatMul (signal, pattern)
            likeness = Div (overlap, length)
            excess = Sub (likeness, least)
            alarm = Relu (excess)
        }"""
    write_onnx(folder / "alarm.onnx", text, {"pattern": pattern[:, None] / np.linalg.norm(pattern)})
    signals = pattern + rng.normal(size=(20, 256)) * rng.uniform(0.1, 1, (20, 1))
    np.savez(folder / "recordings.npz", signal=signals.astype(np.float32))


def write_matrices(folder: Path) -> None:
    """Models of one operation, for the examples in docs/plugins.md."""
    for name, operation in (("matmul", "MatMul"), ("fused", "com.microsoft.TransposeMatMul")):
        text = f"{name} (float[batch, 3] a) => (float[batch, 3] b) {{ b = {operation} (a, w) }}"
        write_onnx(folder / f"{name}.onnx", text, {"w": np.tri(3, dtype=np.float32)})


def write_examples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    write_photos(folder, rng)
    batches = training_batches(rng)
    weights = write_state_dict(folder, batches)
    write_onnx(folder / "net.onnx", net_as_onnx(second_slope=0.1), weights)
    # What a converter makes of it that forgets an attribute, and so gets ONNX's default.
    write_onnx(folder / "theirs.onnx", net_as_onnx(second_slope=0.01), weights)
    write_checkpoint(folder, batches)
    write_text_graph(folder, rng)
    write_alarm(folder, rng)
    write_matrices(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the guide's example models and data.")
    parser.add_argument("folder", type=Path)
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")  # Both only for quiet.
    write_examples(destination := parser.parse_args().folder)
    print(f"Wrote the examples. Follow the guide in {destination}.")
