"""onnx's own evaluator, which runs a source that is too new for ONNX Runtime."""

from typing import Any

import numpy as np
import onnx

from convpipe import OnnxModel, Predict, Tensors
from convpipe_onnx import protos

SETTINGS = {"runtime": "onnx.reference"}


def is_for(model: OnnxModel) -> bool:
    """What convpipe makes must run in ONNX Runtime itself."""
    return SETTINGS.items() <= model.settings.items() and not model.converted


def without(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in SETTINGS}


def can_run(proto: Any) -> bool:
    try:
        onnx.checker.check_model(proto, full_check=True)
        _evaluator(proto)
    except Exception:  # Each operator refuses in its own way.
        return False
    return True


def caller(proto: Any, outputs: dict[str, str]) -> Predict:
    protos.take_in_weights(proto)
    evaluator = _evaluator(proto)

    def predict(inputs: Tensors) -> Tensors:
        with np.errstate(all="ignore"):
            results = evaluator.run(list(outputs.values()), dict(inputs))
        return dict(zip(outputs, map(np.asarray, results), strict=True))

    return predict


def _evaluator(proto: Any) -> Any:
    from onnx.reference import ReferenceEvaluator  # Slow to import, and seldom needed.

    return ReferenceEvaluator(proto)
