"""The settings that an IR is checked with, unless it has its own."""

import re
from dataclasses import replace
from typing import Any

from convpipe import Model

PRECISION = "INFERENCE_PRECISION_HINT"
PINNED = {PRECISION: "f32"}
"""Left alone, some processors compute in bf16 or f16."""


def for_device(settings: dict[str, Any], device: str) -> dict[str, Any]:
    """An NPU refuses f32, so it gets the widest that it takes. So does AUTO:NPU,CPU."""
    has_npu = re.search(r"(^|[:,])NPU", device.upper())
    if has_npu and settings.get(PRECISION, "f32") == "f32":
        return {**settings, PRECISION: "f16"}
    return settings


def on_device(model: Model, device: str) -> Model:
    if (settings := for_device(model.settings, device)) == model.settings:
        return model
    return replace(
        model,
        device=device.upper(),
        settings=settings,
        precision="f16" if model.precision == "f32" else model.precision,
        arithmetic="f16" if model.arithmetic == "f32" else model.arithmetic,
    )
