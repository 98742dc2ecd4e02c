"""Run a model in ONNX Runtime, on the CPU or through CUDA."""

import logging
import re
import tempfile
from collections import deque
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from convpipe import (
    Model,
    OnnxModel,
    Predict,
    RuntimeDefaults,
    RuntimeView,
    StageError,
    Tensors,
    TensorSpec,
)
from convpipe_onnx import nudging, protos, reference

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
_TF32 = "use_tf32"
_KEEP_VALUES = {
    *("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("QuantizeLinear", "DequantizeLinear"),
}


def session(source: str | bytes, options: Any, device: str = "cpu", *, use_tf32: int = 0) -> Any:
    options.log_severity_level = 4  # Each error is an exception as well.
    try:
        running = ort.InferenceSession(source, options, providers=_providers(device, use_tf32))
    except Exception as error:
        cause = str(error).rpartition("failed:")[2].strip()[:400]
        if lacking := re.search(r"implementation for (\w+)\(\d+\) node with name '(.*)'", cause):
            cause = (
                f"it has no {lacking[1]} for these types, in the node {lacking[2]!r}."
                "\nTry another target with --to, or replace it with a plugin's rewrite."
            )
        elif newest := re.search(r"support for domain (\S+) is till opset (\d+)", str(error)):
            cause = f"it reads {newest[1]} only up to opset {newest[2]}."
        raise StageError(f"ONNX Runtime does not load the model: {cause}") from error
    # Asked afterwards, since a provider that fails to start is dropped without an error.
    if device.lower() != "cpu" and _CUDA not in running.get_providers():
        reason = (
            f"its {_CUDA} is missing or did not start. Install onnxruntime-gpu to use the GPU"
            if device.lower().startswith("cuda")
            else f"{device.upper()} is an OpenVINO device"
        )
        logging.getLogger("convpipe").warning("ONNX Runtime runs on the CPU: %s.", reason)
    return running


def loads(source: Any) -> bool:
    """Whether it takes this file, or this small ModelProto."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        session(str(source) if isinstance(source, Path) else source.SerializeToString(), options)
    except StageError:
        return False
    return True


@cache
def newest_opset() -> int:
    return next(n for n in range(onnx.defs.onnx_opset_version(), 0, -1) if _reads(n, 8))


@cache
def newest_ir_version() -> int:
    return next(n for n in range(onnx.IR_VERSION, 0, -1) if _reads(17, n))


def _reads(opset: int, ir_version: int) -> bool:
    head = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    return loads(onnx.parser.parse_model(head + "g (float x) => (float y) { y = Neg(x) }"))


def defaults(model: Model, device: str, settings: dict[str, Any]) -> RuntimeDefaults | None:
    """Through CUDA, it multiplies in TF32 unless it is told not to."""
    providers = _providers(device, 0)
    if settings.get(_TF32) or providers == [_CPU]:
        return None
    file = model.entry if isinstance(model, OnnxModel) else "model.onnx"
    line = f'ort.InferenceSession("{file}", providers=[("{_CUDA}", {{"{_TF32}": 0}})])'
    return RuntimeDefaults(settings={_TF32: 1}, pinning_line=line)


def features(device: str) -> list[str]:
    """Before VNNI, x86 adds two products of 255 and 127 in 16 bits, which cannot hold them."""
    probe = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]> g (uint8[16,64] x) => (int32[16,16] y)'
        "{ y = MatMulInteger(x, w) }"
    )
    weights = onnx.numpy_helper.from_array(np.full((64, 16), 127, np.int8), "w")
    probe.graph.initializer.append(weights)
    running = session(probe.SerializeToString(), session_options({"threads": 1}), device)
    sums = running.run(None, {"x": np.full((16, 64), 255, np.uint8)})[0]
    return ["vnni"] if (sums == 64 * 255 * 127).all() else []


def session_for(source: str | bytes, device: str, settings: dict[str, Any]) -> Any:
    return session(source, session_options(settings), device, use_tf32=settings.get(_TF32, 0))


def _providers(device: str, use_tf32: int) -> list[Any]:
    kind, _, number = device.lower().partition(":")
    if kind == "cuda" and _CUDA in ort.get_available_providers():
        return [(_CUDA, {"device_id": int(number or 0), _TF32: use_tf32}), _CPU]
    return [_CPU]


def open_model(model: OnnxModel, device: str, settings: dict[str, Any]) -> Predict:
    names = {spec.name: spec.name for spec in model.signature.outputs}
    if reference.is_for(model) or "nudge" in settings:
        model = replace(model, settings=model.settings | settings)
        return open_changed(model, _read(model, settings), device, names)
    return _caller(session_for(str(model.file), device, settings), names)


def view(model: OnnxModel, device: str) -> RuntimeView:
    """ONNX Runtime infers the outputs' shapes anew, and may know more or less than the file."""
    running = session(str(model.file), session_options(reference.without(model.settings)), device)

    def specs(own: tuple[TensorSpec, ...], ports: list[Any]) -> tuple[TensorSpec, ...]:
        sizes = {p.name: tuple(n if isinstance(n, int) else None for n in p.shape) for p in ports}
        # It gives no sizes both for a scalar and for an unknown rank.
        return tuple(replace(s, shape=sizes[s.name] or (None if s.shape else s.shape)) for s in own)

    signature = replace(
        model.signature,
        inputs=specs(model.signature.inputs, running.get_inputs()),
        outputs=specs(model.signature.outputs, running.get_outputs()),
    )
    used = device if _CUDA in running.get_providers() else "cpu"
    return RuntimeView(signature=signature, device=used)


def open_logits(model: OnnxModel, device: str, settings: dict[str, Any]) -> Predict:
    proto = _read(model, settings)
    makers = {name: node for node in proto.graph.node for name in node.output}
    logits = {}
    for output in proto.graph.output:
        node = makers.get(output.name)
        while node and node.op_type in _KEEP_VALUES:
            node = makers.get(node.input[0])
        if node and node.op_type in ("Sigmoid", "Softmax"):
            logits[output.name] = node.input[0]
    if not logits:
        return lambda inputs: {}
    inner = sorted(set(logits.values()) - {value.name for value in proto.graph.output})
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    return open_changed(model, proto, device, logits)


def open_tensor(model: OnnxModel, name: str, device: str, settings: dict[str, Any]) -> Predict:
    proto = _read(model, settings)
    graph, needed = proto.graph, {name}
    for index in reversed(range(len(graph.node))):  # ONNX Runtime would run the rest too.
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    del graph.output[:]
    graph.output.add(name=name)
    return open_changed(model, proto, device, {name: name})


def _read(model: OnnxModel, settings: dict[str, Any], *, typed: bool = False) -> Any:
    proto = protos.read(model.file)
    if typed:
        proto = onnx.shape_inference.infer_shapes(proto)
    if "nudge" in settings:
        nudging.apply(proto, settings["nudge"])
    return proto


def open_scores(model: OnnxModel, device: str, settings: dict[str, Any]) -> Predict:
    proto = _read(model, settings, typed=True)
    graph = proto.graph
    typed = {value.name: value for value in (*graph.input, *graph.value_info, *graph.output)}
    floats = {
        name for name, value in typed.items() if value.type.tensor_type.elem_type in protos.FLOATS
    }
    varying = {value.name for value in protos.real_inputs(graph)}
    sources: dict[str, Any] = {}
    for node in graph.node:
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if node.op_type not in ("Shape", "Size") and (has_body or varying & set(node.input)):
            varying.update(node.output)
            sources |= dict.fromkeys(node.output, node.input)
        if node.domain == "ai.onnx.ml" and node.op_type.endswith("Classifier"):
            label, behind = node.output
            sources[label] = [behind]
            floats.add(behind)
            typed.setdefault(behind, onnx.ValueInfoProto(name=behind))

    scores = {}
    for output in (value.name for value in graph.output if value.name not in floats):
        pending, seen = deque([output]), set()
        while pending and output not in scores:
            if (name := pending.popleft()) in varying and name not in seen:
                seen.add(name)
                pending += sources.get(name, [])
                if name in floats:
                    scores[output] = name
    if not scores:
        return lambda inputs: {}
    graph.output.extend(typed[n] for n in set(scores.values()) - {v.name for v in graph.output})
    return open_changed(model, proto, device, scores)


def open_changed(model: OnnxModel, proto: Any, device: str, outputs: dict[str, str]) -> Predict:
    """Run a changed graph of this model, whose large weights may still lie in its folder."""
    if reference.is_for(model):
        return reference.caller(proto, outputs)
    options = session_options(model.settings)
    # A session maps the file of its weights, and Windows cannot delete it meanwhile.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        source: str | bytes
        if protos.can_serialise(proto):
            options.add_session_config_entry(_WEIGHTS_FOLDER, str(model.path))
            source = protos.serialised(proto, model.path)
        else:
            source = str(protos.write(proto, Path(scratch)))
        running = session(source, options, device, use_tf32=model.settings.get(_TF32, 0))
    return _caller(running, outputs)


def session_options(settings: dict[str, Any]) -> Any:
    """The settings are attributes of SessionOptions, such as intra_op_num_threads."""
    options = ort.SessionOptions()
    own = {
        name: value
        for name, value in settings.items()
        if name not in ("threads", "callers", "nudge", _TF32)
    }
    if threads := 1 if settings.get("callers") else settings.get("threads"):
        own["intra_op_num_threads"] = threads
    for name, value in own.items():
        setattr(options, name, value)
    return options


def _caller(running: Any, outputs: dict[str, str]) -> Predict:
    def predict(inputs: Tensors) -> Tensors:
        feed = {
            n: np.char.decode(x, "utf-8") if x.dtype.kind == "S" else x for n, x in inputs.items()
        }
        return dict(zip(outputs, running.run(list(outputs.values()), feed), strict=True))

    return predict
