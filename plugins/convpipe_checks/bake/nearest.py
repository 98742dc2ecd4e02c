"""PIL's nearest filter along one axis, for a result of a fixed size."""

import numpy as np
from PIL import Image

from convpipe_checks.bake.tensors import Tensor

LARGEST_SIDE = 8192


def sources(size: Tensor, resized: int) -> Tensor:
    """The given pixel that each resized one copies.

    Where a centre lies on the border of two, PIL's choice depends on how a long sum of float64
    has rounded. That happens only at sizes that a power of two divides, so a table can hold it.
    """
    builder, centres = size.builder, 2 * np.arange(resized) + 1
    step = 2 * (resized & -resized)
    takes_earlier = [np.zeros(resized, bool)]
    for given in range(step, LARGEST_SIDE + 1, step):
        places = Image.fromarray(np.arange(given, dtype=np.int32)[None])
        chosen = np.asarray(places.resize((resized, 1), Image.Resampling.NEAREST))[0]
        takes_earlier.append(chosen < centres * given // (2 * resized))
    row = size.apply("Min", LARGEST_SIDE) // step
    row = row * (size - row * step).is_below(1).cast("int64")
    earlier = builder.constant(takes_earlier, "bool").apply("Gather", row, axis=0).cast("int64")
    return builder.constant(centres) * size // (2 * resized) - earlier.reshape(-1)
