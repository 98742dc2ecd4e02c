"""Packed sequences, kept padded. Converters lose their lengths, or mishandle them.

The `data` of such a sequence has a row for every step of every sequence, padding included. Its
`batch_sizes` is an empty tensor that carries the lengths.
"""

from collections.abc import Sequence
from typing import Any

import torch

_LENGTHS = "convpipe_lengths"
_SATURATING = 1e4
"""A gate with this much added is fully open, and with this much taken away fully shut."""


class Lengths(Sequence[Any]):
    """Stands for `lengths.tolist()`. Its values reach Python only if the model's code reads one."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, index: Any) -> Any:
        part = self.tensor[index]
        return Lengths(part) if part.dim() else part.item()


def prepare(model: Any) -> None:
    """A layer's check of its arguments makes a plain number of the batch size."""
    for layer in _recurrent_layers(model):
        layer.check_forward_args = lambda *arguments: None


def may_pack(model: Any) -> bool:
    return bool(_recurrent_layers(model))


def lengths_as_list(tensor: Any) -> Any:
    """Older code gives the lengths as a list or an array, as torch once required."""
    is_lengths = tensor.dim() == 1 and tensor.dtype in (torch.int32, torch.int64)
    return Lengths(tensor) if is_lengths else NotImplemented


def lengths_as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    return data.tensor.to(dtype or torch.int64) if isinstance(data, Lengths) else NotImplemented


def pack(input: Any, lengths: Any, batch_first: bool) -> tuple[Any, Any]:
    batch_sizes = torch.zeros(0, dtype=torch.int64)
    setattr(batch_sizes, _LENGTHS, lengths)
    return (input.transpose(0, 1) if batch_first else input).flatten(0, 1), batch_sizes


def batch_size(batch_sizes: Any, step: Any) -> Any:
    """`batch_sizes[0]`, from which a layer takes the size of its initial state."""
    if not hasattr(batch_sizes, _LENGTHS) or step != 0:
        return NotImplemented
    return getattr(batch_sizes, _LENGTHS).size(0)


def pad(
    data: Any, batch_sizes: Any, batch_first: bool, padding_value: float, total_length: Any
) -> Any:
    """Without a `total_length` from the model, this is given the size of `batch_sizes`: 0."""
    if (lengths := getattr(batch_sizes, _LENGTHS, None)) is None:
        return NotImplemented
    steps = torch.arange(lengths.max() if total_length == 0 else total_length)
    padded = _by_step(data, lengths)
    padded = padded.index_select(0, steps * (steps < padded.size(0)).long())
    is_padding = (steps.unsqueeze(1) >= lengths).reshape(
        -1, lengths.size(0), *[1] * (data.dim() - 1)
    )
    padded = padded.masked_fill(is_padding, padding_value)
    return padded.transpose(0, 1) if batch_first else padded, lengths


def recur(
    data: Any,
    batch_sizes: Any,
    initial: Any,
    weights: Sequence[Any],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    *,
    kind: str,
) -> Any:
    """Each direction of each layer runs forwards, so that the padding always comes last."""
    if (lengths := getattr(batch_sizes, _LENGTHS, None)) is None:
        return NotImplemented
    x = _by_step(data, lengths)
    steps = torch.arange(x.size(0)).unsqueeze(1)
    is_padding = (steps >= lengths).unsqueeze(2)
    backwards = torch.where(steps < lengths, lengths - 1 - steps, steps)
    x = x.masked_fill(is_padding, 0)
    directions = 2 if bidirectional else 1
    each = len(weights) // (layers * directions)
    finals = []
    for layer in range(layers):
        outputs = []
        for direction in range(directions):
            run = layer * directions + direction
            own, given = weights[run * each : (run + 1) * each], x
            if direction:
                given = _at_steps(x, backwards)
            options = (has_biases, 1, 0.0, False, False, False)
            if kind == "lstm":
                state = [part[run : run + 1] for part in initial]
                given, own = _with_cell_held(given, own, is_padding)
                y, _, *cell = torch.lstm(given, state, own, *options)
            else:
                y, _, *cell = getattr(torch, kind)(given, initial[run : run + 1], own, *options)
            finals.append([_at_steps(y, lengths.unsqueeze(0) - 1), *cell])
            outputs.append(_at_steps(y, backwards) if direction else y)
        x = torch.cat(outputs, 2)
    return x.flatten(0, 1), *(torch.cat(parts) for parts in zip(*finals, strict=True))


def _with_cell_held(x: Any, weights: Sequence[Any], is_padding: Any) -> tuple[Any, list[Any]]:
    """One more feature, which shuts the input gate and opens the forget gate on the padding."""
    by_gate = weights[0].new_tensor([-_SATURATING, _SATURATING, 0, 0]).unsqueeze(1)
    column = by_gate.repeat(1, int(weights[0].size(0)) // 4).reshape(-1, 1)
    marked = torch.cat([x, is_padding.to(x.dtype)], 2)
    return marked, [torch.cat([weights[0], column], 1), *weights[1:]]


def _recurrent_layers(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, torch.nn.RNNBase)]


def _by_step(data: Any, lengths: Any) -> Any:
    return data.reshape(-1, lengths.size(0), *data.shape[1:])


def _at_steps(x: Any, steps: Any) -> Any:
    return x.gather(0, steps.unsqueeze(2).expand(-1, -1, x.size(2)))
