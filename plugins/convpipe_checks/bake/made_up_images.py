"""The images that a baked model is checked on."""

from collections.abc import Iterator

import numpy as np

from convpipe_checks.arrays import Array
from convpipe_checks.data.images.steps import Steps

_SMALL = ((64, 96), (64, 96), (101, 67), (5, 7), (100, 150), (128, 32), (75, 331))
_LARGE = ((224, 224), (641, 427), (901, 350), (720, 1280))
_LARGEST_RESULT = 600 * 600
"""In pixels. Where the steps do not fix the size, a larger image takes the body too long."""


def sizes_for(steps: Steps) -> list[tuple[int, int]]:
    """Landscape, portrait, square, odd, tiny and large, and with the crop's margin odd and even.

    The first comes twice, since only answers of one shape show that they vary.
    """
    sizes = [*_SMALL, *_LARGE]
    if steps.crop and not steps.resize:
        height, width = steps.crop
        sizes = [
            (height + a, width + b) for a, b in ((1, 3), (1, 3), (0, 0), (6, 1), (3, 40))
        ] + sizes
    if not steps.crop and not steps.resize:
        sizes = [size for size in sizes if size[0] * size[1] <= _LARGEST_RESULT]
    return [size for size in sizes if steps.takes(*size)]


def images(random: np.random.Generator, height: int, width: int) -> Iterator[Array]:
    """Without end, by turns sharp and smooth, as uint8[height, width, 3]."""
    rows, columns = np.ogrid[:height, :width]
    while True:
        # Noise shows a wrong filter, and a shift by one pixel. Blocks reach black and white.
        side = max(min(height, width) // 6, 1)
        blocks = random.integers(-60, 316, (height // side + 1, width // side + 1, 3))
        noise = random.integers(-80, 81, (height, width, 3))
        yield (blocks[rows // side, columns // side] + noise).clip(0, 255).astype(np.uint8)
        down, across, phase = random.uniform(-9, 9, (3, 3))
        angle = rows[..., None] * down / height + columns[..., None] * across / width + phase
        yield (127.5 + 127.5 * np.sin(angle)).round().astype(np.uint8)
