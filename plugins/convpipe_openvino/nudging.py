"""Disturb an IR by about as much as rounding does."""

from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from convpipe import Nudge

_RANKED_INPUT = {"TopK": 0, "NonMaxSuppression": 1, "MulticlassNms": 1, "MatrixNms": 1}
_OFF_ZERO = 1e-20
_MAY_END_IN_RELU = ("Convolution", "GroupConvolution", "MatMul", "Add", "BatchNormInference")
"""A quantiser that follows one of these may stand for a ReLU or a ReLU6 as well."""


def apply(network: Any, nudge: Nudge) -> None:
    if nudge.unclipped:
        _unclip(network)
    for place, node in enumerate(network.get_ordered_ops()):
        kind = node.get_type_name()
        if kind == "Constant" and node.get_element_type() in (ov.Type.f32, ov.Type.f16):
            moved = ops.constant(nudge.weight(np.array(node.data)))
            for target in node.output(0).get_target_inputs():
                target.replace_source_output(moved.output(0))
        elif kind == "Log" and nudge.logarithms:
            takers = node.output(0).get_target_inputs()
            shaken = _shaken(node.output(0), nudge.logarithms, nudge.seed + place)
            for target in takers:
                target.replace_source_output(shaken.output(0))
        elif kind in _RANKED_INPUT and nudge.ties:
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


def _unclip(network: Any) -> None:
    varying: set[str] = set()
    for node in network.get_ordered_ops():
        sources = (port.get_node().get_name() for port in node.input_values())
        if node.get_type_name() == "Parameter" or varying.intersection(sources):
            varying.add(node.get_name())
    for node in network.get_ordered_ops():
        if node.get_type_name() == "FakeQuantize" and node.get_name() in varying:
            rounded = _rounded(node)
            for target in _float_takers(node):
                target.replace_source_output(rounded.output(0))


def _rounded(quantiser: Any) -> Any:
    """A FakeQuantize's steps, continued beyond both of its ends."""
    x, low, high, first, last = quantiser.input_values()
    levels = quantiser.get_attributes()["levels"]

    def number(value: float) -> Any:
        return ops.convert_like(np.float32(value), x)

    if x.get_node().get_type_name() in _MAY_END_IN_RELU:
        is_relu = ops.equal(low, number(0))
        is_six = ops.less(ops.abs(ops.subtract(high, number(6))), number(0.06))
        raised = ops.select(is_relu, ops.maximum(x, low), x)
        x = ops.select(ops.logical_and(is_relu, is_six), ops.minimum(raised, high), raised)
    share = ops.divide(ops.subtract(x, low), ops.subtract(high, low))
    whole = ops.round(ops.multiply(share, number(levels - 1)), "half_to_even")
    step = ops.divide(ops.subtract(last, first), number(levels - 1))
    return ops.add(ops.multiply(whole, step), first)


def _float_takers(node: Any) -> list[Any]:
    """The inputs that take a node's values, after any round trip through 8-bit integers."""
    takers = []
    for target in node.output(0).get_target_inputs():
        user = target.get_node()
        if user.get_type_name() == "Convert":
            takers += _float_takers(user)
        elif target.get_element_type().is_real():
            takers.append(target)
    return takers
