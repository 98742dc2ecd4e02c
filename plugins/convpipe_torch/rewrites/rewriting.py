"""Run a model with its calls replaced, so that a capture records the replacements."""

import inspect
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from convpipe_torch import flat
from convpipe_torch.rewrites import complex_numbers, packed_sequences, quantization
from convpipe_torch.rewrites.interpreter import Interpreted
from convpipe_torch.rewrites.replacements import REWRITES

_BY_NAME = {name: rewrite for rewrite in REWRITES for name in rewrite.calls}
_COMPLEX = "Wrote complex numbers as pairs of real ones"


def may_apply(model: Any) -> bool:
    """False for TorchScript whose graph names nothing to replace, which is quick to see."""
    if not isinstance(model, torch.jit.ScriptModule):
        return True
    graph = model.inlined_graph
    names = {*_BY_NAME, *(f"{name}_" for name in _BY_NAME), *complex_numbers.MAKERS} - {
        "__getitem__",
        "as_tensor",
    }
    return any(graph.findNode(f"{s}::{name}") for s in ("aten", "torchvision") for name in names)


def apply(module: flat.Flat) -> Counter[str]:
    """Switch the rewrites on, for good. The result counts each one's calls from now on, by note."""
    if isinstance(module.model, torch.jit.ScriptModule):
        module.model = Interpreted(module.model)
    for prepare in (complex_numbers.prepare, packed_sequences.prepare, quantization.prepare):
        prepare(module.model)
    module.mode = replacer = _Replacer(may_pack=packed_sequences.may_pack(module.model))
    return replacer.counts


class _Replacer(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, *, may_pack: bool) -> None:
        super().__init__()
        self.may_pack = may_pack
        self.counts: Counter[str] = Counter()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        full, kwargs = getattr(func, "__name__", ""), kwargs or {}
        full = getattr(func.__self__, "__name__", "") if full == "__get__" else full
        name = full.partition(".")[0]  # An operator's name ends in that of its overload.
        if self.may_pack and name in ("tolist", "numpy"):
            note, result = None, packed_sequences.lengths_as_list(args[0])
        elif known := next(
            (n for n in (full, name, name.removesuffix("_")) if n in _BY_NAME), None
        ):
            note, result = _BY_NAME[known].note, _replaced(known, args, kwargs)
            if result is not NotImplemented and name == f"{known}_":  # In place.
                result = args[0].copy_(result)
        else:
            note, result = None, NotImplemented
        if result is NotImplemented:
            note, result = _COMPLEX, complex_numbers.call(name, func, args, kwargs)
        if result is NotImplemented:
            return func(*args, **kwargs)
        if note:
            self.counts[note] += 1
        return result


def _replaced(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """NotImplemented for a form that the replacement does not know, such as one with `out`."""
    rewrite = _BY_NAME[name]
    if not rewrite.takes_complex and any(
        map(complex_numbers.is_complex, tree_leaves([args, kwargs]))
    ):
        return NotImplemented
    try:
        inspect.signature(rewrite.calls[name]).bind(*args, **kwargs)
    except TypeError:
        return NotImplemented
    return rewrite.calls[name](*args, **kwargs)
