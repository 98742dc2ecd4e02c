"""The signature of a cut graph, with the shapes that its file leaves open worked out."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tensorflow as tf

from convpipe import Context, Shape, Signature, TensorSpec
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import Shapes, as_shape, declared_shape
from convpipe_tensorflow.graph.graph import Graph, make_placeholder
from convpipe_tensorflow.interface import cuts
from convpipe_tensorflow.interface.input_shapes import Guess, InputConstraints
from convpipe_tensorflow.interface.roles import is_feeder


def of(graph: Graph) -> Signature:
    return _with_shapes(graph, Shapes(graph))


def _with_shapes(graph: Graph, shapes: Shapes) -> Signature:
    def specs(tensors: Mapping[str, str]) -> tuple[TensorSpec, ...]:
        return tuple(
            TensorSpec(name=name, dtype=tf.as_dtype(graph.dtype(tensor)).name, shape=shapes[tensor])
            for name, tensor in tensors.items()
        )

    return Signature(inputs=specs(graph.feeds), outputs=specs(graph.fetches))


def settle(
    ctx: Context, graph: Graph, whole: Graph, origins: Mapping[str, str], arrays: Mapping[str, Any]
) -> Signature:
    """Fill in the placeholders of `origins`, which maps an input to its tensor in `whole`."""
    constraints = InputConstraints(functions.inlined(graph))
    examples = {name.removesuffix(":0"): array.shape for name, array in arrays.items()}
    if len(examples) == len(graph.feeds) == 1:
        examples = dict(zip(graph.feeds, examples.values(), strict=True))
    reshaped = False
    for name, origin in origins.items():
        placeholder = graph.feeds[name]
        known = as_shape(declared_shape(graph[placeholder]))
        shape, reason = _best_shape(known, constraints.shape(placeholder), examples.get(name))
        if shape is None:
            shape = () if cuts.is_ambiguous_scalar(whole, origin) else (None,)
            reason = "nothing in the graph asks for more"
        is_batched = _is_batched(whole, origin)
        if shape and shape[0] and is_batched and _takes_any_batch(graph, placeholder, shape):
            reason = f"only the input pipeline set its batch to {shape[0]}"
            shape = (None, *shape[1:])
        if shape != known and _imports_with(graph, placeholder, shape):
            set_shape(graph, placeholder, shape)
            reshaped = True
            text = str(TensorSpec(name=name, dtype="", shape=shape)).strip()
            ctx.note(f"The shape is {text}, since {reason}. Override: --input {shlex.quote(text)}")
    if reshaped:
        signature = of(functions.inlined(graph))
    else:
        signature = _with_shapes(constraints.graph, constraints.shapes)
    return replace(signature, inputs=constraints.bounded(signature.inputs))


def set_shape(graph: Graph, placeholder: str, shape: Shape | None) -> None:
    graph.put(make_placeholder(placeholder, graph.dtype(placeholder), shape))


def _best_shape(
    known: Shape | None, guess: Guess | None, example: Shape | None
) -> tuple[Shape | None, str]:
    wanted = guess[0] if guess else None
    reason = f"{guess[1].op} '{guess[1].name}' takes that" if guess else ""
    if known is not None:
        if guess is None or len(guess[0]) != len(known) or guess[1].op == "Reshape":
            return known, ""
        sizes = zip(known, guess[0], strict=True)
        return tuple(want if size is None else size for size, want in sizes), reason
    if example is not None and (
        wanted is None or not tf.TensorShape(wanted).is_compatible_with(example)
    ):
        return (None, *example[1:])[: len(example)], "the example has that"
    return wanted, reason


def _is_batched(whole: Graph, tensor: str) -> bool:
    node = whole[whole.behind(tensor, "Identity")]
    return is_feeder(whole, node) and node.op not in ("QueueDequeue", "QueueDequeueV2")


def _takes_any_batch(graph: Graph, placeholder: str, shape: Shape) -> bool:
    """Whether another batch size reaches the outputs, with no size in the graph against it."""
    trial, size = graph.copy(), (shape[0] or 0) + 1
    for name in graph.feeds.values():
        other = shape if name == placeholder else as_shape(declared_shape(graph[name]))
        if other and other[0] == shape[0]:
            set_shape(trial, name, (size, *other[1:]))
    try:
        shapes = Shapes(trial)
    except (ValueError, tf.errors.OpError):
        return False
    return all((shapes[tensor] or (None,))[0] != shape[0] for tensor in graph.fetches.values())


def _imports_with(graph: Graph, placeholder: str, shape: Shape) -> bool:
    set_shape(trial := graph.copy(), placeholder, shape)
    try:
        Shapes(trial)
    except (ValueError, tf.errors.OpError):
        return False
    return True
