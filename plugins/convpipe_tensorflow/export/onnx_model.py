"""From a SavedModel to ONNX, through tf2onnx."""

import contextlib
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import tensorflow as tf
import tf2onnx
from tf2onnx.handler import tf_op

from convpipe import Context, InputError, OnnxModel, SavedModel, Signature, UnsupportedError
from convpipe_tensorflow.export import saved_model
from convpipe_tensorflow.graph import functions
from convpipe_tensorflow.graph.analysis import declared_shape, is_weight
from convpipe_tensorflow.graph.graph import VARIABLES, Graph, full, make_placeholder, node_of
from convpipe_tensorflow.load import saved_model_files, saved_models

DEFAULT_OPSET = 17
_OPSETS = range(9, 19)
_NO_BACKUPS = "TF2ONNX_CATCH_ERRORS"
_ONE_FILE = (2 << 30) - (64 << 20)


@tf_op("Erfc")
class _Erfc:
    """tf2onnx lacks it, and plain GELU uses it."""

    @classmethod
    def version_9(cls, ctx: Any, node: Any, **_: Any) -> None:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(ctx.get_dtype(node.input[0]))
        one = ctx.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype))
        node.type = "Sub"
        ctx.replace_inputs(node, [one.output[0], ctx.make_node("Erf", node.input[:1]).output[0]])


def export(ctx: Context, model: SavedModel, opset: int | None, *, weights_aside: bool) -> OnnxModel:
    opset = opset or DEFAULT_OPSET
    if opset not in _OPSETS:
        raise InputError(f"tf2onnx writes opsets {_OPSETS[0]} to {_OPSETS[-1]}, not {opset}.")
    if twice := {s.name for s in model.signature.inputs} & {
        s.name for s in model.signature.outputs
    }:
        raise UnsupportedError(f"In ONNX, '{min(twice)}' cannot name an input and an output.")
    graph, signature = _frozen(ctx, model)
    weights = _take_out_weights(graph) if weights_aside else {}
    proto = _through_tf2onnx(graph, list(weights), opset)
    _set_interface(proto.graph, signature)
    for name in list(weights):
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights.pop(name), name))

    file = ctx.out / OnnxModel.entry
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        _save(_folded(proto, Path(scratch)) if weights_aside else proto, file)
    try:
        onnx.checker.check_model(file)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(f"tf2onnx wrote an invalid model: {str(error)[:300]}") from error
    ctx.result["opset"] = opset
    return OnnxModel(ctx.out, signature=signature)


def _frozen(ctx: Context, model: SavedModel) -> tuple[Graph, Signature]:
    served = saved_model_files.read(model.path, model.tags, model.signature_key)
    graph = served.graph.copy()
    graph.feeds = {spec.name: graph.feeds[spec.name] for spec in model.signature.inputs}
    graph.fetches = {spec.name: graph.fetches[spec.name] for spec in model.signature.outputs}
    graph.prune()
    names = [node.name for node in graph.having(*VARIABLES)]
    with saved_models.restoring(served, model.path) as read:
        values = read(names)
    return graph, saved_model.for_inference(
        ctx, graph, model.signature, {}, dict(zip(names, values, strict=True))
    )


def _take_out_weights(graph: Graph) -> dict[str, Any]:
    """tf2onnx copies its graph again and again, so give it placeholders for the weights.

    Those of a loop stay, since it needs their values to make an LSTM or a GRU of it.
    """
    looped = (t for node in graph.having("While", "StatelessWhile", "Enter") for t in node.input)
    kept = set()
    for tensor in looped:
        while graph[tensor].op == "Identity":
            tensor = graph[tensor].input[0]
        kept.add(node_of(tensor))
    weights = {}
    for node in list(filter(is_weight, graph.nodes.values())):
        if node.name not in kept and tf.as_dtype(node.attr["dtype"].type).is_floating:
            weights[full(node.name)] = tf.make_ndarray(node.attr["value"].tensor)
            graph.put(make_placeholder(node.name, node.attr["dtype"].type, declared_shape(node)))
    return weights


def _through_tf2onnx(graph: Graph, weights: list[str], opset: int) -> Any:
    names = {full(tensor): name for name, tensor in (*graph.feeds.items(), *graph.fetches.items())}
    logging.getLogger("tf2onnx").setLevel(logging.WARNING)
    source = functions.with_distinct_names(graph.proto())  # A loop sees the names around it.
    for node in (*source.node, *(node for f in source.library.function for node in f.node_def)):
        if (
            "_lower_using_switch_merge" in node.attr
        ):  # tf2onnx cannot read a loop once it is lowered.
            node.attr["_lower_using_switch_merge"].b = False
    convert = partial(
        tf2onnx.convert.from_graph_def,
        source,
        input_names=[*map(full, graph.feeds.values()), *weights],
        output_names=list(map(full, graph.fetches.values())),
        opset=opset,
        tensors_to_rename=names,
    )
    try:
        proto, _ = _without_backups(convert)
    except Exception as error:
        cause = str(error).strip().splitlines()[:1]
        raise UnsupportedError(
            f"tf2onnx cannot convert the model: {''.join(cause)[:300]}"
        ) from error
    # It reports success, and leaves what it could not convert under TensorFlow's names.
    if foreign := sorted(
        {n.op_type for n in _nodes(proto.graph) if not onnx.defs.has(n.op_type, n.domain)}
    ):
        raise UnsupportedError(
            f"tf2onnx cannot convert these operations: {', '.join(foreign)}. "
            "Cut them off with --input or --output."
        )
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


def _set_interface(graph: Any, signature: Signature) -> None:
    known = {value.name: value.type.tensor_type for value in graph.output}
    for specs, values in ((signature.inputs, graph.input), (signature.outputs, graph.output)):
        declared = []
        for spec in specs:
            shape = spec.shape
            if shape is None and spec.name in known and known[spec.name].HasField("shape"):
                shape = (None,) * len(known[spec.name].shape.dim)
            sizes = [
                f"{spec.name}_{axis}" if n is None else n for axis, n in enumerate(shape or ())
            ]
            kind = onnx.helper.np_dtype_to_tensor_dtype(
                np.dtype(tf.as_dtype(spec.dtype).as_numpy_dtype)
            )
            declared.append(onnx.helper.make_tensor_value_info(spec.name, kind, sizes))
        del values[:]
        values.extend(declared)


def _folded(proto: Any, scratch: Path) -> Any:
    """Fold the transposes of the weights, and batch norm, with standard operations only."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch / "folded.onnx")
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "data"
    )
    _save(proto, scratch / "plain.onnx")
    imports = [onnx.helper.make_opsetid(item.domain, item.version) for item in proto.opset_import]
    try:
        ort.InferenceSession(scratch / "plain.onnx", options, providers=["CPUExecutionProvider"])
    except Exception as error:
        cause = str(error).rpartition("failed:")[2].strip()[:300]
        raise UnsupportedError(f"ONNX Runtime does not load what tf2onnx wrote: {cause}") from error
    folded = onnx.load(scratch / "folded.onnx")
    del folded.opset_import[:]
    folded.opset_import.extend(imports)
    return folded


def _save(proto: Any, file: Path) -> None:
    weights = proto.graph.initializer
    if sum(tensor.ByteSize() for tensor in weights) < _ONE_FILE:
        onnx.save(proto, file)
        return
    digest = hashlib.sha256()
    for tensor in weights:
        digest.update(tensor.raw_data)
    onnx.save(
        proto, file, save_as_external_data=True, location=f"weights-{digest.hexdigest()[:16]}.data"
    )
