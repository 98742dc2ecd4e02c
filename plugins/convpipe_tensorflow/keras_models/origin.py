"""Work out which backend and which version of Keras a model ran on, where that changes it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

import h5py
import tensorflow as tf

from convpipe import Context, InputError
from convpipe_tensorflow.keras_models import configs, detection

BackendName = Literal["theano", "tensorflow"]


class Origin(TypedDict):
    backend: str
    version: str
    """Empty if nothing tells."""


def find(
    ctx: Context,
    config: Mapping[str, Any],
    generation: int,
    weights: Path,
    backend: BackendName | None,
    version: str | None,
) -> Origin:
    """`backend` and `version` are the user's word. What had to be assumed is a warning."""
    if version and not re.match(r"\d+\.\d+", version):
        raise InputError(f"--keras-version takes a version such as 1.2.2, not '{version}'.")
    layers = list(configs.objects(config))
    found = Origin(
        backend=backend or stated_backend(weights) or str(config.get("backend") or ""),
        version=version or str(config.get("keras_version") or ""),
    )
    if generation == 1 and not found["backend"]:
        found["backend"] = _guessed_backend(ctx, layers, weights)
    elif found["backend"] == "theano" and any(map(_depends_on_backend, layers)):
        ctx.note("Flipped the kernels and padded as Theano does, since the model ran on it.")
    norms = [layer["config"] for layer in layers if layer["class_name"] == "BatchNormalization"]
    if generation == 1 and norms and not version:
        # Keras states its version from 1.0.4, and these layers their regularizers from 1.1.
        found["version"] = found["version"] or ("1.1" if "gamma_regularizer" in norms[0] else "")
        if release(found) < (1, 0, 7):
            held = "standard deviations" if keeps_deviations(found) else "variances"
            ctx.warn(
                f"Assumed that the BatchNormalization layers hold {held}, which changed around "
                "Keras 1.0.6. No check can show that. If the weights come from another Keras than "
                f"{found['version'] or 'one before 1.0.4'}, name it with --keras-version."
            )
    return found


def release(origin: Origin) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", origin["version"])[:3]))


def keeps_deviations(origin: Origin) -> bool:
    """Whether BatchNormalization's `running_std` is that. Later it was the variance."""
    return release(origin) < ((1, 0, 7) if origin["backend"] == "theano" else (1, 0, 6))


def stated_backend(weights: Path) -> str:
    if not weights.is_file() or not detection.is_hdf5(weights):
        return ""
    with h5py.File(weights, "r", locking=False) as content:
        stated = content.attrs.get("backend", "")
    return str(tf.compat.as_str_any(stated))


def refuse_flipped_kernels(weights: Path, name: str) -> None:
    """For a model that the user's code builds, whose layers cannot be exchanged."""
    if stated_backend(weights) != "theano":
        return
    with h5py.File(weights, "r", locking=False) as content:
        has_kernels = content.visititems(lambda _, item: getattr(item, "ndim", 0) > 2 or None)
    if has_kernels:
        raise InputError(
            f"{name} was saved on Theano, whose convolutions flip their kernels.\nConvert the "
            "model's own architecture file. If your class allows for that already, pass "
            "--keras-backend tensorflow."
        )


def _guessed_backend(ctx: Context, layers: list[dict[str, Any]], weights: Path) -> str:
    """The layout is no evidence: either backend ran either. The variables' names are."""
    names: list[str] = []
    if weights.is_file() and detection.is_hdf5(weights):
        with h5py.File(weights, "r", locking=False) as content:
            content.visit(names.append)
            is_nameless = "nb_layers" in content.attrs
    else:
        is_nameless = True
    if any(name.endswith(":0") for name in names):
        return "tensorflow"
    if not any(map(_depends_on_backend, layers)):
        return "theano"
    if is_nameless and any(
        layer["config"].get("dim_ordering") == "tf" for layer in _leaves(layers)
    ):
        raise InputError(
            "The files do not tell whether this Keras 1 model ran on Theano, which flips kernels, "
            "or on TensorFlow.\nPass --keras-backend theano or --keras-backend tensorflow."
        )
    reason = "Keras 0's default" if is_nameless else "going by the names of its weights"
    ctx.warn(
        f"Assumed that the model ran on Theano ({reason}), and so flipped its kernels. No check "
        "can show that. If it ran on TensorFlow, pass --keras-backend tensorflow."
    )
    return "theano"


def _leaves(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [layer for layer in layers if isinstance(layer.get("config"), dict)]


def _depends_on_backend(layer: Mapping[str, Any]) -> bool:
    options = layer.get("config")
    if not isinstance(options, dict):
        return False
    is_padded = "same" in (options.get("border_mode"), options.get("padding"))
    return is_padded or "conv" in layer["class_name"].lower()
