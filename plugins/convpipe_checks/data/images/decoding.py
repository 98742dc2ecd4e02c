"""From an image file to the picture that a person sees in it, in 8 bits a channel."""

import io
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageOps

from convpipe import InputError
from convpipe_checks.data.options import Options

_WHITE_IN_16_BITS = 65535
_WHITE_IN_12_BITS = 4095
_INVISIBLE = 8
"""Grey levels from the ground."""


@dataclass
class Decoder:
    """It remembers what it did, since one dark image does not show how many bits a set uses."""

    mode: str
    options: Options
    changes: Counter[str] = field(default_factory=Counter)
    brightest: dict[Path, float] = field(default_factory=dict)
    """Of each image in 16 bits whose white was not given."""

    def decode(self, file: Path) -> Image.Image:
        try:
            with Image.open(file) as opened:
                image = ImageOps.exif_transpose(opened)
                if image.mode.startswith(("I", "F")):
                    image = self._in_8_bits(image, file)
                elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
                    image = _from_inks(image, profile)
                if self.mode != "RGBA" and self.options.background != "none":
                    image = self._on_a_ground(image, file)
                return image.convert(self.mode)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{file} cannot be read as an image: {error}. Mend or remove it."
            ) from error

    def demand_all_bits_used(self) -> None:
        """Cameras and scanners put 8, 10 or 12 bits into such files, which then look black."""
        if 0 < (most := max(self.brightest.values(), default=0)) <= _WHITE_IN_12_BITS:
            raise InputError(
                f"{next(iter(self.brightest))} has 16 bits a pixel, but no value in such images "
                f"is over {most:g}. Give the value of white, as in "
                f"--white-level {2 ** max(int(most).bit_length(), 8) - 1}."
            )

    def _in_8_bits(self, image: Image.Image, file: Path) -> Image.Image:
        values = np.asarray(image, np.float64)
        white = self.options.white_level or (1 if image.mode == "F" else _WHITE_IN_16_BITS)
        if not self.options.white_level:
            if not 0 <= values.min() <= values.max() <= white:
                raise InputError(
                    f"{file} holds values from {values.min():g} to {values.max():g}. "
                    "Give the value of white with --white-level, or save the pixels as an .npz."
                )
            if image.mode != "F":
                self.brightest[file] = values.max()
        self.changes[f"scaled to 8 bits, with {white:g} as white (--white-level)"] += 1
        grey = Image.fromarray(np.clip(values * (255 / white), 0, 255).round().astype(np.uint8))
        if (clear := image.info.get("transparency")) is not None:
            grey.putalpha(Image.fromarray(np.where(values == clear, 0, 255).astype(np.uint8)))
        return grey

    def _on_a_ground(self, image: Image.Image, file: Path) -> Image.Image:
        """The colour of a clear pixel is arbitrary, and often the drawing's own black."""
        if not image.mode.endswith("A") and "transparency" not in image.info:
            return image
        drawing = image.convert("RGBA")
        alpha = np.asarray(drawing.getchannel("A"))
        if alpha.min() == 255:
            return image
        name = self.options.background or "white"
        ground = Image.new("RGBA", image.size, _colour(name))
        flat = Image.alpha_composite(ground, drawing)
        vanishes = alpha.any() and np.asarray(flat).min() > 255 - _INVISIBLE
        if vanishes and not self.options.background:
            raise InputError(
                f"{file} is a white drawing on a clear ground, so on white it would vanish. "
                "Choose the ground, as in --background black."
            )
        self.changes[f"with clear parts laid on {name} (--background)"] += 1
        return flat


def _colour(name: str) -> tuple[int, ...]:
    try:
        return ImageColor.getrgb(name)[:3]
    except ValueError:
        raise InputError(
            f"'{name}' is no colour. Give --background a name, a code such as #808080, or none."
        ) from None


def _from_inks(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
    try:
        return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # Editors leave a profile for RGB in a file that they converted.
        return image
