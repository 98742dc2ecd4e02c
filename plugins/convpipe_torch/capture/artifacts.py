"""From a loaded model to the artifact of its graph."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from convpipe import Context, ExportedProgram, TensorSpec, TorchModel, TorchScript, UnsupportedError
from convpipe_torch import flat, runtime
from convpipe_torch.capture import branches, graphs, size_probes


def export(ctx: Context, model: TorchModel) -> ExportedProgram:
    module, example = _with_example(model)
    program = graphs.export(module, example, model.signature.inputs)
    torch.export.save(program, ctx.out / ExportedProgram.entry)
    ctx.note("Captured with torch.export.")
    return ExportedProgram(ctx.out, signature=model.signature, precision=model.precision)


def trace(ctx: Context, model: TorchModel, bake_branches: bool) -> TorchScript:
    module, example = _with_example(model)
    try:
        made = _first_faithful(ctx, module, example, model.signature.inputs, bake_branches)
    except UnsupportedError:
        raise
    except Exception as error:
        raise UnsupportedError(f"The model cannot be traced: {graphs.gist(error)}") from error
    ctx.note("Captured by tracing.")
    told = (
        f"TracerWarning at {Path(w.filename).name}:{w.lineno}: {str(w.message).split('. ')[0]}."
        for w in made.warnings
    )
    for line in list(dict.fromkeys(told))[:5]:
        ctx.note(line)
    made.save(ctx.out / TorchScript.entry)
    sizes = tuple(tuple(x.shape) for x in made.example)
    return TorchScript(ctx.out, signature=model.signature, precision=model.precision, sizes=sizes)


def _first_faithful(
    ctx: Context, module: flat.Flat, example: Sequence[Any], specs: Sequence[TensorSpec], bake: bool
) -> graphs.Traced:
    """A trace that holds for other inputs too."""
    found = branches.find(module, example, specs)
    if found.lines and bake:
        ctx.warn(found.baked_in)
    try:
        return graphs.trace(module, example, specs, replace(found, lines=[]) if bake else found)
    except UnsupportedError as error:
        refusal = error
    if found.decides_by_size and not found.lines:
        # A U-Net resizes or pads only where a size is odd, which does no harm where it is even.
        # One less than a power of two stays odd however often it is halved.
        odd = [
            flat.resized(
                x, {i: (1 << x.shape[i].bit_length()) - 1 for i in size_probes.dynamic_axes(s) if i}
            )
            for x, s in zip(example, specs, strict=True)
        ]
        with contextlib.suppress(Exception):
            again = branches.find(module, odd, specs)
            again.sizes |= found.sizes | size_probes.dynamic_sizes(example, specs)
            return graphs.trace(module, odd, specs, again)
    try:
        scripted = flat.Flat(torch.jit.script(module.model), module.call)
        traced = graphs.trace(scripted, example, specs, branches.Branches())
    except Exception:
        raise refusal from None
    ctx.note("Compiled with torch.jit.script, since its path depends on its input.")
    return traced


def _with_example(model: TorchModel) -> tuple[flat.Flat, Sequence[Any]]:
    # The signature may have been narrowed since the example was saved.
    example = tuple(
        flat.resized(x, {i: n for i, n in enumerate(s.shape or ()) if n not in (None, x.shape[i])})
        for x, s in zip(flat.example_of(model), model.signature.inputs, strict=True)
    )
    return runtime.module_of(model), example
