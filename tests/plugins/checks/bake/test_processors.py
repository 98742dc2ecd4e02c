"""Data and baked models get the pixels of a hub model's own image processor."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from convpipe import UnsupportedError
from onnx_models import saved

pytestmark = pytest.mark.slow
PHOTO = np.random.default_rng(1).integers(0, 256, (83, 61, 3), np.uint8)
FAMILIES = (
    "Levit MobileViT EfficientNet CLIP DeiT ViT ConvNext Beit Bit Blip Siglip PoolFormer "
    "MobileNetV1 MobileNetV2 Pvt ChineseCLIP Flava"
)

SETTINGS = {
    "EfficientNet": {"size": {"height": 60, "width": 60}, "resample": 0, "rescale_offset": True},
    "ConvNext": {"size": {"shortest_edge": 56}},
    "Blip": {"size": {"height": 48, "width": 40}},
}


@pytest.fixture
def hub_model(bench):
    """A model that gives its pixels back, with a processor's settings as its companion."""
    Path("photos").mkdir()
    Image.fromarray(PHOTO).save("photos/a.png")

    def make(family, file="preprocessor_config.json", **settings):
        import transformers

        processor = getattr(transformers, f"{family}ImageProcessorPil")(**settings)
        path = saved("m.onnx", "(float[n,3,h,w] x) => (float[n,3,h,w] y)", "y = Identity(x)")
        model, config = bench.run("load", path=path), json.loads(processor.to_json_string())
        nested = file == "processor_config.json"
        (model.path / file).write_text(
            json.dumps({"image_processor": config} if nested else config)
        )
        wanted = processor(Image.fromarray(PHOTO), return_tensors="np")["pixel_values"]
        return replace(model, companions=(file,)), wanted

    return make


def read(bench, model, **options):
    dataset = bench.run("dataset", path=Path("photos").absolute(), model=model, **options)
    return next(dataset.batches(1)).tensors["x"]


@pytest.mark.parametrize("family", FAMILIES.split())
def test_baked_pixels_are_those_of_each_familys_processor(bench, hub_model, family):
    model, wanted = hub_model(family, **SETTINGS.get(family, {}))
    got = bench.open(bench.run("bake", model=model))({"x": PHOTO[None]})["y"]
    assert got.shape == wanted.shape and np.mean(np.abs(got - wanted) > 1e-5) < 1e-3


def test_data_and_the_check_use_the_processor_and_flags_override_one_step(bench, hub_model):
    sizes = {"size": {"shortest_edge": 14}, "crop_size": {"height": 12, "width": 12}}
    model, wanted = hub_model("Levit", "processor_config.json", **sizes)
    np.testing.assert_array_equal(read(bench, model), wanted)
    plain = wanted * np.reshape([0.229, 0.224, 0.225], (3, 1, 1))
    np.testing.assert_allclose(read(bench, model, std=1), plain, atol=1e-5)
    verdict = bench.run("validate", reference=model, candidate=bench.run("bake", model=model))
    assert "Its pixels are its LevitImageProcessor's" in verdict.message
    assert not bench.warnings


def test_a_processor_that_no_graph_follows_reads_data_but_is_not_baked(bench, hub_model):
    model, wanted = hub_model("Detr", size={"shortest_edge": 30, "longest_edge": 35})
    np.testing.assert_array_equal(read(bench, model), wanted)
    with pytest.raises(UnsupportedError, match="DetrImageProcessor does more than one resize"):
        bench.run("bake", model=model)


def test_without_transformers_the_settings_are_called_unproven(bench, hub_model, monkeypatch):
    model, wanted = hub_model("ViT")
    monkeypatch.setitem(sys.modules, "transformers", None)
    np.testing.assert_allclose(read(bench, model), wanted, atol=1e-5)
    assert "unproven" in bench.warnings[-1] and "convpipe[hf]" in bench.warnings[-1]
    with pytest.raises(UnsupportedError, match="transformers is not installed"):
        bench.run("bake", model=model)
