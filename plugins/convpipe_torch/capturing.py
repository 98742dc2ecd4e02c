"""Capture a model as a graph, with torch.export or by tracing."""

import re
import shutil
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from convpipe import Context, ExportedProgram, TensorSpec, TorchModel, TorchScript, UnsupportedError
from convpipe_torch import branches, flat, runtime

_LARGEST_PROBE = 1 << 21


def export(ctx: Context, model: TorchModel) -> ExportedProgram:
    module, example = _with_example(model)
    specs = model.signature.inputs
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise UnsupportedError("torch.export does not take TorchScript.")
    dynamic = tuple(dict.fromkeys(_dynamic_axes(spec), torch.export.Dim.AUTO) for spec in specs)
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
        if fixed := [axis for axis in _dynamic_axes(spec) if str(sizes[axis]).isdecimal()]:
            raise UnsupportedError(
                f"torch.export fixed axis {fixed[0]} of {spec.name}, since the model's code "
                f"depends on its size. To convert one size, give it with --input."
            )
    # Converters drop the conditions under which the graph holds.
    conditions = [*map(str, program.range_constraints.values()), *program._guards_code]
    numbers = {int(n) for text in conditions for n in re.findall(r"(?<![\w.])\d+", text)}
    _probe(module, runtime.unguarded(program), example, specs, numbers)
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
        found = branches.find(module, example)
        try:
            traced = _traced(ctx, module, example, found, specs, bake_branches)
        except UnsupportedError as refusal:
            try:
                scripted = flat.Flat(torch.jit.script(module.model), module.call)
                traced = _traced(ctx, scripted, example, branches.Findings(), specs, False)
            except Exception:
                raise refusal from None
            ctx.note("Compiled with torch.jit.script, since its path depends on its input.")
    except UnsupportedError:
        raise
    except Exception as error:
        raise UnsupportedError(f"The model cannot be traced: {_gist(error)}") from error
    _save_without_paths(traced, ctx.out / TorchScript.entry)
    sizes = tuple(tuple(x.shape) for x in example)
    return TorchScript(ctx.out, signature=model.signature, precision=model.precision, sizes=sizes)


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
                "Write it with torch.where or torch.cond, or so that torch.jit.script takes it."
            )
            raise UnsupportedError(f"{text}\nOther inputs would get wrong answers. {advice}")
        ctx.warn(text)
    with torch.no_grad(), warnings.catch_warnings(record=True, action="always") as heard:
        traced = torch.jit.trace(module, flat.clones(example), check_trace=False)
    _probe(module, traced, example, specs, found.sizes)
    ctx.note("Captured by tracing.")
    told = (
        f"TracerWarning at {Path(w.filename).name}:{w.lineno}: {str(w.message).split('. ')[0]}."
        for w in heard
        if issubclass(w.category, torch.jit.TracerWarning)
    )
    for line in list(dict.fromkeys(told))[:5]:
        ctx.note(line)
    return traced


def _probe(
    module: flat.Flat,
    captured: Any,
    example: Sequence[Any],
    specs: Sequence[TensorSpec],
    numbers: Iterable[int],
) -> None:
    """Try sizes on both sides of each number that the code compares a size with."""
    for inputs in _around(example, specs, numbers):
        try:
            wanted = module.run(inputs)
        except Exception:
            continue  # The model does not take that size either.
        try:
            same = flat.agree(wanted, flat.run(captured, inputs))
        except Exception:
            same = False
        if not same and flat.agree(wanted, module.run(inputs)):
            shown = ", ".join(
                f"{s.name}{list(x.shape)}" for s, x in zip(specs, inputs, strict=True)
            )
            raise UnsupportedError(
                f"The model's code takes another path for {shown} than for the example, and the "
                "graph holds just one. To convert one size, give it with --input."
            )


def _around(
    example: Sequence[Any], specs: Sequence[TensorSpec], numbers: Iterable[int]
) -> Iterator[list[Any]]:
    # `validate` tries the smallest sizes anyway.
    sizes = sorted({n + step for n in numbers if n > 3 for step in (-1, 0, 1)})
    for axis in sorted({axis for spec in specs for axis in _dynamic_axes(spec)}):
        changing = [axis in _dynamic_axes(spec) for spec in specs]
        pairs = list(zip(example, changing, strict=True))
        slab = max(x.numel() // max(x.shape[axis], 1) for x, changes in pairs if changes)
        for size in (n for n in sizes if n * slab <= _LARGEST_PROBE and (axis or n <= 1025)):
            yield [flat.resized(x, {axis: size}) if changes else x for x, changes in pairs]


def _with_example(model: TorchModel) -> tuple[flat.Flat, tuple[Any, ...]]:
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


def _dynamic_axes(spec: TensorSpec) -> list[int]:
    return [axis for axis, size in enumerate(spec.shape or ()) if size is None]


def _save_without_paths(traced: Any, file: Path) -> None:
    traced.save(draft := file.with_name("draft.pt"))
    with zipfile.ZipFile(draft) as source, zipfile.ZipFile(file, "w") as target:
        for name in (name for name in source.namelist() if not name.endswith(".debug_pkl")):
            with source.open(name) as old, target.open(name, "w", force_zip64=True) as new:
                shutil.copyfileobj(old, new)
    draft.unlink()


def _gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [repr(error)])[0][:300]
