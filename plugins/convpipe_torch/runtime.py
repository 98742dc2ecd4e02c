"""Run a model in torch."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

import torch

from convpipe import ExportedProgram, InputError, Predict, Tensors, TorchModel, TorchScript
from convpipe_torch import flat, nudging, operations, programs
from convpipe_torch.load import builder
from convpipe_torch.rewrites import rewriting
from convpipe_torch.state import explicit

AnyTorch = TorchModel | ExportedProgram | TorchScript
_VIEWS: dict[str, Callable[[Any, Any], Any]] = {
    "outputs": lambda module, inputs: module(*inputs),
    "scores": operations.scores,
    "logits": operations.logits,
}


def module_of(model: AnyTorch, *, device: str = "cpu") -> Any:
    """A module that takes and gives flat rows of tensors, in the signature's order."""
    if isinstance(model, TorchModel):
        built = builder.build(model.path, model.recipe, device=device)
        call = flat.CallLayout(**model.recipe["call"])
        if explicit.is_declared(model):
            example = flat.example_of(model)[: len(call.inputs)]
            starts = explicit.starts_of(model, built.model)
            module: flat.Flat = explicit.Explicit(built.model, call, starts, example)
        else:
            module = flat.Flat(built.model, call)
        if model.recipe.get("rewritten"):
            rewriting.apply(module)
        return module
    if isinstance(model, ExportedProgram):
        return programs.unguarded(programs.read(model, device))
    return programs.unguarded_script(programs.read(model))


def prepare(device: str, settings: dict[str, Any]) -> str:
    """Set the threads, and give the device that torch can use."""
    device, logger = device.lower(), logging.getLogger("convpipe")
    if device.startswith("cuda") and not torch.cuda.is_available():
        logger.warning("This torch cannot use CUDA, so it ran on the CPU.")
        device = "cpu"
    elif device != "cpu" and not device.startswith("cuda"):
        logger.warning("torch runs on the CPU: %s is an OpenVINO device.", device.upper())
        device = "cpu"
    if threads := 1 if settings.get("callers") else settings.get("threads"):
        torch.set_num_threads(threads)
    return device


def open_model(model: AnyTorch, device: str, settings: dict[str, Any], view: str) -> Predict:
    device = prepare(device, settings)
    module = module_of(model, device=device).to(device)
    if nudge := settings.get("nudge"):
        nudging.move_weights(module, nudge)
    ties = nudging.TieBreaker(nudge) if nudge else contextlib.nullcontext()
    specs, names = model.signature.inputs, [spec.name for spec in model.signature.outputs]
    starts = None
    if isinstance(model, TorchModel) and settings.get("state"):
        starts = explicit.starts_of(model, module.model)
        names += [f"{spec.name}_next" for spec in model.state]

    def predict(tensors: Tensors) -> Tensors:
        shapes = {name: array.shape for name, array in tensors.items()}
        for condition in (c for c in model.signature.conditions if not c.holds_for(shapes)):
            raise InputError(f"This model needs {condition}.")
        inputs = [flat.to_tensor(tensors[spec.name], spec.dtype).to(device) for spec in specs]
        with torch.no_grad(), torch.jit.optimized_execution(False), ties:
            outputs = _VIEWS[view](module, inputs)
            outputs = [*outputs, *starts.current()] if starts else outputs
        return {n: flat.to_numpy(y) for n, y in zip(names, outputs, strict=True) if y is not None}

    return predict
