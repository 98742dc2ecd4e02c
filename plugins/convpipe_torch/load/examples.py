"""Candidates for a model's example call: from the user, from the model, or from its weights."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import Any

import torch

from convpipe import InputError, Shape, read_arrays, suggest
from convpipe_torch import flat, programs

_LENGTHS = (32, 224, 28, 64, 128, 256, 24, 48, 96, 112, 160, 299, 384, 512, 16, 8, 1024, 16000)
_LAYERS_TRIED = 8


@dataclass(frozen=True)
class Parameters:
    """What `forward` takes."""

    names: list[str]
    required: list[str]
    positional: list[str]
    """Those that may be given by position."""
    by_position_only: int = 0
    rest: str | None = None
    """The name of its `*args`."""
    takes_keywords: bool = False

    @property
    def takes_more(self) -> bool:
        return self.takes_keywords or self.rest is not None

    def check(self, name: str) -> None:
        if name.partition(".")[0] not in self.names and not self.takes_more:
            raise InputError(f"forward has no parameter '{name}'. {suggest(name, self.names)}")


@dataclass(frozen=True)
class Example:
    arguments: dict[str, Any]
    """By the name of the parameter."""
    origin: str
    shapes: dict[str, Shape] = field(default_factory=dict)
    """Where it is known which axes are dynamic."""


def parameters_of(model: Any) -> Parameters:
    if not hasattr(model, "forward"):
        raise InputError("The model has no `forward`. Save it with one that calls its method.")
    if schema := getattr(model.forward, "schema", None):
        listed = schema.arguments[1:]
        return Parameters(
            names=[a.name for a in listed],
            required=[a.name for a in listed if not a.has_default_value()],
            positional=[a.name for a in listed if not a.kwarg_only],
        )
    found = list(inspect.signature(model.forward).parameters.values())
    plain = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return Parameters(
        names=[p.name for p in plain],
        required=[p.name for p in plain if p.default is p.empty],
        positional=[p.name for p in plain if p.kind is not p.KEYWORD_ONLY],
        by_position_only=sum(p.kind is p.POSITIONAL_ONLY for p in plain),
        rest=next((p.name for p in found if p.kind is p.VAR_POSITIONAL), None),
        takes_keywords=any(p.kind is p.VAR_KEYWORD for p in found),
    )


def from_file(path: Path, parameters: Parameters, open_names: list[str]) -> Iterator[Example]:
    arrays = read_arrays(path)
    if "labels" not in parameters.required:
        arrays.pop("labels", None)
    if len(arrays) == 1 and len(open_names) == 1 and not arrays.keys() & parameters.names:
        arrays = dict(zip(open_names, arrays.values(), strict=True))
    unnamed = [f"arr_{place}" for place in range(len(open_names))]
    if list(arrays) == unnamed[: len(arrays)] and not arrays.keys() & parameters.names:
        arrays = dict(zip(open_names, arrays.values(), strict=False))  # From np.savez(file, a, b).
    for name, array in arrays.items():
        parameters.check(name)
        if array.dtype.kind not in "biufc":
            raise InputError(f"'{name}' in {path} holds {array.dtype.name}. Save numbers.")
    tensors = {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}
    # NumPy makes float64 unasked, and images are often saved as bytes.
    narrow = {n: x.float() if x.dtype == torch.float64 else x for n, x in tensors.items()}
    floats = {n: x.float() if x.dtype == torch.uint8 else x for n, x in narrow.items()}
    for choice in (narrow, tensors, floats):
        yield Example(_nested(choice), path.name)


def from_shapes(shapes: Mapping[str, Shape]) -> Iterator[Example]:
    stretchy = any(None in shape[1:] for shape in shapes.values())
    kinds = product((torch.float32, torch.int64, torch.bool, torch.float64), repeat=len(shapes))
    tried = [*islice(kinds, 64), (torch.float16,) * len(shapes)]
    for dtypes, length in product(tried, _LENGTHS if stretchy else _LENGTHS[:1]):
        tensors = {
            name: made_up([(length if i else 2) if n is None else n for i, n in enumerate(s)], kind)
            for (name, s), kind in zip(shapes.items(), dtypes, strict=True)
        }
        yield Example(_nested(tensors), "--input", dict(shapes))


def from_lightning(model: Any, parameters: Parameters) -> Iterator[Example]:
    if (value := getattr(model, "example_input_array", None)) is None:
        return
    names = parameters.names or ["input"]
    if isinstance(value, dict) and (parameters.takes_more or value.keys() <= set(names)):
        yield Example(dict(value), "example_input_array")
    if isinstance(value, tuple) and parameters.rest and len(value) > len(parameters.positional):
        named = dict(zip(parameters.positional, value, strict=False))
        yield Example({**named, parameters.rest: list(value[len(named) :])}, "example_input_array")
    if isinstance(value, tuple | list) and len(value) <= len(names):
        yield Example(dict(zip(names, value, strict=False)), "example_input_array")
    yield Example({names[0]: value}, "example_input_array")


def from_program(program: Any, parameters: Parameters) -> Example:
    """A .pt2 file records each input's dtype, and which of its axes are dynamic."""
    pytree = torch.utils._pytree
    declared = programs.declared_inputs(program)
    saved = pytree.tree_leaves(program.example_inputs) if program.example_inputs else []
    if len(saved) != len(declared):
        saved = [
            made_up([_hint(n) for n in d.shape], d.dtype) if torch.is_tensor(d) else d
            for d in declared
        ]
    args, kwargs = pytree.tree_unflatten(saved, program.call_spec.in_spec)
    arguments = {**dict(zip(parameters.names, args, strict=False)), **kwargs}
    tensors: dict[str, Any] = {}
    for name, value in arguments.items():
        flat.layout(value, name, tensors)
    sizes = (d.shape for d in declared if torch.is_tensor(d))
    shapes = (tuple(n if isinstance(n, int) else None for n in size) for size in sizes)
    return Example(arguments, "the file", dict(zip(tensors, shapes, strict=True)))


