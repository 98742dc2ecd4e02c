"""The precision of the weights and of the arithmetic that reach an IR's outputs."""

import math
from collections import Counter
from typing import Any, Literal

import numpy as np

Floats = Literal["f32", "bf16", "f16"]

_HALVES: tuple[Floats, ...] = ("bf16", "f16")
_SMALL = 16


def of(network: Any) -> tuple[Literal["f32", "bf16", "f16", "int8"], Floats]:
    """A model's `precision` and `arithmetic`."""
    nodes = _reaching(network)
    weights: Counter[str] = Counter()
    stored: set[str] = set()
    computed: set[str] = set()
    varying: set[str] = set()
    for node in nodes:
        kinds = {port.get_element_type().get_type_name() for port in node.outputs()}
        sources = [port.get_node() for port in node.input_values()]
        if node.get_type_name() == "Parameter" or any(s.get_name() in varying for s in sources):
            varying.add(node.get_name())
            computed |= kinds
        elif not kinds.isdisjoint(_HALVES) and not all(map(_is_round, sources or [node])):
            stored |= kinds
        if node.get_type_name() == "Constant":
            kind, size = node.get_element_type(), math.prod(node.get_output_shape(0))
            if kind.is_real() or (kind.bitwidth <= 8 and size > _SMALL and _is_scaled(node)):
                weights[kind.get_type_name()] += size
    commonest = max(weights, key=weights.__getitem__, default="f32")
    if commonest[0] in "iu" or any(node.get_type_name() == "FakeQuantize" for node in nodes):
        return "int8", _lowest(computed)
    return _lowest(stored | computed), _lowest(computed)


def _reaching(network: Any) -> list[Any]:
    """The nodes whose values reach an output, and not just their shapes, first to last."""
    needed = {node.get_name() for node in (*network.get_results(), *network.get_sinks())}
    nodes = network.get_ordered_ops()
    for node in reversed(nodes):
        if node.get_name() in needed and node.get_type_name() != "ShapeOf":
            needed.update(port.get_node().get_name() for port in node.input_values())
    return [node for node in nodes if node.get_name() in needed]


def _is_round(node: Any) -> bool:
    """Whether it is a constant of such values as 0, 1 and 0.75, which no rounding has made."""
    if node.get_type_name() != "Constant":
        return False
    values = node.get_data(dtype=np.float32, copy=True)
    fractions, _ = np.frexp(values)
    return bool((fractions * 16 == np.round(fractions * 16)).all())


def _is_scaled(constant: Any) -> bool:
    """Whether it is made into floats and then shifted or scaled, as quantised weights are."""

    def users(node: Any) -> list[Any]:
        return [target.get_node() for target in node.output(0).get_target_inputs()]

    return any(
        user.get_type_name() in ("Multiply", "Subtract")
        for cast in users(constant)
        if cast.get_type_name() == "Convert" and cast.get_output_element_type(0).is_real()
        for user in users(cast)
    )


def _lowest(kinds: set[str]) -> Floats:
    return next((kind for kind in _HALVES if kind in kinds), "f32")
