"""Rewrites that turn a training graph into one that converters take.

Each is a function that changes a Graph and returns a note, or None if it found nothing to do.
The reference is never rewritten, so `validate` checks them all.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from convpipe_tensorflow.graph import Graph
from convpipe_tensorflow.rewrites import branches, cleanup, dropout, precision, variables


def for_inference(
    graph: Graph, constants: Mapping[str, Any], values: Mapping[str, Any]
) -> list[str]:
    """Apply every rewrite, in order, and return their notes."""
    order: list[Callable[[Graph], str | None]] = [
        partial(variables.bake_constants, constants=constants),
        branches.fold_branches,
        variables.refuse_hidden_state,
        cleanup.drop_checks,
        partial(variables.freeze, values=values),
        branches.fold_branches,  # A switch may have been a variable.
        dropout.remove_dropout,
        precision.lower_float64,
        cleanup.pin_squeezes,
    ]
    notes = []
    for rewrite in order:
        notes.append(rewrite(graph))
        graph.prune()
    return [note for note in notes if note]
