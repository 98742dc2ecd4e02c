"""Remove dropout that keeps everything.

Left in, it is no identity in every runtime: where a random number rounds up to 1, the mask
floor(1 + random) is 2.
"""

from typing import Any

import numpy as np

from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import constant_values
from convpipe_tensorflow.graph.graph import Graph, Node, node_of
from convpipe_tensorflow.rewrites.notes import count

_UNIFORM = ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")
_PASSES_ON = ("Identity", "Enter", "Cast", "Switch")
_ARITHMETIC = ("Add", "AddV2", "Mul", "GreaterEqual", "Greater", "Less", "LessEqual")

Range = tuple[float, float]
"""Values from the first up to, but not including, the second."""
_ONES: Range = (1.0, 1.0)


def remove_dropout(graph: Graph) -> str | None:
    flat, homes = functions.opened(graph)
    masks, removed = _masks_of_ones(flat), 0
    for node in flat.having("Mul", "Select", "SelectV2"):
        masked = [
            position
            for position in (0, 1)[: 1 + (node.op == "Mul")]
            if node.input[position] in masks
        ]
        if len(masked) == 1 and node.name in homes:
            functions.forward_within(graph, homes[node.name], 1 - masked[0])
        elif len(masked) == 1 and node.name in graph.nodes:
            graph.forward(node, node.input[1 - masked[0]])
        removed += len(masked) == 1
    return f"Removed {count(removed, 'dropout')} that kept everything." if removed else None


def _masks_of_ones(graph: Graph) -> set[str]:
    """Follow the range of each uniform random tensor, to find those that end up all ones."""
    ranges: dict[str, Range] = {node.name: (0.0, 1.0) for node in graph.having(*_UNIFORM)}
    if not ranges:
        return set()
    tainted, consumers = graph.downstream(ranges), graph.consumers()
    operands = (
        t for node in graph.having(*_ARITHMETIC) if node.name in tainted for t in node.input
    )
    small = (t for t in operands if t[0] != "^" and node_of(t) not in tainted)
    constants = constant_values(graph, small)
    pending = list(ranges)
    while pending:
        tensor = pending.pop()
        for node, position in consumers[tensor]:
            other = constants.get(node.input[1 - position]) if node.op in _ARITHMETIC else None
            if found := _range_after(node, position, ranges[tensor], other):
                outputs = [node.name, f"{node.name}:1"] if node.op == "Switch" else [node.name]
                pending += (name for name in outputs if name not in ranges)
                ranges |= dict.fromkeys(outputs, found)
    return {tensor for tensor, found in ranges.items() if found == _ONES}


def _range_after(node: Node, position: int, known: Range, other: Any) -> Range | None:
    low, high = known
    if node.op in _PASSES_ON:
        return known if position == 0 and (node.op != "Cast" or known == _ONES) else None
    if node.op == "Floor":
        return _ONES if low >= 1 and high <= 2 else None
    if other is None or np.size(other) != 1 or known == _ONES:
        return None
    value = float(np.ravel(other)[0])
    if node.op in ("Add", "AddV2"):
        return low + value, high + value
    if node.op == "Mul":
        return (low * value, high * value) if value > 0 else None
    below, strict = node.op.startswith("Less") == (position == 0), "Equal" not in node.op
    always = high <= value if below else low > value or (low == value and not strict)
    return _ONES if always else None
