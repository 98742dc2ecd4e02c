"""Honest conversions of an ONNX model, made with the runtimes' own tools."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime
import openvino
from onnx import helper, numpy_helper, version_converter
from onnxruntime import quantization
from onnxruntime.transformers import float16

from mutation.graphs import Tensors


@dataclass(frozen=True)
class Form:
    name: str
    precision: str
    write: Callable[[onnx.ModelProto, Path, list[Tensors]], None]
    """Takes the model, the file to write, and calls to calibrate on."""
    suffix: str = ".onnx"


def _renamed(model, file, calls):
    """As from another exporter: only the inputs and outputs keep their names."""
    graph = model.graph
    names = {x.name: x.name for x in (*graph.input, *graph.output)} | {"": ""}
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
        for side in (node.input, node.output):
            side[:] = [names.setdefault(name, f"t{len(names)}") for name in side]
    for stored in graph.initializer:
        stored.name = names[stored.name]
    onnx.save(model, file)


def _opset_21(model, file, calls):
    onnx.save(version_converter.convert_version(model, 21), file)


def _optimised(model, file, calls):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(file), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)


def _f16_weights(model, file, calls):
    for stored in model.graph.initializer:
        array = numpy_helper.to_array(stored)
        if array.dtype == "f4" and array.ndim > 1:
            name, half = stored.name, f"{stored.name}.f16"
            stored.CopyFrom(numpy_helper.from_array(array.astype("f2"), half))
            cast = helper.make_node("Cast", [half], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, file)


def _f16_arithmetic(model, file, calls):
    model = float16.convert_float_to_float16(model, keep_io_types=True)
    # The converter appends its casts, wherever they belong.
    known = {"", *(x.name for x in (*model.graph.input, *model.graph.initializer))}
    waiting, ordered = list(model.graph.node), []
    while waiting:
        ordered.append(next(node for node in waiting if known.issuperset(node.input)))
        waiting.remove(ordered[-1])
        known.update(ordered[-1].output)
    model.graph.ClearField("node")
    model.graph.node.extend(ordered)
    onnx.save(model, file)


def _int8_dynamic(model, file, calls):
    kinds = ["Conv", "MatMul", "LSTM"]
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_dynamic(model, file, kinds, weight_type=unsigned)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, calls: list[Tensors]):
        self.calls = iter(calls)

    def get_next(self):
        return next(self.calls, None)


def _int8_static(model, file, calls):
    weights = {stored.name for stored in model.graph.initializer}
    layers = [n for n in model.graph.node if n.op_type in ("Conv", "MatMul")]
    quantization.quantize_static(
        model,
        file,
        _Calibration(calls),
        op_types_to_quantize=["Conv", "MatMul"],
        nodes_to_quantize=[node.name for node in layers if node.input[1] in weights],
        per_channel=True,
        extra_options={"OpTypesToExcludeOutputQuantization": ["Conv", "MatMul"]},
    )


def _ir(first=None, half=False):
    def write(model, file, calls):
        if first:
            between = file.with_suffix(".onnx")
            first(model, between, calls)
            model = onnx.load(between)
            between.unlink()
        network = openvino.Core().read_model(model.SerializeToString())
        openvino.save_model(network, file, compress_to_fp16=half)

    return write


FORMS = (
    Form("f32-renamed", "f32", _renamed),
    Form("f32-ir", "f32", _ir(), ".xml"),
    Form("f32-optimised", "f32", _optimised),
    Form("f32-opset21", "f32", _opset_21),
    Form("f16-weights", "f16", _f16_weights),
    Form("f16-ir", "f16", _ir(half=True), ".xml"),
    Form("f16-arithmetic", "f16", _f16_arithmetic),
    Form("int8-static", "int8", _int8_static),
    Form("int8-dynamic", "int8", _int8_dynamic),
    Form("int8-ir", "int8", _ir(_int8_static), ".xml"),
)
