"""From one ONNX model to a plainer one, another opset, or f16 weights."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import onnxruntime as ort

from convpipe import Context, InputError, OnnxModel, UnsupportedError
from convpipe_onnx import protos, runtime

_WORTH_HALVING = 16


def convert(
    ctx: Context, model: OnnxModel, precision: Literal["f32", "f16"], opset: int | None
) -> OnnxModel:
    proto = onnx.load(model.file)
    protos.set_shapes(proto.graph, model.signature.inputs)
    before = _count(proto)
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        proto = _folded(proto, Path(scratch))
    if _count(proto) < before:
        ctx.note(f"Folded constants: {before} operations became {_count(proto)}.")
    if opset:
        proto = at_opset(proto, opset)
    if precision == "f16":
        _halve_weights(proto.graph)
    onnx.checker.check_model(protos.save(proto, ctx.out))
    return replace(
        model, path=ctx.out, precision=precision if model.precision == "f32" else model.precision
    )


def _count(proto: Any) -> int:
    return sum(len(graph.node) for graph in protos.graphs(proto.graph))


def _folded(proto: Any, scratch: Path) -> Any:
    """ONNX Runtime's basic level uses standard operations only, so any runtime reads the result."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(scratch / "folded.onnx")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "data"
    )
    runtime.session(str(protos.save(proto, scratch)), options)
    folded = onnx.load(scratch / "folded.onnx")
    del folded.opset_import[:]  # It lists every domain that it knows.
    folded.opset_import.extend(proto.opset_import)
    return folded


def at_opset(proto: Any, opset: int) -> Any:
    if opset > (highest := onnx.defs.onnx_opset_version()):
        raise InputError(f"The highest opset that this onnx knows is {highest}, not {opset}.")
    try:
        converted = onnx.version_converter.convert_version(proto, opset)
    except Exception as error:
        cause = str(error).rpartition("failed: ")[2]
        raise UnsupportedError(f"The model cannot be moved to opset {opset}: {cause}") from error
    needed = onnx.helper.find_min_ir_version_for(converted.opset_import, ignore_unknown=True)
    converted.ir_version = max(converted.ir_version, needed)
    return converted


def _halve_weights(top: Any) -> None:
    """Store weights as f16, each behind a cast. One that f16 cannot hold stays as it is."""
    for graph in list(protos.graphs(top)):
        listed = {value.name for value in graph.input}
        for tensor in graph.initializer:
            is_weight = tensor.data_type == onnx.TensorProto.FLOAT and tensor.name not in listed
            if not is_weight or math.prod(tensor.dims) < _WORTH_HALVING:
                continue
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
            if np.finfo(np.float16).tiny < np.abs(values).max() <= np.finfo(np.float16).max:
                tensor.CopyFrom(
                    onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}/f16")
                )
                cast = onnx.helper.make_node(
                    "Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT
                )
                graph.node.insert(0, cast)
