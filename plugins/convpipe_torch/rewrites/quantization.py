"""The fake quantisation of a model from quantisation-aware training, as plain arithmetic."""

from functools import partial
from typing import Any

import torch
from torch.ao.quantization import FakeQuantizeBase


def prepare(model: Any) -> None:
    """These modules decide by their buffers whether to observe and to round, which no graph can."""
    for module in model.modules():
        if isinstance(module, FakeQuantizeBase) and not module.observer_enabled.any():
            module.forward = partial(_round_only, module, bool(module.fake_quant_enabled.any()))


def per_tensor(input: Any, scale: Any, zero_point: Any, quant_min: int, quant_max: int) -> Any:
    if torch.is_tensor(scale):
        scale, zero_point = scale.reshape(()), zero_point.reshape(())
    return _rounded(input, scale, zero_point, quant_min, quant_max)


def per_channel(
    input: Any, scale: Any, zero_point: Any, axis: int, quant_min: int, quant_max: int
) -> Any:
    along = [-1, *[1] * (input.dim() - 1 - axis % input.dim())]
    return _rounded(input, scale.reshape(along), zero_point.reshape(along), quant_min, quant_max)


def _rounded(input: Any, scale: Any, zero_point: Any, low: int, high: int) -> Any:
    """Like torch, this multiplies by the inverse. A quotient may round to another step."""
    zero = zero_point.to(input.dtype) if torch.is_tensor(zero_point) else zero_point
    return (((input * (1 / scale)).round() + zero).clamp(low, high) - zero) * scale


def _round_only(module: Any, is_on: bool, x: Any) -> Any:
    if not is_on:
        return x
    limits = (module.activation_post_process.quant_min, module.activation_post_process.quant_max)
    if getattr(module, "is_per_channel", False):
        return torch.fake_quantize_per_channel_affine(
            x, module.scale, module.zero_point, module.ch_axis, *limits
        )
    return torch.fake_quantize_per_tensor_affine(x, module.scale, module.zero_point, *limits)
