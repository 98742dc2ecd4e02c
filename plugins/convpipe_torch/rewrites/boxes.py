"""torchvision's operators on boxes, where the runtimes' own differ from them."""

from typing import Any

import torch


def suppress(dets: Any, scores: Any, iou_threshold: float) -> Any:
    return torch.ops.torchvision.nms(without_inverted(dets), scores, iou_threshold)


def without_inverted(boxes: Any) -> Any:
    """A box with swapped corners overlaps nothing in torchvision. Runtimes would swap them back."""
    return torch.cat([boxes[:, :2], torch.maximum(boxes[:, :2], boxes[:, 2:])], 1)
