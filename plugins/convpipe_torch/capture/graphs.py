"""Export or trace a module that takes a flat row of tensors, for stages and live models alike."""

import contextlib
import shutil
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from convpipe import SizeCondition, UnsupportedError
from convpipe_torch import flat, programs
from convpipe_torch.capture import branches, places
from convpipe_torch.sizes import conditions, declared, exporting, open_loops, scripts, trace_guards
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.sizes.export_guards import ExportGuards
from convpipe_torch.sizes.open_loops import FixedSizeError


@dataclass(frozen=True)
class Exported:
    program: Any
    axes: Axes
    conditions: Sequence[SizeCondition]

    def save(self, file: Path) -> None:
        declared.guard_program(self.program, self.conditions, self.axes.specs)
        torch.export.save(
            self.program, file, extra_files=declared.extra_files(self.conditions, self.axes.specs)
        )


@dataclass(frozen=True)
class Traced:
    module: Any
    axes: Axes
    conditions: Sequence[SizeCondition]
    warnings: list[warnings.WarningMessage]
    baked_in: str | None = None
    """The branch on the data that it was allowed to bake in."""

    def save(self, file: Path) -> None:
        guarded = declared.guard_script(self.module, self.conditions, self.axes.specs)
        extra = declared.extra_files(self.conditions, self.axes.specs) if self.conditions else {}
        save_script(guarded, file, extra)


def save_script(module: Any, file: Path, extra_files: dict[str, Any] | None = None) -> None:
    """Without its debug records, which hold paths of this machine."""
    module.save(str(draft := file.with_name("draft.pt")), _extra_files=extra_files or {})
    with zipfile.ZipFile(draft) as source, zipfile.ZipFile(file, "w") as target:
        for name in (name for name in source.namelist() if not name.endswith(".debug_pkl")):
            with source.open(name) as old, target.open(name, "w", force_zip64=True) as new:
                shutil.copyfileobj(old, new)
    draft.unlink()


@flat.unfused()
def export(module: Any, axes: Axes, *, any_batch: bool = False) -> Exported:
    """With `any_batch`, the inputs share one batch size, and any condition on it is refused."""
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise UnsupportedError("torch.export does not take TorchScript.")
    return open_loops.attempt(lambda: _export(module, axes, any_batch))


def _export(module: Any, axes: Axes, any_batch: bool) -> Exported:
    try:
        program, decisions = exporting.export(module, axes, any_batch=any_batch)
    except Exception as error:
        raise UnsupportedError(f"torch.export cannot capture the model: {gist(error)}") from error
    guards = ExportGuards(module, program, axes)
    for index in guards.fixed_axes():
        raise FixedSizeError(
            f"torch.export fixed {axes.describe(index)}, since the model's code "
            "depends on its size. To convert one size, give it with --input.",
            [d.line for d in decisions if d.line and type(d.value) is int],
        )
    kept = guards.of_decisions(decisions)
    kept += guards.of_operations(kept, guards.has_true_sizes)
    found = conditions.of_graph(module, programs.unguarded(program), axes, kept)
    places.shorten_stack_traces(program)
    return Exported(program, axes, found)


@flat.unfused()
def trace(module: Any, axes: Axes, *, bake_branches: bool = False) -> Traced:
    """The trace that holds for the most sizes: of the example, or of it at odd sizes."""
    traced = open_loops.attempt(lambda: _trace(module, axes, bake_branches))
    if any("==" in condition.expression for condition in traced.conditions):
        # A U-Net resizes or pads only where a size is odd, which does no harm where it is even.
        # One less than a power of two stays odd however often it is halved.
        sized = zip(axes.places, axes.start, strict=True)
        odd = tuple((1 << n.bit_length()) - 1 if axis else n for (_, axis), n in sized)
        with contextlib.suppress(Exception):
            again = _trace(module, Axes(axes.inputs(odd), axes.specs), bake_branches)
            if set(again.conditions) < set(traced.conditions):
                return again
    return traced


def _trace(module: Any, axes: Axes, bake_branches: bool) -> Traced:
    found = branches.find(module, axes)
    if found.lines and not bake_branches:
        raise UnsupportedError(
            f"{found.baked_in}\nOther inputs would get wrong answers. Write it with torch.where, "
            "torch.cond or x.shape, or so that torch.jit.script takes it."
        )
    guards = trace_guards.guards_of(found.by_size, found.moving, axes)
    with torch.no_grad(), warnings.catch_warnings(record=True, action="always") as heard:
        traced = torch.jit.trace(module, flat.clones(axes.example), strict=False, check_trace=False)
    return Traced(
        traced,
        axes,
        conditions.of_graph(module, traced, axes, guards),
        [warning for warning in heard if warning.category is torch.jit.TracerWarning],
        found.baked_in if found.lines else None,
    )


def script(model: Any, axes: Axes) -> Any:
    """The model with each path through its code."""
    scripted = torch.jit.script(model)
    if scripted is not model:
        scripts.demand_exact_sizes(scripted, axes)
    return scripted


def gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [repr(error)])[0][:300] + places.line_of(error)
