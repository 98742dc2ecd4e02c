"""Ways to make a Transformers model's inputs: with its own processor, or else from its config."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
import transformers
from PIL import Image

from convpipe import read_text
from convpipe_torch.load import examples

Inputs: TypeAlias = dict[str, Any]
PROCESSOR, CONFIG = "its processor", "its config"
_SENTENCES = ("The quick brown fox jumps over the lazy dog. ", "Two cats sleep on a red sofa. ")
_TOKENS = 12
_PHOTOS = ((300, 400), (300, 600), (600, 300))


@dataclass(frozen=True)
class InputMaker:
    """Makes a model's inputs for texts, for images or for sounds."""

    origin: str
    make: Callable[..., Inputs]
    """Takes the number of samples, and then one of `sizes`."""
    sizes: tuple[tuple[int, ...], ...]
    """Of the raw samples: the usual size, and then others."""
    axes: tuple[str, ...]
    """Names for the axes that those sizes change."""

    def usual(self, count: int) -> Inputs:
        return self.make(count, *self.sizes[0])


def for_texts(config: Any, folder: Path) -> Iterator[InputMaker]:
    config = getattr(config, "text_config", None) or config
    positions = getattr(config, "max_position_embeddings", None) or 0
    length = min(_TOKENS, positions - 2) if positions > 2 else _TOKENS
    sizes = ((length,), (length + 1,))
    names = ["input_ids", "attention_mask"]
    if getattr(config, "type_vocab_size", 0) > 1:
        names.append("token_type_ids")
    has_files = (folder / "tokenizer_config.json").is_file()  # Or it would have no words.
    if has_files and (tokenizer := _part(transformers.AutoTokenizer, folder)) is not None:
        names = list(tokenizer.model_input_names)
        yield InputMaker(PROCESSOR, partial(_read, tokenizer), sizes, ("sequence",))
    yield InputMaker(CONFIG, partial(_made_up_text, config, names), sizes, ("sequence",))


def for_images(config: Any, folder: Path) -> Iterator[InputMaker]:
    config, axes = getattr(config, "vision_config", None) or config, ("height", "width")
    if processor := _part(transformers.AutoImageProcessor, folder):
        yield InputMaker(PROCESSOR, partial(_look, processor), _PHOTOS, axes)
    height, width = _image_size(config, folder)
    make = partial(_made_up, "pixel_values", (getattr(config, "num_channels", 3),))
    yield InputMaker(
        CONFIG, make, ((height, width), (height + 1, width), (height, width + 1)), axes
    )


def for_sounds(config: Any, folder: Path) -> Iterator[InputMaker]:
    config, axes = getattr(config, "audio_config", None) or config, ("length",)
    extractor = _part(transformers.AutoFeatureExtractor, folder)
    rate = getattr(extractor, "sampling_rate", None) or 16000
    if hasattr(extractor, "sampling_rate"):
        yield InputMaker(PROCESSOR, partial(_listen, extractor), ((rate,), (2 * rate,)), axes)
    yield InputMaker(CONFIG, partial(_made_up, "input_values", ()), ((rate,), (2 * rate,)), axes)
    if (bins := getattr(config, "num_mel_bins", 0)) and hasattr(config, "max_source_positions"):
        for stride in (1, 2, 4):
            frames = ((stride * config.max_source_positions,),)
            yield InputMaker(CONFIG, partial(_made_up, "input_features", (bins,)), frames, axes)


def _part(reader: Any, folder: Path) -> Any:
    with contextlib.suppress(Exception):
        return reader.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    return None


def _read(tokenizer: Any, count: int, length: int) -> Inputs:
    texts = [_SENTENCES[row % 2] * length for row in range(count)]
    made = tokenizer(texts, truncation=True, max_length=length, return_tensors="pt")
    return {name: made[name] for name in tokenizer.model_input_names}


def _look(processor: Any, count: int, height: int, width: int) -> Inputs:
    pixels = np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)
    return dict(processor([Image.fromarray(one) for one in pixels], return_tensors="pt"))


def _listen(extractor: Any, count: int, length: int) -> Inputs:
    sounds = np.random.default_rng(0).normal(0, 0.1, (count, length)).astype(np.float32)
    return dict(extractor(list(sounds), sampling_rate=extractor.sampling_rate, return_tensors="pt"))


def _made_up(name: str, leading: tuple[int, ...], count: int, *size: int) -> Inputs:
    return {name: examples.made_up([count, *leading, *size], torch.float32)}


def _made_up_text(config: Any, names: list[str], count: int, length: int) -> Inputs:
    made = {name: examples.made_up([count, length], torch.int64) for name in names}
    end = getattr(config, "eos_token_id", None)
    if isinstance(end, int) and 0 <= end < getattr(config, "vocab_size", 0):
        ids = made["input_ids"]
        ids[ids == end] = 2
        ids[:, -1] = end
    return made


def _image_size(config: Any, folder: Path) -> tuple[int, int]:
    file = folder / "preprocessor_config.json"
    settings = json.loads(read_text(file)) if file.is_file() else {}
    cropped = settings.get("do_center_crop") and settings.get("crop_size")
    size = cropped or settings.get("size") or getattr(config, "image_size", None) or 224
    if isinstance(size, dict):
        size = [size.get(side) or size.get("shortest_edge", 224) for side in ("height", "width")]
    return (size, size) if isinstance(size, int) else (size[0], size[1])
