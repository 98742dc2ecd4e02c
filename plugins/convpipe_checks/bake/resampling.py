"""PIL's resize along one axis, as operations whose weights follow from the image's size.

A runtime's own resize is many grey levels off PIL's, or very slow. PIL weighs pixels with integers
of 22 bits, and rounds to a level after each axis. So does this, in float32.

Every sum here is exact, and no inexact product feeds an addition. So neither the order of a sum
nor a fused multiply-add can move a pixel, and all runtimes give the same ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from convpipe_checks.bake.tensors import Tensor

_BLOCK = 8
"""Neighbours in the result share most of their pixels, so each block is one small product."""
_ONE = 2**22
_LOW = 2**7
"""A weight's low 7 bits and high 15 are summed apart. Each sum then fits into float32."""


def _bilinear(distance: Tensor, unit: Tensor) -> Tensor:
    return (unit - distance).apply("Max", 0)


def _bicubic(distance: Tensor, unit: Tensor) -> Tensor:
    # These products are whole numbers. Rounding only keeps them from fusing with the addition.
    curve = (distance * (unit * 2 - distance * 3)).apply("Round") + (unit * unit * 2).apply("Round")
    rest = (unit * 2 - distance).apply("Max", 0)
    is_near = distance.is_below(unit)
    factor = curve * is_near - rest * rest * (is_near - 1)
    return (unit - distance) * factor * (0.5 / (unit * unit * unit))


def _lanczos(distance: Tensor, unit: Tensor) -> Tensor:
    angle = (distance * (math.pi / unit)).apply("Max", 1e-4)
    waves = angle.apply("Sin") * (angle * (1 / 3)).apply("Sin")
    return waves * (3 / (angle * angle)) * distance.is_below(unit * 3)


@dataclass(frozen=True)
class Filter:
    weigh: Callable[[Tensor, Tensor], Tensor]
    """Gives weights, up to a factor, for `distance / unit`."""
    reach: int
    """In units."""


FILTERS = {
    Image.Resampling.BILINEAR: Filter(_bilinear, 1),
    Image.Resampling.BICUBIC: Filter(_bicubic, 2),
    Image.Resampling.LANCZOS: Filter(_lanczos, 3),
}


@dataclass(frozen=True, kw_only=True)
class Axis:
    """`size` pixels become `resized`, of which `kept` are wanted, from `first` on.

    What lies outside the resized image is black. Places are counted in steps of which a given
    pixel has `2 * resized`, and a resized one `2 * size`, so that each centre is a whole number.
    """

    size: Tensor
    resized: Tensor
    first: Tensor
    kept: Tensor
    filter: Filter

    def window(self) -> tuple[Tensor, Tensor]:
        """The start and the end of the given pixels that matter."""
        last_block = self.first + (self._blocks() - 1) * _BLOCK
        return self._start(self.first), (self._start(last_block) + self._span()).apply(
            "Min", self.size
        )

    def either(self, other: "Axis", choose: Callable[[Tensor, Tensor], Tensor]) -> "Axis":
        """This axis or the other, as the graph chooses on each call."""
        names = ("size", "resized", "first", "kept")
        sizes = {name: choose(getattr(self, name), getattr(other, name)) for name in names}
        return Axis(**sizes, filter=self.filter)

    def resample(self, levels: Tensor) -> Tensor:
        """From [window, n] to float32[kept, n]."""
        blocks = self._blocks()
        targets = ((blocks * _BLOCK).count_up() + self.first).reshape(-1, _BLOCK, 1)
        starts = self._start(blocks.count_up() * _BLOCK + self.first).reshape(-1, 1)
        sources = starts + self._span().count_up()
        weights = self._weights(sources.reshape(blocks, 1, -1), targets)
        places = sources.apply("Min", self.size - 1) - self._start(self.first)
        near = levels.apply("Gather", places, axis=0).cast("float32")

        high = (weights * (1 / _LOW)).apply("Floor")
        carry = (weights * (1 / _LOW) - high).apply("MatMul", near).apply("Floor")
        rounded = ((high.apply("MatMul", near) + carry) * (_LOW / _ONE) + 0.5).apply("Floor")
        result = rounded.apply("Max", 0).apply("Min", 255)
        return result.reshape(blocks * _BLOCK, -1).between(0, self.kept, axis=0)

    def _weights(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Whole numbers. Those of one target add up to about `_ONE`."""
        offset = (sources * 2 + 1) * self.resized - (targets * 2 + 1) * self.size
        raw = self.filter.weigh(offset.cast("float32").apply("Abs"), self._unit().cast("float32"))
        is_inside = targets.is_below(self.resized) - targets.is_below(0)
        raw = raw * sources.is_below(self.size) * is_inside
        high = (raw * 2**11).apply("Floor")
        low = ((raw * 2**11 - high) * 2**13).apply("Floor")
        total = high.sum(2) * 2**-11 + low.sum(2) * 2**-24
        return (raw * (_ONE / total.apply("Max", 2**-4))).apply("Round")

    def _unit(self) -> Tensor:
        """The width of the larger of the two kinds of pixel."""
        return self.size.apply("Max", self.resized) * 2

    def _blocks(self) -> Tensor:
        return (self.kept + (_BLOCK - 1)) // _BLOCK

    def _start(self, target: Tensor) -> Tensor:
        """No given pixel before this one reaches the target."""
        edge = (target * 2 + 1) * self.size - self._unit() * self.filter.reach
        return edge.apply("Max", 0) // (self.resized * 2)

    def _span(self) -> Tensor:
        """How many given pixels may reach one block."""
        width = self.size * (_BLOCK - 1) + self._unit() * self.filter.reach
        return width // self.resized + 2


def is_down_first(down: Axis, across: Axis) -> Tensor:
    """1 where the installed PIL resizes the height before the width, else 0.

    The order matters, since it rounds and clips between the two. Newer releases start with the
    height where that shrinks by more than twice as many pixels. Older ones never do.
    """
    tall = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 9), np.uint8))
    if tall.resize((7, 7)) == tall.resize((7, 60)).resize((7, 7)):
        return down.size.builder.sizes(0)
    saved = ((across.size - across.resized) * 2).apply("Max", 0)
    return saved.is_below(down.size - down.resized).cast("int64")
