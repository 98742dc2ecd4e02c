"""The graph that takes an image's steps, from uint8[batch, height, width, 3] to a model's input."""

from dataclasses import replace

from PIL import Image

from convpipe import Graph, TensorSpec
from convpipe_checks.arrays import is_float
from convpipe_checks.bake import nearest, resampling
from convpipe_checks.bake.resampling import FILTERS, Axis
from convpipe_checks.bake.tensors import PREFIX, Builder, Tensor
from convpipe_checks.data.images.settings import Recipe
from convpipe_checks.data.images.steps import Steps

PIXELS = f"{PREFIX}pixels"
"""The tensor that the model's body reads, where it once read its input."""
_GREY = [[19595 / 2**16], [38470 / 2**16], [7471 / 2**16]]
"""PIL's shares of red, green and blue."""


def graph_for(spec: TensorSpec, recipe: Recipe) -> Graph:
    builder, steps = Builder(), recipe.steps
    levels = Tensor(builder, spec.name, "uint8")
    if recipe.channels == 1:
        grey = levels.cast("float32").apply("MatMul", builder.constant(_GREY, "float32"))
        levels = (grey + 0.5).apply("Floor").cast("uint8")
    is_nchw = recipe.options.layout == "nchw"
    if copies_pixels(steps):
        levels = _nearest(levels, steps)
        levels = levels.transpose(0, 3, 1, 2) if is_nchw else levels
    elif steps.resize or steps.crop:
        levels = _resampled(levels, recipe).transpose(*((3, 2, 0, 1) if is_nchw else (3, 0, 1, 2)))
    elif is_nchw:
        levels = levels.transpose(0, 3, 1, 2)
    if steps.bgr:
        order = builder.constant(range(recipe.channels)[::-1])
        levels = levels.apply("Gather", order, axis=1 if is_nchw else 3)

    # A runtime prepares the body best for the sizes that it can read off a constant.
    if sides := fixed_sides(steps):
        batch = (spec.shape and spec.shape[0]) or -1
        sizes = (recipe.channels, *sides) if is_nchw else (*sides, recipe.channels)
        levels = levels.reshape(batch, *sizes)
    values = levels.cast("float32")
    if is_float(spec.dtype):
        along = (-1, 1, 1) if is_nchw else (-1,)
        gain, black = (
            builder.constant(x.reshape(along), "float32") for x in (steps.gain, steps.black)
        )
        values = values * gain + black
    return builder.graph(values.cast(spec.dtype), PIXELS)


def fixed_sides(steps: Steps) -> tuple[int, ...] | None:
    """The height and the width that every image gets, if there are such."""
    return steps.crop or (steps.resize if len(steps.resize or ()) == 2 else None)


def copies_pixels(steps: Steps) -> bool:
    """Whether the steps are those uses of the nearest filter that a graph can follow."""
    if steps.resample != Image.Resampling.NEAREST or len(steps.resize or ()) != 2:
        return False
    return replace(steps, pads=False).takes(1, 1)


def _nearest(levels: Tensor, steps: Steps) -> Tensor:
    resized = steps.resized(1, 1)
    for side, kept in enumerate(steps.crop or resized):
        first = steps.margin(resized[side] - kept)
        sources = nearest.sources(levels.size(1 + side), resized[side])
        levels = levels.apply("Gather", sources.between(first, first + kept, 0), axis=1 + side)
    return levels


def _resampled(levels: Tensor, recipe: Recipe) -> Tensor:
    """As [height, width, channels, batch].

    Each pass wants its axis in front. To turn a matrix over is the one transposition that each
    runtime does quickly, and the matrix's sizes then settle which axis that brings there.
    """
    down, across = (_axis(levels, side, recipe.steps) for side in (0, 1))
    levels = levels.between(*down.window(), axis=1).between(*across.window(), axis=2)
    batch, rows, columns = (levels.size(axis) for axis in range(3))
    is_down_first = resampling.is_down_first(down, across)

    def choose(if_down_first: Tensor, otherwise: Tensor) -> Tensor:
        return otherwise + (if_down_first - otherwise) * is_down_first

    def turned(values: Tensor, height: Tensor) -> Tensor:
        return values.reshape(height, -1).transpose(1, 0)

    first, second = down.either(across, choose), across.either(down, choose)
    colours = batch * recipe.channels
    # Across first: [columns, channels, batch, rows]. Down first: [rows, columns, channels, batch].
    levels = turned(levels, choose(batch, batch * rows)).reshape(choose(rows, columns), -1)
    levels = first.resample(levels)
    # Now the other way round.
    levels = turned(levels, choose(down.kept, across.kept * colours))
    levels = second.resample(levels.reshape(choose(columns, rows), -1))
    levels = turned(levels, choose(across.kept * colours, levels.builder.sizes(1)))
    return levels.reshape(down.kept, across.kept, recipe.channels, -1)


def _axis(levels: Tensor, side: int, steps: Steps) -> Axis:
    builder = levels.builder
    size = resized = levels.size(1 + side)
    if steps.resize and len(steps.resize) == 1:
        resized = size * steps.resize[0] // levels.size(1).apply("Min", levels.size(2))
    elif steps.resize:
        resized = builder.sizes(steps.resize[side])
    kept = builder.sizes(steps.crop[side]) if steps.crop else resized
    first = (resized + kept) // 2 - kept
    if steps.rounds_to_even:
        first = first + _odd(resized + kept) * _odd(first.apply("Max", 0))
    resample = steps.resample if steps.resize else Image.Resampling.BILINEAR
    return Axis(size=size, resized=resized, first=first, kept=kept, filter=FILTERS[resample])


def _odd(number: Tensor) -> Tensor:
    return number - number // 2 * 2
