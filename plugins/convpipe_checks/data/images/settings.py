"""Settle how images reach a model: the user's options, over its own settings, over its shape."""

from dataclasses import dataclass, replace

from PIL import Image

from convpipe import Context, InputError, Model, TensorSpec, UnsupportedError
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.data.images import baked, written_steps
from convpipe_checks.data.images.processor import Processor
from convpipe_checks.data.images.steps import MODES, Steps
from convpipe_checks.data.options import Layout, Options


@dataclass(frozen=True, kw_only=True)
class Recipe:
    options: Options
    """With the layout, and with the arithmetic that is still to be done to `pixels`."""
    channels: int
    steps: Steps
    processor: Processor | None = None
    """The model's own, where no option overrides it. It makes the pixels in place of the steps."""
    doubt: str | None = None
    """Why the steps may not be those that the model was trained with, as a clause."""

    @property
    def mode(self) -> str:
        """The PIL mode that an image is to be decoded to."""
        return MODES[self.channels]


def settled(ctx: Context, model: Model, options: Options) -> Recipe:
    """For reading data."""
    spec = model.signature.inputs[0]
    if len(model.signature.inputs) != 1 or len(spec.shape or [0] * 4) != 4:
        raise InputError(f"The data holds images, but the model takes {spec}. Use an .npz file.")
    if baked.is_baked(model):
        ctx.note("Images: as they are, since the model has its preprocessing baked in.")
        as_they_are = options.model_copy(update={"layout": "nhwc"})
        return Recipe(options=as_they_are, channels=3, steps=Steps())
    recipe = recipe_for(model, spec, options)
    if recipe.processor:
        steps = "" if recipe.doubt else f" ({recipe.steps})"
        shown = f"by the model's own {recipe.processor.name}{steps}"
    else:
        shown = str(recipe.steps)
    override = "Override: --resize, --crop, --scale, --mean, --std, --layout"
    ctx.note(f"Images: {shown}, layout {recipe.options.layout}. {override}")
    if recipe.doubt and not recipe.processor:
        ctx.warn(
            f"The image settings are unproven, and so is each figure from them: {recipe.doubt}. "
            f"They are a guess from its config, which is wrong for some models: {recipe.steps}."
        )
    return recipe


def recipe_for(model: Model, spec: TensorSpec, options: Options) -> Recipe:
    layout = options.layout or _layout(spec)
    channels, height, width = sizes_of(spec, layout)
    if (channels := channels or 3) not in MODES:
        raise InputError(f"An image cannot be {spec} in the layout {layout}. Check --layout.")
    options = options.model_copy(update={"layout": layout})
    own, processor, doubt = _own_steps(model, channels)
    if processor and doubt and not options.has_image_steps:
        return Recipe(
            options=options, channels=channels, steps=Steps(), processor=processor, doubt=doubt
        )
    if doubt:
        saved = written_steps.processor_settings(model)
        if options.resize or options.crop:
            saved = {**saved, "do_resize": False, "do_center_crop": False}
        own = written_steps.guessed(saved, doubt)
        if (options.resize or options.crop) and options.mean and options.std:
            doubt = None  # The user has said it all.
    steps = _overridden(own, options)
    if steps.scale is None and is_float(spec.dtype):
        steps = replace(steps, scale=1 / 255)
    if height and width and not steps.crop:
        steps = replace(steps, resize=steps.resize or (height, width), crop=(height, width))
    if processor and steps == own and is_float(spec.dtype) and not options.has_image_steps:
        return Recipe(options=options, channels=channels, steps=steps, processor=processor)
    arithmetic = {"scale": steps.scale, "mean": steps.mean, "std": steps.std}
    options = options.model_copy(update=arithmetic)
    return Recipe(options=options, channels=channels, steps=steps, doubt=doubt)


def pixels(image: Image.Image, recipe: Recipe, name: str) -> Array:
    """A batch of one, in the model's layout."""
    if recipe.processor:
        values = recipe.processor.pixels(image, name)
    elif recipe.steps.takes(image.height, image.width):
        values = recipe.steps.levels(image)
    else:
        crop = "x".join(map(str, recipe.steps.crop or ()))
        raise InputError(f"{name} is smaller than the crop of {crop}. Pass --resize.")
    return (values.transpose(2, 0, 1) if recipe.options.layout == "nchw" else values)[None]


def sizes_of(spec: TensorSpec, layout: Layout | None) -> tuple[int | None, ...]:
    """The channels, the height and the width."""
    shape = spec.shape or (None,) * 4
    return shape[1:] if layout == "nchw" else (shape[3], *shape[1:3])


def _own_steps(model: Model, channels: int) -> tuple[Steps, Processor | None, str | None]:
    """The model's steps and its processor, and why the steps are unknown, if they are."""
    if not written_steps.processor_settings(model):
        return written_steps.of_timm(model) or Steps(), None, None
    processor = None
    try:
        processor = Processor.load(model.path)
        return processor.steps(channels), processor, None
    except UnsupportedError as error:
        return Steps(), processor, str(error)


def _overridden(steps: Steps, options: Options) -> Steps:
    if options.resize or options.crop:
        crop = (options.crop[0], options.crop[-1]) if options.crop else None
        resize = tuple(options.resize) if options.resize else None
        steps = replace(steps, resize=resize, crop=crop, pads=False)
    return replace(
        steps,
        bgr=steps.bgr or options.bgr,
        scale=steps.scale if options.scale is None else options.scale,
        mean=tuple(options.mean) if options.mean else steps.mean,
        std=tuple(options.std) if options.std else steps.std,
    )


def _layout(spec: TensorSpec) -> Layout:
    shape = spec.shape or (None,) * 4
    first, last = (2 * (size in (1, 3)) or size == 4 for size in (shape[1], shape[3]))
    if first == last:
        raise InputError(f"Where are the channels of {spec}? Pass --layout nchw or --layout nhwc.")
    return "nchw" if first > last else "nhwc"
