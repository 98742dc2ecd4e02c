"""From a generator's captured graphs to ONNX. The weights go straight from torch to the disk."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal
from unittest import mock

import numpy as np
import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnx_ir.tensor_adapters import TorchTensor
from torch.onnx._internal.torchscript_exporter import utils as exporter

from convpipe import CapturedGenerator, Context, GeneratorGraph, OnnxGenerator, TensorSpec
from convpipe_torch import onnx_export
from convpipe_torch.generators import genai_config

_OPSET = 18
_SMALL = 1024


def convert(
    ctx: Context, captured: CapturedGenerator, precision: Literal["f32", "f16"], opset: int | None
) -> OnnxGenerator:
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
        if precision == "f16":
            _halve_weights(model.graph)
            passes.RemoveUnusedNodesPass()(model)
        passes.ClearMetadataAndDocStringPass()(model)
        passes.NameFixPass()(model)
        ir.save(model, ctx.out / name, external_data=f"{name}.data", size_threshold_bytes=_SMALL)
    genai_config.write(ctx, captured)
    made = OnnxGenerator(ctx.out, signature=captured.signature, precision=precision)
    return made.recorded(captured.decoding)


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
    with _without_matrices(trace):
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


@contextlib.contextmanager
def _without_matrices(trace: Any) -> Iterator[None]:
    """The exporter copies the module, and serialises each weight to infer shapes.

    Meanwhile each matrix is one zero in the same shape, which it takes for a plain input.
    """
    listed = exporter._get_named_param_dict

    def without_zeros(*args: Any) -> dict[str, Any]:
        return {
            name: x for name, x in listed(*args).items() if not _is_matrix(x) or any(x.stride())
        }

    kept = [(weight, weight.data) for weight in trace.parameters() if _is_matrix(weight)]
    for parameter, values in kept:
        parameter.data = values.new_zeros(()).expand(values.shape)
    try:
        with mock.patch.object(exporter, "_get_named_param_dict", without_zeros):
            yield
    finally:
        for parameter, values in kept:
            parameter.data = values


def _is_matrix(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.dim() > 1 and x.is_floating_point()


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


def _halve_weights(graph: Any) -> None:
    """Each behind a cast. Vectors stay, and so does what f16 cannot hold."""
    for value in list(graph.initializers.values()):
        tensor = value.const_value
        if tensor.dtype != ir.DataType.FLOAT or sum(size > 1 for size in tensor.shape) < 2:
            continue
        largest = max(tensor.numpy().max(), -tensor.numpy().min())
        if np.finfo(np.float16).tiny < largest <= np.finfo(np.float16).max:
            half = ir.val(f"{value.name}.f16", ir.DataType.FLOAT16, tensor.shape)
            half.const_value = ir.LazyTensor(partial(_as_f16, tensor), half.dtype, half.shape)
            graph.register_initializer(half)
            _read_through_cast(graph, value, half)


def _read_through_cast(graph: Any, value: Any, half: Any) -> None:
    """Of a table, only the rows that a call looks up are widened."""
    for node, place in list(value.uses()):
        if node.op_type == "Gather":
            rows = ir.node("Gather", [half, node.inputs[1]], node.attributes)
            graph.insert_before(node, [rows, cast := _widened(rows.outputs[0])])
            node.outputs[0].replace_all_uses_with(cast.outputs[0])
        else:
            graph.insert_before(node, cast := _widened(half))
            node.replace_input_with(place, cast.outputs[0])


def _widened(value: Any) -> Any:
    return ir.node("Cast", [value], {"to": ir.DataType.FLOAT})


def _as_f16(tensor: Any) -> Any:
    return ir.Tensor(tensor.numpy().astype(np.float16))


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
