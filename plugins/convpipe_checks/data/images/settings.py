"""The steps from a decoded image to a model's input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from convpipe import Context, InputError, Model, TensorSpec
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.data.companions import settings_in
from convpipe_checks.data.options import Options

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


@dataclass(frozen=True)
class Recipe:
    options: Options
    channels: int
    resample: int

    @property
    def mode(self) -> str:
        """The PIL mode that an image is to be decoded to."""
        return _MODES[self.channels]


def settled(ctx: Context, model: Model, options: Options) -> Recipe:
    """The user's options over the model's own settings, and over what its input shows."""
    spec, own = model.signature.inputs[0], _hub_settings(model)
    if len(model.signature.inputs) != 1 or len(spec.shape or [0] * 4) != 4:
        raise InputError(f"The data holds images, but the model takes {spec}. Use an .npz file.")
    resample = own.pop("resample", Image.Resampling.BILINEAR)
    shape = spec.shape or (None,) * 4
    layout = options.layout or _layout(spec)
    channels, *sides = shape[1:] if layout == "nchw" else (shape[3], *shape[1:3])
    if (channels or 3) not in _MODES:
        raise InputError(f"An image cannot be {spec} in the layout {layout}. Check --layout.")
    if options.resize or options.crop:
        own |= {"resize": None, "crop": None}
    fallback = {"layout": layout, "scale": 1 / 255 if is_float(spec.dtype) else None}
    chosen = options.model_copy(update=fallback | own | options.model_dump(exclude_none=True))
    if None not in sides and not chosen.crop:
        chosen = chosen.model_copy(update={"resize": chosen.resize or sides, "crop": sides})
    steps = chosen.model_dump(include={"resize", "crop", "scale", "mean", "std"}, exclude_none=True)
    shown = ", ".join(f"{name} {np.round(value, 5).tolist()}" for name, value in steps.items())
    ctx.note(f"Images: {shown}, layout {layout}. The flags of those names override this.")
    return Recipe(chosen, channels or 3, resample)


def pixels(image: Image.Image, recipe: Recipe, name: str) -> Array:
    options = recipe.options
    if options.resize:
        height, width = options.resize[0], options.resize[-1]
        if len(options.resize) == 1:
            width, height = (int(side * width / min(image.size)) for side in image.size)
        image = image.resize((width, height), recipe.resample)
    if options.crop:
        height, width = options.crop[0], options.crop[-1]
        left, top = (image.width - width) // 2, (image.height - height) // 2
        if left < 0 or top < 0:
            raise InputError(f"{name} is smaller than the crop of {height}x{width}. Pass --resize.")
        image = image.crop((left, top, left + width, top + height))
    pixels = np.asarray(image).reshape(1, image.height, image.width, -1)
    pixels = pixels[..., ::-1] if options.bgr else pixels
    return pixels.transpose(0, 3, 1, 2) if options.layout == "nchw" else pixels


def _layout(spec: TensorSpec) -> str:
    shape = spec.shape or (None,) * 4
    first, last = (2 * (size in (1, 3)) or size == 4 for size in (shape[1], shape[3]))
    if first == last:
        raise InputError(f"Where are the channels of {spec}? Pass --layout nchw or --layout nhwc.")
    return "nchw" if first > last else "nhwc"


def _hub_settings(model: Model) -> dict[str, Any]:
    within = settings_in(model, "processor_config.json").get("image_processor")
    if not (saved := within or settings_in(model, "preprocessor_config.json")):
        return _timm_settings(settings_in(model, "config.json").get("pretrained_cfg") or {})

    def sides(size: Any, square: bool) -> list[int]:
        if isinstance(size, int):
            return [size] * (1 + square)
        return [size["height"], size["width"]] if "height" in size else [size["shortest_edge"]]

    found: dict[str, Any] = {"resample": saved.get("resample", Image.Resampling.BILINEAR)}
    cropped = saved.get("do_center_crop", False) and saved.get("crop_size")
    if saved.get("do_resize", True) and saved.get("size"):
        found["resize"] = size = sides(saved["size"], square=not cropped)
        if share := saved.get("crop_pct"):  # Large images are not cropped, but squeezed.
            found["resize"] = [int(size[0] / share)] if size[0] < 384 else [size[0]] * 2
            found["crop"] = size[:1]
    if cropped:
        found["crop"] = sides(cropped, square=True)
    found["scale"] = saved.get("rescale_factor", 1 / 255) if saved.get("do_rescale", True) else 1
    if saved.get("do_normalize", True):
        found |= {"mean": saved.get("image_mean"), "std": saved.get("image_std")}
    return found


def _timm_settings(saved: dict[str, Any]) -> dict[str, Any]:
    if "input_size" not in saved:
        return {}
    crop = list(saved["input_size"][1:])
    resize = [int(side / (saved.get("crop_pct") or 0.875)) for side in crop]
    keeps_ratio = crop[0] == crop[1] and saved.get("crop_mode") != "squash"
    filters = Image.Resampling.__members__
    return {
        "resample": filters.get(saved.get("interpolation", "").upper(), Image.Resampling.BILINEAR),
        "resize": resize[:1] if keeps_ratio else resize,
        "crop": crop,
        "mean": saved.get("mean"),
        "std": saved.get("std"),
    }
