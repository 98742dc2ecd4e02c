"""Put a graph of plain operations before one of an IR's inputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from convpipe import Context, Graph, OpenVINOModel
from convpipe_openvino import metadata, runtime, size_guard

PREFIX = "prepended/"
"""Of the nodes' names, in an IR and in an ONNX model alike."""
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Abs": ops.absolute,
    "Add": ops.add,
    "Cast": lambda x, to: ops.convert(x, ov.Type(np.dtype(to))),
    "Concat": lambda *parts, axis: ops.concat(list(parts), axis),
    "Div": ops.divide,
    "Floor": ops.floor,
    "Gather": ops.gather,
    "Less": ops.less,
    "MatMul": partial(ops.matmul, transpose_a=False, transpose_b=False),
    "Max": ops.maximum,
    "Min": ops.minimum,
    "Mul": ops.multiply,
    "Range": partial(ops.range, output_type="i64"),
    "ReduceSum": partial(ops.reduce_sum, keep_dims=True),
    "Reshape": partial(ops.reshape, special_zero=True),
    "Round": partial(ops.round, mode="half_to_even"),
    "Shape": ops.shape_of,
    "Sin": ops.sin,
    "Slice": lambda x, start, stop, axes, step: ops.slice(x, start, stop, step, axes),
    "Sub": ops.subtract,
    "Transpose": lambda x, perm: ops.transpose(x, np.array(perm, np.int64)),
}


def prepend(
    ctx: Context, model: OpenVINOModel, front: Graph, result: OpenVINOModel
) -> OpenVINOModel:
    network = runtime.read(model.file)
    size_guard.remove(network)
    read = {name for operation in front.operations for name in operation.inputs}
    (spec,) = (spec for spec in result.signature.inputs if spec.name in read)
    index = runtime.position(network.inputs, result.signature.inputs, spec)
    old = network.get_parameters()[index]
    old.output(0).get_tensor().set_names(set())
    shape = ov.PartialShape([size or -1 for size in spec.shape or ()])
    new = ops.parameter(shape, np.dtype(spec.dtype), name=spec.name)

    made = {spec.name: new, **{name: ops.constant(x) for name, x in front.constants.items()}}
    for kind, inputs, (name,), attributes in front.operations:
        last = made[name] = _OPERATIONS[kind](*(made[one] for one in inputs), **attributes)
        last.set_friendly_name(PREFIX + name)
    last.output(0).get_tensor().set_names({name})
    for user in old.output(0).get_target_inputs():
        user.replace_source_output(last.output(0))

    parameters = network.get_parameters()
    parameters[index] = new
    joined = ov.Model(network.get_results(), network.get_sinks(), parameters, "model")
    metadata.copy(network, joined)
    metadata.set_axis_names(joined, result.signature)
    size_guard.add(joined, result.signature.conditions)
    ov.save_model(joined, result.file, compress_to_fp16=False)
    for library in runtime.libraries_in(model.path):
        ctx.keep(library)
    # The outputs' sizes may now be known.
    outputs = runtime.signature_of(runtime.read(result.file)).outputs
    return replace(result, signature=replace(result.signature, outputs=outputs))


def node_names(network: Any) -> list[str]:
    """Of the nodes that were put before the model."""
    nodes = (node for node in network.get_ops() if node.get_type_name() != "Constant")
    return [name for node in nodes if (name := node.get_friendly_name()).startswith(PREFIX)]
