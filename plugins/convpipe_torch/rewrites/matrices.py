"""Linear algebra on small matrices, unrolled into one step for each column."""

import math
from typing import Any

import torch

_MOST_COLUMNS = 128
_MOST_HALVINGS = 20
_TERMS = 16


def inverse(input: Any) -> Any:
    if not _is_small(input):
        return NotImplemented
    return _solved(input, _identity(input))


def solve(A: Any, B: Any, *, left: bool = True) -> Any:
    if not _is_small(A):
        return NotImplemented
    if B.dim() == 1 or (B.dim() == A.dim() - 1 and all(map(_same, B.shape, A.shape))):
        return _solved(A, B.unsqueeze(-1)).squeeze(-1)
    return _solved(A, B) if left else _swapped(_solved(_swapped(A), _swapped(B)))


def solve_triangular(
    input: Any, B: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    if not _is_small(input):
        return NotImplemented
    A = _triangle(input, upper)
    if unitriangular:
        A = A * (1 - _identity(A)) + _identity(A)
    return _solved(A, B) if left else _swapped(_solved(_swapped(A), _swapped(B)))


def determinant(input: Any) -> Any:
    if not _is_small(input):
        return NotImplemented
    _, pivots, sign = _eliminated(input)
    return sign * pivots.prod(-1)


def signed_log_determinant(input: Any) -> Any:
    if not _is_small(input):
        return NotImplemented
    _, pivots, sign = _eliminated(input)
    parts = (sign * pivots.sign().prod(-1), pivots.abs().log().sum(-1))
    return torch.return_types.linalg_slogdet(parts)


def log_determinant(input: Any) -> Any:
    if not _is_small(input):
        return NotImplemented
    sign, logarithm = signed_log_determinant(input)
    return logarithm + sign.log()


def cholesky(input: Any, upper: bool = False) -> Any:
    if not _is_small(input):
        return NotImplemented
    rest = _swapped(input) if upper else input
    rows, columns = torch.arange(int(input.size(-1))).unsqueeze(1), []
    for k in range(int(input.size(-1))):
        column = rest[..., k : k + 1] * (rows >= k).to(input.dtype)
        columns.append(column := column / column[..., k : k + 1, :].sqrt())
        rest = rest - column * _swapped(column)
    lower = torch.cat(columns, -1)
    return _swapped(lower) if upper else lower


def cholesky_solve(input: Any, input2: Any, upper: bool = False) -> Any:
    if not _is_small(input2):
        return NotImplemented
    lower = _triangle(_swapped(input2) if upper else input2, upper=False)
    return _solved(_swapped(lower), _solved(lower, input))


def cholesky_inverse(input: Any, upper: bool = False) -> Any:
    return cholesky_solve(_identity(input), input, upper) if _is_small(input) else NotImplemented


def power(input: Any, n: int) -> Any:
    """By repeated squaring."""
    if n == 0:
        return torch.zeros_like(input) + _identity(input)
    if n < 0:
        return power(inverse(input), -n) if _is_small(input) else NotImplemented
    if n == 1:
        return input.clone()
    even = power(input @ input, n // 2)
    return even @ input if n % 2 else even


def exponential(input: Any) -> Any:
    """Halve each matrix until its series converges fast, and square the sum as often."""
    norm = input.abs().sum(-1, keepdim=True).amax(-2, keepdim=True)
    halvings = (norm.clamp(min=2).log() / math.log(2) - 1).ceil().clamp(max=_MOST_HALVINGS)
    small, identity = input * 0.5**halvings, _identity(input)
    result = identity
    for order in range(_TERMS, 0, -1):
        result = identity + small @ result / order
    for done in range(_MOST_HALVINGS):
        result = torch.where(halvings > done, result @ result, result)
    return result


def distances(x1: Any, x2: Any, p: float = 2.0, compute_mode: Any = None) -> Any:
    if p == 2 and compute_mode != "donot_use_mm_for_euclid_dist":
        return NotImplemented  # Converters have that one, in far less memory.
    gaps = (x1.unsqueeze(-2) - x2.unsqueeze(-3)).abs()
    if p == 0:
        return gaps.sign().sum(-1)
    return gaps.amax(-1) if p == float("inf") else gaps.pow(p).sum(-1).pow(1 / p)


def _solved(A: Any, B: Any) -> Any:
    # Adding zeros gives both the same leading axes.
    A, B = A + torch.zeros_like(B[..., :1]), B + torch.zeros_like(A[..., :1])
    reduced, pivots, _ = _eliminated(torch.cat([A, B], -1))
    return reduced[..., int(A.size(-1)) :] / pivots.unsqueeze(-1)


def _eliminated(matrix: Any) -> tuple[Any, Any, Any]:
    """Gauss-Jordan with pivoting: the matrix, its diagonal, and the sign that the swaps give."""
    count = int(matrix.size(-2))
    rows, pivots, sign = torch.arange(count).unsqueeze(1), [], matrix.new_ones(1)
    for k in range(count):
        best = matrix[..., k:, k : k + 1].abs().argmax(-2, keepdim=True) + k
        order = rows + (best - k) * ((rows == k).long() - (rows == best).long())
        matrix = matrix.gather(-2, order.expand_as(matrix))
        pivot = matrix[..., k : k + 1, k : k + 1]
        factors = matrix[..., k : k + 1] / (pivot + (pivot == 0).to(matrix.dtype))
        matrix = matrix - factors * (rows != k).to(matrix.dtype) * matrix[..., k : k + 1, :]
        pivots.append(pivot[..., 0])
        sign = sign * (1 - 2 * (best != k).to(matrix.dtype))
    return matrix, torch.cat(pivots, -1), sign[..., 0, 0]


def _identity(matrix: Any) -> Any:
    steps = torch.arange(matrix.size(-1))
    return (steps.unsqueeze(1) == steps).to(matrix.dtype)


def _triangle(matrix: Any, upper: bool) -> Any:
    return matrix.triu() if upper else matrix.tril()


def _swapped(matrix: Any) -> Any:
    return matrix.transpose(-1, -2)


def _same(size: Any, other: Any) -> bool:
    return bool(size == other)


def _is_small(matrix: Any) -> bool:
    return not isinstance(size := matrix.size(-1), torch.SymInt) and int(size) <= _MOST_COLUMNS
