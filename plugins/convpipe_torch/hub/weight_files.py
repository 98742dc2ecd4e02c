"""Put a Transformers model into a folder, with no copy of weights that the hub's cache holds."""

import contextlib
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from convpipe_torch.hub.repository import Repository
from convpipe_torch.load import pretrained

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_VALUES = 32


def save(model: Any, repository: Repository, folder: Path, *, trusted: bool, kind: Any) -> None:
    """`trusted` and `kind` are what later stages read the folder with."""
    # Nothing writes to a file of the hub's cache, but training may go on in a user's folder.
    with contextlib.suppress(Exception):
        if repository.commit and _link(model, repository, folder):
            again = pretrained.read(str(folder), trusted, kind, local_files_only=True)[0]
            if _have_same_weights(model, again):
                return
    _remove_weights(folder)
    model.save_pretrained(folder)


def _link(model: Any, repository: Repository, folder: Path) -> bool:
    names = [_WEIGHTS]
    if not repository.file(_WEIGHTS):
        names = [_INDEX, *set(repository.read_json(_INDEX)["weight_map"].values())]
    files = {name: repository.file(name) for name in names if Path(name).name == name}
    if not all(file and (name == _INDEX or _is_float32(file)) for name, file in files.items()):
        return False
    model.save_pretrained(folder, state_dict={})
    _remove_weights(folder)
    for name, file in files.items():
        os.link(os.path.realpath(str(file)), folder / name)
    return True


def _is_float32(file: Path) -> bool:
    """Other weights would be converted anew, and held in memory, by every stage."""
    with safe_open(file, "pt") as tensors:
        types = {tensors.get_slice(name).get_dtype() for name in tensors.keys()}  # noqa: SIM118
    return all(one == "F32" or "F" not in one for one in types)


def _have_same_weights(model: Any, other: Any) -> bool:
    """A tensor comes whole from the files or from its initialiser, so a few values tell."""

    def some(tensor: Any) -> Any:
        return tensor.flatten()[:: tensor.numel() // _VALUES + 1]

    ours, theirs = model.state_dict(), other.state_dict()
    return ours.keys() == theirs.keys() and all(
        torch.equal(some(x), some(theirs[name])) for name, x in ours.items()
    )


def _remove_weights(folder: Path) -> None:
    """Saving over a link would write into the hub's cache."""
    for file in folder.glob("*.safetensors*"):
        file.unlink()
