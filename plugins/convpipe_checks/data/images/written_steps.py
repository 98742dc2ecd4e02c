"""The steps that a model's companions write down, read without the library that takes them."""

from typing import Any

from PIL import Image

from convpipe import InputError, Model
from convpipe_checks.data.companions import settings_in
from convpipe_checks.data.images.steps import Steps


def processor_settings(model: Model) -> dict[str, Any]:
    """Empty if the model has no image processor."""
    within = settings_in(model, "processor_config.json").get("image_processor")
    return within or settings_in(model, "preprocessor_config.json")


def guessed(saved: dict[str, Any], doubt: str) -> Steps:
    """What most processors make of these settings. Only the processor can tell if this one does."""
    try:
        return _guessed(saved)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The model's image settings are unknown: {doubt}. Give them with --resize or --crop, "
            "and with --mean and --std."
        ) from error


def _guessed(saved: dict[str, Any]) -> Steps:
    def sides(size: Any, square: bool) -> tuple[int, ...]:
        if isinstance(size, int):
            return (size,) * (1 + square)
        return (size["height"], size["width"]) if "height" in size else (size["shortest_edge"],)

    cropped = saved.get("do_center_crop", False) and saved.get("crop_size")
    resize = crop = None
    if saved.get("do_resize", True) and saved.get("size"):
        resize = size = sides(saved["size"], square=not cropped)
        if share := saved.get("crop_pct"):  # Large images are not cropped, but squeezed.
            resize = (int(size[0] / share),) if size[0] < 384 else (size[0],) * 2
            crop = size[:1]
    if cropped:
        crop = sides(cropped, square=True)
    normalises = saved.get("do_normalize", True)
    return Steps(
        resize=resize,
        resample=Image.Resampling(saved.get("resample", Image.Resampling.BILINEAR)),
        crop=(crop[0], crop[-1]) if crop else None,
        pads=True,
        bgr=bool(saved.get("do_flip_channel_order")),
        scale=saved.get("rescale_factor", 1 / 255) if saved.get("do_rescale", True) else 1,
        mean=_numbers(saved.get("image_mean")) if normalises else None,
        std=_numbers(saved.get("image_std")) if normalises else None,
    )


def of_timm(model: Model) -> Steps | None:
    """timm has one transform for all its models, so its `pretrained_cfg` says all."""
    saved = settings_in(model, "config.json").get("pretrained_cfg") or {}
    if "input_size" not in saved:
        return None
    _, height, width = saved["input_size"]
    resize = tuple(int(side / (saved.get("crop_pct") or 0.875)) for side in (height, width))
    keeps_ratio = height == width and saved.get("crop_mode") != "squash"
    filters = Image.Resampling.__members__
    return Steps(
        resize=resize[:1] if keeps_ratio else resize,
        resample=filters.get(saved.get("interpolation", "").upper(), Image.Resampling.BILINEAR),
        crop=(height, width),
        rounds_to_even=True,
        mean=_numbers(saved.get("mean")),
        std=_numbers(saved.get("std")),
    )


def _numbers(value: Any) -> tuple[float, ...] | None:
    if value is None:
        return None
    return tuple(value) if isinstance(value, list) else (value,)
