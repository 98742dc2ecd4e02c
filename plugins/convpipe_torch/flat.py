"""Any `forward` as a function from a flat row of tensors to a flat row of tensors.

Exporters fail on dataclass and None outputs, drop the keys of a dict, and name no tuple.
"""

import contextlib
import dataclasses
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from convpipe import InputError, Shape, TorchModel

EXAMPLE = "example.npz"
_SAME = 1e-4


@dataclass(frozen=True)
class CallLayout:
    """How to call a model. It fits in JSON."""

    inputs: list[str]
    args: list[Any]
    """The arguments, with `{"$tensor": name}` in the place of each input."""
    kwargs: dict[str, Any]
    outputs: dict[str, str] = field(default_factory=dict)
    """The name of each output that is wanted, by its place in the model's answer."""


class Flat(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, call: CallLayout) -> None:
        super().__init__()
        self.model, self.call, self.training = model, call, False
        self.mode: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        """What the model runs under."""

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        answer = self.answer(inputs)
        return tuple(answer[place] for place in self.call.outputs or answer)

    def answer(self, inputs: Sequence[Any]) -> dict[str, Any]:
        args, kwargs = self.arguments(inputs)
        with self.mode:
            answer = self.model(*args, **kwargs)
        return dict(leaves(answer))

    def arguments(self, inputs: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        named = dict(zip(self.call.inputs, inputs, strict=True))
        return _filled(self.call.args, named), _filled(self.call.kwargs, named)

    def around(self, model: Any) -> "Flat":
        """The same call of another form of the model."""
        return Flat(model, self.call)

    def run(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return run(self, inputs)


def run(function: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Any, ...]:
    with torch.no_grad():
        return tuple(y for _, y in leaves(function(*clones(inputs))))


@contextlib.contextmanager
def unfused() -> Iterator[None]:
    """The fast path of a transformer layer is one operation, which no converter knows."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """An export that fails prints whole graphs, though another route may well take the model."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def clones(inputs: Sequence[Any]) -> tuple[Any, ...]:
    """A model may change its input, and a tracer merges two inputs that are one object."""
    return tuple(tensor.clone() for tensor in inputs)


def leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """Each tensor in a model's answer, under a name made of its keys."""
    if torch.is_tensor(value):
        yield place or "output", value
    elif isinstance(value, bool | int | float | np.ndarray | np.generic):
        yield place or "output", torch.as_tensor(value)
    elif value is not None:
        for name, part in _parts(value, place):
            yield from leaves(part, name)


def layout(value: Any, name: str, tensors: dict[str, Any]) -> Any:
    """An argument as JSON. Its tensors go into `tensors`."""
    if torch.is_tensor(value) or isinstance(value, np.ndarray):
        tensors[name] = torch.as_tensor(value).detach().cpu()
        return {"$tensor": name}
    if isinstance(value, Mapping):
        return {key: layout(part, f"{name}.{key}", tensors) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [layout(part, f"{name}.{index}", tensors) for index, part in enumerate(value)]
        return parts if isinstance(value, list) else {"$tuple": parts}
    return value


def example_of(model: TorchModel) -> tuple[Any, ...]:
    with np.load(model.path / EXAMPLE) as file:
        specs = model.signature.inputs
        return tuple(to_tensor(file[f"arr_{i}"], spec.dtype) for i, spec in enumerate(specs))


def to_tensor(array: Any, dtype: str) -> Any:
    return torch.from_numpy(np.array(array, order="C")).to(getattr(torch, dtype))


def to_numpy(tensor: Any) -> Any:
    wide = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return wide.numpy(force=True).copy()


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def resized(tensor: Any, sizes: Mapping[int, int]) -> Any:
    """The same values, cut or repeated to these sizes of some axes."""
    for axis, size in sizes.items():
        tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    return tensor


def at_least_two(tensor: Any, shape: Shape) -> Any:
    """A dynamic axis that is exported at size one stays at size one."""
    return resized(tensor, {i: 2 for i, n in enumerate(shape) if (n, tensor.shape[i]) == (None, 1)})


def agree(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
    """Whether two runs in torch took the same path. `validate` is the judge of conversions."""

    def close(a: Any, b: Any) -> bool:
        if a.shape != b.shape or not a.is_floating_point() or not a.numel():
            return bool(a.shape == b.shape and torch.equal(a, b))
        return bool(torch.allclose(a, b.to(a.dtype), _SAME, _SAME * _scale(a), equal_nan=True))

    return len(ours) == len(theirs) and all(map(close, ours, theirs))


def _scale(tensor: Any) -> float:
    """The largest magnitude, unless that dwarfs the small ones, as a mask's -1e9 does."""
    sizes = tensor.nan_to_num(0, 0, 0).abs().double()
    if not (sizes := sizes[sizes > 0]).numel():
        return 0.0
    small = float(sizes.kthvalue(1 + sizes.numel() // 10).values)
    return min(float(sizes.max()), max(1000 * small, 10.0))


def _parts(value: Any, place: str) -> list[tuple[str, Any]]:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return [(f"{place}.{key}" if place else str(key), part) for key, part in value.items()]
    if isinstance(value, list | tuple):
        return [(f"{place or 'output'}_{index}", part) for index, part in enumerate(value)]
    raise InputError(
        f"The model's {place or 'answer'} is a {type(value).__name__}. "
        "Make `forward` return tensors, or tuples, dicts or dataclasses of them."
    )


def _filled(value: Any, tensors: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_filled(part, tensors) for part in value]
    if not isinstance(value, dict):
        return value
    if "$tensor" in value:
        return tensors[value["$tensor"]]
    if "$tuple" in value:
        return tuple(_filled(value["$tuple"], tensors))
    return {key: _filled(part, tensors) for key, part in value.items()}
