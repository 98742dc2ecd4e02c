"""From a loaded model to the artifact of its graph."""

import contextlib
import shutil
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from convpipe import (
    Context,
    ExportedProgram,
    Model,
    Signature,
    TorchModel,
    TorchScript,
    UnsupportedError,
)
from convpipe_torch import flat, runtime
from convpipe_torch.capture import graphs
from convpipe_torch.load import operator_packages
from convpipe_torch.rewrites import rewriting
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.state import explicit


def rewrite(ctx: Context, model: TorchModel) -> TorchModel:
    """The same files, with the rewrites on in the recipe. One call shows which of them apply."""
    if model.recipe.get("rewritten"):
        raise UnsupportedError("The model has been rewritten already.")
    if model.state and model.recipe["format"] == "script":
        raise UnsupportedError("TorchScript with state cannot be rewritten.")
    module, counts = runtime.module_of(model), Counter[str]()
    if rewriting.may_apply(module.model):
        counts = rewriting.apply(module)
        module.run(_axes(model).example)
    if not counts:
        raise UnsupportedError("The model has no operation that a rewrite replaces.")
    for note, count in counts.items():
        ctx.note(f"{note} ({count}).")
    return replace(model, recipe={**model.recipe, "rewritten": True})


def export(
    ctx: Context, model: TorchModel, convert: Callable[[ExportedProgram, Any], Model] | None = None
) -> Model:
    """With `convert`, the program goes straight to that, and is written only if that fails."""
    model = explicit.declared(ctx, model)
    exported = graphs.export(runtime.module_of(model), _axes(model))
    signature = _signature(model, exported)
    result = ExportedProgram(ctx.out, signature=signature, precision=model.precision)
    ctx.note("Captured with torch.export.")
    # With new conditions on sizes, `convert` first looks for a route that has none.
    if convert and not set(signature.conditions) - set(model.signature.conditions):
        try:
            return convert(result, exported.program)
        except Exception:  # The converter's own stage will meet it again, and say where it is.
            traceback.print_exc()
            shutil.rmtree(ctx.out)
            ctx.out.mkdir()
    replace(exported, conditions=signature.conditions).save(result.file)
    return replace(result, packages=operator_packages.imported_for(result.file))


def trace(ctx: Context, model: TorchModel, bake_branches: bool) -> TorchScript:
    model = explicit.declared(ctx, model)
    if model.recipe.get("rewritten") and model.recipe["format"] == "script":
        raise UnsupportedError("Only torch.export can capture TorchScript with the rewrites.")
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
    model = explicit.declared(ctx, model)
    module = runtime.module_of(model)
    if isinstance(module.model, torch.jit.ScriptModule):
        raise UnsupportedError("The model is TorchScript already.")
    return _scripted(ctx, model, module)


def _scripted(ctx: Context, model: TorchModel, module: Any) -> TorchScript:
    if model.recipe.get("rewritten"):
        raise UnsupportedError("torch.jit.script compiles the model's code without the rewrites.")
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
    packages = operator_packages.imported_for(ctx.out / TorchScript.entry)
    return TorchScript(
        ctx.out, signature=signature, precision=model.precision, sizes=sizes, packages=packages
    )


def _signature(model: TorchModel, graph: graphs.Exported | graphs.Traced) -> Signature:
    return replace(model.signature, conditions=(*model.signature.conditions, *graph.conditions))


def _axes(model: TorchModel) -> Axes:
    # The signature may have been narrowed since the example was saved.
    example = tuple(
        flat.resized(x, {i: n for i, n in enumerate(s.shape or ()) if n not in (None, x.shape[i])})
        for x, s in zip(flat.example_of(model), model.signature.inputs, strict=True)
    )
    return Axes(example, model.signature.inputs)
