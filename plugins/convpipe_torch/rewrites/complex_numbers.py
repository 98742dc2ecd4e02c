"""Complex tensors as pairs of real ones. Converters know only a few complex operations.

The model's code sees the real part, so it has the right shape. That carries the imaginary part.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch.utils._pytree import tree_leaves, tree_map

Pair: TypeAlias = tuple[Any, Any]

_IMAGINARY = "convpipe_imaginary"
_REAL_TYPES = {torch.complex64: torch.float32, torch.complex128: torch.float64}
_COMPLEX_TYPES = {real: kind for kind, real in _REAL_TYPES.items()}


def joined(real: Any, imaginary: Any) -> Any:
    """The stand-in for a complex tensor. `real` becomes that, so nothing else may use it."""
    setattr(real, _IMAGINARY, imaginary)
    return real


def is_complex(value: Any) -> bool:
    if torch.is_tensor(value):
        return hasattr(value, _IMAGINARY) or value.is_complex()
    return isinstance(value, complex) or (isinstance(value, torch.dtype) and value.is_complex)


def parts(value: Any) -> Pair:
    """The real and the imaginary part of any tensor or number."""
    if not torch.is_tensor(value):
        return (value.real, value.imag) if isinstance(value, complex) else (value, 0.0)
    if value.is_complex():
        pairs = torch.view_as_real(value.resolve_conj())
        return pairs[..., 0], pairs[..., 1]
    return value, getattr(value, _IMAGINARY) if is_complex(value) else torch.zeros_like(value)


def mapped(change: Callable[[Any], Any], z: Any) -> Any:
    """A real tensor, or each part of a complex one, after a change that makes a new tensor."""
    return joined(*map(change, parts(z))) if is_complex(z) else change(z)


def native(value: Any) -> Any:
    """A stand-in as torch's own complex tensor. Anything else stays as it is."""
    return torch.complex(*parts(value)) if hasattr(value, _IMAGINARY) else value


def prepare(model: Any) -> None:
    """Split the complex weights, so that the graph holds real constants only."""
    for module in model.modules():
        for held in (vars(module), module._parameters, module._buffers):
            for name, value in list(held.items()):
                if torch.is_tensor(value) and value.is_complex():
                    del held[name]
                    vars(module)[name] = joined(*(part.clone() for part in parts(value.detach())))


