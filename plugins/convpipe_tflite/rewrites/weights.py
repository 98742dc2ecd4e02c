"""Rewrites of stored weights. Each returns how many it changed."""

import copy

from ai_edge_litert import schema_py_generated as schema

from convpipe_tflite import runtime
from convpipe_tflite.flatbuffer import Flatbuffer, Subgraph


def densify(graph: Subgraph) -> int:
    """Made sparse weights dense."""
    sparse = [index for index, tensor in enumerate(graph.tensors) if tensor.sparsity]
    for index in sparse:
        graph.store(index, _dense(graph, index))
    for op in graph.having("DENSIFY"):
        graph.store(op.outputs[0], graph.stored(op.inputs[0]))
        graph.replace(op)
    return len(sparse)


def widen(graph: Subgraph) -> int:
    """Stored weights as the f32 that LiteRT computes with."""
    widened = [op for op in graph.having("DEQUANTIZE") if graph.is_constant(op.inputs[0])]
    for op in widened:
        graph.store(op.outputs[0], graph.real(op.inputs[0]))
        graph.replace(op)
    constants = filter(graph.is_constant, range(len(graph.tensors)))
    # ONNX has no quantiser for these types.
    odd = [i for i in constants if graph.steps(i) and graph.dtype(i) in ("int4", "int16", "int64")]
    for index in odd:
        graph.store(index, graph.real(index))
        graph.tensors[index].quantization = None
    return len(widened) + len(odd)


def _dense(graph: Subgraph, index: int) -> object:
    """LiteRT decodes its own sparse formats, in a model of one operator."""
    content, stored = schema.ModelT(), copy.copy(graph.tensors[index])
    content.version, content.operatorCodes = graph.content.version, []
    content.buffers = [schema.BufferT(), graph.content.buffers[stored.buffer]]
    content.subgraphs, stored.buffer = [schema.SubGraphT()], 1
    alone = Flatbuffer(content).main
    alone.tensors.append(stored)
    alone.outputs.append(alone.add_like(0))
    alone.ops.append(alone.make("DENSIFY", [0], alone.outputs))
    return runtime.run_once(Flatbuffer(content)).popitem()[1]
