"""Nodes that make an IR raise an error for sizes outside its signature's conditions.

Each condition makes a row of one element if it is met, and of two if not, and reshapes that to a
scalar. The outputs are multiplied by the scalar, so no optimiser drops the nodes.

Other ways fail: Gather gives zeros out of range, and a reshape to a shape that is computed raises
only the first time, since the CPU then takes that shape for known.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from convpipe import SizeCondition

_UNGUARDED = "unguarded/"
"""An output's name before the guard, in an IR and in an ONNX model alike."""
_PLAIN = {
    "+": ops.add,
    "-": ops.subtract,
    "*": ops.multiply,
    "and": ops.logical_and,
    "or": ops.logical_or,
}
_COMPARISONS = {
    "<": ops.less,
    "<=": ops.less_equal,
    ">": ops.greater,
    ">=": ops.greater_equal,
    "==": ops.equal,
    "!=": ops.not_equal,
}


def conditions_of(network: Any) -> tuple[SizeCondition, ...]:
    if not network.has_rt_info(SizeCondition.METADATA_KEY):
        return ()
    return SizeCondition.from_json(network.get_rt_info(SizeCondition.METADATA_KEY).astype(str))


def add(network: Any, conditions: Sequence[SizeCondition]) -> None:
    """Guard the network with these conditions, in place of any that it had."""
    remove(network)
    if not conditions:
        return
    one = functools.reduce(ops.multiply, (_one_if_met(c, network) for c in conditions))
    for result in network.get_results():
        source = result.input_value(0)
        if source.get_node().get_type_name() != "Parameter":
            names = source.get_names()
            source.get_tensor().set_names({_UNGUARDED + name for name in names})
            _connect(result, _depending_on(one, source).output(0), names)
    network.set_rt_info(SizeCondition.to_json(conditions), SizeCondition.METADATA_KEY)
    network.validate_nodes_and_infer_types()


def remove(network: Any) -> None:
    """Take the guard out, so that a rewrite or a quantiser sees the model alone."""
    guarded = False
    for result in network.get_results():
        last = result.input_value(0)
        names = last.get_names()
        for source in last.get_node().input_values()[:1]:
            if source.get_names() & {_UNGUARDED + name for name in names}:
                _connect(result, source, names)
                guarded = True
    if guarded:
        network.validate_nodes_and_infer_types()


def _one_if_met(condition: SizeCondition, network: Any) -> Any:
    end = ops.subtract(_constant(3), _as_number(_truth_of(condition, network)))
    row = ops.range(_constant(1), end, _constant(1), "i64")
    return ops.reshape(row, _constant([]), False, name=f"this model needs {condition}")


def _connect(result: Any, source: Any, names: set[str]) -> None:
    result.input(0).replace_source_output(source)
    source.get_tensor().set_names(names)


def _depending_on(one: Any, source: Any) -> Any:
    """The same values. Unlike a reshape, a product keeps the sizes that are known."""
    kind = source.get_element_type()
    if kind == ov.Type.string:
        return ops.reshape(source, ops.multiply(ops.shape_of(source), one), False)
    join = ops.logical_and if kind == ov.Type.boolean else ops.multiply
    return join(source, ops.convert(one, kind))


def _truth_of(condition: SizeCondition, network: Any) -> Any:
    """The CPU compares and divides integers as floats, but adds and multiplies them exactly."""
    divisors = []

    def size(name: str, axis: int) -> Any:
        return ops.gather(ops.shape_of(network.input(name)), _constant(axis), _constant(0))

    def apply(symbol: str, a: Any, b: Any) -> Any:
        if symbol in _COMPARISONS:
            return _COMPARISONS[symbol](ops.subtract(a, b), _constant(0))
        if symbol in ("min", "max"):
            takes_a = _as_number(apply("<" if symbol == "min" else ">", a, b))
            return ops.add(b, ops.multiply(takes_a, ops.subtract(a, b)))
        if symbol == "%":
            return ops.subtract(a, ops.multiply(b, apply("//", a, b)))
        if symbol == "//":
            divisors.append(b)
            b = ops.add(b, _as_number(apply("==", b, _constant(0))))
            rough = _rounded_quotient(a, b)
            return ops.add(rough, _rounded_quotient(ops.subtract(a, ops.multiply(rough, b)), b))
        return _PLAIN[symbol](a, b)

    truth = condition.fold(size, _constant, apply)
    for divisor in divisors:
        truth = ops.logical_and(truth, apply("!=", divisor, _constant(0)))
    return truth


def _rounded_quotient(a: Any, b: Any) -> Any:
    """Rounded down, give or take the rounding of floats, which a second round makes up for."""
    return _as_number(ops.floor(ops.divide(ops.convert(a, "f32"), ops.convert(b, "f32"))))


def _constant(value: int | list[int]) -> Any:
    return ops.constant(np.array(value, np.int64))


def _as_number(node: Any) -> Any:
    return ops.convert(node, "i64")
