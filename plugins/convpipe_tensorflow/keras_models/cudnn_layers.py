"""Load Keras 2's CuDNN layers, which run only on a GPU, as the plain layers that they equal.

Keras itself rearranges cuDNN's weights when it loads them into a plain layer.
"""

import json
import re
from typing import Any

import tf_keras

_ACTIVATIONS = {"activation": "tanh", "recurrent_activation": "sigmoid"}


def _lstm(**config: Any) -> Any:
    return tf_keras.layers.LSTM(**config, **_ACTIVATIONS)


def _gru(**config: Any) -> Any:
    return tf_keras.layers.GRU(**config, **_ACTIVATIONS, reset_after=True)


STAND_INS = {"CuDNNLSTM": _lstm, "CuDNNGRU": _gru}
"""As custom objects, they reach into wrappers and nested models too."""


def note(config: dict[str, Any]) -> str | None:
    found = re.findall(r'"class_name": "(CuDNNLSTM|CuDNNGRU)"', json.dumps(config))
    if not found:
        return None
    return (
        f"Loaded {' and '.join(sorted(set(found)))} as plain layers ({len(found)}), for the "
        "reference too: cuDNN runs only on a GPU."
    )
