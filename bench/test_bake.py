"""ResNet-50 with its preprocessing baked in, against its own processor and against PIL."""

import statistics
import time

import numpy as np
import pytest
from PIL import Image

import convpipe

MODEL = "microsoft/resnet-50"
SIZES = ((150, 100), (224, 224), (375, 500), (640, 480), (400, 1000), (720, 1280), (1280, 720))
FILES = {"onnx": "model.onnx", "openvino": "model.xml"}
ROUNDS = 15
TIE = 1.02
"""Both sides spend nearly all their time in the same body, whose timing varies by this much."""
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONVPIPE_CACHE_DIR", str(folder / "cache"))
        convpipe.convert(f"hf:{MODEL}", list(FILES), output=folder / "plain")
        convpipe.convert(
            f"hf:{MODEL}", list(FILES), output=folder / "baked", bake_preprocessing=True
        )
    return folder


@pytest.fixture
def photos(shared):
    files = sorted((shared / "data/animals").glob("*.jpg"))
    pairs = zip(files, SIZES, strict=False)
    return [Image.open(file).convert("RGB").resize(size) for file, size in pairs]


def with_pil(pixels):
    """The same steps, as a careful user writes them."""
    image = Image.fromarray(pixels)
    width, height = (256 * side // min(image.size) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    cropped = image.resize((width, height), Image.BICUBIC).crop((left, top, left + 224, top + 224))
    values = (np.asarray(cropped, np.float32) / 255 - MEAN) / STD
    return np.ascontiguousarray(values.transpose(2, 0, 1)[None])


def seconds(call):
    """Of a block of calls. Two compiled models slow each other if single calls alternate."""
    time.sleep(0.05)
    call()
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def test_baked_logits_are_within_0_05_of_the_processor_and_torch(published, photos, once, figures):
    import torch
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(MODEL, backend="pil")
    source = transformers.AutoModelForImageClassification.from_pretrained(MODEL).eval()
    with torch.no_grad():
        wanted = [source(**processor(x, return_tensors="pt")).logits.numpy() for x in photos]

    def error(file):
        model = convpipe.load(published / "baked" / file)
        got = [model(np.asarray(photo)[None])["logits"] for photo in photos]
        return float(np.abs(np.array(got) - wanted).max())

    errors = once(lambda: {target: error(file) for target, file in FILES.items()})
    figures(**errors)
    assert max(errors.values()) <= 0.05


@pytest.mark.parametrize("target", FILES)
def test_a_baked_model_is_no_slower_than_pil_and_the_plain_one(
    published, photos, target, once, figures
):
    """Each call has another size than the one before, as in a service."""
    plain, baked = (convpipe.load(published / name / FILES[target]) for name in ("plain", "baked"))
    arrays = [np.asarray(photo) for photo in photos]

    def one_round():
        outside = seconds(lambda: [plain(with_pil(x)) for x in arrays])
        return seconds(lambda: [baked(x[None]) for x in arrays]), outside

    rounds = once(lambda: [one_round() for _ in range(ROUNDS)])
    ratio = statistics.median(inside / outside for inside, outside in rounds)
    inside, outside = (
        1000 * statistics.median(side) / len(arrays) for side in zip(*rounds, strict=True)
    )
    figures(baked_ms=inside, pil_and_plain_ms=outside, ratio=ratio)
    assert ratio <= TIE
