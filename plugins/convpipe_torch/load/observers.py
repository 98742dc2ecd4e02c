"""The observers that quantisation-aware training leaves in a model."""

from typing import Any

import torch
from torch.ao.quantization import FakeQuantizeBase, ObserverBase


def resizing_tensors(model: Any) -> set[str]:
    """The ranges and scales, which take their shapes from the checkpoint as they are loaded."""
    modules = model.named_modules(remove_duplicate=False)
    own = (item for item in modules if isinstance(item[1], FakeQuantizeBase | ObserverBase))
    names = ("min_val", "max_val", "scale", "zero_point")
    return {f"{path}.{name}".lstrip(".") for path, _ in own for name in names}


def switch_off(model: Any) -> int:
    """`eval()` leaves them on, so each call would move the ranges. Returns how many were on.

    One that has seen no values has no range to keep, and stays on.
    """
    modules = (m for m in model.modules() if isinstance(m, FakeQuantizeBase))
    trained = [m for m in modules if m.observer_enabled.any() and _has_a_range(m)]
    for module in trained:
        module.disable_observer()
    return len(trained)


def _has_a_range(module: Any) -> bool:
    lowest = getattr(getattr(module, "activation_post_process", None), "min_val", None)
    return lowest is None or bool(lowest.numel() and torch.isfinite(lowest).all())
