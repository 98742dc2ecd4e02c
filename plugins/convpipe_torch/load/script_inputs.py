"""Guess the inputs of a TorchScript `forward` that takes several tensors, or tuples of them.

Its schema gives their structure, and its weights the shapes that are worth trying.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple, TypeAlias

import torch

from convpipe_torch.load import examples
from convpipe_torch.load.examples import Example

_MOST_TRIES, _WIDTHS_TRIED = 400, 6
_STEPS, _SIDES = 5, (32, 64, 84, 224)

Takes: TypeAlias = Callable[[dict[str, Any]], bool]
"""Whether the model runs on these arguments."""


class _Guess(NamedTuple):
    """For one tensor. An axis is a size, or else "batch" or "length"."""

    axes: tuple[int | str, ...]
    dtype: Any
    width_axis: int | None = -1
    """The axis whose size a weight gave."""


def guessed(model: Any, names: Sequence[str], takes: Takes) -> Iterator[Example]:
    """The first guess for the arguments `names` that the model takes, if there is one."""
    types = {argument.name: argument.type for argument in model.forward.schema.arguments}
    leaves = [leaf for name in names for leaf in _leaves(name, types.get(name))]
    if None in leaves or (len(leaves) == 1 and leaves == list(names)):
        return
    weights = {n: w for n, w in model.state_dict().items() if torch.is_tensor(w) and w.ndim > 1}
    states, data = list(_states(weights)), list(_data(weights))
    scaled = {buffer.numel() for buffer in model.buffers()}
    # The data mostly comes first, and the state last.
    pools = [dict.fromkeys([*states, *data] if i else [*data, *states]) for i in range(len(leaves))]

    def arguments(guesses: Sequence[_Guess], sizes: Mapping[str, int]) -> dict[str, Any]:
        tensors = {
            str(leaf): examples.made_up([sizes.get(n, n) for n in one.axes], one.dtype)  # type: ignore[arg-type]
            for leaf, one in zip(leaves, guesses, strict=True)
        }
        return {name: _built(name, types[name], tensors) for name in names}

    for sizes in (
        {"batch": 2, "length": _STEPS},
        {"batch": 2, "length": 1},
        {"batch": 1, "length": 1},
    ):
        for guesses in islice(_likeliest_first(pools), _MOST_TRIES):
            if not takes(arguments(guesses, sizes)):
                continue
            if any(takes(arguments(other, sizes)) for other in _narrower(guesses, scaled)):
                continue
            free = [n for n in sizes if takes(arguments(guesses, {**sizes, n: 3 * sizes[n]}))]
            if sizes["batch"] > 1 and "batch" not in free:  # It matched the number of layers.
                continue
            fixed: dict[int | str, int | None] = {n: None if n in free else sizes[n] for n in sizes}
            shapes = {
                str(leaf): tuple(n if isinstance(n, int) else fixed[n] for n in one.axes)
                for leaf, one in zip(leaves, guesses, strict=True)
            }
            yield Example(arguments(guesses, sizes), "the weights", shapes)
            return


def _likeliest_first(pools: Sequence[Mapping[_Guess, None]]) -> Iterator[Sequence[_Guess]]:
    """Every combination of the first guess of each pool, then of the first two, and so on."""
    listed = [list(pool) for pool in pools]
    for depth in range(max(map(len, listed))):
        for places in product(*(range(min(depth + 1, len(pool))) for pool in listed)):
            if depth in places:
                yield [pool[place] for pool, place in zip(listed, places, strict=True)]


def _narrower(guesses: Sequence[_Guess], scaled: Collection[int]) -> Iterator[list[_Guess]]:
    """With one tensor a single column wide. If that runs too, no weight has fixed its shape.

    One column also spreads over a stored mean or scale, so the widths of those are taken on trust.
    """
    for place, one in enumerate(guesses):
        axes = list(one.axes)
        if one.width_axis is not None and axes[one.width_axis] not in (1, *scaled):
            axes[one.width_axis] = 1
            yield [*guesses[:place], one._replace(axes=tuple(axes)), *guesses[place + 1 :]]


def _states(weights: Mapping[str, Any]) -> Iterator[_Guess]:
    """Those of recurrent layers and cells. An LSTM with a projection has two widths."""
    for name, weight in weights.items():
        layer, found, suffix = name.partition("weight_hh")
        if found and suffix == "_l0":
            count = sum(other.startswith(f"{layer}weight_hh_l") for other in weights)
            projection = weights.get(f"{layer}weight_hr_l0", weight)
            for width in (weight.shape[1], projection.shape[1]):
                yield _Guess((count, "batch", width), weight.dtype)
        if found and suffix in ("", "_l0"):
            yield _Guess(("batch", weight.shape[1]), weight.dtype)


def _data(weights: Mapping[str, Any]) -> Iterator[_Guess]:
    by_kind = {(w.shape[1], w.ndim): w for w in weights.values() if w.is_floating_point()}
    for (width, rank), weight in islice(by_kind.items(), _WIDTHS_TRIED):
        if rank == 2:
            for axes in (("batch",), ("batch", "length"), ("length", "batch")):
                yield _Guess((*axes, width), weight.dtype)
        elif rank < 5:
            for side in _SIDES:
                yield _Guess(("batch", width, *[side] * (rank - 2)), weight.dtype, width_axis=1)


def _leaves(name: str, kind: Any) -> Iterator[str | None]:
    """The name of each tensor in an argument, and None for anything else."""
    if isinstance(kind, torch.OptionalType):
        yield from _leaves(name, kind.getElementType())
    elif isinstance(kind, torch.TupleType):
        for index, part in enumerate(kind.elements()):
            yield from _leaves(f"{name}.{index}", part)
    else:
        yield name if isinstance(kind, torch.TensorType) else None


def _built(name: str, kind: Any, tensors: Mapping[str, Any]) -> Any:
    if isinstance(kind, torch.OptionalType):
        return _built(name, kind.getElementType(), tensors)
    if isinstance(kind, torch.TupleType):
        return tuple(_built(f"{name}.{i}", part, tensors) for i, part in enumerate(kind.elements()))
    return tensors[name]
