"""Read, compile and run an IR."""

import logging
import os
import re
from collections import deque
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from convpipe import (
    InputError,
    Model,
    OpenVINOModel,
    Predict,
    RuntimeDefaults,
    RuntimeView,
    Signature,
    StageError,
    Tensors,
    TensorSpec,
)
from convpipe_openvino import metadata, nudging, size_guard
from convpipe_openvino.settings import PINNED, PRECISION, for_device

LIBRARY_SUFFIXES = (".so", ".dylib", ".dll")
_INT32 = np.iinfo(np.int32)
_CAPS_WITHOUT_VNNI = ("SSE41", "AVX", "AVX2", "AVX512_CORE")
_KEEP_VALUES = {"Result", "Convert", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "FakeQuantize"}


def read(file: Path) -> Any:
    """The IR in this file, with the custom operations of the libraries that lie beside it."""
    return _core(file.parent).read_model(file)


def libraries_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix in LIBRARY_SUFFIXES)


def signature_of(network: Any) -> Signature:
    axis_names = metadata.axis_names(network)

    def specs(ports: list[Any], side: str) -> tuple[TensorSpec, ...]:
        found = []
        for index, port in enumerate(ports):
            shape, kind = port.get_partial_shape(), port.get_element_type()
            sizes = (d.get_length() if d.is_static else None for d in shape)
            named = {ov.Type.string: "string", ov.Type.bf16: "bfloat16"}
            name = min(port.get_names(), default=f"{side}_{index}")
            found.append(
                TensorSpec(
                    name=name,
                    dtype=named.get(kind) or kind.to_dtype().name,
                    shape=tuple(sizes) if shape.rank.is_static else None,
                    aliases=tuple(sorted(port.get_names())[1:]),
                    axes=axis_names.get(name, ()),
                )
            )
        return tuple(found)

    return Signature(
        inputs=specs(network.inputs, "input"),
        outputs=specs(network.outputs, "output"),
        conditions=size_guard.conditions_of(network),
    )


def view(model: OpenVINOModel, device: str) -> RuntimeView:
    network = read(model.file)
    signature = signature_of(network)
    ports = zip(
        (*signature.inputs, *signature.outputs), (*network.inputs, *network.outputs), strict=True
    )
    capped = (
        spec.name
        for spec, port in ports
        if spec.shape and any(d.is_dynamic and d.max_length >= 0 for d in port.partial_shape)
    )
    return RuntimeView(
        signature=signature,
        device=usable(device),
        capped=tuple(capped),
        keeps_state=bool(network.get_sinks()),
    )


def usable(device: str) -> str:
    """The device under OpenVINO's name for it, or the CPU in place of a CUDA device."""
    if not device.lower().startswith("cuda"):
        return device.upper()
    logging.getLogger("convpipe").warning(
        "OpenVINO runs on the CPU: it cannot use a CUDA device. For an Intel GPU, ask for GPU."
    )
    return "CPU"


def compile_model(model: Model, device: str, settings: dict[str, Any], network: Any = None) -> Any:
    core, device = _core(model.path), usable(device)
    _check_device(core, device)
    config = for_device({**PINNED, **settings}, device)
    if nudge := config.pop("nudge", None):
        nudging.apply(network := network or read(model.file), nudge)
    if (threads := config.pop("threads", None)) and device == "CPU":
        config["INFERENCE_NUM_THREADS"] = threads
    if callers := config.pop("callers", None):
        config |= {"PERFORMANCE_HINT": "THROUGHPUT", "PERFORMANCE_HINT_NUM_REQUESTS": callers}
    if device == "CPU" and _is_capped_below_vnni():
        # An older processor leaves the activations of int8 weights in floats. Under the cap,
        # OpenVINO still asks for the VNNI kernel, and then finds none.
        config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
    try:
        return core.compile_model(network or read(model.file), device, config)
    except RuntimeError as error:
        if re.search("[Uu]nsupported property|Wrong value .* for property", str(error)):
            raise InputError(f"{device} refuses a setting: {gist(error)}") from error
        raise StageError(
            f"The IR does not compile for {device}: {gist(error)}\n"
            "Give the inputs' shapes with --input, or try another target with --to."
        ) from error


def _is_capped_below_vnni() -> bool:
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    return cap.upper() in _CAPS_WITHOUT_VNNI


def defaults(model: Model, file: str, device: str, wanted: str) -> RuntimeDefaults | None:
    """Only the precision counts: an IR holds the other settings that bear on its answers."""
    device = usable(device)
    if (own := default_precision(model, device)) in (wanted, "dynamic"):
        return None
    line = f'ov.compile_model("{file}", "{device}", {{"{PRECISION}": "{wanted}"}})'
    return RuntimeDefaults(settings={PRECISION: own}, pinning_line=line)


