"""Hand the arrays of a Keras 1 weights file to the layers that they belong to."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import tensorflow as tf

from convpipe_tensorflow.keras_models.keras1.architecture import MODELS, OldLayer

_Group = list[tuple[str, Any]]
"""The names and values that were saved for one layer of the outermost model."""
_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
_WITH_KERNEL = re.compile(r"(TimeDistributed|Maxout)?Dense|(Atrous|Separable|De)?[cC]onvolution\dD")
_OWN_NAME = r"_([WUb](_[a-z]|_carry)?|gamma|beta|running_(mean|std)|alphas|\w+_kernel)(_\d+)?(:0)?"


def assign(model: OldLayer, file: Path) -> None:
    """Raise ValueError unless every array finds a layer."""
    with h5py.File(file, "r", locking=False) as content:
        root = content.get("model_weights", content)
        if "nb_layers" in root.attrs:  # Keras 0 numbered everything, in the layers' order.
            groups = (root[f"layer_{index}"] for index in range(root.attrs["nb_layers"]))
            arrays = [g[f"param_{i}"][()] for g in groups for i in range(g.attrs["nb_params"])]
            _deal([(leaf, _count(leaf)) for leaf in _once(model.leaves())], arrays)
            return
        saved = {
            layer: [(name, root[layer][name][()]) for name in names]
            for layer in _texts(root.attrs["layer_names"])
            if (names := _texts(root[layer].attrs["weight_names"]))
        }
    layers = _once(_saved_layers(model))
    weighted = [layer for layer in layers if any(map(_count, layer.leaves()))]
    by_name = {layer.name: layer for layer in layers}
    if {layer.name for layer in weighted} <= saved.keys() <= by_name.keys():
        weighted = [by_name[name] for name in saved]
    if len(weighted) != len(saved):
        raise ValueError(f"it has weights for {len(saved)} layers, and the model {len(weighted)}")
    for layer, group in zip(weighted, saved.values(), strict=True):
        _share_out(_once(layer.leaves()), group)


def _saved_layers(model: OldLayer) -> list[OldLayer]:
    """Those that get a group in the file: a Merge's branches count as the model's own layers."""
    first, *rest = model.parts
    if model.kind != "Sequential" or first.kind != "Merge":
        return model.parts
    branches = (_saved_layers(part) if part.kind in MODELS else [part] for part in first.parts)
    return [layer for branch in branches for layer in branch] + rest


def _share_out(leaves: Sequence[OldLayer], group: _Group) -> None:
    """A nested model saved its trainable weights first, and then the others."""
    if len(leaves) == 1:
        leaves[0].weights = [array for _, array in group]
        return
    owners = [
        [leaf for leaf in leaves if re.fullmatch(_name_pattern(leaf), name)] for name, _ in group
    ]
    if all(len(found) == 1 for found in owners):
        for (owner,), (_, array) in zip(owners, group, strict=True):
            owner.weights.append(array)
        return
    if len({leaf.options.get("trainable", True) for leaf in leaves if _count(leaf)}) > 1:
        raise ValueError("the order of the weights of a nested, partly frozen model is not known")
    norms = [leaf for leaf in leaves if leaf.kind == "BatchNormalization"]
    if norms and not norms[0].options.get("trainable", True):
        raise ValueError("the order of the weights of a nested, frozen model is not known")
    shares = [(leaf, 2 if leaf in norms else _count(leaf)) for leaf in leaves]
    _deal(shares + [(leaf, 2) for leaf in norms], [array for _, array in group])


def _name_pattern(leaf: OldLayer) -> str:
    if leaf.kind == "Bidirectional":
        return f"(for|back)ward_{re.escape(leaf.parts[0].name)}{_OWN_NAME}"
    return re.escape(leaf.name) + _OWN_NAME


def _deal(shares: Sequence[tuple[OldLayer, int]], arrays: list[Any]) -> None:
    if (wanted := sum(count for _, count in shares)) != len(arrays):
        raise ValueError(f"it has {len(arrays)} arrays where the layers take {wanted}")
    for leaf, count in shares:
        leaf.weights += arrays[:count]
        arrays = arrays[count:]


def _count(leaf: OldLayer) -> int:
    if leaf.kind == "Bidirectional":
        return 2 * _count(leaf.parts[0])
    if leaf.kind in _GATES:
        return 3 if leaf.options.get("consume_less") == "gpu" else 3 * _GATES[leaf.kind]
    if leaf.kind == "Highway":
        return 4 if leaf.options.get("bias", True) else 2
    if _WITH_KERNEL.fullmatch(leaf.kind):
        kernels = 2 if leaf.kind.startswith("Separable") else 1
        return kernels + 1 if leaf.options.get("bias", True) else kernels
    return {"BatchNormalization": 4, "Embedding": 1, "PReLU": 1}.get(leaf.kind, 0)


def _once(layers: Iterable[OldLayer]) -> list[OldLayer]:
    return list(dict.fromkeys(layers))


def _texts(names: Iterable[Any]) -> list[str]:
    return list(map(tf.compat.as_str_any, names))
