"""Trace a function of named tensors, and turn the trace into a graph."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from convpipe import InputError, TensorSpec
from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.graph.graph import Graph, make_constant, make_placeholder, node_of, short
from convpipe_tensorflow.load import graph_files

Named = Callable[[Mapping[str, Any]], dict[str, Any]]
PATCHING = threading.RLock()
"""Held while a class of TensorFlow's is patched."""


def trace(call: Named, specs: Sequence[TensorSpec]) -> Any:
    names = [spec.name for spec in specs]
    function = tf.function(lambda *tensors: call(dict(zip(names, tensors, strict=True))))
    with fresh_inner_traces():
        return function.get_concrete_function(
            *(tf.TensorSpec(spec.shape, spec.dtype) for spec in specs)
        )


@contextlib.contextmanager
def fresh_inner_traces() -> Iterator[None]:
    """Within this, a copy stands in for each tf.function that this thread calls.

    A tf.function that has been traced for open sizes uses that trace for all later calls. So an
    export would change what the user's own model computes, and the reference with it.
    """
    kind, thread = type(tf.function(lambda: None)), threading.get_ident()
    copies: dict[int, tuple[Any, Any]] = {}
    with PATCHING:
        original = kind.__call__

        @functools.wraps(original)
        def call(function: Any, *args: Any, **kwargs: Any) -> Any:
            if type(function) is kind and threading.get_ident() == thread:
                if id(function) not in copies:
                    copies[id(function)] = function, function._clone(function.python_function)
                function = copies[id(function)][1]
            return original(function, *args, **kwargs)

        kind.__call__ = call
        try:
            yield
        finally:
            kind.__call__ = original


def as_graph(function: Any, specs: Sequence[TensorSpec]) -> tuple[Graph, dict[str, Any]]:
    """A traced function as a graph with variables of its own, and their values."""
    graph, _ = graph_files.repaired(function.graph.as_graph_def(), Path("The traced model"))
    graph.feeds = {s.name: node_of(t.name) for s, t in zip(specs, function.inputs, strict=False)}
    graph.fetches = {
        name: short(t.name)
        for name, t in zip(sorted(function.structured_outputs), function.outputs, strict=True)
    }
    by_handle = {id(variable.handle): variable for variable in function.variables}
    values, moves = {}, {}
    for outer, inner in function.graph.captures:
        name = node_of(inner.name)
        if (variable := by_handle.get(id(outer))) is not None:
            own = graph.fresh_name(variable.name.removesuffix(":0"))
            graph.put(
                handle := make_placeholder(own, variable.dtype.as_datatype_enum, variable.shape)
            )
            handle.op, handle.attr["shared_name"].s = "VarHandleOp", own.encode()
            values[own], moves[name] = variable.numpy(), own
        elif outer.dtype == tf.resource:
            if (contents := tables.exported(outer)) is None or tables.are_changed(graph):
                raise InputError(
                    "The model changes a table, or uses another resource that no target has. "
                    "Cut that layer off."
                )
            tables.put_filled(graph, name, contents)
        else:
            graph.put(make_constant(name, outer.numpy(), outer.dtype.as_datatype_enum))
    graph.redirect(moves)
    graph.prune()
    return graph, values
