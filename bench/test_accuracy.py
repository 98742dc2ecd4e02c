"""Real models keep their known accuracy on every runtime."""

import pytest


@pytest.mark.parametrize(
    ("name", "data", "options", "known"),
    [
        ("mnist_graphdef_ckpt", "data/mnist.npz", {"scale": "1/255"}, 0.9786),
        ("keypoint_h5", "corpus/keypoint_h5/keypoint.csv", {}, 0.9652),
    ],
)
def test_accuracy(name, data, options, known, shared, convert_model, accuracy, once, figures):
    source = shared / "corpus" / name
    models = [source, convert_model(source, "openvino"), convert_model(source, "onnx")]
    rows = once(accuracy, *models, data=shared / data, **options)
    values = [round(row["metrics"]["top1"]["value"], 4) for row in rows]
    figures(source=values[0], ir=values[1], onnx=values[2])
    assert values == [known] * 3
