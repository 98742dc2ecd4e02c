"""For each Keras 1 layer, the Keras 2 layer and weights that compute the same."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras import layers

from convpipe import InputError
from convpipe_tensorflow.keras_models import origin, theano_layers
from convpipe_tensorflow.keras_models.keras1 import retired_layers
from convpipe_tensorflow.keras_models.keras1.architecture import OldLayer
from convpipe_tensorflow.keras_models.lambdas import functions

Translated = tuple[Any, list[Any]]
"""A layer, and the weights that it must get once it is built."""


@dataclass(frozen=True)
class Setting:
    """What holds for the whole model."""

    origin: origin.Origin
    orderings: frozenset[str]
    """Each `dim_ordering` that a layer states."""
    supplied: Mapping[str, Any]

    def layer_class(self, name: str) -> Any:
        special = theano_layers.CLASSES if self.origin["backend"] == "theano" else {}
        return special.get(name) or getattr(layers, name)

    def data_format(self, old: OldLayer) -> str:
        """Padding, cropping and upsampling did not save theirs, and followed the user's setting."""
        if old.kind.endswith("1D"):
            return "channels_last"
        stated = {old.options["dim_ordering"]} if "dim_ordering" in old.options else self.orderings
        if len(stated) != 1:
            raise refusal(old, "does not say where its channels are")
        return "channels_first" if "th" in stated else "channels_last"


def translate(old: OldLayer, setting: Setting) -> Translated:
    if not all(isinstance(old.options.get(key), str | None) for key in _ACTIVATIONS):
        # Keras 2 would build whatever a dictionary describes, and import the module that it names.
        raise refusal(old, "does not give its activation by name")
    for pattern, translator in _TRANSLATORS.items():
        if re.fullmatch(pattern, old.kind):
            return translator(old, setting)
    if old.kind not in setting.supplied:
        raise InputError(
            f"The Keras 1 layer '{old.name}' is a {old.kind}, which convpipe does not know.\n"
            "Write that class for tf_keras, and pass its file with --custom-objects FILE.py."
        )
    options = {k: v for k, v in old.options.items() if k not in _OF_EVERY_LAYER}
    return setting.supplied[old.kind](name=name_of(old), **options), old.weights


def name_of(old: OldLayer) -> str:
    """Theano took names that TensorFlow does not."""
    return re.sub(r"[^A-Za-z0-9_./-]", "_", old.name)


def refusal(old: OldLayer, reason: str) -> InputError:
    return InputError(
        f"The Keras 1 layer '{old.name}' ({old.kind}) {reason}.\n"
        "Write the model for today's Keras, and pass it with --model-class FILE.py:NAME."
    )


def _dense(old: OldLayer, setting: Setting) -> Translated:
    return layers.Dense(old.options["output_dim"], **_affine(old)), old.weights


def _highway(old: OldLayer, setting: Setting) -> Translated:
    """Before 1.2, each bias followed its kernel."""
    kernels_first = sorted(old.weights, key=lambda array: -array.ndim)
    return retired_layers.Highway(**_affine(old)), kernels_first


def _maxout(old: OldLayer, setting: Setting) -> Translated:
    sizes, bias = (
        (old.options["nb_feature"], old.options["output_dim"]),
        old.options.get("bias", True),
    )
    return retired_layers.MaxoutDense(*sizes, name=name_of(old), use_bias=bias), old.weights


def _affine(old: OldLayer) -> dict[str, Any]:
    activation, bias = old.options["activation"], old.options.get("bias", True)
    return {"name": name_of(old), "activation": activation, "use_bias": bias}


def _convolution(old: OldLayer, setting: Setting) -> Translated:
    options, rank, data_format = old.options, int(old.kind[-2]), setting.data_format(old)
    sizes = [options[key] for key in _KERNEL_SIZES[rank]]
    weights, new, more = list(old.weights), f"Conv{rank}D", {}
    if rank == 1 and weights:
        is_last = (
            weights[0].shape[:2] == (*sizes, 1) and weights[0].shape[3] == options["nb_filter"]
        )
        # Before 1.1 it was an image's kernel with its channels first.
        weights[0] = (weights[0] if is_last else _channels_last(weights[0]))[:, 0]
    elif data_format == "channels_first":
        weights = [_channels_last(array) if array.ndim > 1 else array for array in weights]
    if old.kind.startswith("Separable"):
        new, more = "SeparableConv2D", {"depth_multiplier": options["depth_multiplier"]}
    elif old.kind.startswith("De"):
        new, weights[0] = "Conv2DTranspose", weights[0].swapaxes(2, 3)
    layer = setting.layer_class(new)(
        options["nb_filter"],
        sizes,
        strides=options["subsample_length" if rank == 1 else "subsample"],
        padding=options["border_mode"],
        dilation_rate=options.get("atrous_rate", 1),
        data_format=data_format,
        **more,
        **_affine(old),
    )
    return layer, weights


