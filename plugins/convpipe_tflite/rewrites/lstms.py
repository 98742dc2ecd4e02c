"""Have each fused LSTM take and give the state that it changes in place."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from convpipe_tflite.flatbuffer import ABSENT, Subgraph

_GATES = (range(1, 5), range(5, 9), range(12, 16))
"""The places of its input weights, recurrent weights and biases among its operands."""
_HIDDEN, _CELL = 18, 19
_LARGEST = float(np.finfo(np.float32).max)


def unfuse(graph: Subgraph) -> dict[int, int]:
    """Returns each new state, by the old one. One with peepholes, norms or a projection stays."""
    following: dict[int, int] = {}
    plain = [0, *(place for gates in _GATES for place in gates), _HIDDEN, _CELL]
    for op in graph.having("UNIDIRECTIONAL_SEQUENCE_LSTM"):
        options = op.builtinOptions
        present = [place for place, index in enumerate(op.inputs) if index != ABSENT]
        is_tanh = options.fusedActivationFunction == schema.ActivationFunctionType.TANH
        if present != plain or not is_tanh:
            continue
        hidden, cell = op.inputs[_HIDDEN], op.inputs[_CELL]
        weights = [np.concatenate([graph.real(op.inputs[i]) for i in gates]).T for gates in _GATES]
        clip = min(options.cellClip or _LARGEST, _range(graph, cell)[1])
        ends = map(np.float32, (clip, *_range(graph, hidden)))
        constants = [graph.add_constant(values) for values in (*weights, *ends)]
        following |= {index: graph.add_like(index, real=True) for index in (hidden, cell)}
        kind = "TimeMajorLstm" if options.timeMajor else "Lstm"
        results = [*op.outputs, following[hidden], following[cell]]
        graph.replace(op, graph.make(kind, [op.inputs[0], hidden, cell, *constants], results))
    return following


def _range(graph: Subgraph, index: int) -> tuple[float, float]:
    """The values that a tensor can hold."""
    if not (steps := graph.steps(index)):
        return -_LARGEST, _LARGEST
    levels, (scale, zero) = np.iinfo(graph.dtype(index)), steps
    return float((levels.min - zero) * scale), float((levels.max - zero) * scale)
