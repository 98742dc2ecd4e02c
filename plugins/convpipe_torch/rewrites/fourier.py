"""Fourier transforms as matrix products, for any length.

ONNX Runtime's own fail or lose digits at some lengths, and converters lack most of their variants.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from convpipe_torch.rewrites.complex_numbers import (
    conjugate,
    is_complex,
    joined,
    mapped,
    multiply,
    parts,
    product,
)

_LONGEST_MATRIX = 1024
_ROWS = 128
"""A longer axis is folded into this many rows."""


def transform(
    input: Any, s: Any = None, dim: Any = None, norm: str | None = None, *, kind: str
) -> Any:
    """`kind` is fft, ifft, rfft or irfft. The last of the axes is the one that those two halve."""
    dim = [dim] if isinstance(dim, int) else dim
    axes = list(range(-(input.dim() if s is None else len(s)), 0) if dim is None else dim)
    lengths = [None if isinstance(n, int) and n < 0 else n for n in s or [None] * len(axes)]
    steps = [(axis, n, kind.replace("r", "")) for axis, n in zip(axes, lengths, strict=True)]
    steps[-1] = (axes[-1], lengths[-1], kind)
    z = input if is_complex(input) or input.is_floating_point() else input.float()
    for axis, length, step in steps if kind == "irfft" else reversed(steps):
        z = _swapped(_along_last_axis(_swapped(z, axis), length, step, norm), axis)
    return z


def transform_1d(
    input: Any, n: Any = None, dim: int = -1, norm: str | None = None, *, kind: str
) -> Any:
    return transform(input, [n], [dim], norm, kind=kind)


def transform_2d(
    input: Any, s: Any = None, dim: Sequence[int] = (-2, -1), norm: str | None = None, *, kind: str
) -> Any:
    return transform(input, s, dim, norm, kind=kind)


def shift(input: Any, dim: Any = None, *, inverse: bool) -> Any:
    def shifted(x: Any) -> Any:
        for axis in range(x.dim()) if dim is None else [dim] if isinstance(dim, int) else dim:
            size = x.size(axis)
            x = x.index_select(
                axis, _modulo(torch.arange(size) + (size + (0 if inverse else 1)) // 2, size)
            )
        return x

    return mapped(shifted, input)


def frequencies(n: Any, d: float = 1.0, *, halved: bool, **options: Any) -> Any:
    steps = torch.arange(n // 2 + 1 if halved else n)
    signed = steps if halved else steps - (2 * steps >= n).long() * n
    return signed.to(options.get("dtype") or torch.float32) / n / d


def waves(rows: Any, columns: Any, period: Any, dtype: Any) -> Any:
    """The matrix of exp(2 pi i * row * column / period)."""
    return _turns(torch.arange(rows).unsqueeze(1) * torch.arange(columns), period, dtype)


def mirror_counts(length: Any) -> Any:
    """How often each bin of a halved spectrum occurs in the whole one."""
    bins = torch.arange(length // 2 + 1)
    return 2 - (bins == 0).long() - (2 * bins == length).long()


def fitted(x: Any, length: Any) -> Any:
    """The last axis, cut or padded with zeros."""
    return functional.pad(x, [0, length])[..., :length]


def _along_last_axis(z: Any, given: Any, kind: str, norm: str | None) -> Any:
    size, is_inverse = z.size(-1), kind.startswith("i")
    length = given if given is not None else 2 * (size - 1) if kind == "irfft" else size
    if given is not None:
        z = mapped(lambda x: fitted(x, length // 2 + 1 if kind == "irfft" else length), z)
    if kind == "irfft":
        z = multiply(z, mirror_counts(length).to(z.dtype))
    count = length // 2 + 1 if kind == "rfft" else length
    if _in_example(length) > _LONGEST_MATRIX:
        z = _by_chirps(z, length, count, is_inverse)
    else:
        matrix = waves(z.size(-1), count, length, z.dtype)
        z = product(torch.matmul, z, matrix if is_inverse else conjugate(matrix))
    if norm == "ortho" or is_inverse != (norm == "forward"):
        divisor = z.new_ones(1) * length
        z = multiply(z, 1 / (divisor.sqrt() if norm == "ortho" else divisor))
    return parts(z)[0].clone() if kind == "irfft" else z


def _by_chirps(z: Any, length: Any, count: Any, is_inverse: bool) -> Any:
    """Bluestein's way: a convolution with a chirp, at a length that folds into short transforms."""
    columns, size = 2 * length // _ROWS + 2, z.size(-1)
    whole = _ROWS * columns
    steps = torch.arange(whole)
    squares = _square(torch.minimum(steps, whole - steps), 2 * length)
    chirp = _turns(squares if is_inverse else 2 * length - squares, 2 * length, z.dtype)
    down, across = waves(_ROWS, _ROWS, _ROWS, z.dtype), waves(columns, columns, columns, z.dtype)
    twiddles = waves(_ROWS, columns, whole, z.dtype)

    def spectrum(signal: Any) -> Any:
        folded = mapped(lambda x: x.reshape(*x.shape[:-1], _ROWS, columns), signal)
        return product(
            torch.matmul, multiply(product(torch.matmul, down, folded), twiddles), across
        )

    def start_of_chirp(count: Any) -> Any:
        return mapped(lambda x: x.index_select(0, torch.arange(count)), chirp)

    z = mapped(lambda x: fitted(x, whole), multiply(z, start_of_chirp(size)))
    z = conjugate(multiply(spectrum(z), spectrum(conjugate(chirp))))
    z = product(torch.matmul, down, multiply(product(torch.matmul, z, across), twiddles))
    z = mapped(lambda x: x.flatten(-2).index_select(-1, torch.arange(count)) / whole, z)
    return multiply(conjugate(z), start_of_chirp(count))


def _turns(steps: Any, period: Any, dtype: Any) -> Any:
    """exp(2 pi i * steps / period). Whole turns go first, while the numbers are exact."""
    rest = _modulo(steps, period)
    angle = rest.to(dtype) / period * (2 * math.pi)
    # The sine of pi must be zero, or the phase of a real bin would be left to rounding.
    return joined(angle.cos(), angle.sin() * (2 * rest != period).to(dtype))


def _square(numbers: Any, modulus: Any) -> Any:
    """Digit by digit, since OpenVINO computes integers in 32 bits."""
    result = torch.zeros_like(numbers)
    for place in (64**3, 64**2, 64, 1):
        result = _modulo(result * 64 + numbers * _modulo(numbers // place, 64), modulus)
    return result


def _modulo(numbers: Any, modulus: Any) -> Any:
    """OpenVINO's own loses digits beyond 2^24."""
    return numbers - numbers // modulus * modulus


def _swapped(z: Any, axis: int) -> Any:
    return z if axis in (-1, z.dim() - 1) else mapped(lambda x: x.transpose(axis, -1), z)


def _in_example(size: Any) -> int:
    """Read unseen, so that it makes no condition: either way is right at every size."""
    with torch._C.DisableTorchFunction():
        return int(size.node.hint or 0) if isinstance(size, torch.SymInt) else int(size)
