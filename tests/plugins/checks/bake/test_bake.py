"""Preprocessing that is baked into the graph, and its check."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import convpipe
from convpipe import InputError, SizeCondition, UnsupportedError
from convpipe_checks.bake import front
from convpipe_checks.verify import replaying, stored_calls
from onnx_models import saved

STEPS = {"resize": 20, "crop": 16, "mean": "0.5,0.4,0.3", "std": 0.25}
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(3 * 16 * 16, 4)) / 30


def classifier(name="m.onnx", weights=WEIGHTS):
    body = "flat = Flatten(x) y = MatMul(flat, w)"
    return saved(name, "(float[n,3,16,16] x) => (float[n,4] y)", body, w=weights)


def photo(height, width):
    return RANDOM.integers(0, 256, (1, height, width, 3), np.uint8)


def negating(bench, shape, **hints):
    path = saved("neg.onnx", f"(float[{shape}] x) => (float[{shape}] y)", "y = Neg(x)")
    return bench.run("load", path=path, **hints)


def on_both_targets(bench, model, **steps):
    ir = bench.run("openvino.convert", model=model)
    return [on_one_thread(bench.run("bake", model=one, **steps)) for one in (model, ir)]


def on_one_thread(model):
    """Idle threads spin for longer than these tiny models run."""
    return replace(model, settings={**model.settings, "threads": 1})


def with_settings(model, name, settings):
    (model.path / name).write_text(json.dumps(settings))
    return replace(model, companions=(name,))


@pytest.mark.slow
def test_the_published_model_takes_photos_and_is_not_given_them_preprocessed_twice(bench):
    Path("photos/0").mkdir(parents=True)
    Image.fromarray((x := photo(45, 60))[0]).save("photos/0/a.png")
    options = {"output": "out", "bake_preprocessing": True, "data": "photos", **STEPS}
    record = convpipe.convert(classifier(), "onnx", **options)
    assert [entry["verdict"] for entry in record["published"]] == ["passed"]
    cropped = np.asarray(Image.fromarray(x[0]).resize((26, 20), Image.BILINEAR))[2:18, 5:21]
    wanted = ((cropped / 255 - [0.5, 0.4, 0.3]) / 0.25).transpose(2, 0, 1).ravel() @ WEIGHTS
    file = "out/model.onnx"
    model = bench.run("load", path=Path(file).absolute())
    (spec,) = model.signature.inputs
    assert (str(spec), spec.axes) == ("x[?,?,?,3] uint8", ("n", "height", "width", None))
    np.testing.assert_allclose(bench.open(model)({"x": x})["y"][0], wanted, atol=1e-4)
    (check,) = json.loads(Path(f"{file}.json").read_text())["checks"]
    assert "0/a.png" in [call["inputs"] for call in check["calls"]]
    stored = stored_calls.load(Path(f"{file}.calls.npz")).calls
    assert stored and "0/a.png" not in [call.label for call in stored]
    assert replaying.worst(bench.open(model), stored).share_of_limit <= 1
    reading = {"path": Path("photos").absolute(), "model": model}
    np.testing.assert_array_equal(next(bench.run("dataset", **reading).batches(1)).tensors["x"], x)
    with pytest.raises(InputError, match="done twice"):
        bench.run("dataset", **reading, resize=20)
    source = bench.run("load", path=classifier())
    with pytest.raises(InputError, match="cannot take the same samples"):
        bench.run("evaluate", models=[model, source], data=reading["path"])


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos"])
def test_each_filter_gives_the_pixels_of_pil_and_of_timms_crop(bench, interpolation):
    config = {"input_size": [3, 21, 21], "crop_pct": 0.875, "interpolation": interpolation}
    model = with_settings(negating(bench, "n,3,21,21"), "config.json", {"pretrained_cfg": config})
    for baked in on_both_targets(bench, model, scale=1):
        predict = bench.open(baked)
        for height, width in ((1, 1), (9, 14), (203, 101)):
            size = [24 * side // min(height, width) for side in (width, height)]
            image = Image.fromarray((x := photo(height, width))[0])
            resized = np.asarray(image.resize(size, Image.Resampling[interpolation.upper()]))
            left, top = (round((side - 21) / 2) for side in size)
            moved = -predict({"x": x})["y"][0].transpose(1, 2, 0) - resized[top:, left:][:21, :21]
            assert np.abs(moved).max() <= 1 and np.mean(moved != 0) < 0.01


@pytest.mark.parametrize(
    ("shape", "steps"),
    [
        ("1,12,10,3", {"bgr": True, "scale": 1, "mean": "103.9,116.8,123.7"}),
        ("n,1,8,8", {"resize": 9, "crop": 8, "std": 0.3}),
        ("n,3,height,width", {"resize": 11}),
        ("2,height,width,1", {}),
    ],
)
def test_layouts_grey_levels_and_sizes_that_are_fixed_or_free_pass_the_check(bench, shape, steps):
    model = negating(bench, shape)
    baked = on_one_thread(bench.run("bake", model=model, **steps))
    verdict = bench.run("validate", reference=model, candidate=baked)
    assert verdict.status == "passed" and "Its pixels are PIL's" in verdict.message


def test_the_nearest_filter_breaks_ties_as_pil_does(bench):
    config = {"input_size": [3, 12, 14], "crop_pct": 0.8, "interpolation": "nearest"}
    model = with_settings(negating(bench, "n,3,12,14"), "config.json", {"pretrained_cfg": config})
    for baked in on_both_targets(bench, model, scale=1):
        predict = bench.open(baked)
        for size in ((2, 4), (7, 9), (46, 64), (98, 58)):
            image = Image.fromarray((x := photo(*size))[0]).resize((17, 15), Image.NEAREST)
            got = -predict({"x": x})["y"][0].transpose(1, 2, 0)
            np.testing.assert_array_equal(got, np.asarray(image)[2:14, 2:16])


def test_other_inputs_stay_beside_the_image(bench):
    signature = "(float[n,2] shift, float[n,3,4,4] x) => (float[n,2] y)"
    body = "flat = Flatten(x) z = MatMul(flat, w) y = Add(z, shift)"
    model = bench.run("load", path=saved("m.onnx", signature, body, w=RANDOM.normal(size=(48, 2))))
    baked = on_one_thread(bench.run("bake", model=bench.run("openvino.convert", model=model)))
    assert str(baked.signature).startswith("shift[?,2] float32, x[?,?,?,3] uint8 ->")
    assert bench.run("validate", reference=model, candidate=baked).status == "passed"
    assert "these defaults were baked in" in bench.warnings[0]


def test_an_image_that_is_smaller_than_the_crop_is_an_error_in_the_plain_runtime(bench):
    model = bench.run("load", path=classifier())
    for baked in on_both_targets(bench, model, crop=16):
        with pytest.raises(Exception, match=r"needs x.shape\[2\] >= 16"):
            bench.open(baked)({"x": photo(30, 15)})


def test_the_bodys_conditions_on_sizes_become_conditions_on_the_image(bench):
    model = negating(bench, "n,3,height,width")
    narrow = replace(model.signature, conditions=(SizeCondition.bound("x", 3, high=20),))
    model = replace(model, signature=narrow)
    predict = bench.open(bench.run("bake", model=model, resize=10))
    assert predict({"x": photo(100, 209)})["y"].shape == (1, 3, 10, 20)
    with pytest.raises(Exception, match="this model needs"):
        predict({"x": photo(100, 210)})
    with pytest.raises(InputError, match="holds only where"):
        bench.run("bake", model=model, resize="10x30")


@pytest.mark.parametrize(
    "fault",
    [
        {"resample": Image.Resampling.BICUBIC},
        {"rounds_to_even": True},
        {"resize": (21,)},
        {"bgr": True},
        {"mean": (0.5, 0.4, 0.3002)},
        {"mean": (0.5, 0.4, 0.3 + 1 / 255)},
    ],
)
def test_the_check_catches_wrong_pixels(bench, monkeypatch, fault):
    right = front.graph_for

    def wrong(spec, recipe):
        return right(spec, replace(recipe, steps=replace(recipe.steps, **fault)))

    monkeypatch.setattr(front, "graph_for", wrong)
    model = bench.run("load", path=classifier())
    baked = bench.run("bake", model=model, **STEPS)
    verdict = bench.run("validate", reference=model, candidate=baked)
    assert verdict.status == "failed" and "pixels are not PIL's" in verdict.message


def test_the_check_catches_a_fault_in_the_body_that_is_less_than_a_grey_level(bench):
    faulty = bench.run("load", path=classifier("faulty.onnx", WEIGHTS * 1.0005))
    baked = bench.run("bake", model=faulty, **STEPS)
    verdict = bench.run("validate", reference=bench.run("load", path=classifier()), candidate=baked)
    assert verdict.status == "failed" and "'y'" in verdict.message


def test_a_baked_model_converts_and_quantises_with_the_same_pixels(bench):
    source = bench.run("load", path=classifier())
    baked = bench.run("bake", model=source, **STEPS)
    both = map(on_one_thread, (baked, bench.run("openvino.convert", model=baked)))
    x = {"x": photo(123, 77)}
    np.testing.assert_allclose(*(bench.open(model)(x)["y"] for model in both), atol=1e-5)
    Path("photos").mkdir()
    for index in range(4):
        Image.fromarray(photo(30 + index, 40)[0]).save(f"photos/{index}.png")
    dataset = bench.run("dataset", path=Path("photos").absolute(), model=baked)
    quantised = bench.run("onnx.quantize", model=baked, dataset=dataset)
    nodes = onnx.load(quantised.file).graph.node
    assert sum(node.op_type == "QuantizeLinear" for node in nodes) <= 3


def test_an_old_opset_is_raised(bench):
    proto = onnx.load(path := classifier())
    proto.opset_import[0].version = 9
    onnx.save(proto, path)
    baked = bench.run("bake", model=bench.run("load", path=path), **STEPS)
    assert "from opset 9 to 13" in bench.warnings[-1]
    assert bench.open(baked)({"x": photo(9, 9)})["y"].shape == (1, 4)


def test_what_cannot_be_baked_is_refused_with_its_cause(bench):
    model = bench.run("load", path=classifier())
    for options, cause in (
        ({"crop": 12}, "do not give x"),
        ({"resize": 12}, "crop is larger"),
        ({"mean": "1,2"}, "one for each channel"),
        ({"input": "z"}, "no input 'z'"),
        ({"model": negating(bench, "n,8")}, "no batch of images"),
        ({"model": bench.run("bake", model=model)}, "already"),
    ):
        with pytest.raises(InputError, match=cause):
            bench.run("bake", **{"model": model, **options})
    config = {"pretrained_cfg": {"input_size": [3, 16, 16], "interpolation": "box"}}
    with pytest.raises(UnsupportedError, match="filter box"):
        bench.run("bake", model=with_settings(model, "config.json", config))
