"""Find a call that a Transformers model takes, and which of its axes are dynamic."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import torch

from convpipe import Context, Shape, TensorSpec, read_arrays
from convpipe_torch import flat
from convpipe_torch.load import examples, processors
from convpipe_torch.load.interface import Hints
from convpipe_torch.load.processors import InputMaker, Inputs

AxisNames: TypeAlias = Mapping[str, tuple[str | None, ...]]
"""For each input."""

_MODALITIES = {
    "text": (processors.for_texts, {"input_ids"}),
    "image": (processors.for_images, {"pixel_values", "flattened_patches"}),
    "audio": (processors.for_sounds, {"input_values", "input_features"}),
}
_SIDES = frozenset({"height", "width"})
_LARGE_SIDE = 512


@dataclass(frozen=True)
class ExampleCall:
    tensors: Inputs
    axes: AxisNames
    origin: str
    fixed: frozenset[str] = frozenset()
    """The named axes that keep their size."""
    end_token: int | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return sizes_by_axis(self.tensors, self.axes)

    def shape_of(self, name: str) -> Shape:
        pairs = zip(self.axes[name], self.tensors[name].shape, strict=True)
        return tuple(None if axis and axis not in self.fixed else n for axis, n in pairs)

    def at(self, sizes: Mapping[str, int]) -> "ExampleCall":
        return replace(self, tensors=resized(self.tensors, self.axes, sizes))

    def for_interface(self, hints: Hints) -> examples.Example:
        shapes = {name: self.shape_of(name) for name in self.tensors}
        if hints.example and (arrays := read_arrays(hints.example)):  # Its sizes come first.
            first = next(iter(arrays.values()))
            specs = (TensorSpec(name=name, dtype="", shape=s) for name, s in shapes.items())
            shapes = {
                s.name: shapes[s.name] for s in specs if s.takes(arrays.get(s.name, first).shape)
            }
        return examples.Example(self.tensors, self.origin, shapes)

    def spread(self, hints: Hints) -> Hints:
        """What `--input` says of one input holds for the others that share its axes."""
        asked: dict[str | None, int | None] = {}
        for name, axes in self.axes.items():
            asked = {**dict(zip(axes, hints.inputs.get(name) or (), strict=False)), **asked}
        asked.pop(None, None)
        following = {
            name: tuple(asked.get(*pair) for pair in zip(axes, self.shape_of(name), strict=True))
            for name, axes in self.axes.items()
            if asked.keys() & axes
        }
        return replace(hints, inputs={**following, **hints.inputs})


def sizes_by_axis(tensors: Inputs, axes: AxisNames) -> dict[str, int]:
    pairs = (zip(axes[name], x.shape, strict=True) for name, x in tensors.items())
    return {axis: size for own in pairs for axis, size in own if axis}


def resized(tensors: Inputs, axes: AxisNames, sizes: Mapping[str, int]) -> Inputs:
    return {
        name: flat.resized(x, {i: sizes[a] for i, a in enumerate(axes[name]) if a and a in sizes})
        for name, x in tensors.items()
    }


def find(ctx: Context, model: Any, folder: Path, hints: Hints) -> ExampleCall | None:
    """An encoder or a decoder takes its main input alone, if it can. Others take all they read.

    A call that the model refuses is still given, so that the error can show it.
    """
    search = _Search(model, folder, hints)
    if model.config.is_encoder_decoder:
        return search.whole() or next(search.of_main_input(), None)
    candidates = list(search.of_main_input())
    if alone := next((call for call in candidates if search.answers(call.tensors)), None):
        if not hints.inputs and not hints.example:
            _warn_of_one_size(ctx, search, alone)
        return alone
    whole = None if hints.example else search.whole()
    shaped = {n: x for n, x in whole.tensors.items() if hints.inputs.get(n)} if whole else {}
    if whole and not (shaped and search.answers(shaped)):
        return whole
    return candidates[0] if candidates else None


def _warn_of_one_size(ctx: Context, search: "_Search", call: ExampleCall) -> None:
    own = search.calls.get("image", []) if "pixel_values" in call.tensors else []
    if any(one.origin == processors.PROCESSOR and len(one.sizes) > 1 for one in own):
        _, channels, height, width = call.tensors["pixel_values"].shape
        ctx.warn(
            f"It takes only images of {height} by {width}, and its processor makes other sizes "
            f"too. For any size, pass --input 'pixel_values[?,{channels},?,?]'."
        )


class _Search:
    """The calls for each modality that a model reads, and the trials on the model."""

    def __init__(self, model: Any, folder: Path, hints: Hints) -> None:
        self.model, self.constants = model, hints.constants
        self.taken = examples.parameters_of(model).names
        self.calls = {
            modality: list(_calls(makers(model.config, folder), self.taken, leading))
            for modality, (makers, leading) in _MODALITIES.items()
            if leading.intersection(self.taken)
        }

    def answers(self, tensors: Inputs) -> bool:
        with contextlib.suppress(Exception), torch.no_grad():
            self.model(**{**{name: x.clone() for name, x in tensors.items()}, **self.constants})
            return True
        return False

    def of_main_input(self) -> Iterator[ExampleCall]:
        """Texts of any length, or images of one size and with no mask."""
        if self.model.main_input_name == "input_ids":
            yield from self.calls.get("text", [])
        for call in self.calls.get("image", []):
            pixels = call.tensors.get("pixel_values")
            has_one_size = call.origin == processors.CONFIG or call.sizes.keys() == {"batch"}
            is_main = self.model.main_input_name == "pixel_values"
            if is_main and has_one_size and pixels is not None and pixels.ndim == 4:
                axes = {"pixel_values": ("batch", None, "height", "width")}
                yield ExampleCall({"pixel_values": pixels}, axes, call.origin, _SIDES)

    def whole(self) -> ExampleCall | None:
        for call in self._combinations():
            if self.answers(call.tensors):
                call = _with_early_end(call)
                others = [axis for axis in call.sizes if not axis.endswith("batch")]
                return replace(
                    call, fixed=frozenset(a for a in others if not self._varies(call, a))
                )
        return None

    def _combinations(self) -> Iterator[ExampleCall]:
        for parts in product(*self.calls.values()):
            named = dict(zip(self.calls, parts, strict=True))
            for call in [_apart(named), _joined(parts)] if len(parts) > 1 else parts:
                # Every later step runs the example, many times over.
                large = {a: n for a, n in call.sizes.items() if a in _SIDES and n > _LARGE_SIDE}
                if large:
                    yield call.at({axis: size // 128 * 32 for axis, size in large.items()})
                yield call
                if "decoder_input_ids" in self.taken:
                    yield _with_decoder_ids(call)

    def _varies(self, call: ExampleCall, axis: str) -> bool:
        # A table of positions takes a shorter text rightly, and a smaller image by accident.
        size = call.sizes[axis]
        others = [2 * size] if axis in _SIDES else [size // 2, 2 * size]
        return any(self.answers(call.at({axis: other}).tensors) for other in others)


def _calls(
    makers: Iterator[InputMaker], taken: list[str], leading: set[str]
) -> Iterator[ExampleCall]:
    for maker in makers:
        try:
            made = [
                maker.usual(2),
                *(maker.make(1, *size) for size in maker.sizes[1:] or maker.sizes),
            ]
        except Exception:  # It may want more than plain samples, as boxes for a page's words.
            continue
        tensors = {n: _ordinary(n, made[0][n]) for n in taken if torch.is_tensor(made[0].get(n))}
        if leading & tensors.keys():
            shapes = {name: [one[name].shape for one in made] for name in tensors}
            yield ExampleCall(tensors, _axis_names(shapes, maker.axes), maker.origin)


def _ordinary(name: str, tensor: Any) -> Any:
    if name.endswith("mask") and tensor.ndim > 1:  # A model may skip a mask that hides nothing.
        tensor = tensor.clone()
        tensor[-1, ..., tensor.shape[-1] * 3 // 4 + 1 :] = 0
    return tensor.float() if tensor.is_floating_point() else tensor


def _axis_names(shapes: Mapping[str, list[Shape]], names: tuple[str, ...]) -> AxisNames:
    """Axes have one name if they have one size in every call. The first call has two samples."""
    seen = {name: list(zip(*own, strict=False)) for name, own in shapes.items()}
    titles: dict[Shape, str] = {}
    moving: dict[Shape, str] = {}
    for name, axes in seen.items():
        for index, sizes in enumerate(axes):
            if sizes[0] == 2 and set(sizes[1:]) == {1}:
                titles[sizes] = "batch"
            elif len(set(sizes)) > 1:
                moving.setdefault(sizes, f"{name}_{index}")
    titles |= dict(zip(moving, names, strict=True)) if len(moving) == len(names) else moving
    return {name: tuple(map(titles.get, axes)) for name, axes in seen.items()}


def _joined(parts: tuple[ExampleCall, ...]) -> ExampleCall:
    """Where two modalities have an input of one name, the first one's counts."""
    tensors = {name: x for part in reversed(parts) for name, x in part.tensors.items()}
    axes = {name: own for part in reversed(parts) for name, own in part.axes.items()}
    return ExampleCall(tensors, axes, " and ".join(dict.fromkeys(p.origin for p in parts)))


def _apart(parts: Mapping[str, ExampleCall]) -> ExampleCall:
    """Each modality has a batch of its own, of another size."""
    renamed = []
    for count, (modality, part) in enumerate(parts.items(), 2):
        batch = f"{modality}_batch"
        axes = {n: tuple(batch if a == "batch" else a for a in own) for n, own in part.axes.items()}
        renamed.append(replace(part, axes=axes).at({batch: count}))
    return _joined(tuple(renamed))


def _with_early_end(call: ExampleCall) -> ExampleCall:
    """A model may look for the token that ends a text. In second place, no cut removes it."""
    if (ids := call.tensors.get("input_ids")) is None:
        return call
    moved = torch.cat([ids[:, :1], ids[:, -1:], ids[:, 1:-1]], 1)
    return replace(call, tensors={**call.tensors, "input_ids": moved}, end_token=int(ids[0, -1]))


def _with_decoder_ids(call: ExampleCall) -> ExampleCall:
    batch, count = next(iter(call.sizes.items()))
    tensors = {**call.tensors, "decoder_input_ids": examples.made_up([count, 5], torch.int64)}
    axes = {**call.axes, "decoder_input_ids": (batch, "decoder_sequence")}
    return replace(call, tensors=tensors, axes=axes)
