"""Read, set and restore the attributes of a model and its submodules, by dotted path."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

_MODULES_OWN = frozenset(vars(torch.nn.Module()))
_LONGEST_LIST = 1024
_LARGEST_PARAMETER = 1 << 16


def read(model: Any, path: str) -> Any:
    owner, name = _owner(model, path)
    return getattr(owner, name, None)


def write(model: Any, path: str, value: Any) -> None:
    owner, name = _owner(model, path)
    if isinstance(owner, torch.jit.ScriptModule):
        owner._c.setattr(name, value)
        return
    # Not by setattr, which takes no plain tensor in place of a parameter.
    table = next((t for t in (owner._parameters, owner._buffers) if name in t), vars(owner))
    table[name] = value


def leaves(value: Any) -> list[Any]:
    """The tensors and numbers that a value consists of, or none if it holds anything else."""
    if isinstance(value, list | tuple | dict | deque) and len(value) > _LONGEST_LIST:
        return []
    found = pytree.tree_leaves(value)
    return found if all(map(_is_plain, found)) else []


def with_leaves(value: Any, new: list[Any]) -> Any:
    """A value of the same structure."""
    return pytree.tree_unflatten(new, pytree.tree_structure(value))


def round_counts(value: Any) -> list[Any]:
    """If it may be a counter: values at which "on every nth call" holds, whatever n is."""
    is_tensor = torch.is_tensor(value) and value.dtype in (torch.int32, torch.int64)
    if type(value) is int or (is_tensor and value.numel() == 1):
        return [value * 0 - 1, value * 0]
    return []


def same(a: list[Any], b: list[Any]) -> bool:
    def equal(x: Any, y: Any) -> bool:
        x, y = torch.as_tensor(x), torch.as_tensor(y)
        alike = (x.shape, x.dtype) == (y.shape, y.dtype)
        return alike and bool(((x == y) | ((x != x) & (y != y))).all())

    return len(a) == len(b) and all(map(equal, a, b))


@dataclass(frozen=True)
class _Saved:
    value: Any
    leaves: list[Any]
    copies: list[Any]
    versions: list[int]
    entries: Any
    """A shallow copy, if the value is a container that `forward` may add to."""


class Snapshot:
    """A model's attributes at one moment."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.saved = {path: _save(value) for path, value in _attributes(model).items()}

    def values(self, path: str) -> list[Any]:
        return self.saved[path].copies if path in self.saved else []

    def changed_since(self, earlier: "Snapshot") -> list[str]:
        return [path for path in self.saved if not same(self.values(path), earlier.values(path))]

    def written_since(self, earlier: "Snapshot") -> list[str]:
        """Those that were assigned or changed in place, even if to the values that they had."""

        def marks(saved: _Saved) -> list[int]:
            return [*(id(x) for x in saved.leaves if torch.is_tensor(x)), *saved.versions]

        both = (path for path in self.saved if path in earlier.saved)
        return [path for path in both if marks(self.saved[path]) != marks(earlier.saved[path])]

    def restore(self) -> None:
        now = _attributes(self.model)
        for path in now.keys() - self.saved.keys():
            delattr(*_owner(self.model, path))
        for path, saved in self.saved.items():
            if saved.entries is not None:
                saved.value.clear()
                refill = saved.value.update if isinstance(saved.value, dict) else saved.value.extend
                refill(saved.entries)
            for leaf, copy in zip(saved.leaves, saved.copies, strict=True):
                if torch.is_tensor(leaf) and not same([leaf], [copy]):
                    leaf.data = copy.clone()
            if path not in now or now[path] is not saved.value:
                write(self.model, path, saved.value)


def _save(value: Any) -> _Saved:
    found = leaves(value)
    return _Saved(
        value,
        found,
        copies=[x.detach().clone() if torch.is_tensor(x) else x for x in found],
        versions=[x._version for x in found if torch.is_tensor(x) and not x.is_inference()],
        entries=value.copy() if type(value) in (list, dict, deque) else None,
    )


def _attributes(model: Any) -> dict[str, Any]:
    found = {}
    for prefix, module in model.named_modules():
        if isinstance(module, torch.jit.ScriptModule):
            # TorchScript has no public list of a module's attributes.
            own = dict(torch._C._jit_debug_module_iterators(module._c)["named_attributes"])
            weights = dict(module.named_parameters(recurse=False))
        else:
            own = {**vars(module), **module._buffers, **module._parameters}
            weights = module._parameters
        for name, value in own.items():
            is_large = name in weights and _size(value) > _LARGEST_PARAMETER
            # A recurrent layer lists its weights once more.
            is_internal = name in _MODULES_OWN or name.startswith("_flat_weight")
            if not (is_large or is_internal or isinstance(value, torch._C.ScriptModule)):
                found[f"{prefix}.{name}".lstrip(".")] = value
    return found


def _size(value: Any) -> int:
    return int(value.numel()) if torch.is_tensor(value) and _is_plain(value) else 0


def _is_plain(leaf: Any) -> bool:
    if not torch.is_tensor(leaf):
        return type(leaf) in (bool, int, float)
    is_dense = leaf.layout == torch.strided and not (leaf.is_quantized or leaf.is_meta)
    return is_dense and not torch.nn.parameter.is_lazy(leaf)


def _owner(model: Any, path: str) -> tuple[Any, str]:
    *parents, name = path.split(".")
    for parent in parents:
        model = model._modules[parent]
    return model, name
