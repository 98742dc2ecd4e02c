"""Spell a test of the sign bit without BitwiseAnd, which LiteRT lacks.

Keras 3 has such a test in `signbit`, and through it in every `argmax` and `argmin` of floats.
"""

from typing import Any

import tensorflow as tf


def respell(graph: Any) -> bool:
    """Change a GraphDef and its functions in place. Returns whether there was anything to do."""
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return sum(map(_respell, bodies)) > 0


def _respell(body: Any) -> int:
    """`(bits & INT32_MIN) < 0` becomes `bits < 0`, which is the same for every int32."""
    nodes, count = {node.name: node for node in body}, 0

    def source(node: Any, position: int, op: str) -> Any:
        found = nodes.get(node.input[position].partition(":")[0])
        return found if found is not None and found.op == op else None

    def takes(node: Any, number: int) -> bool:
        if (constant := source(node, 1, "Const")) is None:
            return False
        value = tf.make_ndarray(constant.attr["value"].tensor)
        return bool(value.shape == () and value.dtype == "int32" and value == number)

    for less in (node for node in body if node.op == "Less"):
        masked = source(less, 0, "BitwiseAnd")
        if masked is not None and takes(masked, tf.int32.min) and takes(less, 0):
            less.input[0] = masked.input[0]
            count += 1
    return count
