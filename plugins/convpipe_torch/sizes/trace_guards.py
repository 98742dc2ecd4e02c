"""The guards of a trace, which records none itself.

The calls that lead to its decisions on sizes are replayed under torch.export, with symbolic sizes.
"""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from convpipe_torch import flat
from convpipe_torch.sizes import call_log, exporting
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.sizes.call_log import Logged
from convpipe_torch.sizes.export_guards import ExportGuards
from convpipe_torch.sizes.open_loops import FixedSizeError
from convpipe_torch.sizes.source_lines import SourceLine


@dataclass(frozen=True, eq=False)
class TraceDecision:
    """A tensor that stems from sizes alone, and that the trace takes for a constant."""

    line: SourceLine
    subject: Logged
    convert: Callable[[Any], Any]
    """How Python took it: as a truth, or as a number."""
    sizes_read: list[Logged]
    is_count: bool
    """Whether it is the number of parts that a tensor was split into."""


def guards_of(
    decisions: Sequence[TraceDecision], moving: Collection[TraceDecision], axes: Axes
) -> list[str]:
    """`moving` are the decisions that are known to depend on a dynamic size."""
    if not decisions or not axes.places:
        return []
    symbolic: set[TraceDecision] = set()

    class Replay(torch.nn.Module):  # type: ignore[misc]
        """Makes the decisions again. Its outputs are as long as the sizes that they read."""

        def forward(self, *inputs: Any) -> tuple[Any, ...]:
            value = call_log.replayed([decision.subject for decision in decisions], inputs)
            for decision in decisions:
                if isinstance(subject := value(decision.subject), torch.types.py_sym_types):
                    symbolic.add(decision)
                decision.convert(subject)
            read = dict.fromkeys(size for decision in decisions for size in decision.sizes_read)
            return tuple(torch.empty(value(size)) for size in read)

    with contextlib.suppress(Exception), flat.quietly():  # Not every call takes symbols.
        program, heard = exporting.export(replay := Replay(), axes)
        guards = ExportGuards(replay, program, axes)
        if symbolic.issuperset(moving) and not guards.fixed_axes():
            decided = guards.of_decisions(heard)
            return [*decided, *guards.of_operations(decided, guards.has_true_outputs)]
    if fixed := sorted((d for d in decisions if d in moving), key=lambda d: d.convert is bool):
        raise FixedSizeError(
            f"Tracing bakes in the example's size at {fixed[0].line}\nWrite it with x.shape and "
            "tensor operations, or so that torch.jit.script takes it. Or fix it with --input.",
            [decision.line for decision in fixed],
        )
    return []
