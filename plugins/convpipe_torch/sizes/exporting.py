"""Run torch.export, and hear where the model's code decides by a size. Converters drop guards."""

import contextlib
import inspect
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.sym_node import SymNode

from convpipe_torch import flat
from convpipe_torch.sizes import source_lines
from convpipe_torch.sizes.axes import Axes, dynamic_axes
from convpipe_torch.sizes.source_lines import SourceLine

_BETWEEN_CODE_AND_SIZE = (
    "__init__.py",
    "fx/experimental/sym_node.py",
    "_export/non_strict_utils.py",
)
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Decision:
    """A size, or a comparison of sizes, that became a plain value."""

    expression: Any
    value: bool | int | float
    line: SourceLine | None
    """Where in the model's code. None for an operation that takes only plain numbers."""


def export(module: Any, axes: Axes, *, any_batch: bool = False) -> tuple[Any, list[Decision]]:
    """With `any_batch`, the inputs share one batch size, and any condition on it is an error."""
    # A named Dim is refused if the model treats some sizes apart, where Dim.AUTO is narrowed.
    auto = torch.export.Dim.AUTO
    batch = torch.export.Dim("batch") if any_batch else auto
    wanted = ({i: auto if i else batch for i in dynamic_axes(spec)} for spec in axes.specs)
    dynamic = inspect.signature(module.forward).bind(*wanted).arguments
    with torch.no_grad(), _listening() as decisions:
        program = torch.export.export(module, flat.clones(axes.example), dynamic_shapes=dynamic)
    return program, decisions


@contextlib.contextmanager
def _listening() -> Iterator[list[Decision]]:
    """The guards alone would not do: they leave out a decision that an earlier guard implies."""
    decisions: list[Decision] = []
    thread = threading.get_ident()

    def evaluate(node: Any, *args: Any, **kwargs: Any) -> Any:
        expression, value = node.expr, original(node, *args, **kwargs)
        if expression.free_symbols and threading.get_ident() == thread:
            line = source_lines.running(
                inspect.currentframe(), beside=__file__, only_through=_BETWEEN_CODE_AND_SIZE
            )
            if line or node.pytype is not bool:
                decisions.append(Decision(expression, node.pytype(value), line))
        return value

    with _ONE_AT_A_TIME:
        original, SymNode.evaluate = SymNode.evaluate, evaluate
        try:
            yield decisions
        finally:
            SymNode.evaluate = original
