"""Rewrite a graph for inference, and write it as a SavedModel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tensorflow as tf
from google.protobuf.message import EncodeError

from convpipe import Context, SavedModel, Signature, UnsupportedError
from convpipe_tensorflow import rewrites
from convpipe_tensorflow.export import size_guard
from convpipe_tensorflow.graph import arithmetic
from convpipe_tensorflow.graph.graph import Graph, full, make_node
from convpipe_tensorflow.interface import signatures
from convpipe_tensorflow.load import graph_files, saved_model_files


def for_inference(
    ctx: Context,
    graph: Graph,
    source: Signature,
    constants: Mapping[str, Any],
    values: Mapping[str, Any],
) -> Signature:
    """Rewrite the graph, record how, and return its new signature."""
    for spec in source.inputs:
        signatures.set_shape(graph, graph.feeds[spec.name], spec.shape)
    ctx.result["rewrites"] = rewrites.for_inference(graph, constants, values)
    for note in ctx.result["rewrites"]:
        ctx.note(note)
    if len(graph.feeds) > len(source.inputs):
        state = ", ".join(list(graph.feeds)[len(source.inputs) :])
        ctx.warn(
            f"The model has state: {state}. Feed each as zeros on the first call, "
            "and from then on as the last call's output NAME_next."
        )
    for name, tensor in graph.fetches.items():  # Two outputs may be one tensor, or an input.
        own = graph.fresh_name(f"outputs/{name}")
        graph.fetches[name] = graph.put(make_node(own, "Identity", [tensor], T=graph.dtype(tensor)))
    signature, bounds = signatures.of(graph), {spec.name: spec.bounds for spec in source.inputs}
    inputs = (replace(spec, bounds=bounds.get(spec.name)) for spec in signature.inputs)
    return replace(signature, inputs=tuple(inputs), conditions=source.conditions)


def write(ctx: Context, graph: Graph, signature: Signature) -> SavedModel:
    if signature.conditions:
        size_guard.add(graph, signature.conditions)
        saved_model_files.write_conditions(ctx.out, signature.conditions)
    saved = graph_files.SavedModelProto(saved_model_schema_version=1)
    meta = saved.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    meta.meta_info_def.tensorflow_version = tf.__version__
    # A signature has no order, so readers take that of the nodes.
    graph.nodes = {name: graph[name] for name in graph.feeds.values()} | graph.nodes
    graph.proto(into=meta.graph_def)
    served = meta.signature_def["serving_default"]
    served.method_name = "tensorflow/serving/predict"
    for specs, tensors, infos in (
        (signature.inputs, graph.feeds, served.inputs),
        (signature.outputs, graph.fetches, served.outputs),
    ):
        for spec in specs:
            info = infos[spec.name]
            info.name, info.dtype = full(tensors[spec.name]), graph.dtype(tensors[spec.name])
            info.tensor_shape.CopyFrom(tf.TensorShape(spec.shape).as_proto())
    try:
        (ctx.out / SavedModel.entry).write_bytes(saved.SerializeToString(deterministic=True))
    except EncodeError as error:
        raise UnsupportedError(
            "With its weights as constants, the graph is over the 2 GB that a SavedModel can hold."
            "\nUse --to onnx. That file converts to OpenVINO too."
        ) from error
    lowest = arithmetic.lowest(graph)
    return SavedModel(ctx.out, signature=signature, precision=lowest, arithmetic=lowest)
