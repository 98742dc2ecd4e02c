"""int8 with ONNX Runtime's quantiser."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxruntime import quantization

from convpipe import Context, Dataset, InputError, OnnxModel, Tensors, UnsupportedError
from convpipe_onnx import prepending, protos, size_guard
from convpipe_onnx.rewrites.opset import at_opset

_PER_CHANNEL_OPSET = 13
_DRAFT_SAMPLES = 2


class _CalibrationReader:
    def __init__(self, calls: list[Tensors]) -> None:
        self.pending = iter(calls)

    def get_next(self) -> Tensors | None:
        return next(self.pending, None)


def quantize(
    ctx: Context,
    model: OnnxModel,
    dataset: Dataset | None,
    samples: int,
    full_range: bool,
    draft: bool,
) -> OnnxModel:
    if dataset is None:
        raise InputError("Quantising needs samples to calibrate with. Name a 'dataset' stage.")
    calls = _CalibrationReader(
        dataset.calibration_calls(model, _DRAFT_SAMPLES if draft else samples)
    )

    def run(source: Path, target: Path, kinds: set[str], **options: Any) -> None:
        attends = "Softmax" in kinds and bool(kinds & {"LayerNormalization", "Erf", "Gelu"})
        quantization.quantize_static(
            source,
            target,
            calls,
            activation_type=quantization.QuantType.QUInt8,
            # A transformer's other activations have outliers that eight bits cannot hold.
            op_types_to_quantize=["MatMul", "Gemm"] if attends else None,
            extra_options={"MatMulConstBOnly": True},
            **options,
        )

    return _through(ctx, model, run, full_range)


def quantize_weights(ctx: Context, model: OnnxModel, full_range: bool) -> OnnxModel:
    def run(source: Path, target: Path, kinds: set[str], **options: Any) -> None:
        chosen = ["MatMul", "Gemm", "LSTM"]
        quantization.quantize_dynamic(source, target, op_types_to_quantize=chosen, **options)

    return _through(ctx, model, run, full_range)


def _with_range(ctx: Context, model: OnnxModel, full_range: bool) -> OnnxModel:
    if not full_range:
        return model
    if "vnni" not in ctx.processor_features(model):
        raise UnsupportedError(
            "ONNX Runtime saturates on full-range int8 here, since it finds no VNNI on this "
            "processor. Leave 'full_range' out."
        )
    return replace(model, processor_needs=tuple(sorted({*model.processor_needs, "vnni"})))


def _through(ctx: Context, model: OnnxModel, run: Any, full_range: bool) -> OnnxModel:
    model = _with_range(ctx, model, full_range)
    proto = protos.read(model.file)
    size_guard.remove(proto)
    opset = max(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _PER_CHANNEL_OPSET:
        proto = at_opset(proto, _PER_CHANNEL_OPSET)
    del proto.graph.value_info[:]  # The quantiser transposes weights, and leaves their old shapes.
    with tempfile.TemporaryDirectory(dir=ctx.out.parent) as scratch:
        source, target = protos.write(proto, Path(scratch)), Path(scratch, "int8.onnx")
        kinds = {node.op_type for node in proto.graph.node}
        is_large = any(tensor.external_data for tensor in protos.tensors(proto.graph))
        try:
            spared = prepending.node_names(proto)
            run(
                source,
                target,
                kinds,
                nodes_to_exclude=spared,
                use_external_data_format=is_large,
                per_channel=True,
                weight_type=quantization.QuantType.QInt8,
                # With the full range, products saturate where there is no VNNI.
                reduce_range=not full_range,
            )
        except Exception as error:
            raise UnsupportedError(f"ONNX Runtime cannot quantise the model: {error}") from error
        proto = protos.read(target)
        count = sum("Quant" in n.op_type or "quant" in n.op_type for n in proto.graph.node)
        if not count:
            raise UnsupportedError("ONNX Runtime left every operation in floats.")
        ctx.result["quantized_tensors"] = count
        size_guard.add(proto, model.signature.conditions)
        protos.write(proto, ctx.out)
    return replace(model, path=ctx.out, precision="int8")
