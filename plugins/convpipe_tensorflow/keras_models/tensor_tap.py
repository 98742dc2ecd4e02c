"""Record every tensor of a Keras model's call, under its layer's name."""

import functools
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from convpipe import Context, KerasModel, Tensors, Trace
from convpipe_tensorflow import tensor_tap
from convpipe_tensorflow.graph import sessions
from convpipe_tensorflow.graph.graph import Node
from convpipe_tensorflow.keras_models import recipes, runtime
from convpipe_tensorflow.load.traced_functions import as_graph, trace


def tap(ctx: Context, model: KerasModel, inputs: Tensors) -> Trace:
    """Keras changes the names of its scopes, so each layer gets a mark of its own."""
    built, specs = recipes.build(model.path, model.recipe), model.signature.inputs
    call = runtime.ready(model.path, model.recipe, built, specs)
    layers = list(_outermost_leaves(built, ""))
    for index, (_, layer) in enumerate(layers):
        object.__setattr__(layer, "call", _marked(layer.call, f"tapped{index}layer"))

    def naming(node: Node) -> tuple[str, str]:
        if not (mark := re.search(r"tapped(\d+)layer", node.name)):
            return tensor_tap.by_node(node)
        name, layer = layers[int(mark[1])]
        return name, f"{type(layer).__name__}: {node.op}"

    graph, values = as_graph(trace(call, specs), specs)
    return tensor_tap.record(ctx, graph, sessions.assignments(graph, values), {}, inputs, naming)


def _outermost_leaves(model: Any, prefix: str) -> Any:
    """The layers that `summary` shows, and those of the models among them."""
    for layer in getattr(model, "layers", []):
        if getattr(layer, "layers", None):
            yield from _outermost_leaves(layer, f"{prefix}{layer.name}/")
        else:
            yield prefix + layer.name, layer


def _marked(call: Callable[..., Any], mark: str) -> Callable[..., Any]:
    converted = tf.__internal__.autograph.tf_convert(
        call, tf.__internal__.autograph.control_status_ctx()
    )

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    @functools.wraps(call)
    def within_the_mark(*args: Any, **kwargs: Any) -> Any:
        with tf.name_scope(mark):
            return converted(*args, **kwargs)

    return within_the_mark  # type: ignore[no-any-return]