def _channels_last(kernel: Any) -> Any:
    return kernel.transpose(*range(2, kernel.ndim), 1, 0)


def _pooling(old: OldLayer, setting: Setting) -> Translated:
    size, strides = ("pool_length", "stride") if old.kind.endswith("1D") else _WINDOW
    layer = setting.layer_class(old.kind)(
        old.options[size],
        old.options[strides],
        old.options["border_mode"],
        data_format=setting.data_format(old),
        name=name_of(old),
    )
    return layer, []


def _global_pooling(old: OldLayer, setting: Setting) -> Translated:
    return getattr(layers, old.kind)(data_format=setting.data_format(old), name=name_of(old)), []


def _resizing(old: OldLayer, setting: Setting) -> Translated:
    (amount,) = (old.options[key] for key in _AMOUNTS if key in old.options)
    if isinstance(amount, dict):
        sides = ("left", "right") if old.kind.endswith("1D") else ("top", "bottom", "left", "right")
        amount = [amount.get(f"{side}_pad", 0) for side in sides]
    if old.kind == "ZeroPadding2D" and len(amount) == 4:
        amount = (amount[:2], amount[2:])
    layout = {} if old.kind.endswith("1D") else {"data_format": setting.data_format(old)}
    return getattr(layers, old.kind)(amount, name=name_of(old), **layout), []


def _flatten(old: OldLayer, setting: Setting) -> Translated:
    """Keras 1 took the values as they lie. Told of channels first, Keras 2 would move them."""
    return layers.Flatten(data_format="channels_last", name=name_of(old)), []


def _batch_normalization(old: OldLayer, setting: Setting) -> Translated:
    if mode := old.options["mode"]:
        what = "each sample" if mode == 1 else "each batch"
        raise refusal(old, f"has mode {mode}: it normalises {what} by its own statistics")
    *others, spread = old.weights
    epsilon, is_theano = old.options["epsilon"], setting.origin["backend"] == "theano"
    if origin.keeps_deviations(setting.origin):
        spread, epsilon = np.square(spread + epsilon), 0.0
    elif is_theano and origin.release(setting.origin) == (1, 0, 7):
        spread, epsilon = np.square(np.sqrt(spread) + epsilon), 0.0
    layer = layers.BatchNormalization(
        axis=old.options.get("axis", -1),
        epsilon=epsilon,
        fused=False,  # The fused kernel raises a small epsilon.
        name=name_of(old),
    )
    return layer, [*others, spread]


def _recurrent(old: OldLayer, setting: Setting) -> Translated:
    options = old.options
    more = {
        key: options.get(key, False) for key in ("return_sequences", "go_backwards", "stateful")
    }
    if old.kind != "SimpleRNN":
        more["recurrent_activation"] = options["inner_activation"]
    if old.kind == "GRU":
        more["reset_after"] = False
    layer = getattr(layers, old.kind)(
        options["output_dim"], activation=options["activation"], name=name_of(old), **more
    )
    return layer, _joined_gates(old.weights)


def _joined_gates(weights: list[Any]) -> list[Any]:
    """Each gate had a kernel, a recurrent kernel and a bias. An LSTM's lay as i, c, f, o."""
    order = {3: [0], 9: [0, 1, 2], 12: [0, 2, 1, 3]}.get(len(weights))
    if order is None:
        return weights
    return [np.concatenate([weights[3 * gate + part] for gate in order], -1) for part in range(3)]


def _bidirectional(old: OldLayer, setting: Setting) -> Translated:
    inner, _ = translate(old.parts[0], setting)
    layer = layers.Bidirectional(inner, old.options["merge_mode"], name=name_of(old))
    # At a masked step Keras 1 repeated the last output, where Keras 2 gives zeros.
    layer.forward_layer.zero_output_for_mask = layer.backward_layer.zero_output_for_mask = False
    half = len(old.weights) // 2
    return layer, _joined_gates(old.weights[:half]) + _joined_gates(old.weights[half:])


