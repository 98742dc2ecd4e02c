"""Read a captured model: an exported program's inputs, and the bare graph."""

import importlib
from typing import Any

import torch
from torch.export.passes import move_to_device_pass

from convpipe import ExportedProgram, InputError, TorchScript


def read(model: ExportedProgram | TorchScript, device: str = "cpu") -> Any:
    for package in model.packages:
        importlib.import_module(package)
    if isinstance(model, ExportedProgram):
        return on_device(torch.export.load(model.file), device)
    return torch.jit.load(model.file, map_location="cpu")


def on_device(program: Any, device: str) -> Any:
    """`Module.to` moves only the weights, and not the devices that the operations name."""
    if any(value.is_meta for value in program.state_dict.values()):
        raise InputError("The program has no weights: it was exported on `meta`. Export it again.")
    graphs = (
        m.graph for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)
    )
    values = (node.meta.get("val") for graph in graphs for node in graph.nodes)
    if all(x.device == torch.device(device) for x in values if isinstance(x, torch.Tensor)):
        return program
    return move_to_device_pass(program, device)


def declared_inputs(program: Any) -> list[Any]:
    """Each input as a tensor whose dynamic sizes are symbols, or as the constant that it is."""
    values = {n.name: n.meta.get("val") for n in program.graph.nodes if n.op == "placeholder"}
    return [values.get(name, name) for name in program.graph_signature.user_inputs]


def unguarded(program: Any) -> Any:
    """The bare graph, as a converter sees it."""
    module = program.module(check_guards=False)
    module.validate_inputs = False
    return module


def unguarded_script(module: Any) -> Any:
    """A TorchScript module without the check of sizes that convpipe put around it."""
    return getattr(module, "unguarded", module)
