"""From a SavedModel to ONNX, through tf2onnx."""

import contextlib
import logging
import logging.handlers
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx.handler import tf_op
from tf2onnx.onnx_opset import controlflow, logical
from tf2onnx.onnx_opset import math as stock

from convpipe import Context, InputError, OnnxModel, SavedModel, Signature, UnsupportedError
from convpipe_tensorflow import rewrites
from convpipe_tensorflow.export import places, saved_model, text
from convpipe_tensorflow.graph import functions, tables
from convpipe_tensorflow.graph.analysis import declared_shape, is_weight
from convpipe_tensorflow.graph.graph import VARIABLES, Graph, full, make_placeholder, node_of
from convpipe_tensorflow.load import saved_model_files, variable_values

DEFAULT_OPSET = 17
_OPSETS = range(9, 19)
_INTEGER_MOD = 10
_NO_BACKUPS = "TF2ONNX_CATCH_ERRORS"


@tf_op("Erfc")
class _Erfc:
    """tf2onnx lacks it, and plain GELU uses it."""

    @classmethod
    def version_9(cls, ctx: Any, node: Any, **_: Any) -> None:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(ctx.get_dtype(node.input[0]))
        one = ctx.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype))
        node.type = "Sub"
        ctx.replace_inputs(node, [one.output[0], ctx.make_node("Erf", node.input[:1]).output[0]])


@tf_op(["FloorDiv", "FloorMod"])
class _FlooredDivision:
    """tf2onnx rounds a negative integer's quotient up."""

    @classmethod
    def version_9(cls, ctx: Any, node: Any, **_: Any) -> None:
        is_float = onnx.helper.tensor_dtype_to_np_dtype(ctx.get_dtype(node.input[0])).kind == "f"
        if is_float or ctx.opset < _INTEGER_MOD:
            if node.type == "FloorDiv":
                stock.FloorDiv.version_6(ctx, node)
            else:
                stock.FloorMod.version_7(ctx, node)
        elif node.type == "FloorMod":
            node.type = "Mod"
        else:
            value, divisor = node.input
            rest = ctx.make_node("Mod", [value, divisor]).output[0]
            node.type = "Div"
            ctx.replace_inputs(node, [ctx.make_node("Sub", [value, rest]).output[0], divisor])


@tf_op(["Greater", "Less"])
class _Comparison:
    """tf2onnx compares integers as float32, in which neighbours over 2^24 are equal."""

    @classmethod
    def version_9(cls, ctx: Any, node: Any, **_: Any) -> None:
        whole = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
        if not all(ctx.get_dtype(tensor) in whole for tensor in node.input):
            logical.GreaterLess.version_7(ctx, node)
            return
        casts = (ctx.make_node("Cast", [tensor], {"to": whole[1]}) for tensor in node.input)
        ctx.replace_inputs(node, [cast.output[0] for cast in casts])


@tf_op(["Select", "SelectV2"])
class _Select:
    """tf2onnx multiplies by a mask, which lets NaN and infinity in from the side not taken."""

    @classmethod
    def version_9(cls, ctx: Any, node: Any, **options: Any) -> None:
        # The older Select broadcasts its condition in a way that takes the ranks.
        has_ranks = all(ctx.get_shape(tensor) is not None for tensor in node.input[:2])
        is_float = ctx.get_dtype(node.output[0]) == onnx.TensorProto.FLOAT
        if is_float and (has_ranks or node.type == "SelectV2"):
            node.set_attr("handles_nan", True)
        controlflow.Select.version_9(ctx, node, **options)


def export(ctx: Context, model: SavedModel, opset: int | None, *, weights_aside: bool) -> OnnxModel:
    opset = opset or DEFAULT_OPSET
    if opset not in _OPSETS:
        raise InputError(f"tf2onnx writes opsets {_OPSETS[0]} to {_OPSETS[-1]}, not {opset}.")
    inputs = {spec.name for spec in model.signature.inputs}
    if twice := inputs.intersection(spec.name for spec in model.signature.outputs):
        raise UnsupportedError(f"In ONNX, '{min(twice)}' cannot name an input and an output.")
    graph, signature = _frozen(ctx, model)
    text.refuse_hashing(graph)
    for note in rewrites.for_onnx(graph):
        ctx.result["rewrites"].append(note)
        ctx.note(note)
    weights = _take_out_weights(graph) if weights_aside else {}
    proto = _through_tf2onnx(ctx, model, graph, list(weights), opset)
    for name in list(weights):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights.pop(name), name))
    result = OnnxModel(ctx.out, signature=signature, precision=model.precision)
    # Folding takes out the transposes that tf2onnx put behind the weights' placeholders.
    ctx.save(result, proto, redeclare=True, fold=weights_aside)
    ctx.result["opset"] = opset
    return result


