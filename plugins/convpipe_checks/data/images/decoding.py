"""From an image file to the picture that a person sees in it, in 8 bits a channel."""

import contextlib
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageFile, ImageOps

from convpipe import InputError
from convpipe_checks.data.options import Options

_WHITE_IN_16_BITS = 65535
_WHITE_IN_14_BITS = 16383
_DARKEST_IN_8_BITS = 16
"""Floats that stay below this are hardly grey levels from 0 to 255."""
_INVISIBLE = 8
"""Grey levels from the ground."""


@dataclass
class Decoder:
    """It knows all `files`, since one dark image does not show how many bits a set uses."""

    mode: str
    options: Options
    files: Sequence[Path]
    changes: Counter[str] = field(default_factory=Counter)
    whites: dict[str, float] = field(default_factory=dict)
    """By Pillow's mode."""

    def decode(self, file: Path) -> Image.Image:
        try:
            with Image.open(file) as opened:
                if _has_deep_colours(opened):
                    self._white(opened.mode, file)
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

    def _white(self, mode: str, file: Path) -> float:
        """Cameras put 8 to 14 bits into files of 16. Only 8 and 16 can be told by the values."""
        if mode in self.whites:
            return self.whites[mode]
        most = 0.0
        for other in self.files:
            most = max(most, _brightest(other, mode))
            if most > _WHITE_IN_14_BITS:
                break
        if mode == "F" and most <= 1:
            self.whites[mode] = 1
        elif mode != "F" and most > _WHITE_IN_14_BITS:
            self.whites[mode] = _WHITE_IN_16_BITS
        elif mode.startswith("RGB"):
            raise InputError(
                f"{file} has 16 bits a colour, but such images use at most 14 of them, and would "
                "look black. Save them with 8 bits, or save the pixels as an .npz."
            )
        elif most <= 255 and (mode != "F" or most >= _DARKEST_IN_8_BITS):
            self.whites[mode] = 255
        else:
            likely = most if mode == "F" else 2 ** int(most).bit_length() - 1
            raise InputError(
                f"{file} has more than 8 bits a pixel, and the values in such images reach "
                f"{most:g}. Give the value of white, as in --white-level {likely:g}."
            )
        return self.whites[mode]

    def _in_8_bits(self, image: Image.Image, file: Path) -> Image.Image:
        values = np.asarray(image, np.float64)
        white = self.options.white_level or self._white(image.mode, file)
        if not self.options.white_level and not 0 <= values.min() <= values.max() <= white:
            raise InputError(
                f"{file} holds values from {values.min():g} to {values.max():g}. "
                "Give the value of white with --white-level, or save the pixels as an .npz."
            )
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
        if not self.options.background and not alpha.any() and drawing.getcolors(1) is None:
            raise InputError(
                f"{file} holds a picture, but is wholly transparent. "
                "Pass --background none to drop the alpha channel."
            )
        vanishes = alpha.any() and np.asarray(flat).min() > 255 - _INVISIBLE
        if vanishes and not self.options.background:
            raise InputError(
                f"{file} is a white drawing on a clear ground, so on white it would vanish. "
                "Choose the ground, as in --background black."
            )
        self.changes[f"with clear parts laid on {name} (--background)"] += 1
        return flat


def _has_deep_colours(image: ImageFile.ImageFile) -> bool:
    """Of 16 bits a colour, Pillow keeps the upper 8, and only its decoder's mode tells."""
    return image.mode.startswith("RGB") and any(";16" in str(tile[3]) for tile in image.tile)


def _brightest(file: Path, mode: str) -> float:
    """0 for an image of another kind, or a damaged one, which gets its error in its turn."""
    with contextlib.suppress(OSError, ValueError), Image.open(file) as image:
        if image.mode == mode and _has_deep_colours(image):
            return float(np.asarray(image)[..., :3].max()) * 257
        if image.mode == mode and mode.startswith(("I", "F")):
            return float(np.nan_to_num(np.asarray(image)).max())
    return 0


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
