"""Convert a model to IR, keeping the names and the order of its inputs and outputs."""

import importlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import openvino as ov

from convpipe import (
    Context,
    ExportedProgram,
    InputError,
    Model,
    OnnxModel,
    OpenVINOModel,
    SavedModel,
    Shape,
    Signature,
    TensorSpec,
    TorchScript,
    UnsupportedError,
    suggest,
)
from convpipe_openvino import exact_division, extensions, f16_weights, metadata, runtime, size_guard
from convpipe_openvino.settings import PINNED


def to_ir(
    ctx: Context,
    model: Model,
    shapes: Mapping[str, Shape | None],
    precision: Literal["f32", "f16"],
    extension_paths: Sequence[Path],
    program: Any = None,
) -> OpenVINOModel:
    """`program` stands for the file of an exported program."""
    inputs = with_shapes(model.signature.inputs, shapes)
    offered = extensions.load(extension_paths)
    options: dict[str, Any] = {
        "extension": [e for items in offered.values() for e in items] or None
    }
    try:
        with extensions.warn_if_unused(ctx, offered):
            if isinstance(model, OpenVINOModel):
                network = runtime.read(model.file)
            elif program is not None:
                network = from_torch(program, inputs, model.signature.outputs, None, options)
            elif isinstance(model, ExportedProgram | TorchScript):
                network = _from_torch_file(model, inputs, options)
            else:
                source = model.path if isinstance(model, SavedModel) else model.file
                network = ov.convert_model(str(source), **options)
    except Exception as error:
        raise refusal(ctx, model, error) from error
    wanted = replace(model.signature, inputs=inputs)
    size_guard.remove(network)
    network = _with_interface(network, wanted)
    _reshape(network, inputs)
    if count := exact_division.rewrite(network, truncating=isinstance(model, OnnxModel)):
        ctx.note(f"Made integer divisions exact ({count}): OpenVINO's own round values over 2^24.")
    size_guard.add(network, wanted.conditions)

    file = ctx.out / OpenVINOModel.entry
    if precision == "f16":
        f16_weights.halve(network)
    ov.save_model(network, file, compress_to_fp16=False)
    _keep_libraries_if_needed(ctx, file, [path for path in offered if path.suffix != ".py"])
    signature = runtime.signature_of(runtime.read(file))
    bounded = (
        replace(new, bounds=old.bounds) for new, old in zip(signature.inputs, inputs, strict=True)
    )
    return OpenVINOModel(
        ctx.out,
        signature=replace(signature, inputs=tuple(bounded)),
        precision=precision if model.precision == "f32" else model.precision,
        settings=dict(PINNED),
        processor_needs=tuple(need for need in model.processor_needs if need != "bf16"),
    )


def _from_torch_file(
    model: ExportedProgram | TorchScript, inputs: Sequence[TensorSpec], options: dict[str, Any]
) -> Any:
    import torch

    for package in model.packages:
        importlib.import_module(package)
    outputs = model.signature.outputs
    if isinstance(model, ExportedProgram):
        return from_torch(torch.export.load(model.file), inputs, outputs, None, options)
    script = torch.jit.load(model.file)
    return from_torch(getattr(script, "unguarded", script), inputs, outputs, model.sizes, options)


def from_torch(
    source: Any,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
    sizes: Sequence[Sequence[int]] | None,
    options: dict[str, Any],
) -> Any:
    """From an exported program, or from a trace with the `sizes` of an example."""
    import torch
    from openvino.frontend.pytorch import ConversionExtension

    if sizes is not None:
        sized = zip(sizes, inputs, strict=True)
        example = tuple(torch.zeros(size, dtype=getattr(torch, s.dtype)) for size, s in sized)
        options = {**options, "example_input": example}
    else:
        # It has no rule for these two, and knows a Python function only by its printed form.
        own = [
            ConversionExtension(str(function), partial(_of_two_sizes, operation))
            for function, operation in (
                (torch.sym_max, ov.opset13.maximum),
                (torch.sym_min, ov.opset13.minimum),
            )
        ]
        options = {**options, "extension": [*own, *(options.get("extension") or [])]}
    # Without shapes, OpenVINO makes every axis dynamic.
    network = ov.convert_model(source, input=[_partial_shape(s.shape) for s in inputs], **options)
    ports, specs = [*network.inputs, *network.outputs], [*inputs, *outputs]
    if len(ports) != len(specs):
        raise UnsupportedError("it changed the number of inputs or outputs.")
    for port in ports:
        port.get_tensor().set_names(set())
    for port, spec in zip(ports, specs, strict=True):
        port.get_tensor().add_names({spec.name})
    return network


def _of_two_sizes(operation: Any, node: Any) -> Any:
    first, second = node.get_input(0), node.get_input(1)
    return operation(ov.opset13.convert_like(first, second), second).outputs()


