"""Scattering with a reduction. Converters get a mean wrong, and ignore `include_self`."""

from typing import Any

import torch


def scatter_reduce(
    input: Any, dim: int, index: Any, src: Any, reduce: str, *, include_self: bool = True
) -> Any:
    if include_self and reduce != "mean":
        return NotImplemented
    return _reduced(input, dim, index, src, reduce, include_self)


def index_reduce(
    input: Any, dim: int, index: Any, source: Any, reduce: str, *, include_self: bool = True
) -> Any:
    along = [-1 if axis == dim % input.dim() else 1 for axis in range(input.dim())]
    spread = index.long().reshape(along).expand_as(source)
    return _reduced(input, dim, spread, source, reduce, include_self)


def _reduced(input: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool) -> Any:
    """Without `include_self`, start from a value that changes nothing."""
    start = input if include_self else torch.full_like(input, _neutral(reduce, input.dtype))
    if reduce in ("sum", "mean"):
        result = start.scatter_add(dim, index, source)
    else:
        result = start.scatter_reduce(dim, index, source, reduce)
    hits = torch.zeros_like(input).scatter_add(dim, index, torch.ones_like(source))
    if reduce == "mean":
        count = hits + 1 if include_self else hits.clamp(min=1)
        result = result / count if input.is_floating_point() else result // count
    return result if include_self else torch.where(hits > 0, result, input)


def _neutral(reduce: str, dtype: Any) -> float:
    if reduce not in ("amax", "amin"):
        return 1 if reduce == "prod" else 0
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    extreme: float = limits.min if reduce == "amax" else limits.max
    return extreme
