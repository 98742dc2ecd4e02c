"""Follow tensors through one call of a model."""

import contextlib
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from convpipe_torch import flat

Floats = Literal["f32", "bf16", "f16"]
OnOperation = Callable[[str, list[Any], list[Any]], None]


class OperationWatcher(TorchDispatchMode):  # type: ignore[misc]
    """Tells `step` each operation's name, input tensors and output tensors."""

    supports_higher_order_operators = True

    def __init__(self, step: OnOperation) -> None:
        super().__init__()
        self.step = step

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operation imports the compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.step(func.__name__.partition(".")[0], tensors_in([args, kwargs]), tensors_in(result))
        return result


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if torch.is_tensor(leaf)]


def table_rows(model: Any, inputs: Sequence[Any]) -> dict[int, tuple[int, int]]:
    """The valid values of each input that picks rows of an embedding, by its position."""
    own = flat.clones(inputs)
    origins = {id(x): (x, i) for i, x in enumerate(own) if not x.is_floating_point()}
    rows: dict[int, int] = {}

    def step(name: str, given: list[Any], made: list[Any]) -> None:
        if name == "embedding" and id(given[1]) in origins:
            index = origins[id(given[1])][1]
            rows[index] = min(len(given[0]), rows.get(index, len(given[0])))
        elif name in _KEEP_VALUES and id(given[0]) in origins:
            origins.update({id(y): (y, origins[id(given[0])][1]) for y in made})

    if origins:
        with contextlib.suppress(Exception), torch.no_grad(), OperationWatcher(step):
            model(*own)
    return {index: (0, count - 1) for index, count in rows.items()}


_KEEP_VALUES = {"view", "_unsafe_view", "reshape", "t", "transpose", "permute", "_to_copy", "clone"}


def scores(model: Any, inputs: Sequence[Any]) -> list[Any]:
    """For each output, the nearest float tensor that feeds it. None for a float output."""
    behind: dict[int, tuple[Any, Any]] = {}

    def step(name: str, given: list[Any], made: list[Any]) -> None:
        floats = (x if x.is_floating_point() else behind.get(id(x), (x, None))[1] for x in given)
        if (nearest := next((x for x in floats if x is not None), None)) is not None:
            behind.update({id(y): (y, nearest) for y in made if not y.is_floating_point()})

    with torch.no_grad(), OperationWatcher(step):
        outputs = model(*inputs)
    return [behind.get(id(y), (y, None))[1] for y in outputs]


def logits(model: Any, inputs: Sequence[Any]) -> list[Any]:
    """For each output, what feeds the sigmoid or the softmax that makes it. None for any other."""
    behind: dict[int, tuple[Any, Any]] = {}

    def step(name: str, given: list[Any], made: list[Any]) -> None:
        if name in ("sigmoid", "softmax", "_softmax"):
            behind[id(made[0])] = (made[0], given[0].clone())
        elif name in (*_KEEP_VALUES, "squeeze", "unsqueeze", "detach") and id(given[0]) in behind:
            behind[id(made[0])] = (made[0], behind[id(given[0])][1])

    with torch.no_grad(), OperationWatcher(step):
        outputs = model(*inputs)
    return [behind.get(id(y), (y, None))[1] for y in outputs]


def arithmetic(model: Any, inputs: Sequence[Any]) -> Floats:
    """The lowest precision of a tensor on the way from the inputs to the outputs."""
    own = flat.clones(inputs)
    passed: dict[int, tuple[Any, set[Any]]] = {}

    def mark(tensor: Any, dtypes: set[Any]) -> None:
        passed[id(tensor)] = (weakref.ref(tensor), {*dtypes, tensor.dtype})

    def dtypes_behind(tensors: Sequence[Any]) -> set[Any]:
        marks = (passed[id(x)] for x in tensors if id(x) in passed and passed[id(x)][0]() is x)
        return {dtype for _, dtypes in marks for dtype in dtypes}

    def step(name: str, given: list[Any], made: list[Any]) -> None:
        if not name.endswith("_like") and (dtypes := dtypes_behind(given)):
            for tensor in made:
                mark(tensor, dtypes)
            if name.endswith("_") and (base := given[0]._base) is not None:  # Written in place.
                mark(base, dtypes | dtypes_behind([base]))

    for tensor in own:
        mark(tensor, set())
    outputs = []
    with contextlib.suppress(Exception), torch.no_grad(), OperationWatcher(step):
        outputs = tensors_in(model(*own))
    dtypes = dtypes_behind(outputs) | {y.dtype for y in outputs}
    return "bf16" if torch.bfloat16 in dtypes else "f16" if torch.float16 in dtypes else "f32"
