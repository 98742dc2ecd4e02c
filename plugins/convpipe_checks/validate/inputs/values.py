"""Made-up values for a model's inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from convpipe import Tensors, TensorSpec
from convpipe_checks.arrays import Array, is_float, numpy_dtype

Rng = np.random.Generator
Size = tuple[int, ...]
_WORDS = np.array([b"the", b"model", b"gives", b"same", b"good", b"bad", b"answer", b"0", b"42"])
_WIDEST_TABLE = 256
_FEW = 4
"""An input with no more elements than this is most likely a setting, such as a threshold."""


@dataclass(frozen=True)
class Style:
    """A way to draw floats. `like` is the user's own value, stretched to the size."""

    name: str
    floats: Callable[[Rng, Array], Array]
    moves_scalars: bool = False
    """Whether a scalar is drawn this way too, and not from between 0.1 and 0.9."""


def _uniform(low: float, high: float) -> Style:
    return Style(
        f"uniform {low:g} to {high:g}", lambda rng, like: rng.uniform(low, high, like.shape)
    )


def _normal(deviation: float) -> Style:
    return Style(
        f"normal, sd {deviation:g}", lambda rng, like: rng.normal(0, deviation, like.shape)
    )


def _spread(like: Array) -> float:
    finite = like[np.isfinite(like)]
    return float(finite.std() or np.abs(finite).max() or 0.5) if finite.size else 1.0


def _by_column(like: Array) -> Array | float:
    """Each feature of a table has a scale of its own."""
    if like.ndim != 2 or not like.size or like.shape[1] > _WIDEST_TABLE:
        return _spread(like)
    return np.array([_spread(column) for column in like.T])


def with_scalars(style: Style) -> Style:
    return replace(style, moves_scalars=True)


FROM_NOTHING = [_uniform(0, 1), with_scalars(_normal(1)), _uniform(0, 255), _normal(5)]
FROM_EXAMPLE = [
    Style("example with noise", lambda rng, x: x + rng.normal(0, 0.1 * _by_column(x), x.shape)),
    Style("example shuffled", lambda rng, x: rng.permutation(x.ravel()).reshape(x.shape)),
    Style("normal, as wide as the example", lambda rng, x: rng.normal(0, _spread(x), x.shape)),
    Style("normal, 30 times as wide", lambda rng, x: rng.normal(0, 30 * _spread(x), x.shape)),
]
AS_GIVEN = Style("example", lambda rng, x: x)
NEGATIVE = Style("all negative", lambda rng, x: -rng.uniform(0, 2 * _spread(x), x.shape))
"""A branch on the sign of a sum goes either way on the other styles, by chance."""
FAR_AFIELD = [_uniform(-1, 0), _normal(1e-3), _normal(100), _uniform(1, 2), _uniform(0, 1e4)]


def draw(
    rng: Rng, spec: TensorSpec, size: Size, style: Style, example: Array | None, highest: int
) -> Array:
    """One value for an input. `highest` bounds an integer about which nothing else is known."""
    like = np.zeros(size) if example is None else stretched(example, size)
    if spec.dtype == "string":
        words = rng.choice(_WORDS, (like.size, 6))
        return np.array([b" ".join(row) for row in words], np.bytes_).reshape(size)
    if is_float(spec.dtype):
        value = _floats(rng, spec, like, style, example is not None)
    else:
        value = _integers(rng, spec, like, example, highest)
    with np.errstate(over="ignore"):
        return np.asarray(value).astype(numpy_dtype(spec.dtype))


def with_end_token(rng: Rng, ids: Array, token: int) -> Array:
    """Every row holds it once, or every row twice as a pair of texts does, at places of its own."""
    places = rng.random(ids.shape).argsort(-1) < rng.integers(1, 2, endpoint=True)
    others = np.where(ids == token, abs(token - 1), ids)
    return np.where(places, token, others).astype(ids.dtype)


def spots(rng: Rng, size: Size) -> Array:
    """From 0 to 1, with a few smooth peaks. Unlike in noise, a detector finds few things in it."""
    field = rng.normal(size=size)
    for axis in (axis for axis, length in enumerate(size) if axis and length > _FEW):
        kept = np.exp(-np.square(np.arange(size[axis] // 2 + 1) / _FEW))
        waves = np.fft.rfft(field, axis=axis).swapaxes(axis, -1) * kept
        field = np.fft.irfft(waves, size[axis]).swapaxes(axis, -1)
    peaks = np.maximum(field, 0) ** 3
    return np.asarray(peaks / (peaks.max(initial=0) or 1))


def with_own_sizes(inputs: Tensors) -> Iterator[Tensors]:
    """The same inputs, where a lone integer tells the batch size or the length of the data."""
    shape = max(inputs.values(), key=np.size, default=np.zeros(())).shape
    lone = {name: x for name, x in inputs.items() if x.dtype.kind == "i" and x.ndim == 0}
    for size in dict.fromkeys(shape[:2] if lone else ()):
        yield {**inputs, **{name: np.full_like(x, size) for name, x in lone.items()}}


def _floats(rng: Rng, spec: TensorSpec, like: Array, style: Style, given: bool) -> Array:
    # A wild setting, such as a scale factor above one, can make a loop run for ever.
    if like.size <= _FEW and like.ndim <= 1 and None not in (spec.shape or ()):
        if given and like.any():
            return like * rng.uniform(0.9, 1.0, like.shape)
        if like.ndim == 0 and not style.moves_scalars:
            return rng.uniform(0.1, 0.9, like.shape)
    if "complex" in spec.dtype:
        return style.floats(rng, like.real) + 1j * style.floats(rng, like.imag)
    return style.floats(rng, like)


def _integers(rng: Rng, spec: TensorSpec, like: Array, example: Array | None, top: int) -> Array:
    low, high = 0, top
    if spec.dtype == "bool":
        high = 1
    elif spec.bounds:
        low, high = spec.bounds
    elif example is not None and example.size:
        low, high = int(example.min()), int(example.max())
        if low == high:  # A mask of ones, say, must vary too.
            low, high = min(low, max(low // 2, 0)), max(high, 1)
    value = np.asarray(rng.integers(low, high, like.shape, endpoint=True))
    if value.ndim > 1 and value.shape[-1] > 1 and value.size:
        value[..., 0] = high  # A mask keeps one element of each row, and an index its extreme.
        value.flat[-1] = low
    elif value.size > 2:
        value.flat[0] = high
    may_be_lengths = not spec.bounds and (value.size > 1 or (value.size and spec.shape == (None,)))
    if value.ndim == 1 and may_be_lengths and high > low + _FEW:
        value[-1] = low + 1 + value[-1] % _FEW  # A length masks nothing unless it is short.
    return value


def stretched(array: Array, size: Size) -> Array:
    if array.ndim != len(size) or not array.size:
        return np.zeros(size, array.dtype)
    for axis, length in enumerate(size):
        array = np.take(array, np.arange(length), axis, mode="wrap")
    return array
