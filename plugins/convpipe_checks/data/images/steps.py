"""The steps from a decoded image to a model's input, and how PIL takes them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from convpipe_checks.arrays import Array

MODES = {1: "L", 3: "RGB", 4: "RGBA"}
"""The PIL mode for each number of channels."""


@dataclass(frozen=True, kw_only=True)
class Steps:
    """Resize, cut out the centre, order the channels, and take `(x * scale - mean) / std`."""

    resize: tuple[int, ...] | None = None
    """The shorter side, or the height and the width."""
    resample: Image.Resampling = Image.Resampling.BILINEAR
    crop: tuple[int, int] | None = None
    pads: bool = False
    """Whether an image that is smaller than the crop gets a black border. Else it is an error."""
    rounds_to_even: bool = False
    """Whether a crop that starts at half a pixel moves to the even one, as in torchvision."""
    bgr: bool = False
    scale: float | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def resized(self, height: int, width: int) -> tuple[int, int]:
        if not self.resize:
            return height, width
        if len(self.resize) == 2:
            return self.resize[0], self.resize[1]
        shorter = min(height, width)
        return self.resize[0] * height // shorter, self.resize[0] * width // shorter

    def takes(self, height: int, width: int) -> bool:
        if self.pads or not self.crop:
            return True
        return all(a >= b for a, b in zip(self.resized(height, width), self.crop, strict=True))

    def levels(self, image: Image.Image) -> Array:
        """All steps but the arithmetic, as uint8[height, width, channels]."""
        height, width = self.resized(image.height, image.width)
        image = image.resize((width, height), self.resample)
        if self.crop:
            top, left = self.margin(height - self.crop[0]), self.margin(width - self.crop[1])
            image = image.crop((left, top, left + self.crop[1], top + self.crop[0]))
        levels = np.asarray(image).reshape(image.height, image.width, -1)
        return levels[..., ::-1] if self.bgr else levels

    @property
    def gain(self) -> Array:
        """What one grey level adds to the input: for all channels, or for each."""
        return np.asarray((1 if self.scale is None else self.scale) / np.array(self.std or [1.0]))

    @property
    def black(self) -> Array:
        """The input's value for a level of 0."""
        return np.asarray(-np.array(self.mean or [0.0]) / np.array(self.std or [1.0]))

    def margin(self, spare: int) -> int:
        """Where a crop starts, along an axis with this many pixels to spare."""
        return round(spare / 2) if self.rounds_to_even else spare // 2

    def __str__(self) -> str:
        names = ("resize", "crop", "scale", "mean", "std")
        values = ((name, getattr(self, name)) for name in names)
        shown = [f"{name} {(np.round(v, 5) + 0).tolist()}" for name, v in values if v is not None]
        if self.resize:
            shown.append(f"filter {self.resample.name.lower()}")
        if self.bgr:
            shown.append("blue first")
        return ", ".join(shown) or "as they are"
