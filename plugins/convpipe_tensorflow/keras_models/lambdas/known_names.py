"""What a rebuilt Lambda may name: functions that only compute, and a few constants."""

import math
import re
from functools import reduce
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from convpipe_tensorflow.keras_models import op_layers

_ALIASES = {
    r"(tf|tensorflow)\.keras": "keras",
    r"K|KB|backend|keras\.backend": "K",
    r"tensorflow|ktf|K\.tf": "tf",
    r"numpy": "np",
}
_BACKEND = """
    abs all any argmax argmin batch_flatten cast clip concatenate constant cos cumprod cumsum dot
    elu epsilon equal exp expand_dims flatten floatx gather greater greater_equal hard_sigmoid
    int_shape l2_normalize less less_equal log max maximum mean min minimum ndim
    not_equal one_hot ones_like permute_dimensions pow prod relu repeat repeat_elements reshape
    reverse round shape sigmoid sign sin softmax softplus softsign sqrt square squeeze stack std
    stop_gradient sum tanh tile transpose var zeros_like
"""
"""These mean the same in every Keras, on every backend."""
_METHODS = ("BILINEAR", "NEAREST_NEIGHBOR")

CONSTANTS: dict[str, Any] = {
    "None": None,
    "True": True,
    "False": False,
    "Ellipsis": ...,
    "np.pi": math.pi,
    "math.pi": math.pi,
    "np.newaxis": None,
    "tf.newaxis": None,
    **{
        f"{module}.{dtype}": dtype
        for module in ("tf", "np")
        for dtype in ("float16", "float32", "float64", "uint8", "int32", "int64", "bool")
    },
}


def _batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
    if max(len(x.shape), len(y.shape)) > 3:
        raise ValueError("batch_dot of more than three axes differs between versions of Keras")
    return tf_keras.backend.batch_dot(x, y, axes)


_FUNCTIONS: dict[str, Any] = {
    **{f"K.{name}": getattr(tf_keras.backend, name) for name in _BACKEND.split()},
    **{f"np.{name}": getattr(np, name) for name in ("array", "asarray", "sqrt", "log", "exp")},
    **{f"math.{name}": getattr(math, name) for name in ("sqrt", "log", "exp")},
    **{function.__name__: function for function in (abs, float, int, len)},
    "K.batch_dot": _batch_dot,
}


def usual_spelling(name: str) -> str:
    for alias, usual in _ALIASES.items():
        name = re.sub(rf"^({alias})(?=\.)", usual, name)
    return name


def function(name: str, keras_version: str) -> Any:
    """None if it is not known, or meant two things in the TensorFlows that this Keras ran on."""
    if not name.startswith("tf."):
        return _FUNCTIONS.get(name)
    version = tuple(map(int, re.findall(r"\d+", keras_version)))
    path = name.removeprefix("tf.")
    old, new = (_in_tensorflow(symbol) for symbol in (f"compat.v1.{path}", path))
    if version >= (2, 4):
        return new or old
    is_either = version > (2, 2, 4) or keras_version == "2.2.4-tf" or not version
    if is_either and path.startswith("image.") and old and new and old is not new:
        return None  # TensorFlow 2 moved the pixels' centres.
    return old or new


def resize_method(name: str) -> str | None:
    """Both generations of `tf.image.resize` take TensorFlow 2's names for these."""
    owner, _, method = name.rpartition(".")
    is_known = owner == "tf.image.ResizeMethod" and method in _METHODS
    return str(getattr(tf.image.ResizeMethod, method)) if is_known else None


def _in_tensorflow(symbol: str) -> Any:
    parts = symbol.split(".")
    if any(part.startswith("_") for part in parts) or not op_layers.only_computes(symbol):
        return None
    return reduce(getattr, parts, tf)