def _embedding(old: OldLayer, setting: Setting) -> Translated:
    sizes, masks = (old.options["input_dim"], old.options["output_dim"]), old.options["mask_zero"]
    return layers.Embedding(*sizes, mask_zero=masks, name=name_of(old)), old.weights


def _prelu(old: OldLayer, setting: Setting) -> Translated:
    """Only the weights' shape tells which axes share them."""
    shared = [axis + 1 for axis, size in enumerate(old.weights[0].shape) if size == 1]
    return layers.PReLU(shared_axes=shared or None, name=name_of(old)), old.weights


def _merge(old: OldLayer, setting: Setting) -> Translated:
    mode, name = old.options["mode"], name_of(old)
    if old.options.get("mode_type", "raw") != "raw":
        return _function_layer(old, mode, setting)
    if mode in _MERGES:
        return getattr(layers, _MERGES[mode])(name=name), []
    if mode == "concat":
        return layers.Concatenate(old.options["concat_axis"], name=name), []
    axes = old.options["dot_axes"]
    if mode not in ("dot", "cos") or np.ndim(axes) > 1:
        raise refusal(old, f"merges by '{mode}' over the axes {axes}")

    def product(inputs: Any) -> Any:
        left, right = inputs
        if max(len(left.shape), len(right.shape)) > (3 if mode == "dot" else 2):
            raise refusal(old, "has more axes than every Keras 1 treated alike")
        if mode == "dot":
            return layers.Dot(axes)([left, right])
        pairs = ((left, right), (left, left), (right, right))
        both, first, second = (tf.reduce_sum(a * b, 1, keepdims=True) for a, b in pairs)
        return (both / tf.maximum(tf.sqrt(first * second), 1e-7))[:, None]

    return layers.Lambda(product, name=name), []


def _lambda(old: OldLayer, setting: Setting) -> Translated:
    return _function_layer(old, old.options["function"], setting)


def _function_layer(old: OldLayer, stored: Any, setting: Setting) -> Translated:
    version = setting.origin["version"] or "1"
    function = functions.function_of(old.name, stored, old.options, setting.supplied, version)
    return layers.Lambda(function, name=name_of(old)), []


def _for_training(old: OldLayer, setting: Setting) -> Translated:
    return layers.Activation("linear", name=name_of(old)), []


def _with_one_argument(old: OldLayer, setting: Setting) -> Translated:
    key = _ONE_ARGUMENT[old.kind]
    value = old.options[key] if key in old.options else old.options["dims"]  # Keras 0's Reshape.
    return getattr(layers, old.kind)(value, name=name_of(old)), []


_ACTIVATIONS = ("activation", "inner_activation")
_OF_EVERY_LAYER = ("name", "trainable", "batch_input_shape", "input_dtype", "cache_enabled")
_KERNEL_SIZES = {
    1: ("filter_length",),
    2: ("nb_row", "nb_col"),
    3: ("kernel_dim1", "kernel_dim2", "kernel_dim3"),
}
_WINDOW = ("pool_size", "strides")
_AMOUNTS = ("padding", "cropping", "size", "length")
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum"}
_ONE_ARGUMENT = {
    "Activation": "activation",
    "ELU": "alpha",
    "LeakyReLU": "alpha",
    "Masking": "mask_value",
    "Permute": "dims",
    "RepeatVector": "n",
    "Reshape": "target_shape",
    "ThresholdedReLU": "theta",
}
_TRANSLATORS: dict[str, Callable[[OldLayer, Setting], Translated]] = {
    r"(TimeDistributed)?Dense": _dense,
    r"Highway": _highway,
    r"MaxoutDense": _maxout,
    r"(Atrous)?Convolution[123]D|(SeparableC|Dec)onvolution2D": _convolution,
    r"(Max|Average)Pooling[123]D": _pooling,
    r"Global(Max|Average)Pooling[123]D": _global_pooling,
    r"(ZeroPadding|Cropping|UpSampling)[123]D": _resizing,
    r"Flatten": _flatten,
    r"BatchNormalization": _batch_normalization,
    r"SimpleRNN|GRU|LSTM": _recurrent,
    r"Bidirectional": _bidirectional,
    r"Embedding": _embedding,
    r"PReLU": _prelu,
    r"Merge": _merge,
    r"Lambda": _lambda,
    r"(Spatial|Gaussian)?Dropout([123]D)?|GaussianNoise|ActivityRegularization": _for_training,
    "|".join(_ONE_ARGUMENT): _with_one_argument,
}
