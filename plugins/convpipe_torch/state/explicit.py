"""Run a model with its state as arguments: an input NAME, and an output NAME_next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from convpipe import Context, TensorSpec, TorchModel
from convpipe_torch import flat
from convpipe_torch.state import attributes, scripts

_ZERO = 1e-30
"""Stands for a real zero, in a state whose zeros stand for other saved values."""


class Starts:
    """The values that a model's state was saved with, for which a caller feeds zeros."""

    def __init__(self, model: Any, paths: Sequence[str], specs: Sequence[TensorSpec]) -> None:
        self.model, self.paths = model, paths
        self.values: list[Any] = []
        for path in paths:
            saved = attributes.leaves(attributes.read(model, path))
            own = [spec for spec in specs if path in (spec.aliases or [spec.name])]
            for index, spec in enumerate(own):
                start = torch.as_tensor(saved[index]) if index < len(saved) else torch.zeros(0)
                if start.numel():
                    start = start.detach().to(getattr(torch, spec.dtype)).expand(spec.shape)
                self.values.append(start.clone() if start.any() else None)

    def decode(self, fed: Sequence[Any]) -> list[Any]:
        """Copies, which the model may change in place."""
        return list(map(_decoded, fed, self.values))

    def encode(self, held: Sequence[Any]) -> list[Any]:
        return list(map(_encoded, held, self.values))

    def current(self) -> list[Any]:
        """NAME_next, from a model that has just been called in the ordinary way."""
        held = attributes.leaves([attributes.read(self.model, path) for path in self.paths])
        return self.encode([torch.as_tensor(x) for x in held])


class _PlainData(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A capture does not see what is written through `tensor.data`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__self__", None) is torch._C.TensorBase.data:
            if func.__name__ == "__get__":
                return args[0]
            if args[0].shape == args[1].shape:
                args[0].copy_(args[1])
                return None
        return func(*args, **(kwargs or {}))


class Explicit(flat.Flat):
    """Takes the state after the inputs, and gives it after the outputs. The model keeps none."""

    def __init__(self, model: Any, call: flat.CallLayout, starts: Starts, example: Any) -> None:
        super().__init__(model, call)
        self.starts, self.example = starts, example
        # A first call makes what the model sets up lazily, its state among it.
        flat.Flat(model, call).run(example)
        if isinstance(model, torch.jit.ScriptModule):
            self.function = scripts.as_function(model, starts.paths)
            # torch.export takes that function, but no module that has TorchScript as a part.
            self.__dict__["model"] = self._modules.pop("model")

    def around(self, model: Any) -> "Explicit":
        return Explicit(model, self.call, self.starts, self.example)

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        count = len(self.call.inputs)
        kept = [attributes.read(self.model, path) for path in self.starts.paths]
        given = attributes.with_leaves(kept, self.starts.decode(inputs[count:]))
        if isinstance(self.model, torch.jit.ScriptModule):
            answer, *held = self.function(*given, *self._by_position(inputs[:count]))
            found = dict(flat.leaves(answer))
            outputs = tuple(found[place] for place in self.call.outputs or found)
        else:
            try:
                self._assign(given)
                with _PlainData():
                    outputs = super().forward(*inputs[:count])
                held = [attributes.read(self.model, path) for path in self.starts.paths]
            finally:
                self._assign(kept)
        tensors = [x if torch.is_tensor(x) else torch.tensor(x) for x in attributes.leaves(held)]
        return (*outputs, *self.starts.encode(tensors))

    def _assign(self, values: Sequence[Any]) -> None:
        for path, value in zip(self.starts.paths, values, strict=True):
            attributes.write(self.model, path, value)

    def _by_position(self, inputs: Sequence[Any]) -> list[Any]:
        args, kwargs = self.arguments(inputs)
        rest = self.model.forward.schema.arguments[1 + len(args) :]
        return [*args, *(kwargs.get(one.name, one.default_value) for one in rest)]


def starts_of(model: TorchModel, built: Any) -> Starts:
    return Starts(built, model.recipe["state"], model.state)


def declared(ctx: Context, model: TorchModel) -> TorchModel:
    """The model with its state in its signature, as it is to be captured."""
    if not model.state:
        return model
    plain = [replace(spec, aliases=()) for spec in model.state]
    ctx.warn(
        f"The model has state: {', '.join(spec.name for spec in plain)}. Feed each as zeros on "
        "the first call, and from then on as the last call's output NAME_next."
    )
    signature = replace(
        model.signature,
        inputs=(*model.signature.inputs, *plain),
        outputs=(*model.signature.outputs, *(replace(s, name=f"{s.name}_next") for s in plain)),
    )
    return replace(model, signature=signature)


def is_declared(model: TorchModel) -> bool:
    return len(model.signature.inputs) > len(model.recipe["call"]["inputs"])


def _decoded(fed: Any, start: Any) -> Any:
    if start is None:
        return fed.clone()
    if not fed.is_floating_point():
        return fed != start if fed.dtype == torch.bool else fed + start
    # Adding the start, as for integers, would lose the digits of a state that is far smaller.
    return torch.where(fed == 0, start, fed * (fed != _zero(fed)).to(fed.dtype))


def _encoded(held: Any, start: Any) -> Any:
    if start is None:
        return held.clone()  # Each output needs a tensor of its own.
    if not held.is_floating_point():
        return held != start if held.dtype == torch.bool else held - start
    return held + (held == 0).to(held.dtype) * _zero(held)


def _zero(like: Any) -> float:
    return max(_ZERO, float(torch.finfo(like.dtype).tiny))
