"""One call of a live model, and the model as a flat function for all calls like it."""

import keyword
import os
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.errors import ConvpipeError, InputError, summarise
from convpipe.files.paths import expand_home
from convpipe.files.readers import read_arrays
from convpipe.live import structures
from convpipe.live.structures import Constant, Layout, Slot
from convpipe.sdk.backends import Tensors
from convpipe.sdk.live_adapters import LiveAdapter


@dataclass(frozen=True)
class LiveCall:
    layout: Layout
    """That of `(args, kwargs)`, with every argument that is no tensor."""
    arrays: list[Any]
    like: Any

    @classmethod
    def of(cls, adapter: LiveAdapter, args: Sequence[Any], kwargs: Mapping[str, Any]) -> "LiveCall":
        tensors: list[Any] = []
        like = (tuple(args), dict(kwargs))
        layout = structures.flatten(like, adapter.is_tensor, tensors)
        return cls(layout, [_array(adapter, tensor) for tensor in tensors], like)

    def copy(self) -> "LiveCall":
        arrays = [array.copy() for array in self.arrays]
        like = structures.build(self.layout, iter(arrays), self.like)
        return replace(self, arrays=arrays, like=like)


def from_example(adapter: LiveAdapter, example: Any) -> LiveCall:
    """The call that `convert`'s `example` stands for."""
    declared, parameters = adapter.input_names, adapter.parameters
    if isinstance(example, str | os.PathLike):
        path: Path = expand_home(example)
        example = arrays = read_arrays(path)
        names: list[Any] = []
        if declared is not None:
            layout = structures.flatten(declared, lambda value: isinstance(value, str), names)
        if names and set(names) <= arrays.keys():
            example = (structures.build(layout, (arrays[name] for name in names), declared),)
        elif len(arrays) == 1 and not arrays.keys() <= set(parameters):
            example = tuple(arrays.values())
    if isinstance(example, Mapping) and example.keys() <= set(parameters):
        first = [name for name in parameters[:1] if name in example]  # Keras 2 insists on it.
        rest = {name: value for name, value in example.items() if name not in first}
        return LiveCall.of(adapter, [example[name] for name in first], rest)
    is_one = isinstance(declared, list | tuple) and isinstance(example, tuple) and len(example) > 1
    return LiveCall.of(
        adapter, example if isinstance(example, tuple) and not is_one else [example], {}
    )


class FlatModel:
    """The model as a function of named tensors. Empty inputs are constants of it, as flags are."""

    def __init__(self, adapter: LiveAdapter, call: LiveCall) -> None:
        self.adapter, self.call = adapter, call.copy()
        self.names = _input_names(adapter, call.layout)
        named = zip(self.names, self.call.arrays, strict=True)
        self.example: Tensors = {name: array for name, array in named if array.size}
        if not self.example:
            raise InputError(
                "The call has no tensor with any element in it, so there is nothing to convert or "
                "to check. Pass tensors or NumPy arrays that hold real inputs."
            )
        try:
            result = self._invoke(self._tensors(self.example))
        except ConvpipeError:
            raise
        except Exception as error:
            raise InputError(
                f"The live model does not take these inputs. {summarise(error)}"
            ) from error
        tensors: list[Any] = []
        self.layout = structures.flatten(result, adapter.is_tensor, tensors)
        self.like = result
        names = _output_names(self.layout, taken=self.names)
        self.dtypes = {n: _array(adapter, t).dtype for n, t in zip(names, tensors, strict=True)}
        """Those of the outputs, by name and in order."""
        self.is_steady = True
        """Whether the result has had the same layout on every input."""

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        tensors: list[Any] = []
        structures.flatten(self._invoke(inputs), self.adapter.is_tensor, tensors)
        return dict(zip(self.dtypes, tensors, strict=True))

    def predict(self, inputs: Tensors) -> Tensors:
        tensors: list[Any] = []
        result = self._invoke(self._tensors(inputs))
        if structures.flatten(result, self.adapter.is_tensor, tensors) != self.layout:
            self.is_steady = False
        arrays = (_array(self.adapter, tensor).copy() for tensor in tensors)
        return dict(zip(self.dtypes, arrays, strict=True))

    def _tensors(self, inputs: Tensors) -> dict[str, Any]:
        """Copies, since a model may write to its inputs."""
        return {name: self.adapter.from_numpy(np.array(x)) for name, x in inputs.items()}

    def _invoke(self, inputs: Mapping[str, Any]) -> Any:
        tensors = (
            inputs[name] if array.size else self.adapter.from_numpy(array.copy())
            for name, array in zip(self.names, self.call.arrays, strict=True)
        )
        return self.adapter.call(*structures.build(self.call.layout, tensors, self.call.like))


def _array(adapter: LiveAdapter, tensor: Any) -> Any:
    return tensor if isinstance(tensor, np.ndarray) else adapter.to_numpy(tensor)


def _input_names(adapter: LiveAdapter, layout: Layout) -> list[str]:
    declared: dict[tuple[Hashable, ...], str] = {}
    if adapter.input_names is not None:
        own = structures.leaves(structures.flatten(adapter.input_names, lambda _: False, []))
        declared = {path: leaf.value for path, leaf in own if isinstance(leaf, Constant)}
    paths = [path[1:] for path, leaf in structures.leaves(layout) if isinstance(leaf, Slot)]
    alone = len({path[0] for path in paths}) == 1
    names: list[Sequence[Hashable]] = []
    for argument, *inner in paths:
        if isinstance(argument, int):
            known = adapter.parameters[argument : argument + 1]
            argument = known[0] if known else f"input_{argument}"
        if argument in adapter.parameters[:1] and tuple(inner) in declared:
            names.append([declared[tuple(inner)]])
        elif alone and inner and isinstance(inner[0], str):
            names.append(inner)
        else:
            names.append([argument, *inner])
    return _distinct(names, ())


def _output_names(layout: Layout, taken: Sequence[str]) -> list[str]:
    paths = []
    for path, leaf in structures.leaves(layout):
        if isinstance(leaf, Slot):
            paths.append(path if path and isinstance(path[0], str) else ("output", *path))
        elif isinstance(leaf.value, int | float | complex | np.number | np.bool_):
            raise InputError(
                f"The model returns the number {leaf.value}, which an export would freeze. "
                "Return it as a tensor."
            )
    if not paths:
        raise InputError("The model returns no tensor, so there is nothing to convert.")
    return _distinct(paths, taken)


def _distinct(paths: Iterable[Iterable[Hashable]], taken: Sequence[str]) -> list[str]:
    """Names that every exporter takes."""
    names: list[str] = []
    for path in paths:
        name = re.sub(r"\W", "_", "_".join(map(str, path)), flags=re.ASCII)
        if not name[:1].isalpha() or keyword.iskeyword(name) or name == "self":
            name = f"tensor_{name}"
        while name.lower() in map(str.lower, (*names, *taken)):
            name += "_1"
        names.append(name)
    return names
