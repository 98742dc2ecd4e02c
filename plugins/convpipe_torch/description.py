"""A model's layers, with their output shapes and parameter counts."""

from collections import Counter
from typing import Any

import torch

from convpipe import Context, Description, TorchModel
from convpipe_torch import flat, runtime
from convpipe_torch.operations import tensors_in


def describe(ctx: Context, model: TorchModel) -> Description:
    module = runtime.module_of(model)
    example = flat.example_of(model)
    layers = {
        name or "(model)": layer
        for name, layer in module.model.named_modules()
        if not list(layer.children()) or list(layer.parameters(recurse=False))
    }
    kinds = {name: getattr(m, "original_name", type(m).__name__) for name, m in layers.items()}
    shapes = _shapes(module, layers, example)
    if model.recipe["format"] == "program":
        for node in module.model.graph.nodes:
            for name, kind in list(node.meta.get("nn_module_stack", {}).values())[-1:]:
                if name in layers and torch.is_tensor(value := node.meta.get("val")):
                    kinds[name] = kind.rpartition(".")[2]
                    shapes[name] = [[n if isinstance(n, int) else None for n in value.shape]]
    rows = tuple(
        {
            "name": name,
            "kind": kinds[name],
            "shapes": shapes.get(name, []),
            "parameters": sum(p.numel() for p in layers[name].parameters(recurse=False)),
        }
        for name in dict.fromkeys([*shapes, *layers])
    )
    total = sum(parameter.numel() for parameter in module.parameters())
    return Description(ctx.out, parameters=total, operations=Counter(kinds.values()), layers=rows)


def _shapes(module: flat.Flat, layers: dict[str, Any], example: tuple[Any, ...]) -> dict[str, Any]:
    """What each layer gives for the example, in the order in which they run."""
    shapes: dict[str, Any] = {}
    for name, layer in layers.items():
        if not isinstance(layer, torch.jit.ScriptModule):  # Those take no hooks.

            def record(layer: Any, inputs: Any, output: Any, name: str = name) -> None:
                shapes.setdefault(name, [list(y.shape) for y in tensors_in(output)])

            layer.register_forward_hook(record)
    module.run(example)
    return shapes
