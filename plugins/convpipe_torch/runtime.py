"""Run a model in torch."""

from typing import Any

import torch

from convpipe import ExportedProgram, InputError, Predict, Tensors, TorchModel, TorchScript
from convpipe_torch import building, flat, watching

AnyTorch = TorchModel | ExportedProgram | TorchScript


def module_of(model: AnyTorch, *, on_gpu: bool = False) -> Any:
    """A module that takes and gives flat rows of tensors, in the signature's order."""
    if isinstance(model, TorchModel):
        built = building.build(model.path, model.recipe, on_gpu=on_gpu)
        return flat.Flat(built.model, flat.Call(**model.recipe["call"]))
    if isinstance(model, ExportedProgram):
        return torch.export.load(model.file).module(check_guards=False)
    return torch.jit.load(model.file, map_location="cpu")


def open_model(model: AnyTorch, device: str, settings: dict[str, Any], *, scores: bool) -> Predict:
    device = device if device.startswith("cuda") else "cpu"
    if device != "cpu":
        if not torch.cuda.is_available():
            raise InputError(f"This build of torch cannot use {device}. Install one with CUDA.")
        # Left alone, convolutions compute with ten bits of precision.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    module = module_of(model, on_gpu=device != "cpu").to(device)
    specs, names = model.signature.inputs, [spec.name for spec in model.signature.outputs]

    def predict(tensors: Tensors) -> Tensors:
        inputs = [flat.to_tensor(tensors[spec.name], spec.dtype).to(device) for spec in specs]
        with torch.no_grad(), torch.jit.optimized_execution(False):
            outputs = watching.scores(module, inputs) if scores else module(*inputs)
        return {n: flat.to_numpy(y) for n, y in zip(names, outputs, strict=True) if y is not None}

    return predict
