"""Settle what to bake into a model, and what the result then takes."""

import re
from dataclasses import replace

import numpy as np

from convpipe import (
    Context,
    Generator,
    InputError,
    Model,
    Signature,
    SizeCondition,
    TensorSpec,
    UnsupportedError,
    suggest,
)
from convpipe_checks.arrays import is_float
from convpipe_checks.bake import front, nearest
from convpipe_checks.bake.resampling import FILTERS
from convpipe_checks.data.images import baked, settings
from convpipe_checks.data.images.settings import Recipe
from convpipe_checks.data.images.steps import Steps
from convpipe_checks.data.options import Options

_SIDES = ("height", "width")
_OUTSIDE = "Leave out --bake-preprocessing, and prepare the images outside the model."


def bake(ctx: Context, model: Model, name: str | None, options: Options) -> Model:
    if baked.is_baked(model):
        raise InputError("The model has its preprocessing baked in already.")
    spec = image_input(model, name)
    if (prepend := ctx.backend(model).prepend) is None:
        raise InputError(
            f"Preprocessing cannot be baked into a {model.kind} model. "
            "Convert it to openvino or onnx."
        )
    recipe = recipe_for(model, spec, options)
    steps = recipe.steps
    if options.has_image_steps or recipe.processor or steps.mean:
        origin = f", as its {recipe.processor.name} does" if recipe.processor else ""
        ctx.note(f"Baked into '{spec.name}': {steps}{origin}.")
    else:
        ctx.warn(
            f"The model brings no image settings, so these defaults were baked in: {steps}. If it "
            "was trained with others, give them with --resize, --crop, --scale, --mean and --std."
        )
    baked.Baked(version=baked.VERSION, input=spec, options=options).write(ctx.out)
    signature = _signature(model.signature, spec, recipe)
    result = replace(
        model, path=ctx.out, signature=signature, companions=(baked.COMPANION,), converted=True
    )
    return prepend(ctx, model, front.graph_for(spec, recipe), result)


def image_input(model: Model, name: str | None) -> TensorSpec:
    specs = {spec.name: spec for spec in model.signature.inputs}
    if name and name not in specs:
        raise InputError(f"The model has no input '{name}'. {suggest(name, specs)}")
    offered = [specs[name]] if name else list(specs.values())
    found = [spec for spec in offered if len(spec.shape or ()) == 4]
    if len(found) > 1:
        found = [s for s in found if s.shape and {1, 3} & {s.shape[1], s.shape[3]}] or found
    if isinstance(model, Generator) or not found:
        raise InputError(
            f"The model takes {', '.join(map(str, offered))}, and so no batch of images. "
            "Leave out --bake-preprocessing, or give the input's four sizes with --input."
        )
    if len(found) > 1:
        raise InputError(
            f"The image may be {' or '.join(map(str, found))}. Write the pipeline with "
            "--save-pipeline, and name the image with the option 'input' of its bake stage."
        )
    return found[0]


def recipe_for(model: Model, spec: TensorSpec, options: Options) -> Recipe:
    """Raises an error for one that a graph cannot follow, or that does not fit the model."""
    recipe = settings.recipe_for(model, spec, options)
    steps = recipe.steps
    if recipe.doubt:
        raise UnsupportedError(
            f"The model's preprocessing cannot be baked: {recipe.doubt}.\n"
            "To bake other steps, give --resize or --crop, with --mean and --std."
        )
    if steps.resize and steps.resample not in FILTERS and not front.copies_pixels(steps):
        raise UnsupportedError(
            f"The filter {steps.resample.name.lower()} cannot be baked into these steps ({steps}). "
            f"A graph follows bilinear, bicubic, Lanczos, and nearest to a fixed size. {_OUTSIDE}"
        )
    if recipe.channels == 4 or not (is_float(spec.dtype) or np.can_cast("uint8", spec.dtype)):
        raise UnsupportedError(f"The levels of an RGB image cannot fill {spec}. {_OUTSIDE}")
    if not is_float(spec.dtype) and (steps.scale not in (None, 1) or steps.mean or steps.std):
        raise InputError(f"--scale, --mean and --std are for floats, and the model takes {spec}.")
    if any(len(values or [0]) not in (1, recipe.channels) for values in (steps.mean, steps.std)):
        raise InputError(f"Give --mean and --std one value, or one for each channel of {spec}.")
    if 0 in (steps.std or ()) or steps.scale == 0:
        raise InputError("'scale' (--scale) and 'std' (--std) cannot be 0.")
    _, *wanted = settings.sizes_of(spec, recipe.options.layout)
    made = front.fixed_sides(steps) or (None, None)
    if any(own not in (None, size) for own, size in zip(wanted, made, strict=True)):
        raise InputError(f"The steps ({steps}) do not give {spec}. Correct --resize or --crop.")
    if steps.resize and not steps.takes(1, 1):
        raise InputError(f"The crop is larger than the resized image ({steps}). Raise --resize.")
    return recipe


def _signature(own: Signature, spec: TensorSpec, recipe: Recipe) -> Signature:
    assert spec.shape
    image = TensorSpec(
        name=spec.name,
        dtype="uint8",
        shape=(spec.shape[0], None, None, 3),
        axes=((spec.axes and spec.axes[0]) or "batch", *_SIDES, None),
    )

    def renamed(other: TensorSpec) -> TensorSpec:
        """Axes of one name have one size, and the image's own sides now have these names."""
        return replace(other, axes=tuple(f"resized_{a}" if a in _SIDES else a for a in other.axes))

    steps = recipe.steps
    conditions = [_on_the_image(condition, spec.name, recipe) for condition in own.conditions]
    if steps.crop and not steps.resize and not steps.pads:
        conditions += [SizeCondition.bound(spec.name, 1 + i, low=steps.crop[i]) for i in (0, 1)]
    if front.copies_pixels(steps):
        conditions += [SizeCondition.bound(spec.name, i, high=nearest.LARGEST_SIDE) for i in (1, 2)]
    return Signature(
        inputs=tuple(image if other == spec else renamed(other) for other in own.inputs),
        outputs=tuple(map(renamed, own.outputs)),
        conditions=tuple(filter(None, conditions)),
    )


def _on_the_image(condition: SizeCondition, name: str, recipe: Recipe) -> SizeCondition | None:
    """A condition on the body's sizes, as one on the image's. None if every image meets it."""
    axes: list[tuple[str, int]] = []

    def size(owner: str, axis: int) -> str:
        if (owner, axis) not in axes:
            axes.append((owner, axis))
        return f"s{axes.index((owner, axis))}"

    def side(index: int, steps: Steps) -> str:
        if fixed := front.fixed_sides(steps):
            return str(fixed[index])
        if not steps.resize:
            return size(name, 1 + index)
        shorter = f"min({size(name, 1)}, {size(name, 2)})"
        return f"({steps.resize[0]} * {size(name, 1 + index)} // {shorter})"

    def replacement(match: re.Match[str]) -> str:
        owner, axis = condition.axes[int(match[1])]
        if owner != name or axis == 0:
            return size(owner, axis)
        letter = (recipe.options.layout or "")[axis]
        return str(recipe.channels) if letter == "c" else side("hw".index(letter), recipe.steps)

    moved = SizeCondition(re.sub(r"\bs(\d+)\b", replacement, condition.expression), tuple(axes))
    if not axes and not moved.holds_for({}):
        raise InputError(
            f"The model holds only where {condition}, and the steps ({recipe.steps}) give other "
            "sizes. Correct --resize or --crop."
        )
    return moved if axes else None
