"""Rewrites that turn a training graph into one that converters take.

Each is a function that changes a Graph and returns a note, or None if it found nothing to do.
The reference is never rewritten, so `validate` checks them all.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from convpipe_tensorflow.graph.graph import Graph
from convpipe_tensorflow.rewrites import (
    branches,
    cleanup,
    complex_numbers,
    dropout,
    growing_lists,
    inlining,
    lookups,
    loops,
    one_hot,
    precision,
    rare_ops,
    signs,
    state,
    variables,
)

_CALL_FOR_A_REWRITE = {
    *("PlaceholderWithDefault", "Switch", "If", "StatelessIf", "RandomUniform"),
    *("StatelessRandomUniformV2", "Assert", "CheckNumerics", "Print", "PrintV2"),
    *("RFFT", "IRFFT", "Complex", "Bitcast", *rare_ops.OPS),
}


def needed_by(graph: Graph) -> bool:
    """Whether converters need more than a graph's variables to be frozen."""
    return growing_lists.needed_by(graph) or any(
        node.op in _CALL_FOR_A_REWRITE
        or lookups.is_numeric(node)
        or state.is_write(node.op)
        or precision.has_float64(node)
        or cleanup.is_bare_squeeze(node)
        for node in graph.all_nodes()
    )


def for_inference(
    graph: Graph, constants: Mapping[str, Any], values: Mapping[str, Any]
) -> list[str]:
    """Apply every rewrite, in order, and return their notes."""
    carried: dict[str, str] = {}
    order: list[Callable[[Graph], str | None]] = [
        inlining.inline_calls,
        partial(variables.bake_constants, constants=constants),
        branches.fold_branches,
        partial(state.take_out_writes, state=carried),
        cleanup.drop_checks,
        cleanup.skip_identities,
        partial(variables.freeze, values=values),
        partial(state.feed_state, state=carried, values=values),
        branches.fold_branches,  # A switch may have been a variable.
        dropout.remove_dropout,
        loops.run_every_step,
        lookups.replace_lookups,
        growing_lists.make_dense,
        rare_ops.dequantize_weights,
        rare_ops.replace_rare_ops,
        signs.replace_sign_bits,
        precision.lower_float64,
        complex_numbers.lower_complex,
        cleanup.pin_squeezes,
        cleanup.drop_checks,
    ]
    return _apply(graph, order)


def for_onnx(graph: Graph) -> list[str]:
    """The further rewrites that only tf2onnx needs."""
    return _apply(graph, [rare_ops.replace_for_onnx, one_hot.move_negative_indices])


def _apply(graph: Graph, order: list[Callable[[Graph], str | None]]) -> list[str]:
    notes = []
    for rewrite in order:
        notes.append(rewrite(graph))
        graph.prune()
    return [note for note in notes if note]
