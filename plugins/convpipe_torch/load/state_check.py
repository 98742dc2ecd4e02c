"""Refuse a model whose state moves on from call to call, too slowly for a comparison to show."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from convpipe import InputError
from convpipe_torch import flat
from convpipe_torch.state import attributes

_CALLS_AHEAD = 1_000_003
_LARGEST = 1 << 16


def check(model: flat.Flat, example: Sequence[Any]) -> None:
    """This may leave the model changed."""
    before = _state(model.model)
    answer = model.run(example)
    after = _state(model.model)
    moved = [name for name in after if name in before and _moved(before[name], after[name])]
    for name in (n for n in moved if n.endswith(("running_mean", "num_batches_tracked"))):
        raise InputError(
            f"The batch norm '{name.rpartition('.')[0]}' is fixed in training mode, so an answer "
            "depends on the rest of its batch. Call eval() before tracing or exporting the model."
        )
    if not moved or not flat.agree(answer, model.run(example)):
        return  # `validate` reports a model that differs from one call to the next.
    for name in moved:
        path, _, attribute = name.rpartition(".")
        ahead = after[name] + (after[name] - before[name]) * _CALLS_AHEAD
        same = True
        for value in (*attributes.round_counts(after[name]), ahead):
            setattr(dict(model.model.named_modules())[path], attribute, value)
            try:
                same &= flat.agree(answer, model.run(example))
            except Exception:
                same = False
        if not same:
            raise InputError(
                f"The model changes '{name}' with each call, and its later answers depend on it. "
                "Only tensors can become state. Keep it in a buffer, or change it only if "
                "self.training."
            )


def _state(model: Any) -> dict[str, Any]:
    """Copies of the buffers, and of the attributes that are numbers, arrays or tensors."""
    values = dict(model.named_buffers())
    for path, module in model.named_modules():
        values |= {f"{path}.{name}".lstrip("."): value for name, value in vars(module).items()}
    return {
        name: value.clone() if torch.is_tensor(value) else copy.copy(value)
        for name, value in values.items()
        if type(value) in (int, float)
        or (_is_numpy(value) and value.dtype.kind in "iuf" and value.size <= _LARGEST)
        or (torch.is_tensor(value) and value.dtype != torch.bool and value.numel() <= _LARGEST)
    }


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.number)


def _moved(before: Any, after: Any) -> bool:
    if _is_numpy(before) and _is_numpy(after):
        return before.shape == after.shape and not np.array_equal(before, after, equal_nan=True)
    if not (torch.is_tensor(before) and torch.is_tensor(after)):
        return type(before) is type(after) and before != after
    alike = before.shape == after.shape and before.layout == after.layout == torch.strided
    return alike and not torch.equal(before.nan_to_num(), after.nan_to_num())
