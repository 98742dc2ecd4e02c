"""Run a model with its calls replaced, so that a capture records the replacements."""

import inspect
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from convpipe_torch import flat
from convpipe_torch.rewrites import complex_numbers, packed_sequences, quantization
from convpipe_torch.rewrites.interpreter import Interpreted
from convpipe_torch.rewrites.replacements import REWRITES

_BY_NAME = {
    name: (rewrite.note, new) for rewrite in REWRITES for name, new in rewrite.calls.items()
}
_COMPLEX = "Wrote complex numbers as pairs of real ones"


def may_apply(model: Any) -> bool:
    """False for TorchScript whose graph names nothing to replace, which is quick to see."""
    if not isinstance(model, torch.jit.ScriptModule):
        return True
    graph = model.inlined_graph
    names = {*_BY_NAME, *(f"{name}_" for name in _BY_NAME), *complex_numbers.MAKERS} - {
        "__getitem__"
    }
    return any(graph.findNode(f"aten::{name}") for name in names)


def apply(module: flat.Flat) -> Counter[str]:
    """Switch the rewrites on, for good. The result counts each one's calls from now on, by note."""
    if isinstance(module.model, torch.jit.ScriptModule):
        module.model = Interpreted(module.model)
    for prepare in (complex_numbers.prepare, packed_sequences.prepare, quantization.prepare):
        prepare(module.model)
    module.mode = replacer = _Replacer()
    return replacer.counts


class _Replacer(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        full, kwargs = getattr(func, "__name__", ""), kwargs or {}
        full = getattr(func.__self__, "__name__", "") if full == "__get__" else full
        name = full.partition(".")[0]  # An operator's name ends in that of its overload.
        in_place = name.endswith("_") and name[:-1] in _BY_NAME
        note, new = _BY_NAME.get(full) or _BY_NAME.get(name.removesuffix("_")) or ("", None)
        result = new(*args, **kwargs) if new and _takes(new, args, kwargs) else NotImplemented
        if result is NotImplemented:
            note, result = _COMPLEX, complex_numbers.call(name, func, args, kwargs)
        elif in_place:
            result = args[0].copy_(result)
        if result is NotImplemented:
            return func(*args, **kwargs)
        self.counts[note] += 1
        return result


def _takes(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """A call in a form that the replacement does not know, such as with `out`, stays as it is."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True
