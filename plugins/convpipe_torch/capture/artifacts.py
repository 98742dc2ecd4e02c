"""Capture a model as a graph, with torch.export or by tracing."""

import contextlib
import shutil
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from convpipe import Context, ExportedProgram, TensorSpec, TorchModel, TorchScript, UnsupportedError
from convpipe_torch import flat, runtime
from convpipe_torch.capture import branches, size_probes


def export(ctx: Context, model: TorchModel) -> ExportedProgram:
    module, example = _with_example(model)
    specs = model.signature.inputs
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise UnsupportedError("torch.export does not take TorchScript.")
    dynamic = tuple(
        dict.fromkeys(size_probes.dynamic_axes(spec), torch.export.Dim.AUTO) for spec in specs
    )
    try:
        with torch.no_grad():
            program = torch.export.export(
                module, flat.clones(example), dynamic_shapes={"inputs": dynamic}
            )
    except Exception as error:
        raise UnsupportedError(f"torch.export cannot capture the model: {_gist(error)}") from error
    declared = {node.name: node.meta.get("val") for node in program.graph.nodes}
    for spec, name in zip(specs, program.graph_signature.user_inputs, strict=True):
        sizes = declared[name].shape
        if fixed := [
            axis for axis in size_probes.dynamic_axes(spec) if str(sizes[axis]).isdecimal()
        ]:
            raise UnsupportedError(
                f"torch.export fixed axis {fixed[0]} of {spec.name}, since the model's code "
                f"depends on its size. To convert one size, give it with --input."
            )
    # Converters drop the conditions under which the graph holds.
    beyond = size_probes.beyond_guards(program, example, specs)
    size_probes.compare(module, runtime.unguarded(program), specs, beyond)
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else []:
            node.meta.pop("stack_trace", None)  # It holds paths of this machine.
    torch.export.save(program, ctx.out / ExportedProgram.entry)
    ctx.note("Captured with torch.export.")
    return ExportedProgram(ctx.out, signature=model.signature, precision=model.precision)


def trace(ctx: Context, model: TorchModel, bake_branches: bool) -> TorchScript:
    module, example = _with_example(model)
    specs = model.signature.inputs
    try:
        traced, example = _first_faithful(ctx, module, example, specs, bake_branches)
    except UnsupportedError:
        raise
    except Exception as error:
        raise UnsupportedError(f"The model cannot be traced: {_gist(error)}") from error
    _save_without_paths(traced, ctx.out / TorchScript.entry)
    sizes = tuple(tuple(x.shape) for x in example)
    return TorchScript(ctx.out, signature=model.signature, precision=model.precision, sizes=sizes)


def _first_faithful(
    ctx: Context,
    module: flat.Flat,
    example: Sequence[Any],
    specs: Sequence[TensorSpec],
    bake_branches: bool,
) -> tuple[Any, Sequence[Any]]:
    """A trace that holds for other inputs, and the example that it was made from."""
    found = branches.find(module, example, size_probes.doubled(example, specs))
    try:
        return _traced(ctx, module, example, found, specs, bake_branches), example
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
            again = branches.find(module, odd, size_probes.doubled(odd, specs))
            again.sizes |= found.sizes | size_probes.dynamic_sizes(example, specs)
            return _traced(ctx, module, odd, again, specs, False), odd
    try:
        scripted = flat.Flat(torch.jit.script(module.model), module.call)
        traced = _traced(ctx, scripted, example, branches.Findings(), specs, False)
    except Exception:
        raise refusal from None
    ctx.note("Compiled with torch.jit.script, since its path depends on its input.")
    return traced, example


def _traced(
    ctx: Context,
    module: flat.Flat,
    example: Sequence[Any],
    found: branches.Findings,
    specs: Sequence[TensorSpec],
    bake_branches: bool,
) -> Any:
    if found.lines:
        text = f"Tracing bakes in what the example gave at {found.lines[0]}"
        if not bake_branches:
            advice = (
                "Write it with torch.where, torch.cond or x.shape, "
                "or so that torch.jit.script takes it."
            )
            raise UnsupportedError(f"{text}\nOther inputs would get wrong answers. {advice}")
        ctx.warn(text)
    with torch.no_grad(), warnings.catch_warnings(record=True, action="always") as heard:
        traced = torch.jit.trace(module, flat.clones(example), check_trace=False)
    # A comparison of two sizes names no number, and mostly turns on whether they are even.
    own = size_probes.dynamic_sizes(example, specs) if found.decides_by_size else set()
    size_probes.compare(
        module, traced, specs, size_probes.around(example, specs, found.sizes | own)
    )
    ctx.note("Captured by tracing.")
    told = (
        f"TracerWarning at {Path(w.filename).name}:{w.lineno}: {str(w.message).split('. ')[0]}."
        for w in heard
        if issubclass(w.category, torch.jit.TracerWarning)
    )
    for line in list(dict.fromkeys(told))[:5]:
        ctx.note(line)
    return traced


def _with_example(model: TorchModel) -> tuple[flat.Flat, Sequence[Any]]:
    dtypes = [spec.dtype for spec in model.signature.inputs]
    # The signature may have been narrowed since the example was saved.
    example = tuple(
        flat.resized(
            x, {i: n for i, n in enumerate(spec.shape or ()) if n not in (None, x.shape[i])}
        )
        for x, spec in zip(flat.example_of(model.path, dtypes), model.signature.inputs, strict=True)
    )
    # The fused path of a transformer layer is one operation, which no converter knows.
    torch.backends.mha.set_fastpath_enabled(False)
    return runtime.module_of(model), example


def _save_without_paths(traced: Any, file: Path) -> None:
    traced.save(draft := file.with_name("draft.pt"))
    with zipfile.ZipFile(draft) as source, zipfile.ZipFile(file, "w") as target:
        for name in (name for name in source.namelist() if not name.endswith(".debug_pkl")):
            with source.open(name) as old, target.open(name, "w", force_zip64=True) as new:
                shutil.copyfileobj(old, new)
    draft.unlink()


def _gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [repr(error)])[0][:300]
