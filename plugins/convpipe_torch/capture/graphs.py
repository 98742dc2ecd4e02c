"""Export or trace a module that takes a flat row of tensors, for stages and live models alike."""

import inspect
import shutil
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from convpipe import TensorSpec, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.capture import branches, size_probes
from convpipe_torch.guards import Guards, unguarded


@dataclass(frozen=True)
class Traced:
    module: Any
    example: Sequence[Any]
    warnings: list[warnings.WarningMessage]

    def demand_any_size(self) -> None:
        """Raise if the trace has a condition on sizes. Only a warning's text tells its kind."""
        for warning in self.warnings:
            file = Path(warning.filename)
            inside_torch = file.is_relative_to(Path(torch.__file__).parent)
            if not inside_torch and "registered as constants" not in str(warning.message):
                raise UnsupportedError(
                    f"The model reads a tensor's size at {file.name}:{warning.lineno}, "
                    "so a trace holds for one size."
                )

    def save(self, file: Path) -> None:
        """Without its debug records, which hold paths of this machine."""
        self.module.save(draft := file.with_name("draft.pt"))
        with zipfile.ZipFile(draft) as source, zipfile.ZipFile(file, "w") as target:
            for name in (name for name in source.namelist() if not name.endswith(".debug_pkl")):
                with source.open(name) as old, target.open(name, "w", force_zip64=True) as new:
                    shutil.copyfileobj(old, new)
        draft.unlink()


@flat.unfused()
def export(
    module: Any, example: Sequence[Any], specs: Sequence[TensorSpec], *, any_batch: bool = False
) -> Any:
    """With `any_batch`, the inputs share one batch size, and any condition on it is refused."""
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise UnsupportedError("torch.export does not take TorchScript.")
    # A named Dim is refused if the model treats some sizes apart, where Dim.AUTO is narrowed.
    auto = torch.export.Dim.AUTO
    batch = torch.export.Dim("batch") if any_batch else auto
    axes = ({i: auto if i else batch for i in size_probes.dynamic_axes(spec)} for spec in specs)
    dynamic = inspect.signature(module.forward).bind(*axes).arguments
    try:
        with torch.no_grad():
            program = torch.export.export(module, flat.clones(example), dynamic_shapes=dynamic)
    except Exception as error:
        raise UnsupportedError(f"torch.export cannot capture the model: {gist(error)}") from error
    guards = Guards(program)
    for position, spec in enumerate(specs):
        if fixed := [i for i in size_probes.dynamic_axes(spec) if guards.fixes(position, i)]:
            raise UnsupportedError(
                f"torch.export fixed axis {fixed[0]} of {spec.name}, since the model's code "
                f"depends on its size. To convert one size, give it with --input."
            )
    calls = size_probes.beyond_guards(module, guards, example, specs)
    size_probes.compare(module, unguarded(program), specs, calls)
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else []:
            node.meta.pop("stack_trace", None)  # It holds paths of this machine.
    return program


@flat.unfused()
def trace(
    module: Any, example: Sequence[Any], specs: Sequence[TensorSpec], found: branches.Branches
) -> Traced:
    """A trace that holds on both sides of each branch in `found`."""
    if found.lines:
        raise UnsupportedError(
            f"{found.baked_in}\nOther inputs would get wrong answers. Write it with torch.where, "
            "torch.cond or x.shape, or so that torch.jit.script takes it."
        )
    with torch.no_grad(), warnings.catch_warnings(record=True, action="always") as heard:
        traced = torch.jit.trace(module, flat.clones(example), strict=False, check_trace=False)
    # A comparison of two sizes names no number, and mostly turns on whether they are even.
    own = size_probes.dynamic_sizes(example, specs) if found.decides_by_size else set()
    calls = size_probes.around(example, specs, found.sizes | own)
    size_probes.compare(module, traced, specs, calls)
    return Traced(traced, example, [w for w in heard if w.category is torch.jit.TracerWarning])


def gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [repr(error)])[0][:300]
