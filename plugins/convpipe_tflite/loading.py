"""From a .tflite file to a model artifact, and what `inspect` shows of it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from convpipe import (
    Context,
    Description,
    InputError,
    Shape,
    Signature,
    Tensors,
    TensorSpec,
    TFLiteModel,
    check_file,
)
from convpipe_tflite import cuts, obstacles, runtime, state
from convpipe_tflite.flatbuffer import ABSENT, Flatbuffer, Subgraph

_TRIED_SIZES = (1, 32, 64, 224, 1024)
_ONLY_READS_WEIGHTS = ("DEQUANTIZE", "DENSIFY", "EMBEDDING_LOOKUP", "GATHER")


def load(
    ctx: Context,
    path: Path,
    inputs: Mapping[str, Shape | None],
    outputs: Sequence[str],
    key: str | None,
    incomplete: bool,
) -> TFLiteModel:
    file = _read(path)
    own_names = cuts.choose_signature(ctx, file, key)
    public = {own: name for name, own in own_names.items()}
    inputs = {public.get(name, name): shape for name, shape in inputs.items()}
    cuts.cut(file, inputs, [public.get(name, name) for name in outputs])
    cuts.prune(file.main)
    file.keep_only(0)
    graph = file.main
    rebatched = _set_shapes(ctx, file, inputs)
    try:
        _settle_output_shapes(file)
    except (RuntimeError, ValueError) as error:
        if not incomplete:
            raise InputError(obstacles.of_interpreter(file, error)) from error
    if not incomplete and (obstacle := obstacles.of_custom_operators(file)):
        ctx.warn(obstacle)
    (ctx.out / TFLiteModel.entry).write_bytes(file.to_bytes())
    arithmetic = _arithmetic(file)
    stored = {g.dtype(i) for g in file.graphs for i in _weights(g)}
    steps = {graph.name(index): graph.steps(index) for index in graph.outputs}
    for index in (*graph.inputs, *graph.outputs):
        if found := graph.steps(index):
            ctx.note(f"A value q of '{graph.name(index)}' stands for {_formula(*found)}.")
    return TFLiteModel(
        ctx.out,
        signature=Signature(
            inputs=tuple(_spec(graph, index, own_names) for index in graph.inputs),
            outputs=tuple(_spec(graph, index, own_names) for index in graph.outputs),
        ),
        precision="int8" if _is_quantised(file) else "f16" if "float16" in stored else "f32",
        arithmetic=arithmetic,
        quantized={n: (float(s[0]), int(s[1])) for n, s in steps.items() if s and not s[0].ndim},
        state=tuple(variable.spec for variable in state.find(graph)),
        rebatched=rebatched,
    )


def describe(ctx: Context, model: TFLiteModel) -> Description:
    file = Flatbuffer.read(model.file)
    return Description(
        ctx.out,
        parameters=sum(
            math.prod(graph.tensors[index].shape or ())
            for graph in file.graphs
            for index in _weights(graph)
        ),
        operations=Counter(graph.kind(op) for graph in file.graphs for op in graph.ops),
        obstacles=tuple(filter(None, [obstacles.of_custom_operators(file)])),
    )


def _read(path: Path) -> Flatbuffer:
    check_file(path)
    try:
        file = Flatbuffer.read(path)
        if not file.main.outputs:
            raise ValueError("it has no outputs")
    except Exception as error:
        raise InputError(f"{path} is cut short or damaged. Copy it again.") from error
    return file


def _set_shapes(
    ctx: Context, file: Flatbuffer, given: Mapping[str, Shape | None]
) -> tuple[str, ...]:
    """Returns the inputs whose batch size the file fixes, and the user changes."""
    graph, changed = file.main, {}
    for index in graph.inputs:
        own = _spec(graph, index, {})
        if (shape := given.get(own.name)) is None or shape == own.shape:
            continue
        if len(shape) != len(own.shape or ()):
            raise InputError(f"The model takes {own}, so it cannot be {list(shape)}.")
        changed[own] = own.overridden_by(shape)
        graph.set_shape(index, shape)
    for own in (own for own, axes in changed.items() if any(axes)):
        ctx.warn(f"The file fixes {own}. No check can show that it is right at other sizes.")
    if changed:
        _infer_shapes(file, ", ".join(map(str, changed)))
    return tuple(own.name for own, axes in changed.items() if 0 in axes)


def _infer_shapes(file: Flatbuffer, declared: str) -> None:
    """Converters trust the sizes of the inner tensors, which held for the file's own inputs."""
    graph, seen, refusal = file.main, [], ""
    for batch, size in enumerate(_TRIED_SIZES, 1):
        try:
            seen.append(runtime.shapes_of_tensors(file, _zeros(graph, batch, size)))
        except (RuntimeError, ValueError) as error:
            refusal = obstacles.gist(error)
        if len(seen) == 2:
            break
    else:
        raise InputError(f"The model takes {declared}, and not the shape of --input: {refusal}")
    for index in (index for op in graph.ops for index in op.outputs):
        sizes = zip(seen[0][index], seen[1][index], strict=False)
        graph.set_shape(index, tuple(a if a == b else None for a, b in sizes))


