"""Write a rewritten graph as a SavedModel."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from convpipe import Context, SavedModel, Signature, TensorFlowGraph, TensorSpec
from convpipe_tensorflow import graph_files, rewrites, stored
from convpipe_tensorflow.analysis import Shapes
from convpipe_tensorflow.graph import Graph, full, make_node


def export(ctx: Context, model: TensorFlowGraph) -> SavedModel:
    graph = stored.graph_of(model)
    notes = rewrites.for_inference(graph, model.constants, stored.values_of(model, graph))
    for note in notes:
        ctx.note(note)
    ctx.result["rewrites"] = notes
    return write(ctx, graph, model.signature)


def write(ctx: Context, graph: Graph, source: Signature) -> SavedModel:
    for name, tensor in graph.fetches.items():  # Two outputs may be one tensor, or an input.
        own = graph.fresh_name(f"outputs/{name}")
        graph.fetches[name] = graph.put(make_node(own, "Identity", [tensor], T=graph.dtype(tensor)))
    shapes = Shapes(graph)
    bounds = {spec.name: spec.bounds for spec in source.inputs}

    saved = graph_files.SavedModelProto(saved_model_schema_version=1)
    meta = saved.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    meta.meta_info_def.tensorflow_version = tf.__version__
    meta.graph_def.CopyFrom(graph.proto())
    served = meta.signature_def["serving_default"]
    served.method_name = "tensorflow/serving/predict"

    def declare(tensors: dict[str, str], infos: Any) -> list[TensorSpec]:
        specs = []
        for name, tensor in tensors.items():
            dtype, shape = tf.as_dtype(graph.dtype(tensor)), shapes[tensor]
            infos[name].name, infos[name].dtype = full(tensor), dtype.as_datatype_enum
            infos[name].tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
            specs.append(TensorSpec(name=name, dtype=dtype.name, shape=shape))
        return specs

    inputs = (replace(s, bounds=bounds.get(s.name)) for s in declare(graph.feeds, served.inputs))
    signature = Signature(
        inputs=tuple(inputs), outputs=tuple(declare(graph.fetches, served.outputs))
    )
    (ctx.out / SavedModel.entry).write_bytes(saved.SerializeToString(deterministic=True))
    return SavedModel(ctx.out, signature=signature)
