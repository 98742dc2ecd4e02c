"""Look inside an IR, and cut a piece out of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import openvino as ov

from convpipe import Context, OpenVINOModel, Step, Tensors, Trace
from convpipe_openvino import runtime
from convpipe_openvino.settings import PINNED, for_device

_SCRIPT = '''"""Run the cut model on its inputs, and compare it with the source's output."""
from pathlib import Path

import numpy as np
import openvino as ov

here = Path(__file__).parent
compiled = ov.compile_model(here / "model.xml", {device!r}, {settings!r})
actual = compiled(dict(np.load(here / "inputs.npz")))[0]
expected = np.load(here / "expected.npy")
print("OpenVINO", ov.get_version())
print("Largest difference:", np.abs(actual.astype(float) - expected).max())
print("Largest expected value:", np.abs(expected).max())
'''


def tap(ctx: Context, model: OpenVINOModel, inputs: Tensors) -> Trace:
    network = runtime.read(model.file)
    steps = list(_steps(network, model))
    shown = {
        step.key: port
        for step, port in steps
        if port.get_partial_shape().rank.is_static and port.get_element_type() != ov.Type.string
    }
    results = [ov.opset13.result(port) for port in shown.values()]
    opened = ov.Model(results, network.get_sinks(), network.get_parameters())
    compiled = runtime.compile_model(model, model.device or ctx.device, model.settings, opened)
    answers = compiled([inputs[spec.name] for spec in model.signature.inputs])
    values = {key: answers[index] for index, key in enumerate(shown)}
    return Trace.write(ctx.out, ((step, values.get(step.key)) for step, _ in steps))


def cut(
    ctx: Context, model: OpenVINOModel, inputs: Mapping[str, Any], output: str
) -> OpenVINOModel:
    network = runtime.read(model.file)
    ports = {step.key: port for step, port in _steps(network, model)}
    parameters = []
    for index, (key, value) in enumerate(inputs.items()):
        parameter = ov.opset13.parameter(value.shape, ports[key].get_element_type())
        parameter.output(0).get_tensor().set_names({f"input_{index}"})
        for target in ports[key].get_target_inputs():
            target.replace_source_output(parameter.output(0))
        parameters.append(parameter)
    ports[output].get_tensor().set_names({"output"})
    piece = ov.Model([ov.opset13.result(ports[output])], parameters, "cut")
    piece.validate_nodes_and_infer_types()
    ov.save_model(piece, ctx.out / OpenVINOModel.entry, compress_to_fp16=False)
    device = runtime.usable(model.device or ctx.device)
    settings = for_device(PINNED | model.settings, device)
    (ctx.out / "reproduce.py").write_text(_SCRIPT.format(device=device, settings=settings))
    return replace(model, path=ctx.out, signature=runtime.signature_of(piece))


def _steps(network: Any, model: OpenVINOModel) -> Iterator[tuple[Step, Any]]:
    own = zip(network.get_parameters(), model.signature.inputs, strict=True)
    inputs = {parameter.get_name(): spec.name for parameter, spec in own}
    varying: dict[str, int] = {}
    clipped: set[str] = set()
    for number, node in enumerate(network.get_ordered_ops()):
        kind, name = node.get_type_name(), node.get_name()
        before = [(port.get_node().get_name(), port.get_index()) for port in node.input_values()]
        sources = tuple(f"{varying[other]}:{index}" for other, index in before if other in varying)
        at_limit = any(other in clipped for other, _ in before)
        if not sources and name not in inputs:
            if at_limit or (kind == "Constant" and _at_the_limit_of_f16(node)):
                clipped.add(name)
        elif kind not in ("Result", "Assign"):
            varying[name] = number
            for port in node.outputs():
                step = Step(
                    key=f"{number}:{port.get_index()}",
                    layer=inputs.get(name, node.get_friendly_name()),
                    operation="input" if name in inputs else kind,
                    sources=sources,
                    names=tuple(sorted(port.get_names())),
                    sign="clipped" if at_limit else None,
                )
                yield step, port


def _at_the_limit_of_f16(constant: Any) -> bool:
    is_half = constant.get_element_type() == ov.Type.f16
    return is_half and bool(np.abs(constant.data).max(initial=0) >= np.finfo(np.float16).max)