def _frozen(ctx: Context, model: SavedModel) -> tuple[Graph, Signature]:
    served = saved_model_files.read(model.path, model.tags, model.signature_key)
    graph = tables.fill_by_running(served.graph, [*served.restore, *served.initialise])
    graph.feeds = {spec.name: graph.feeds[spec.name] for spec in model.signature.inputs}
    graph.fetches = {spec.name: graph.fetches[spec.name] for spec in model.signature.outputs}
    graph.prune()
    names = [node.name for node in graph.having(*VARIABLES)]
    with variable_values.reader(served, model.path) as read:
        values = dict(zip(names, read(names), strict=True))
    return graph, saved_model.for_inference(ctx, graph, model.signature, {}, values)


def _take_out_weights(graph: Graph) -> dict[str, Any]:
    """tf2onnx copies its graph again and again, so give it placeholders for the weights.

    Those of a loop stay, since it needs their values to make an LSTM or a GRU of it.
    """
    looped = (t for node in graph.having("While", "StatelessWhile", "Enter") for t in node.input)
    kept = {node_of(graph.behind(tensor, "Identity")) for tensor in looped}
    weights = {}
    for node in list(filter(is_weight, graph.nodes.values())):
        if node.name not in kept and tf.as_dtype(node.attr["dtype"].type).is_floating:
            weights[full(node.name)] = tf.make_ndarray(node.attr["value"].tensor)
            graph.put(make_placeholder(node.name, node.attr["dtype"].type, declared_shape(node)))
    return weights


def _through_tf2onnx(
    ctx: Context, model: SavedModel, graph: Graph, weights: list[str], opset: int
) -> Any:
    names = {full(tensor): name for name, tensor in (*graph.feeds.items(), *graph.fetches.items())}
    logging.getLogger("tf2onnx").setLevel(logging.WARNING)
    lookups = text.lookup_handlers(graph)
    source = functions.with_distinct_names(graph.proto())  # A loop sees the names around it.
    for node in places.all_nodes(source):
        if "_lower_using_switch_merge" in node.attr:  # tf2onnx cannot read a lowered loop.
            node.attr["_lower_using_switch_merge"].b = False
    convert = partial(
        tf2onnx.convert.from_graph_def,
        source,
        input_names=[*map(full, graph.feeds.values()), *weights],
        output_names=list(map(full, graph.fetches.values())),
        opset=opset,
        custom_op_handlers=lookups,
        tensors_to_rename=names,
    )
    failures = logging.handlers.BufferingHandler(capacity=1 << 20)
    logging.getLogger("tf2onnx").addHandler(failures)
    try:
        proto, _ = _without_backups(convert)
    except Exception as error:
        cause = "".join(str(error).strip().splitlines()[:1])[:300]
        # Only its log says which node it was at.
        logged = (r.getMessage() for r in failures.buffer)
        failed = set(re.findall(r"Failed to convert node '(.+?)'", "\n".join(logged))[:1])
        operations = {node.op for node in places.all_nodes(source) if node.name in failed}
        raise ctx.refusal(model, "tf2onnx", operations, cause) from error
    finally:
        logging.getLogger("tf2onnx").removeHandler(failures)
    # It reports success, and leaves what it could not convert under TensorFlow's names.
    foreign = {n.op_type for n in _nodes(proto.graph) if not onnx.defs.has(n.op_type, n.domain)}
    if foreign:
        raise text.refusal(graph, foreign) or ctx.refusal(model, "tf2onnx", foreign)
    return proto


def _without_backups(convert: Callable[[], Any]) -> Any:
    """tf2onnx copies the graph before each optimiser, in case it fails. Pay only if one does."""
    os.environ[_NO_BACKUPS] = "false"
    try:
        with contextlib.suppress(Exception):
            return convert()
    finally:
        del os.environ[_NO_BACKUPS]
    return convert()


def _nodes(graph: Any) -> list[Any]:
    bodies = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return [*graph.node, *(node for body in bodies for node in _nodes(body))]
