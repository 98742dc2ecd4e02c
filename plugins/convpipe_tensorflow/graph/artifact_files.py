"""The files of a TensorFlowGraph artifact."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import InputError, TensorFlowGraph
from convpipe_tensorflow.graph.graph import Graph, GraphDef

_VALUES = "variables.npz"


def graph_of(model: TensorFlowGraph) -> Graph:
    graph = Graph.of(GraphDef.FromString(model.file.read_bytes()))
    graph.feeds, graph.fetches = dict(model.feeds), dict(model.fetches)
    return graph


def save_values(folder: Path, values: Sequence[Any]) -> None:
    arrays = (np.asarray(value) for value in values)
    np.savez(folder / _VALUES, *(a.astype(bytes) if a.dtype == object else a for a in arrays))


def values_of(model: TensorFlowGraph, graph: Graph) -> dict[str, Any]:
    """The value of each variable."""
    if not model.variables:
        return {}
    if not (model.path / _VALUES).exists():
        count = len(model.variables)
        raise InputError(
            f"The graph has {count} variable{'s' * (count > 1)}, such as "
            f"'{next(iter(model.variables))}', but no values for them. "
            "Restore them with tf.restore_checkpoint first."
        )
    with np.load(model.path / _VALUES) as file:
        values = {name: file[f"arr_{index}"] for index, name in enumerate(model.variables)}
    for name, value in values.items():
        if value.dtype.kind == "V":  # NumPy's format has no name for bfloat16.
            values[name] = value.view(tf.as_dtype(graph[name].attr["dtype"].type).as_numpy_dtype)
    return values