def call(name: str, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Make a call that takes or gives complex numbers. For any other it is NotImplemented."""
    if name not in MAKERS and not any(map(is_complex, tree_leaves([args, kwargs]))):
        return NotImplemented
    if name in _ASK_FOR_SHAPE:
        return function(*args, **kwargs)
    if name in _IN_PLACE:
        result = _ARITHMETIC[_IN_PLACE[name]](*args, **kwargs)
        for old, new in zip(parts(args[0]), parts(result), strict=True):
            old.copy_(new)
        return args[0]
    if name in _LINEAR:
        return _on_each_part(function, args, kwargs, spread=_LINEAR[name])
    if name in _PRODUCTS:
        return product(partial(function, **kwargs), *args)
    if name in ("to", "type", "type_as", "_to_copy", "cfloat", "cdouble", "float", "double"):
        return _cast(function, args, kwargs)
    if name in _ARITHMETIC and args and "out" not in kwargs:
        return _ARITHMETIC[name](*args, **kwargs)
    result = function(*tree_map(native, args), **tree_map(native, kwargs))
    return tree_map(
        lambda y: _made(*parts(y)) if torch.is_tensor(y) and is_complex(y) else y, result
    )


def _on_each_part(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], spread: tuple[int, ...]
) -> Any:
    """`spread` are the arguments that hold values, unlike an index or another tensor's shape."""
    options = {key: _REAL_TYPES.get(v, v) if key == "dtype" else v for key, v in kwargs.items()}
    values = [args[i] for i in spread if i < len(args)]
    if not any(map(is_complex, tree_leaves([values, kwargs.get("dtype")]))):
        return function(*args, **kwargs)
    if not kwargs.get("dtype", torch.complex64).is_complex:
        return function(*args, **kwargs)

    def on_part(which: int) -> Any:
        part = partial(tree_map, lambda value: parts(value)[which])
        return function(*(part(a) if i in spread else a for i, a in enumerate(args)), **options)

    real, imaginary = on_part(0), on_part(1)
    return None if real is None else tree_map(joined, real, imaginary)


def product(function: Any, *args: Any) -> Any:
    """Of a function that is linear in each argument: one term for each choice of parts."""
    leaves, structure = torch.utils._pytree.tree_flatten(args)
    choices = [enumerate(parts(x)) if is_complex(x) else [(0, x)] for x in leaves]
    terms: tuple[list[Any], list[Any]] = ([], [])
    for choice in itertools.product(*choices):
        power_of_i = sum(which for which, _ in choice)
        term = function(*structure.unflatten([part for _, part in choice]))
        terms[power_of_i % 2].append(-term if power_of_i % 4 > 1 else term)
    return joined(*(sum(some[1:], some[0]) for some in terms))


def _cast(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    def sample(value: Any) -> Any:
        return torch.empty(0, dtype=_dtype(value)) if torch.is_tensor(value) else value

    dtype = function(*map(sample, args), **kwargs).dtype
    if not dtype.is_complex:
        return args[0].clone().to(dtype)
    return _made(*(part.to(_REAL_TYPES[dtype]) for part in parts(args[0])))


def _dtype(z: Any) -> Any:
    return _COMPLEX_TYPES[z.dtype] if hasattr(z, _IMAGINARY) else z.dtype


def _made(real: Any, imaginary: Any) -> Any:
    """From parts that may be in use elsewhere, or differ in shape."""
    if not torch.is_tensor(imaginary):
        imaginary = torch.full_like(real, imaginary)
    return joined(real + torch.zeros_like(imaginary), imaginary + torch.zeros_like(real))


def _add(a: Any, b: Any, alpha: Any = 1) -> Any:
    (w, x), (y, z) = parts(a), parts(b if alpha == 1 else multiply(b, alpha))
    return joined(w + y, x + z)


def _subtract(a: Any, b: Any, alpha: Any = 1) -> Any:
    (w, x), (y, z) = parts(a), parts(b if alpha == 1 else multiply(b, alpha))
    return joined(w - y, x - z)


def multiply(a: Any, b: Any) -> Any:
    if not torch.is_tensor(a) and not torch.is_tensor(b):
        return a * b
    return product(lambda x, y: x * y, a, b) if is_complex(a) or is_complex(b) else a * b


def _divide(a: Any, b: Any) -> Any:
    if is_complex(b):
        a, b = multiply(a, conjugate(b)), _squared_magnitude(b)
    return joined(*(part / b for part in parts(a)))


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    result = product(torch.nn.functional.linear, input, weight)
    return result if bias is None else _add(result, bias)


def conjugate(z: Any) -> Any:
    return joined(z.clone(), -parts(z)[1]) if torch.is_tensor(z) else z.conjugate()


def _squared_magnitude(z: Any) -> Any:
    x, y = parts(z)
    return x * x + y * y


def _magnitude(z: Any) -> Any:
    return _squared_magnitude(z).sqrt()


def _angle(z: Any) -> Any:
    """Converters' `atan2` is NaN at the origin, and takes -pi for a negative real number."""
    x, y = parts(z)
    is_steep = y.abs() > x.abs()
    divisor = torch.where(is_steep, y, x)
    small = (torch.where(is_steep, x, y) / (divisor + (divisor == 0).to(x.dtype))).atan()
    half_turn = math.pi * (1 - 2 * (y < 0).to(x.dtype))
    return torch.where(is_steep, half_turn / 2 - small, small + half_turn * (x < 0).to(x.dtype))


def _polar(magnitude: Any, angle: Any) -> Any:
    return joined(magnitude * angle.cos(), magnitude * angle.sin())


def _power(z: Any, exponent: Any) -> Any:
    if is_complex(exponent):
        return _made(*parts(native(z) ** native(exponent)))
    return _polar(_magnitude(z) ** exponent, _angle(z) * exponent)


def _direction(z: Any) -> Any:
    magnitude = _magnitude(z)
    return _divide(z, magnitude + (magnitude == 0).to(magnitude.dtype))


def _named(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


MAKERS = ("complex", "polar", "view_as_complex", "cfloat", "cdouble")
_ASK_FOR_SHAPE = _named(
    "shape size sym_size dim ndim ndimension numel __len__ device is_cuda requires_grad",
    None,
)
_LINEAR: dict[str, tuple[int, ...]] = {
    **_named("__getitem__ index index_select select slice narrow gather unfold diagonal", (0,)),
    **_named("reshape reshape_as view view_as flatten unflatten squeeze unsqueeze", (0,)),
    **_named("permute transpose swapaxes movedim moveaxis t T mT flip roll tril triu", (0,)),
    **_named("expand expand_as repeat repeat_interleave tile pad constant_pad_nd", (0,)),
    **_named("cat concat concatenate stack chunk split split_with_sizes unbind", (0,)),
    **_named("contiguous clone detach alias cpu data resolve_conj neg __neg__", (0,)),
    **_named("sum mean cumsum zeros_like empty_like new_zeros new_empty zero_", (0,)),
    **_named("zeros empty", ()),
    "copy_": (0, 1),
    "__setitem__": (0, 2),
    "masked_fill": (0, 2),
    "where": (1, 2),
}
"""The calls that treat both parts alike, and their arguments that hold values."""
_PRODUCTS = _named("matmul __matmul__ __rmatmul__ mm bmm einsum outer tensordot", None)
_IN_PLACE = {
    **_named("add_ __iadd__", "add"),
    **_named("sub_ __isub__", "sub"),
    **_named("mul_ __imul__", "mul"),
    **_named("div_ __itruediv__ __idiv__", "div"),
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **_named("add __add__ __radd__", _add),
    **_named("sub subtract __sub__", _subtract),
    **_named("rsub __rsub__", lambda a, b: _subtract(b, a)),
    **_named("mul multiply __mul__ __rmul__", multiply),
    **_named("div divide true_divide __truediv__ __div__", _divide),
    **_named("__rtruediv__ __rdiv__", lambda a, b: _divide(b, a)),
    **_named("pow __pow__", _power),
    **_named("abs absolute __abs__", _magnitude),
    **_named("conj conj_physical _conj", conjugate),
    "linear": _linear,
    "reciprocal": lambda z: _divide(1.0, z),
    "square": lambda z: multiply(z, z),
    "sqrt": lambda z: _power(z, 0.5),
    "exp": lambda z: _polar(parts(z)[0].exp(), parts(z)[1]),
    "log": lambda z: joined(_magnitude(z).log(), _angle(z)),
    "angle": _angle,
    "sgn": _direction,
    "real": lambda z: parts(z)[0].clone(),
    "imag": lambda z: parts(z)[1],
    "complex": _made,
    "polar": _polar,
    "view_as_real": lambda z: torch.stack(parts(z), -1),
    "view_as_complex": lambda pairs: joined(pairs[..., 0], pairs[..., 1]),
    "dtype": _dtype,
    "is_complex": lambda z: True,
    "is_floating_point": lambda z: False,
    "_assert_tensor_metadata": lambda *args, **kwargs: None,
}