def with_shapes(
    specs: Sequence[TensorSpec], shapes: Mapping[str, Shape | None]
) -> tuple[TensorSpec, ...]:
    by_name = {spec.name: spec for spec in specs}
    for given, shape in shapes.items():
        name = given if given in by_name else given.removesuffix(":0")
        if name not in by_name:
            raise InputError(f"The model has no input '{given}'. {suggest(name, by_name)}")
        declared = by_name[name].shape
        if shape is not None and declared is not None:
            sizes = list(zip(declared, shape, strict=False))
            if len(shape) != len(declared) or any(None not in s and s[0] != s[1] for s in sizes):
                raise InputError(f"The model takes {by_name[name]}, so it cannot be {list(shape)}.")
            shape = tuple(old if new is None else new for old, new in sizes)
        by_name[name] = replace(by_name[name], shape=declared if shape is None else shape)
    return tuple(by_name.values())


def _with_interface(network: Any, signature: Signature) -> Any:
    """OpenVINO sorts inputs, permutes outputs and gives each several names. Undo all that."""
    parameters = []
    for spec in signature.inputs:
        port = _port(network.inputs, signature.inputs, spec)
        if port is None:  # OpenVINO drops an input that no output needs.
            dtype = ov.Type.string if spec.dtype == "string" else spec.dtype
            port = ov.opset13.parameter(_partial_shape(spec.shape), dtype).output(0)
        parameters.append(port.get_node())
    if strays := [p for p in network.get_parameters() if all(p is not q for q in parameters)]:
        names = ", ".join(stray.get_friendly_name() for stray in strays)
        raise UnsupportedError(f"OpenVINO gave the model inputs that its source lacks: {names}.")

    sources = []
    ports = [_port(network.outputs, signature.outputs, spec) for spec in signature.outputs]
    spare = [port for port in network.outputs if all(p is None or p != port for p in ports)]
    for spec, port in zip(signature.outputs, ports, strict=True):
        if port is None and len(spare) != 1:  # An output that is just an input loses its name.
            raise UnsupportedError(f"OpenVINO lost the output '{spec.name}'.")
        source = (spare[0] if port is None else port).get_node().input_value(0)
        passed_on = source.get_node().get_type_name() == "Parameter"
        if any(spec.name == other.name for other in signature.inputs):
            if not passed_on or spec.name not in source.get_names():
                raise UnsupportedError(
                    f"In an IR, '{spec.name}' cannot name an input and an output."
                )
        elif source in sources or passed_on:
            # A tensor has one set of names, so each use needs a tensor of its own.
            source = ov.opset13.convert(source, source.get_element_type()).output(0)
        sources.append(source)
    taken = {spec.name for spec in (*signature.inputs, *signature.outputs)}
    for node in network.get_ops():
        for port in node.outputs():
            port.get_tensor().set_names(port.get_names() - taken)
    for parameter, spec in zip(parameters, signature.inputs, strict=True):
        parameter.set_friendly_name(spec.name)
        parameter.output(0).get_tensor().set_names({spec.name})
    for source, spec in zip(sources, signature.outputs, strict=True):
        source.get_tensor().set_names({spec.name})
    results = [ov.opset13.result(source) for source in sources]
    rebuilt = ov.Model(results, network.get_sinks(), parameters, "model")
    metadata.copy(network, rebuilt)
    metadata.set_axis_names(rebuilt, signature)
    return rebuilt


def _port(ports: list[Any], specs: Sequence[TensorSpec], spec: TensorSpec) -> Any:
    found = runtime.position(ports, specs, spec)
    return None if found is None else ports[found]


def _reshape(network: Any, inputs: Sequence[TensorSpec]) -> None:
    shapes = {i: _partial_shape(s.shape) for i, s in enumerate(inputs) if s.shape is not None}
    try:
        if any(network.input(i).get_partial_shape() != shape for i, shape in shapes.items()):
            network.reshape(shapes)
    except RuntimeError as error:
        given = ", ".join(map(str, inputs))
        raise InputError(f"The model does not work with {given}: {runtime.gist(error)}") from error


def _partial_shape(shape: Shape | None) -> Any:
    if shape is None:
        return ov.PartialShape.dynamic()
    return ov.PartialShape([-1 if size is None else size for size in shape])


def _keep_libraries_if_needed(ctx: Context, file: Path, libraries: Sequence[Path]) -> None:
    try:
        ov.Core().read_model(file) if libraries else None
    except RuntimeError:
        for library in libraries:
            ctx.keep(library)
            ctx.warn(
                f"The IR has custom operations. Call core.add_extension on {library.name} first."
            )


def refusal(ctx: Context, model: Model, error: Exception) -> UnsupportedError:
    text = re.sub(r"<(?:built-in )?function (\w+)(?: at 0x\w+)?>", r"\1", str(error))
    if missing := _listed_after("No conversion rule found for operations", text):
        # What else has failed is mostly a constant that only these would have read.
        lacking = ctx.refusal(model, "OpenVINO", missing)
        return UnsupportedError(f"{lacking}\nOr teach OpenVINO the operation with --extension.")
    details = re.search(r"with a message:(.*?)(\n-- |Summary:)", text, re.DOTALL)
    cause = runtime.gist(Exception(details[1]) if details else error)
    return ctx.refusal(model, "OpenVINO", _listed_after("Conversion is failed for", text), cause)


def _listed_after(heading: str, text: str) -> set[str]:
    """Operations, without the opset that follows some."""
    names = ",".join(re.findall(f"{heading}: (.+)", text)).split(",")
    return {re.sub(r"-\d+$", "", name.strip()) for name in names if name.strip()}
