"""Rewrites of single operators. Each returns how many it changed.

tf2onnx dequantises the inputs of any operator and quantises its outputs, so these may mix both.
"""

import copy
import math
import struct

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from convpipe_tflite.flatbuffer import ABSENT, Subgraph

_ACTIVATIONS = schema.ActivationFunctionType
_CLAMPS = {"RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def inline_composites(graph: Subgraph) -> int:
    """Replaced composite operators by their bodies."""
    count = 0
    while composites := graph.having("STABLEHLO_COMPOSITE"):
        op, count = composites[0], count + 1
        table = graph.content.subgraphs[op.builtinOptions2.decompositionSubgraphIndex]
        body = Subgraph(graph.content, copy.deepcopy(table))
        places = {index: len(graph.tensors) + index for index in range(len(body.tensors))}
        places |= dict(zip([*body.inputs, *body.outputs], [*op.inputs, *op.outputs], strict=True))
        graph.tensors.extend(body.tensors)
        for inner in body.ops:
            inner.inputs = [places.get(index, ABSENT) for index in inner.inputs]
            inner.outputs = [places[index] for index in inner.outputs]
        graph.replace(op, *body.ops)
    return count


def transposed_convolutions(graph: Subgraph) -> int:
    """Replaced MediaPipe's transposed convolutions by LiteRT's own."""
    found = graph.having("Convolution2DTransposeBias")
    for op in found:
        options = schema.TransposeConvOptionsT()
        padding, options.strideW, options.strideH = struct.unpack_from(
            "<3i", bytes(op.customOptions)
        )
        options.padding = schema.Padding.SAME if padding == 1 else schema.Padding.VALID
        (x, kernel, bias), (y,) = op.inputs, op.outputs
        shape, plain = graph.add_constant(np.int32(graph.tensors[y].shape)), graph.add_like(y)
        graph.replace(
            op,
            graph.make("TRANSPOSE_CONV", [shape, kernel, x], [plain], options),
            graph.make("ADD", [plain, bias], [y], schema.AddOptionsT()),
        )
    return len(found)


def fused_clamps(graph: Subgraph) -> int:
    """Took activations out of the operators that they were fused with."""
    found = [
        op
        for op in graph.ops
        if getattr(op.builtinOptions, "fusedActivationFunction", 0) == _ACTIVATIONS.RELU_N1_TO_1
    ]
    for op in found:
        op.builtinOptions.fusedActivationFunction = _ACTIVATIONS.NONE
        result, op.outputs = op.outputs, [graph.add_like(op.outputs[0], real=True)]
        graph.replace(op, op, graph.make("RELU_N1_TO_1", op.outputs, result))
    return len(found)


def clamps(graph: Subgraph) -> int:
    """Wrote clamps as a maximum and a minimum."""
    found = graph.having(*_CLAMPS)
    for op in found:
        low, high = (graph.add_constant(np.float32(end)) for end in _CLAMPS[graph.kind(op)])
        raised = graph.add_like(op.outputs[0], real=True)
        graph.replace(
            op,
            graph.make("MAXIMUM", [op.inputs[0], low], [raised]),
            graph.make("MINIMUM", [raised, high], op.outputs),
        )
    return len(found)


def dense_layers(graph: Subgraph) -> int:
    """Flattened the inputs of dense layers, whose bias tf2onnx would drop."""
    count = 0
    for op in graph.having("FULLY_CONNECTED"):
        # tf2onnx would quantise by the whole batch, and LiteRT does so row by row.
        op.builtinOptions.asymmetricQuantizeInputs = False
        x, width = op.inputs[0], graph.shape(op.inputs[1])[-1]
        if not op.builtinOptions.keepNumDims and graph.shape(x)[1:] != (width,) and width:
            op.inputs[0], count = graph.add_like(x, real=True), count + 1
            sizes = [size for size in graph.shape(x) if size is not None]
            is_fixed = sizes and len(sizes) == len(graph.shape(x))
            graph.set_shape(op.inputs[0], (math.prod(sizes) // width if is_fixed else None, width))
            rows = graph.add_constant(np.array([-1, width], np.int32))
            graph.replace(op, graph.make("RESHAPE", [x, rows], op.inputs[:1]), op)
    return count


def softmax_temperatures(graph: Subgraph) -> int:
    """Applied the factor of a softmax to its input, where tf2onnx would apply it to the result."""
    found = [op for op in graph.having("SOFTMAX") if op.builtinOptions.beta != 1]
    for op in found:
        factors = [op.inputs[0], graph.add_constant(np.float32(op.builtinOptions.beta))]
        op.inputs, op.builtinOptions.beta = [graph.add_like(op.inputs[0], real=True)], 1.0
        graph.replace(op, graph.make("MUL", factors, op.inputs, schema.MulOptionsT()), op)
    return len(found)


def embeddings(graph: Subgraph) -> int:
    """Wrote embedding lookups as gathers."""
    found = graph.having("EMBEDDING_LOOKUP")
    for op in found:
        graph.replace(
            op, graph.make("GATHER", op.inputs[::-1], op.outputs, schema.GatherOptionsT())
        )
    return len(found)


def int16_activations(graph: Subgraph) -> int:
    """Wrote int16 activations as rounded floats, since ONNX has no quantiser for them."""
    made = {index: op for op in graph.ops for index in op.outputs if index not in graph.outputs}
    found = {i: steps for i in made if graph.dtype(i) == "int16" and (steps := graph.steps(i))}
    for op in graph.having("QUANTIZE", "DEQUANTIZE"):
        if not found.keys().isdisjoint([*op.inputs, *op.outputs]):
            made[op.outputs[0]] = graph.make("Identity", op.inputs, op.outputs)
            graph.replace(op, made[op.outputs[0]])
    for index, steps in found.items():
        op, exact = made[index], graph.add_like(index, real=True)
        op.outputs = [exact if output == index else output for output in op.outputs]
        graph.tensors[index] = copy.copy(graph.tensors[exact])
        step = graph.add_constant(steps[0])
        graph.replace(op, op, graph.make("RoundToInt16", [exact, step], [index]))
    return len(found)