def from_weights(model: Any, name: str) -> Iterator[Example]:
    """Shapes that suit the first layer."""
    matrices = (w for w in model.state_dict().values() if torch.is_tensor(w) and w.ndim > 1)
    # Layers may be declared in any order, and buffers come first.
    by_kind = {(w.shape[1], w.ndim): w for w in matrices}
    for weight in islice(by_kind.values(), _LAYERS_TRIED):
        width, inner = weight.shape[1], weight.ndim - 2
        lengths = [n for n in _LENGTHS if n**inner <= 1 << 19] if inner else []
        real = weight.dtype if weight.is_floating_point() else torch.float32
        guesses = [([2, width, *[n] * inner], real) for n in lengths]
        if not inner:
            guesses += [([2, width], real), ([2, 16], torch.int64), ([2, 16, width], real)]
        for size, dtype in guesses:
            yield Example({name: made_up(size, dtype)}, "the first layer")


def made_up(size: list[int], dtype: Any) -> Any:
    rng = torch.Generator().manual_seed(0)
    if dtype.is_floating_point or dtype.is_complex:
        return torch.rand(size, generator=rng).to(dtype)
    value = torch.randint(0, 2, size, generator=rng)
    if value.ndim and value.numel():
        value[..., 0] = 1  # A mask must leave something.
    return value.to(dtype)


def _hint(size: Any) -> int:
    return size if isinstance(size, int) else int(size.node.hint or 2)


def _nested(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """`batch.image` is an entry of a dict, and `pair.0` one of a list."""
    groups: dict[str, dict[str, Any]] = {}
    for name, tensor in tensors.items():
        head, _, rest = name.partition(".")
        groups.setdefault(head, {})[rest] = tensor
    nested = {}
    for name, group in groups.items():
        inner = group[""] if "" in group else _nested(group)
        is_list = "" not in group and set(inner) == set(map(str, range(len(inner))))
        nested[name] = [inner[str(i)] for i in range(len(inner))] if is_list else inner
    return nested
