"""Read the values of a graph's variables from a checkpoint."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import Context, InputError, TensorFlowGraph, check_file, suggest
from convpipe_tensorflow.graph import artifact_files, plain_paths
from convpipe_tensorflow.graph.analysis import declared_shape
from convpipe_tensorflow.graph.graph import Node
from convpipe_tensorflow.load import checkpoint_files
from convpipe_tensorflow.load.checkpoint_files import Checkpoint
from convpipe_tensorflow.load.savers import SLICE


def restore(ctx: Context, model: TensorFlowGraph, path: Path) -> TensorFlowGraph:
    checkpoint = checkpoint_files.find(path)
    if checkpoint.choice:
        ctx.note(checkpoint.choice)
    if not model.variables:
        ctx.warn(f"The outputs need no variable, so {checkpoint.prefix.name} was not used.")
        return model
    for file in checkpoint.files:
        if file.stat().st_size or len(checkpoint.files) <= 2:  # One shard of several may be empty.
            check_file(file)
    is_v1 = not any(file.suffix == ".index" for file in checkpoint.files)
    with plain_paths.linked(checkpoint.prefix, checkpoint.files) as prefix:
        try:
            reader = tf.train.load_checkpoint(f"{prefix}*" if is_v1 else prefix)
            values = _read(reader, model, checkpoint)
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError) as error:
            cause = str(error).replace(str(Path(prefix).parent), "").splitlines()[0][:200]
            raise InputError(
                f"The checkpoint {checkpoint.prefix} is cut short or damaged ({cause}). "
                "Copy it again."
            ) from error
    ctx.keep(model.file)
    artifact_files.save_values(ctx.out, values)
    ctx.result.update(variables=len(values), parameters=sum(value.size for value in values))
    return replace(model, path=ctx.out)


def _read(reader: Any, model: TensorFlowGraph, checkpoint: Checkpoint) -> list[Any]:
    graph, present = artifact_files.graph_of(model), reader.get_variable_to_shape_map()
    unclaimed = set(present).difference(*model.variables.values())
    values: list[Any] = []
    faults: list[str] = []
    for variable, names in model.variables.items():
        found = next((name for name in names if name.partition(SLICE)[0] in present), None)
        if found is None:
            advice = suggest(names[0], unclaimed) if len(faults) < 10 else ""
            faults.append(f"'{variable}' is missing. {advice if advice.startswith('Did') else ''}")
            continue
        key, _, spec = found.partition(SLICE)
        values.append(_sliced(np.asarray(reader.get_tensor(key)), spec))
        if misfit := _misfit(graph[variable], values[-1]):
            faults.append(f"'{variable}' {misfit}.")
    if faults:
        shown = [*faults[:10], *([f"and {len(faults) - 10} more."] if faults[10:] else [])]
        raise InputError(
            f"{checkpoint.prefix} does not fit the graph:\n"
            + "".join(f"  {fault.rstrip()}\n" for fault in shown)
            + "Name the checkpoint that was saved from this graph."
        )
    return values


def _sliced(value: Any, spec: str) -> Any:
    """A spec such as `10 4 0,5:-` is the whole shape, then each axis's start and length."""
    parts = [re.findall(r"\d+", part) for part in spec.rpartition(" ")[2].split(":")]
    slices = tuple(slice(int(p[0]), int(p[0]) + int(p[1])) if p else slice(None) for p in parts)
    return value[slices] if spec else value


def _misfit(node: Node, value: Any) -> str | None:
    shape, dtype = declared_shape(node), tf.as_dtype(node.attr["dtype"].type)
    may_be_unknown = node.op == "Variable" and shape.rank == 0
    if not may_be_unknown and not shape.is_compatible_with(value.shape):
        return f"is {shape.as_list()} in the graph, but {list(value.shape)} in the checkpoint"
    if tf.as_dtype(value.dtype) != dtype:
        return f"is {dtype.name} in the graph, but {value.dtype.name} in the checkpoint"
    return None