def default_precision(model: Model, device: str) -> str:
    try:
        return str(_core(model.path).get_property(device, PRECISION).get_type_name())
    except RuntimeError:  # A virtual device, such as AUTO, tells only which one it would take.
        compiled = compile_model(model, device, {}, _any_network())
        return default_precision(model, in_use(compiled)["device"].split(",")[0].strip("()"))


def _any_network() -> Any:
    x = ops.parameter([1], ov.Type.f32)
    return ov.Model([ops.relu(x)], [x])


def features(model: Model, device: str) -> list[str]:
    """The runtime is asked, since it may use less than the processor has."""
    met = {"vnni": not _saturates(model, device), "bf16": _computes_in_bf16(model, device)}
    return [feature for feature in met if met[feature]]


def _computes_in_bf16(model: Model, device: str) -> bool:
    """It claims the type even where ONEDNN_MAX_CPU_ISA then makes its kernels fail."""
    x = ops.parameter([1, 64], ov.Type.f32)
    product = ops.matmul(x, ops.constant(np.ones((64, 16), np.float32)), False, False)
    try:
        claimed = _core(model.path).get_property(usable(device), "OPTIMIZATION_CAPABILITIES")
        if "BF16" in claimed:
            compiled = compile_model(model, device, {PRECISION: "bf16"}, ov.Model([product], [x]))
            compiled(np.ones((1, 64), np.float32))
    except (RuntimeError, StageError, InputError):
        return False
    return "BF16" in claimed


def _saturates(model: Model, device: str) -> bool:
    """Before VNNI, x86 adds two products of 255 and 127 in 16 bits, which cannot hold them."""
    shape = (1, 64, 4, 4)
    x = ops.parameter(shape, ov.Type.f32)
    ends = [ops.constant(np.float32(end)) for end in (0, 1, 0, 1)]
    weights = ops.convert(ops.constant(np.full((16, 64, 1, 1), 127, np.int8)), ov.Type.f32)
    scaled = ops.multiply(weights, ops.constant(np.full((16, 1, 1, 1), 1 / 127 / 64, np.float32)))
    mean = ops.convolution(ops.fake_quantize(x, *ends, 256), scaled, [1, 1], [0, 0], [0, 0], [1, 1])
    compiled = compile_model(model, device, {}, ov.Model([mean], [x]))
    return bool(compiled(np.ones(shape, np.float32))[0].min() < 0.9)


def in_use(compiled: Any) -> dict[str, str]:
    devices = compiled.get_property("EXECUTION_DEVICES")
    try:
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    except RuntimeError:  # A virtual device, such as AUTO, does not pass the question on.
        precision = "unknown"
    return {
        "device": devices if isinstance(devices, str) else ",".join(devices),
        "precision": precision,
    }


def open_model(model: OpenVINOModel, device: str, settings: dict[str, Any]) -> Predict:
    compiled = compile_model(model, device, settings)
    return _caller(compiled, model, _positions(compiled.outputs, model.signature.outputs))


def open_scores(model: OpenVINOModel, device: str, settings: dict[str, Any]) -> Predict:
    network = read(model.file)
    varying: set[str] = set()
    for node in network.get_ordered_ops():
        sources = (port.get_node().get_name() for port in node.input_values())
        is_source = node.get_type_name() == "Parameter"
        if is_source or (node.get_type_name() != "ShapeOf" and varying.intersection(sources)):
            varying.add(node.get_name())
    scores = {}
    for name, index in _positions(network.outputs, model.signature.outputs).items():
        pending = deque([network.get_results()[index].input_value(0)])
        seen: set[str] = set()
        while pending and (seen or not pending[0].get_element_type().is_real()):
            node = (port := pending.popleft()).get_node()
            is_score = port.get_element_type().is_real() and not _is_inner_step(node)
            if node.get_name() in varying and is_score:
                scores[name] = port
                break
            if node.get_name() in varying and node.get_name() not in seen:
                pending += node.input_values()
            seen.add(node.get_name())
    return _open_cut(model, device, settings, network, scores)


def _is_inner_step(node: Any) -> bool:
    """Whether it is the first half of what a source has as one operation with a discrete result.

    An argmax that prefers the last index starts with a Reverse, and a quantiser ends in a Convert.
    """
    kind = node.get_type_name()
    if kind != "FakeQuantize":
        return bool(kind == "Reverse")
    users = (port.get_node() for port in node.output(0).get_target_inputs())
    return all(u.get_type_name() == "Convert" and not u.get_element_type().is_real() for u in users)


