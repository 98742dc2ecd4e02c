"""What LightningCLI writes among the hyperparameters: the trained class, and modules by name."""

import contextlib
import inspect
import sys
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from convpipe import InputError


def check_class(factory: Any, hyperparameters: Mapping[str, Any]) -> Iterator[str]:
    """Gives warnings. Another class may take the same weights, and compute something else."""
    if not inspect.isclass(factory) or not (path := hyperparameters.get("_class_path")):
        return
    name, title = str(path).rpartition(".")[2], factory.__name__
    if any(base.__name__ == name for base in factory.__mro__):
        return
    if any(kind.__name__ == name for kind in _subclasses(factory)):
        raise InputError(
            f"The checkpoint was trained as {path}, a subclass of {title}. "
            f"Name {name} with --model-class."
        )
    yield f"The checkpoint was trained as {path}, but is built as {title}. Check --model-class."


def with_modules(factory: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Builds each `class_path` with its `init_args`, where the constructor asks for a module."""
    built = dict(arguments)
    for name, value in arguments.items():
        if isinstance(value, Mapping) and "class_path" in value and _takes_a_module(factory, name):
            kind = _module_class(str(value["class_path"]), factory)
            own = {**value.get("init_args", {}), **value.get("dict_kwargs", {})}
            built[name] = kind(**with_modules(kind, own))
    return built


def _takes_a_module(factory: Any, name: str) -> bool:
    function = factory.__init__ if inspect.isclass(factory) else factory
    with contextlib.suppress(NameError, TypeError):  # An annotation need not resolve.
        hint = typing.get_type_hints(function).get(name)
        return any(map(_is_module, (hint, *typing.get_args(hint))))
    return False


def _module_class(path: str, factory: Any) -> Any:
    """A checkpoint is data, so it picks only among torch's layers and those of the user's file."""
    package, _, name = path.rpartition(".")
    home = sys.modules[factory.__module__]
    if f"{package}.".startswith("torch.nn."):
        places = [torch.nn]
    else:
        imported = (value for value in vars(home).values() if inspect.ismodule(value))
        places = [*(module for module in imported if module.__name__ == package), home]
    for kind in (vars(place).get(name) for place in places):
        if _is_module(kind):
            return kind
    raise InputError(f"The checkpoint names {path}. Import {name} in the file of --model-class.")


def _is_module(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, torch.nn.Module)


def _subclasses(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [one for child in children for one in (child, *_subclasses(child))]
