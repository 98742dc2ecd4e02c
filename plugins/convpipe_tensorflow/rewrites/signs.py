"""Keras 3 reads a float's sign bit in every `argmax`, with operations that converters lack."""

import tensorflow as tf

from convpipe_tensorflow.graph.analysis import constant_values
from convpipe_tensorflow.graph.graph import Graph, make_constant, make_node


def replace_sign_bits(graph: Graph) -> str | None:
    """`bitcast(x) & INT32_MIN < 0` becomes `x < 0 or 1 / x < 0`, which holds for -0.0 too."""
    count, single = 0, tf.float32.as_datatype_enum
    for less in graph.having("Less"):
        masked = graph[less.input[0]]
        if masked.op != "BitwiseAnd" or (bits := graph[masked.input[0]]).op != "Bitcast":
            continue
        x, operands = bits.input[0], [masked.input[1], less.input[1]]
        values = [value.tolist() for value in constant_values(graph, operands).values()]
        if graph.dtype(x) != single or sorted(values, key=str) != [tf.int32.min, 0]:
            continue

        def add(op: str, *inputs: str, name: str = less.name) -> str:
            return graph.put(make_node(graph.fresh_name(f"{name}/{op}"), op, inputs, T=single))

        zero, one = (
            graph.put(make_constant(graph.fresh_name(f"{less.name}/{n}"), n, single))
            for n in (0, 1)
        )
        sides = [add("Less", x, zero), add("Less", add("RealDiv", one, x), zero)]
        graph.put(make_node(less.name, "LogicalOr", sides))
        count += 1
    return "Spelled a test of the sign bit with comparisons." if count else None
