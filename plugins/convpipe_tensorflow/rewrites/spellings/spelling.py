"""Apply a table of spellings to a graph, and to the loops and branches within it."""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.graph.analysis import is_weight
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, output_types
from convpipe_tensorflow.graph.nesting import Nest
from convpipe_tensorflow.graph.replacement import attributes, replace_node

Options = dict[str, Any]
Spelling = Callable[..., list[Any]]
"""From a node's attributes and inputs to its outputs. Inputs have the shapes that are known."""


class LeftAsItIsError(Exception):
    """A spelling does not cover this form of its operation, or has no need to."""


def require(condition: object) -> None:
    if not condition:
        raise LeftAsItIsError


def rank(tensor: Any) -> int:
    require(tensor.shape.rank is not None)
    return int(tensor.shape.rank)


def size(tensor: Any, axis: int) -> Any:
    """A number if it is fixed, and otherwise a tensor."""
    fixed = None if tensor.shape.rank is None else tensor.shape[axis]
    return tf.shape(tensor)[axis] if fixed is None else fixed


def constant(tensor: Any) -> Any:
    value = tf.get_static_value(tensor)
    require(value is not None)
    return value


def along_rows(vector: Any, like: Any) -> Any:
    """A value for each row, in the shape that broadcasts against `like`."""
    return tf.reshape(vector, [-1] + [1] * (rank(like) - 1))


def respell(graph: Graph, spellings: Mapping[str, Spelling]) -> set[str]:
    """Returns the operations that were replaced."""
    if not any(node.op in spellings for node in graph.all_nodes()):
        return set()
    nest, done = Nest(graph), set()
    for function, body in nest.graphs.items():
        pending = [node.name for node in body.having(*spellings)]
        while pending:  # One spelling can reveal the rank that another needs.
            shapes = {name: _shapes(nest, function, body[name]) for name in pending}
            for name in shapes:
                with contextlib.suppress(LeftAsItIsError):
                    node = body[name]
                    build, known = partial(_typed, spellings[node.op], node), _constants(body, node)
                    if moves := replace_node(body, node, build, shapes[name], known):
                        body.redirect(moves)
                    pending.remove(name)
                    done.add(node.op)
            nest.forget_shapes()
            if len(pending) == len(shapes):
                break
    nest.close()
    return done


def _shapes(nest: Nest, function: str, node: Node) -> list[Any]:
    return [nest.shape(function, tensor) for tensor in data_inputs(node)]


def _constants(graph: Graph, node: Node) -> dict[int, Any]:
    sources = (graph[graph.behind(tensor, "Identity")] for tensor in data_inputs(node))
    return {
        position: tf.make_ndarray(source.attr["value"].tensor)
        for position, source in enumerate(sources)
        if source.op == "Const" and not is_weight(source)
    }


def _typed(spell: Spelling, node: Node, *inputs: Any) -> list[Any]:
    results = zip(spell(attributes(node), *inputs), output_types(node), strict=True)
    return [tf.identity(tf.cast(result, tf.as_dtype(kind))) for result, (_, kind) in results]
