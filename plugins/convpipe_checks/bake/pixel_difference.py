"""How far a baked model's pixels are from those of the processor, or of PIL."""

from dataclasses import dataclass

import numpy as np

from convpipe_checks.arrays import Array, is_float
from convpipe_checks.data.images.settings import Recipe

_MOST_LEVELS = 2
"""Each of the two axes may round the other way."""
_MOST_MOVED = 0.02
"""The share of all values. A simple ratio of sizes puts some on a tie."""
_WHOLE = 0.01
"""How far from a whole number of levels a difference may be. A wrong mean or std is further."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """In grey levels."""

    largest: float = 0
    fraction: float = 0
    """The furthest that any difference is from a whole number."""
    moved: int = 0
    count: int = 0

    @classmethod
    def between(cls, want: Array, got: Array, recipe: Recipe) -> "Difference":
        gain = recipe.steps.gain.reshape((-1, 1, 1) if recipe.options.layout == "nchw" else -1)
        levels = np.nan_to_num(np.abs((got.astype(np.float64) - want) / gain), nan=1e9, posinf=1e9)
        fraction = np.abs(levels - levels.round())
        if is_float(got.dtype):  # An input of float16 is coarser than `_WHOLE`.
            fraction -= np.abs(want / gain) * np.finfo(got.dtype).eps
        return cls(
            largest=float(levels.max()),
            fraction=float(fraction.max()),
            moved=int((levels > 0.5).sum()),
            count=levels.size,
        )

    def __add__(self, other: "Difference") -> "Difference":
        return Difference(
            largest=max(self.largest, other.largest),
            fraction=max(self.fraction, other.fraction),
            moved=self.moved + other.moved,
            count=self.count + other.count,
        )

    @property
    def is_rounding(self) -> bool:
        return self.largest < _MOST_LEVELS + 0.5 and self.fraction <= _WHOLE

    @property
    def is_rare(self) -> bool:
        return self.moved <= _MOST_MOVED * self.count

    def __str__(self) -> str:
        most = f"by up to {self.largest:.3g} in grey levels"
        if self.moved:
            return f"{self.moved:,} of {self.count:,} values differ, {most}"
        return "no value differs" if self.fraction <= _WHOLE else f"they differ {most}"
