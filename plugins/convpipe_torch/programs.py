"""Read a captured model: an exported program's inputs, and the bare graph."""

import importlib
from typing import Any

import torch

from convpipe import ExportedProgram, TorchScript


def read(model: ExportedProgram | TorchScript) -> Any:
    for package in model.packages:
        importlib.import_module(package)
    if isinstance(model, ExportedProgram):
        return torch.export.load(model.file)
    return torch.jit.load(model.file, map_location="cpu")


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
