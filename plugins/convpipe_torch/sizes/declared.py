"""The conditions that a .pt2 or TorchScript file brings with it, and that convpipe's files keep."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from convpipe import SizeCondition, TensorSpec
from convpipe_torch import programs
from convpipe_torch.sizes import conditions
from convpipe_torch.sizes.axes import LIMIT, Axes, holds
from convpipe_torch.sizes.export_guards import ExportGuards

_KEY = SizeCondition.METADATA_KEY


def stored_in(file: Path) -> tuple[SizeCondition, ...] | None:
    """None unless convpipe wrote the file."""
    with zipfile.ZipFile(file) as archive:
        for name in (name for name in archive.namelist() if name.endswith(f"/extra/{_KEY}")):
            return SizeCondition.from_json(archive.read(name))
    return None


def extra_files(kept: Sequence[SizeCondition], specs: Sequence[TensorSpec]) -> dict[str, str]:
    """These files keep no names of inputs, so the conditions go by their positions."""
    positions = {spec.name: str(position) for position, spec in enumerate(specs)}
    return {_KEY: SizeCondition.to_json(_renamed(kept, positions))}


def named(stored: Sequence[SizeCondition], specs: Sequence[TensorSpec]) -> list[SizeCondition]:
    """What `stored_in` gave, for inputs of these names."""
    return _renamed(stored, {str(position): spec.name for position, spec in enumerate(specs)})


def _renamed(kept: Sequence[SizeCondition], names: dict[str, str]) -> list[SizeCondition]:
    return [replace(c, axes=tuple((names[name], axis) for name, axis in c.axes)) for c in kept]


def of_program(model: Any, program: Any, axes: Axes) -> list[SizeCondition]:
    """A file does not say which guards came from its model's code. So each one counts, unless it
    fails only where a tensor shrinks to a size of 1, or where the graph raises by itself."""
    guards = ExportGuards(model, program, axes)
    kept, doubtful = [], list(_in_sizes(program, axes))
    for index, size in enumerate(guards.declared):
        if not isinstance(size, torch.SymInt):
            continue
        if (span := program.range_constraints.get(size.node.expr)) is not None:
            if span.upper < LIMIT:
                kept.append(f"s{index} <= {span.upper}")
            below = axes.moved(next(g for g in axes.alike() if index in g), int(span.lower) - 1)
            if span.lower > 2 and not guards.raises(below):
                kept.append(f"s{index} >= {span.lower}")
        if (same := guards.text(size.node.expr)) not in (None, f"s{index}"):
            doubtful.append(f"s{index} == {same}")
    for guard in doubtful:
        trials = guards.trials(guard, inside=kept, others=doubtful)
        if holds(guard, axes.start) and not all(map(guards.raises, trials)):
            kept.append(guard)
    return conditions.translated(kept, axes)


def _in_sizes(program: Any, axes: Axes) -> Iterator[str]:
    """The program's guards. They name a size as `L['batch']['image'].size()[2]`."""
    sizes = {
        f"{source}.size()[{axis}]": str(size)
        for source, x in zip(_sources(program), axes.example, strict=True)
        for axis, size in enumerate(x.shape)
    }
    sources = _sources(program)
    sizes |= {f"{sources[i]}.size()[{axis}]": f"s{n}" for n, (i, axis) in enumerate(axes.places)}
    for guard in program._guards_code:
        text = re.sub(r"L(\[[^]]+\])+\.size\(\)\[\d+\]", lambda m: sizes.get(m[0], m[0]), guard)
        if "L[" not in text:  # What is left is about strides, or plain arguments.
            yield text


def _sources(program: Any) -> list[str]:
    """How the guards name each tensor input."""
    args, kwargs = pytree.tree_unflatten(
        programs.declared_inputs(program), program.call_spec.in_spec
    )
    names = program.module_call_graph[0].signature.forward_arg_names or []
    named = {**dict(zip(names, args, strict=False)), **kwargs}
    leaves = pytree.tree_flatten_with_path(named)[0]
    found = [f"L{pytree.keystr(path)}" for path, x in leaves if torch.is_tensor(x)]
    # torch names the parts of `*args` as `args_0` here, but as `L['args'][0]` in the guards.
    text = " ".join(program._guards_code)
    return [s if s in text else re.sub(r"^L\['(\w+)_(\d+)'\]", r"L['\1'][\2]", s) for s in found]


def guard_program(program: Any, kept: Sequence[SizeCondition], specs: Sequence[TensorSpec]) -> None:
    """Make the program's module raise an error outside the conditions."""
    sources = dict(zip((spec.name for spec in specs), _sources(program), strict=True))
    program._guards_code += [_as_code(condition, sources, ".size()[{}]") for condition in kept]


def guard_script(module: Any, kept: Sequence[SizeCondition], specs: Sequence[TensorSpec]) -> Any:
    """A module that raises an error outside the conditions, and else calls its `unguarded`."""
    if not kept:
        return module
    arguments = [
        argument.name.replace(".", "_") for argument in module.forward.schema.arguments[1:]
    ]
    names = dict(zip((spec.name for spec in specs), arguments, strict=True))
    lines = [f"def forward(self, {', '.join(arguments)}):"]
    for condition in kept:
        lines.append(f"    if not ({_as_code(condition, names, '.size({})')}):")
        lines.append(f"        raise ValueError({f'This model needs {condition}'!r})")
    lines.append(f"    return self.unguarded({', '.join(arguments)})")
    guarded = _Guarded(module).eval()
    guarded.define("".join(f"{line}\n" for line in lines))
    return guarded


class _Guarded(torch.jit.ScriptModule):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.unguarded = module


def _as_code(condition: SizeCondition, names: dict[str, str], size: str) -> str:
    return condition.fold(
        lambda name, axis: names[name] + size.format(axis),
        str,
        lambda symbol, a, b: (
            f"{symbol}({a}, {b})" if symbol in ("min", "max") else f"({a} {symbol} {b})"
        ),
    )
