"""Disturb a torch model by about as much as rounding does."""

from typing import Any

import torch

from convpipe import Nudge
from convpipe_torch import flat, operations

_RANKED_INPUT = {"argmax": 0, "argmin": 0, "topk": 0, "sort": 0, "argsort": 0, "nms": 1}
_WITH_INDICES = ("max.dim", "min.dim")
_LOGARITHMS = ("log.default", "log2.default", "log10.default")
_OFF_ZERO = 1e-20
_AT_ONCE = 1 << 22


def move_weights(module: Any, nudge: Nudge) -> None:
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point():
            # Assigned, since the old values may be mapped from a file.
            moved = torch.empty_like(stored := tensor.detach())
            for part, into in zip(_parts(stored), _parts(moved), strict=True):
                into.copy_(flat.to_tensor(nudge.weight(flat.to_numpy(part)), flat.dtype_of(part)))
            tensor.data = moved


def _parts(tensor: Any) -> list[Any]:
    """A nudge holds several copies of what it is given, and one table may be half of a model."""
    count = tensor.numel() // _AT_ONCE
    return list(tensor.chunk(count)) if count > 1 else [tensor]


class TieBreaker(operations.OperationWatcher):
    """Moves the floats that an operation is about to rank, and the results of logarithms."""

    def __init__(self, nudge: Nudge) -> None:
        super().__init__(lambda name, given, made: None)
        self.share, self.generator = nudge.ties, torch.Generator().manual_seed(nudge.seed)
        self.logarithms = nudge.logarithms

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__name__
        position = 0 if name in _WITH_INDICES else _RANKED_INPUT.get(name.partition(".")[0])
        if position is not None and (x := args[position]).is_floating_point():
            args = (*args[:position], self._shaken(x, self.share), *args[position + 1 :])
        result = func(*args, **(kwargs or {}))
        if self.logarithms and name in _LOGARITHMS:
            return self._shaken(result, self.logarithms)
        return result

    def _shaken(self, x: Any, share: float) -> Any:
        random = (2 * torch.rand(x.shape, generator=self.generator) - 1).to(x)
        return x * (1 + share * random) + _OFF_ZERO * random
