"""A hub model's own image processor, and the steps that give the same pixels.

The steps are found by showing it images, since each family reads its settings in its own way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from convpipe import InputError, UnsupportedError
from convpipe_checks.arrays import Array
from convpipe_checks.data.images.steps import MODES, Steps

_PROBES = ((97, 131), (150, 101), (64, 64), (7, 5), (41, 333), (290, 43), (1101, 902))
_SAME = 0.01
"""In grey levels. It covers the rounding of float32."""
_SQUARE, _PATCH = 240, 60


@dataclass(frozen=True)
class Processor:
    """One of Transformers' image processors, on its PIL backend."""

    native: Any

    @classmethod
    def load(cls, folder: Path) -> "Processor":
        """Raises UnsupportedError, with the cause as a clause."""
        try:
            from transformers import AutoImageProcessor
        except ImportError as error:
            raise UnsupportedError(
                'transformers is not installed (pip install "convpipe[hf]")'
            ) from error
        try:
            return cls(
                AutoImageProcessor.from_pretrained(
                    folder, backend="pil", trust_remote_code=False, local_files_only=True
                )
            )
        except Exception as error:
            cause = " ".join(str(error).replace(str(folder), "the model").split())[:200]
            raise UnsupportedError(f"its image processor does not load ({cause})") from error

    @property
    def name(self) -> str:
        return type(self.native).__name__.removesuffix("Pil")

    def tensors(self, image: Image.Image, title: str) -> dict[str, Any]:
        try:
            return dict(self.native(images=image, return_tensors="np"))
        except Exception as error:
            raise InputError(f"{self.name} does not take {title}: {error}") from error

    def pixels(self, image: Image.Image, title: str = "a made-up image") -> Array:
        """As [height, width, channels]."""
        values = np.asarray(self.tensors(image, title).get("pixel_values"))
        if values.ndim != 4 or len(values) != 1:
            raise InputError(
                f"{self.name} makes patches or tiles of {title}, and not one image. "
                "Give the data as arrays, in an .npz file."
            )
        return values.squeeze(0).transpose(1, 2, 0)

    def steps(self, channels: int) -> Steps:
        """Raises UnsupportedError, with the cause as a clause, if no steps give its pixels."""
        try:
            return _measured(self, channels)
        except InputError as error:
            raise UnsupportedError(str(error).split(". ")[0].rstrip(".")) from error


def _measured(processor: Processor, channels: int) -> Steps:
    colours = _colour_steps(processor, channels)

    def levels(given: Array) -> Array:
        return np.asarray((processor.pixels(_image(given)) - colours.black) / colours.gain)

    random = np.random.default_rng(0)
    probes = [random.integers(0, 256, (*size, channels), np.uint8) for size in _PROBES]
    wanted = [levels(probe) for probe in probes]
    sizes = [(one.shape[0], one.shape[1]) for one in wanted]
    known = replace(colours, crop=sizes[0] if len(set(sizes)) == 1 else None, pads=True)

    # How far a bright patch spreads tells how large the image became, whatever was then cut off.
    plain = np.full((_SQUARE, _SQUARE, channels), 64, np.uint8)
    marked, middle = plain.copy(), slice((_SQUARE - _PATCH) // 2, (_SQUARE + _PATCH) // 2)
    marked[middle, middle] = 192
    spread = (levels(marked) - levels(plain))[..., 0] / 128 * _SQUARE / _PATCH
    lines = spread[:, spread.shape[1] // 2], spread[len(spread) // 2]
    height, width = (round(float(line.sum())) for line in lines)

    named = [f for f in Image.Resampling if f == getattr(processor.native, "resample", None)]
    for steps in _candidates(known, named or list(Image.Resampling), height, width):
        if sizes != [steps.crop or steps.resized(*size) for size in _PROBES]:
            continue
        pairs = zip(probes, wanted, strict=True)
        if all(np.abs(steps.levels(_image(x)) - y).max() <= _SAME for x, y in pairs):
            return steps
    examples = [f"{a}x{b} into {c}x{d}" for (a, b), (c, d) in zip(_PROBES, sizes, strict=True)]
    raise UnsupportedError(
        f"{processor.name} does more than one resize and one centre crop, such as padding, "
        f"cropping first or limiting the longer side (it turns {examples[0]}, and {examples[4]})"
    )


def _colour_steps(processor: Processor, channels: int) -> Steps:
    def centre(*colour: int) -> Array:
        flat = np.tile(np.resize(colour, channels).astype(np.uint8), (_SQUARE, _SQUARE, 1))
        pixels = processor.pixels(_image(flat))
        return np.asarray(pixels[pixels.shape[0] // 2, pixels.shape[1] // 2], np.float64)

    black, white, reddish = centre(0), centre(255), centre(200, 100, 50, 20)
    gain = (white - black) / 255
    if len(gain) != channels or not (np.isfinite(gain) & (gain != 0)).all():
        raise UnsupportedError(f"{processor.name} does more to colours than scale and shift each")
    native, levels = processor.native, (reddish - black) / gain
    # Any scale would do. With its own, --mean and --std keep their usual units.
    scale = native.rescale_factor if getattr(native, "do_rescale", False) else 1
    return Steps(
        bgr=bool(levels[0] < levels[-1]),
        scale=scale,
        mean=tuple((-black * scale / gain).tolist()),
        std=tuple((scale / gain).tolist()),
    )


def _candidates(
    known: Steps, filters: list[Image.Resampling], height: int, width: int
) -> Iterator[Steps]:
    yield known
    for resample in filters:
        is_coarse = resample in (Image.Resampling.NEAREST, Image.Resampling.BOX)
        reach = _SQUARE // _PATCH if is_coarse else 1
        heights, widths = (range(max(n - reach, 1), n + reach + 1) for n in (height, width))
        for resize in (*product(heights), *product(heights, widths)):
            yield replace(known, resize=resize, resample=resample)


def _image(levels: Array) -> Image.Image:
    height, width, channels = levels.shape
    return Image.frombytes(MODES[channels], (width, height), levels.tobytes())