def _settle_output_shapes(file: Flatbuffer) -> None:
    """Run the model once, since a file often declares the wrong sizes for its outputs."""
    graph, errors = file.main, []
    is_dynamic = any(None in graph.shape(index) for index in graph.inputs)
    answers = []
    for batch, size in enumerate(_TRIED_SIZES if is_dynamic else _TRIED_SIZES[:1], 1):
        try:
            answers.append(runtime.start(file, {})(_zeros(graph, batch, size)))
        except (RuntimeError, ValueError) as error:
            errors.append(error)
        if len(answers) == 2:
            break
    if not answers and (not is_dynamic or obstacles.is_about_an_operator(errors[0])):
        raise errors[0]
    for index, shape in ((i, a[graph.name(i)].shape) for a in answers for i in graph.outputs):
        declared = graph.shape(index) if len(graph.shape(index)) == len(shape) else shape
        graph.set_shape(
            index, tuple(a if a == b else None for a, b in zip(declared, shape, strict=True))
        )


def _zeros(graph: Subgraph, batch: int, size: int) -> Tensors:
    return {
        graph.name(index): np.zeros(
            [
                (size if axis else batch) if n is None else n
                for axis, n in enumerate(graph.shape(index))
            ],
            graph.dtype(index).replace("string", "S1"),
        )
        for index in graph.inputs
    }


def _spec(graph: Subgraph, index: int, own_names: Mapping[str, str]) -> TensorSpec:
    name, dtype, bounds = graph.name(index), graph.dtype(index), None
    if graph.steps(index) and index in graph.inputs:
        bounds = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    aliases = tuple({own_names.get(name, name)} - {name})
    return TensorSpec(
        name=name, dtype=dtype, shape=graph.shape(index), bounds=bounds, aliases=aliases
    )


def _weights(graph: Subgraph) -> list[int]:
    """Shapes and axes do not count."""
    constants = filter(graph.is_constant, range(len(graph.tensors)))
    return [index for index in constants if "float" in graph.dtype(index) or graph.steps(index)]


def _is_quantised(file: Flatbuffer) -> bool:
    return any(graph.steps(i) for graph in file.graphs for i in range(len(graph.tensors)))


def _arithmetic(file: Flatbuffer) -> Literal["f32", "int8"]:
    """A kernel with quantised weights quantises its input too. A dequantised weight is exact."""
    for graph in file.graphs:
        for op in graph.ops:
            used = [] if graph.kind(op) in _ONLY_READS_WEIGHTS else [*op.inputs, *op.outputs]
            if any(graph.steps(index) for index in used if index != ABSENT):
                return "int8"
    return "f32"


def _formula(scale: Any, zero: Any) -> str:
    return f"{scale.flat[0]:.6g} * (q {'+' if zero.flat[0] < 0 else '-'} {abs(zero.flat[0])})"
