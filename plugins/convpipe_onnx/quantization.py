"""int8 with ONNX Runtime's quantiser."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization

from convpipe import Context, Dataset, InputError, OnnxModel, Tensors, UnsupportedError
from convpipe_onnx import prepending, protos, size_guard
from convpipe_onnx.rewrites.opset import at_opset

# With the full range, products saturate on processors that have no more than AVX2.
_SAFE = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
_PER_CHANNEL_OPSET = 13


class _CalibrationReader:
    def __init__(self, calls: list[Tensors]) -> None:
        self.pending = iter(calls)

    def get_next(self) -> Tensors | None:
        return next(self.pending, None)


def quantize(ctx: Context, model: OnnxModel, dataset: Dataset | None, samples: int) -> OnnxModel:
    if dataset is None:
        raise InputError("Quantising needs samples to calibrate with. Name a 'dataset' stage.")
    calls = _CalibrationReader(dataset.calibration_calls(model, samples))

    def run(source: Path, target: Path, kinds: set[str], spared: list[str]) -> None:
        attends = "Softmax" in kinds and bool(kinds & {"LayerNormalization", "Erf", "Gelu"})
        quantization.quantize_static(
            source,
            target,
            calls,
            activation_type=quantization.QuantType.QUInt8,
            # A transformer's other activations have outliers that eight bits cannot hold.
            op_types_to_quantize=["MatMul", "Gemm"] if attends else None,
            nodes_to_exclude=spared,
            extra_options={"MatMulConstBOnly": True},
            **_SAFE,
        )

    return _through(ctx, model, run)


def quantize_weights(ctx: Context, model: OnnxModel) -> OnnxModel:
    def run(source: Path, target: Path, kinds: set[str], spared: list[str]) -> None:
        chosen = ["MatMul", "Gemm", "LSTM"]
        quantization.quantize_dynamic(
            source, target, op_types_to_quantize=chosen, nodes_to_exclude=spared, **_SAFE
        )

    return _through(ctx, model, run)


def _through(ctx: Context, model: OnnxModel, run: Any) -> OnnxModel:
    proto = onnx.load(model.file)
    size_guard.remove(proto)
    opset = max(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _PER_CHANNEL_OPSET:
        proto = at_opset(proto, _PER_CHANNEL_OPSET)
    del proto.graph.value_info[:]  # The quantiser transposes weights, and leaves their old shapes.
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        source, target = protos.write(proto, Path(scratch)), Path(scratch, "int8.onnx")
        try:
            kinds = {node.op_type for node in proto.graph.node}
            run(source, target, kinds, prepending.node_names(proto))
        except Exception as error:
            raise UnsupportedError(f"ONNX Runtime cannot quantise the model: {error}") from error
        proto = onnx.load(target)
    count = sum("Quant" in n.op_type or "quant" in n.op_type for n in proto.graph.node)
    if not count:
        raise UnsupportedError("ONNX Runtime left every operation in floats.")
    ctx.result["quantized_tensors"] = count
    size_guard.add(proto, model.signature.conditions)
    protos.write(proto, ctx.out)
    return replace(model, path=ctx.out, precision="int8")