def open_logits(model: OpenVINOModel, device: str, settings: dict[str, Any]) -> Predict:
    network, logits = read(model.file), {}
    for name, index in _positions(network.outputs, model.signature.outputs).items():
        node = network.get_results()[index]
        while node.get_type_name() in _KEEP_VALUES:
            node = node.input_value(0).get_node()
        if node.get_type_name() in ("Sigmoid", "Softmax"):
            logits[name] = node.input_value(0)
    return _open_cut(model, device, settings, network, logits)


def open_tensor(model: OpenVINOModel, name: str, device: str, settings: dict[str, Any]) -> Predict:
    network = read(model.file)
    ports = (port for node in network.get_ops() for port in node.outputs())
    if (found := next((port for port in ports if name in port.get_names()), None)) is None:
        raise StageError(f"The IR has no tensor '{name}'.")
    return _open_cut(model, device, settings, network, {name: found})


def _open_cut(
    model: OpenVINOModel, device: str, settings: dict[str, Any], network: Any, ports: dict[str, Any]
) -> Predict:
    if not ports:
        return lambda inputs: {}
    cut = ov.Model(list(ports.values()), network.get_sinks(), network.get_parameters())
    compiled = compile_model(model, device, settings, cut)
    return _caller(compiled, model, {name: index for index, name in enumerate(ports)})


def gist(error: Exception) -> str:
    """OpenVINO's message without its trail of source files."""
    lines = (line.strip() for line in str(error).splitlines())
    kept = [
        line for line in lines if line and not re.match(r"(Exception from|Check .* failed)", line)
    ]
    return " ".join(kept)[:500] or str(error)[:500]


def _caller(compiled: Any, model: OpenVINOModel, outputs: dict[str, int]) -> Predict:
    idle = [compiled.create_infer_request()]
    inputs = _positions(compiled.inputs, model.signature.inputs)
    # On one thread, `infer` swallows every error, and gives the previous call's answers.
    knows_threads = "INFERENCE_NUM_THREADS" in compiled.get_property("SUPPORTED_PROPERTIES")
    has_one_thread = knows_threads and compiled.get_property("INFERENCE_NUM_THREADS") == 1

    def predict(tensors: Tensors) -> Tensors:
        feed = {index: _checked(name, tensors[name]) for name, index in inputs.items()}
        try:
            request = idle.pop()
        except IndexError:  # Another thread is using it.
            request = compiled.create_infer_request()
        try:
            # Giving it new input tensors is faster, but crashes where an output is an input.
            if has_one_thread:
                request.start_async(feed, share_inputs=False)
                request.wait()
                results = request.results.to_tuple()
            else:
                results = request.infer(feed, share_inputs=False, share_outputs=False).to_tuple()
        finally:
            idle.append(request)
        return {name: results[index] for name, index in outputs.items()}

    return predict


def _checked(name: str, value: Any) -> Any:
    wide = value.dtype.kind in "iu" and value.dtype.itemsize == 8 and value.size
    if wide and (value.min() < _INT32.min or value.max() > _INT32.max):
        raise InputError(f"'{name}' holds values beyond 32 bits, but OpenVINO runs int64 as int32.")
    return value


def position(ports: list[Any], specs: Sequence[TensorSpec], spec: TensorSpec) -> int | None:
    """A tensor's port, found by name. Only a port that has no name goes by its position."""
    named = [index for index, port in enumerate(ports) if spec.name in port.get_names()]
    own = specs.index(spec)
    if own in named or (not named and own < len(ports) and not ports[own].get_names()):
        return own
    return next(iter(named), None)


def _positions(ports: list[Any], specs: Sequence[TensorSpec]) -> dict[str, int]:
    found = {}
    for spec in specs:
        if (index := position(ports, specs, spec)) is None:
            raise StageError(f"The IR has no tensor '{spec.name}', though its signature says so.")
        found[spec.name] = index
    return found


def _check_device(core: Any, device: str) -> None:
    virtual, _, listed = device.partition(":")
    wanted = listed.split(",") if virtual in ("AUTO", "MULTI", "HETERO", "BATCH") else [device]
    if virtual == "AUTO":  # A device that is ruled out, as in AUTO:-GPU, need not be there.
        wanted = [name for name in wanted if not name.startswith("-")]
    # Listing devices loads every driver, which the CPU does not need.
    for name in (name.partition("(")[0] for name in wanted if name not in ("", "CPU")):
        present = core.available_devices
        if not any(name in (one, one.partition(".")[0], f"{one}.0") for one in present):
            raise InputError(f"There is no device {name}. This machine has: {', '.join(present)}.")


@cache
def _core(folder: Path) -> Any:
    core = ov.Core()
    for library in libraries_in(folder):
        core.add_extension(str(library))
    return core
