"""From a loaded model to the artifact of its graph."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from convpipe import Context, ExportedProgram, Signature, TorchModel, TorchScript, UnsupportedError
from convpipe_torch import flat, runtime
from convpipe_torch.capture import graphs
from convpipe_torch.sizes.axes import Axes


def export(ctx: Context, model: TorchModel) -> ExportedProgram:
    exported = graphs.export(runtime.module_of(model), _axes(model))
    signature = _signature(model, exported)
    replace(exported, conditions=signature.conditions).save(ctx.out / ExportedProgram.entry)
    ctx.note("Captured with torch.export.")
    return ExportedProgram(ctx.out, signature=signature, precision=model.precision)


def trace(ctx: Context, model: TorchModel, bake_branches: bool) -> TorchScript:
    module = runtime.module_of(model)
    try:
        traced = graphs.trace(module, _axes(model), bake_branches=bake_branches)
    except UnsupportedError:
        with contextlib.suppress(UnsupportedError):
            return _scripted(ctx, model, module)
        raise
    except Exception as error:
        raise UnsupportedError(f"The model cannot be traced: {graphs.gist(error)}") from error
    if traced.baked_in:
        ctx.warn(traced.baked_in)
    ctx.note("Captured by tracing.")
    told = (
        f"TracerWarning at {Path(w.filename).name}:{w.lineno}: {str(w.message).split('. ')[0]}."
        for w in traced.warnings
    )
    for line in list(dict.fromkeys(told))[:5]:
        ctx.note(line)
    return _saved(ctx, model, traced)


def script(ctx: Context, model: TorchModel) -> TorchScript:
    module = runtime.module_of(model)
    if isinstance(module.model, torch.jit.ScriptModule):
        raise UnsupportedError("The model is TorchScript already.")
    return _scripted(ctx, model, module)


def _scripted(ctx: Context, model: TorchModel, module: Any) -> TorchScript:
    try:
        axes = _axes(model)
        traced = graphs.trace(module.around(graphs.script(module.model, axes)), axes)
    except UnsupportedError:
        raise
    except Exception as error:
        cause = graphs.gist(error)
        raise UnsupportedError(f"torch.jit.script cannot compile the model: {cause}") from error
    ctx.note("Compiled with torch.jit.script, which keeps each path through the model's code.")
    return _saved(ctx, model, traced)


def _saved(ctx: Context, model: TorchModel, traced: graphs.Traced) -> TorchScript:
    signature = _signature(model, traced)
    replace(traced, conditions=signature.conditions).save(ctx.out / TorchScript.entry)
    sizes = tuple(tuple(x.shape) for x in traced.axes.example)
    return TorchScript(ctx.out, signature=signature, precision=model.precision, sizes=sizes)


def _signature(model: TorchModel, graph: graphs.Exported | graphs.Traced) -> Signature:
    return replace(model.signature, conditions=(*model.signature.conditions, *graph.conditions))


def _axes(model: TorchModel) -> Axes:
    # The signature may have been narrowed since the example was saved.
    example = tuple(
        flat.resized(x, {i: n for i, n in enumerate(s.shape or ()) if n not in (None, x.shape[i])})
        for x, s in zip(flat.example_of(model), model.signature.inputs, strict=True)
    )
    return Axes(example, model.signature.inputs)
