"""Disturb an IR by about as much as rounding does."""

from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from convpipe import Nudge

_RANKED_INPUT = {"TopK": 0, "NonMaxSuppression": 1, "MulticlassNms": 1, "MatrixNms": 1}
_OFF_ZERO = 1e-20


def apply(network: Any, nudge: Nudge) -> None:
    for place, node in enumerate(network.get_ordered_ops()):
        kind = node.get_type_name()
        if kind == "Constant" and node.get_element_type() in (ov.Type.f32, ov.Type.f16):
            moved = ops.constant(nudge.weight(np.array(node.data)))
            for target in node.output(0).get_target_inputs():
                target.replace_source_output(moved.output(0))
        elif kind in _RANKED_INPUT:
            target = node.input(_RANKED_INPUT[kind])
            if target.get_element_type().is_real():
                shaken = _shaken(target.get_source_output(), nudge.ties, nudge.seed + place)
                target.replace_source_output(shaken.output(0))


def _shaken(source: Any, share: float, seed: int) -> Any:
    def random(low: float, high: float) -> Any:
        ends = (np.float32(low), np.float32(high))
        return ops.convert_like(
            ops.random_uniform(ops.shape_of(source), *ends, "f32", 1, seed), source
        )

    return ops.add(ops.multiply(source, random(1 - share, 1 + share)), random(0, _OFF_ZERO))
