"""The conditions on sizes under which an exported program holds. Converters drop them.

A trace records none. `capture.branches` finds its conditions by watching the model's code.
"""

import functools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

_compiled = functools.cache(lambda expression: compile(expression, "guard", "eval"))


class Guards:
    """What a program asks of its inputs: bounds of sizes, and expressions that must be true."""

    def __init__(self, program: Any) -> None:
        self.inputs = [x for x in declared_inputs(program) if torch.is_tensor(x)]
        self.ranges = program.range_constraints
        self.expressions: list[str] = program._guards_code

    def bounded_axes(self) -> Iterator[tuple[int, int, int, int | None]]:
        """The input's position, the axis, its lowest size and its highest, if it has one."""
        for position, x in enumerate(self.inputs):
            for axis, size in enumerate(x.shape):
                span = None if isinstance(size, int) else self.ranges.get(size.node.expr)
                if span is not None and (span.lower > 2 or span.upper < 1 << 31):
                    upper = int(span.upper) if span.upper < 1 << 31 else None
                    yield position, axis, int(span.lower), upper

    def fixes(self, position: int, axis: int) -> bool:
        return str(self.inputs[position].shape[axis]).isdecimal()

    def numbers_in_bounds(self) -> set[int]:
        ends = (str(end) for span in self.ranges.values() for end in (span.lower, span.upper))
        return {int(end) for end in ends if end.isdecimal()}

    def numbers_in_expressions(self) -> set[int]:
        return {int(n) for text in self.expressions for n in re.findall(r"(?<![\w.])\d+", text)}

    def holds(self, expression: str, arguments: Mapping[str, Any]) -> bool:
        """`arguments` are by the names of the parameters of the exported `forward`."""
        scope = {"math": math, "torch": torch, "inf": math.inf, "L": arguments}
        try:
            return bool(eval(_compiled(expression), scope))
        except ZeroDivisionError:
            return False


def declared_inputs(program: Any) -> list[Any]:
    """Each input as a tensor whose dynamic sizes are symbols, or as the constant that it is."""
    values = {n.name: n.meta.get("val") for n in program.graph.nodes if n.op == "placeholder"}
    return [values.get(name, name) for name in program.graph_signature.user_inputs]


def unguarded(program: Any) -> Any:
    """The bare graph, as a converter sees it."""
    module = program.module(check_guards=False)
    module.validate_inputs = False
    return module
