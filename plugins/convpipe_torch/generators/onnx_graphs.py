"""From a generator's captured graphs to ONNX. The weights go straight from torch to the disk."""

import io
from functools import partial
from typing import Any

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnx_ir.tensor_adapters import TorchTensor

from convpipe import CapturedGenerator, Context, GeneratorGraph, OnnxGenerator, TensorSpec
from convpipe_torch import onnx_export
from convpipe_torch.generators import genai_config

_OPSET = 18
_SMALL = 1024


def convert(ctx: Context, captured: CapturedGenerator, opset: int | None) -> OnnxGenerator:
    traces = torch.jit.load(captured.path / "graphs.pt") if captured.form == "trace" else None
    models = {}
    for name, layout in captured.graphs.items():
        try:
            if traces is None:
                program = torch.export.load(captured.path / f"{name}.pt2")
                model = _from_program(program, layout, opset or _OPSET)
            else:
                model = _from_trace(getattr(traces, name), layout, opset or _OPSET)
        except Exception as error:
            raise onnx_export.refusal(ctx, captured, error) from error
        onnx_export.demand_opset(model.opset_imports[""], opset)
        _declare(model.graph, layout)
        models[name] = model
    files = {"model.onnx": models["decoder"]}
    if "encoder" in models:
        _append(models["encoder"].graph, models["projection"].graph)
        files = {"encoder_model.onnx": models["encoder"], "decoder_model.onnx": models["decoder"]}
    for name, model in files.items():
        passes.RemoveUnusedNodesPass()(model)
        passes.ClearMetadataAndDocStringPass()(model)
        passes.NameFixPass()(model)
        ir.save(model, ctx.out / name, external_data=f"{name}.data", size_threshold_bytes=_SMALL)
    genai_config.write(captured, ctx.out)
    return OnnxGenerator(ctx.out, signature=captured.signature)


def _options(layout: GeneratorGraph, opset: int) -> dict[str, Any]:
    return {
        "input_names": [spec.name for spec in layout.inputs],
        "output_names": [spec.name for spec in layout.outputs],
        "opset_version": opset,
    }


def _from_program(program: Any, layout: GeneratorGraph, opset: int) -> Any:
    return torch.onnx.export(program, verbose=False, **_options(layout, opset)).model


def _from_trace(trace: Any, layout: GeneratorGraph, opset: int) -> Any:
    """The exporter would hold several copies of the weights, so it writes the graph alone."""
    sized = zip(layout.inputs, layout.sizes, strict=True)
    example = tuple(torch.ones(size, dtype=getattr(torch, spec.dtype)) for spec, size in sized)
    axes = {
        spec.name: {index: axis for index, axis in enumerate(spec.axes) if axis}
        for spec in (*layout.inputs, *layout.outputs)
    }
    torch.onnx.export(
        trace,
        example,
        stream := io.BytesIO(),
        dynamo=False,
        dynamic_axes=axes,
        export_params=False,
        do_constant_folding=False,
        **_options(layout, opset),
    )
    model = ir.from_proto(onnx.load_from_string(stream.getvalue()))
    weights = {**dict(trace.named_buffers(remove_duplicate=False)), **trace.state_dict()}
    for value in [value for value in model.graph.inputs if value.name in weights]:
        model.graph.inputs.remove(value)
        _attach(model.graph, value, weights[value.name].detach())
    return model


def _attach(graph: Any, value: Any, weight: Any) -> None:
    """A product's weights are stored as it reads them, since quantisers look for just that."""
    value.const_value = TorchTensor(weight, value.name)
    graph.register_initializer(value)
    for node in [node for node in value.consumers() if node.op_type == "Transpose"]:
        order = node.attributes.get_ints("perm", list(reversed(range(weight.dim()))))
        turned = ir.val(f"{node.outputs[0].name}.weight", value.dtype, weight.permute(order).shape)
        turned.const_value = ir.LazyTensor(
            partial(TorchTensor, weight.permute(order)), value.dtype, turned.shape, name=turned.name
        )
        graph.register_initializer(turned)
        node.outputs[0].replace_all_uses_with(turned)


def _declare(graph: Any, layout: GeneratorGraph) -> None:
    """Exporters drop an input that nothing reads, and name axes as they like."""
    present = {value.name: value for value in graph.inputs}
    inputs = [present.get(s.name) or ir.val(s.name, ir.DataType.INT64) for s in layout.inputs]
    graph.inputs.clear()
    graph.inputs.extend(inputs)
    for node in graph:
        for value in node.outputs:
            value.shape = None
    values = (*graph.inputs, *graph.outputs)
    for value, spec in zip(values, (*layout.inputs, *layout.outputs), strict=True):
        value.shape = _shape(spec)


def _shape(spec: TensorSpec) -> Any:
    return ir.Shape([axis or size for axis, size in zip(spec.axes, spec.shape or (), strict=True)])


def _append(first: Any, second: Any) -> None:
    """Feed the second graph with the first one's output, and give the outputs of both."""
    second.inputs[0].replace_all_uses_with(first.outputs[0])
    nodes, outputs, stored = list(second), list(second.outputs), list(second.initializers.values())
    second.outputs.clear()
    second.initializers.clear()
    second.remove(nodes)
    for value in stored:
        value.name = f"projection.{value.name}"
        first.register_initializer(value)
    first.extend(nodes)
    first.outputs.extend(outputs)
