"""OpenVINO's CPU divides integers as float32, which loses the last digits of values over 2^24."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops


def rewrite(network: Any, *, truncating: bool) -> int:
    """Make exact each division of an integer input's values. Returns how many there were.

    With `truncating`, the source's plain division rounds towards zero, whatever the node says.
    """
    holding: set[str] = set()
    count = 0
    for node in network.get_ordered_ops():
        kind, sources = node.get_type_name(), node.input_values()
        wide = any(port.get_element_type() in (ov.Type.i32, ov.Type.i64) for port in node.outputs())
        fed = any(source.get_node().get_name() in holding for source in sources)
        if not wide or kind == "ShapeOf" or not (fed or kind == "Parameter"):
            continue
        if kind in ("Divide", "Mod", "FloorMod"):
            floors = kind == "FloorMod" or (
                kind == "Divide" and not truncating and node.get_attributes()["m_pythondiv"]
            )
            quotient, remainder = _divided(*sources, floors=floors)
            exact = quotient if kind == "Divide" else remainder
            exact.set_friendly_name(node.get_friendly_name())
            ov.utils.replace_node(node, exact)
            node, count = exact, count + 1
        holding.add(node.get_name())
    return count


def _divided(value: Any, divisor: Any, *, floors: bool) -> tuple[Any, Any]:
    """Sums, products and comparisons are exact, so they can correct a rough quotient."""
    kind = value.get_element_type()
    zero = ops.constant(np.zeros((), kind.to_dtype()))

    def left_over(quotient: Any) -> Any:
        return ops.subtract(value, ops.multiply(quotient, divisor))

    quotient = ops.divide(value, divisor)
    quotient = ops.add(quotient, ops.divide(left_over(quotient), divisor))
    # It is now off by one at most. A remainder takes the divisor's sign, or else the value's.
    rest = left_over(quotient)
    sign = ops.sign(divisor if floors else value)
    step = ops.multiply(sign, ops.sign(divisor))
    too_far = ops.less(ops.multiply(rest, sign), zero)
    too_short = ops.greater_equal(ops.multiply(rest, sign), ops.absolute(divisor))
    moved = ops.select(too_far, ops.negative(step), ops.select(too_short, step, zero))
    quotient = ops.add(quotient, moved)
    return quotient, left_over(quotient)
