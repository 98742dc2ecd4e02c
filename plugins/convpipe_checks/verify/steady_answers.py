"""Keep of each answer only the values that another processor's rounding will not change.

On made-up inputs many scores are all but equal, so rounding decides their order in a top-k, or
which box is kept. The check forgives that with the source at hand, which `verify` does not have.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from convpipe import Context, Graph, Model, Nudge, Predict, Signature, Tensors
from convpipe_checks.arrays import Array, as_arrays, is_float
from convpipe_checks.validate import noise
from convpipe_checks.validate.options import INTEGERS, TRIES
from convpipe_checks.verify.stored_calls import StoredCall

_SECONDS = 5.0
_RANKING = {
    "ArgMax",
    "ArgMin",
    "Hardmax",
    "TopK",
    "NonMaxSuppression",
    "MulticlassNms",
    "MatrixNms",
}
_CONTINUOUS = {
    *("Add", "Sub", "Mul", "Neg", "Abs", "Max", "Min", "Clip", "Conv", "GroupConvolution"),
    *("MatMul", "Gemm", "BatchNormalization", "LayerNormalization", "MVN", "Softmax", "SoftMax"),
    *("Relu", "ReLU", "PRelu", "PReLU", "LeakyRelu", "Elu", "Gelu", "Erf", "Tanh", "Sigmoid"),
    *("Swish", "HSwish", "HardSwish", "HSigmoid", "HardSigmoid", "ReduceMean", "ReduceSum"),
    *("MaxPool", "AvgPool", "AveragePool", "GlobalAveragePool", "Identity", "Pad", "Concat"),
    *("Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Split", "Slice", "StridedSlice"),
}
"""Their results never jump, but for the places that a MaxPool gives second."""


def only_steady(
    ctx: Context, model: Model, predict: Predict, calls: Sequence[StoredCall]
) -> list[StoredCall]:
    """`calls` have the model's own answers. An answer whose shape is unsteady is left out."""
    step = noise.STEPS["f32" if model.precision in INTEGERS else model.precision]
    probes = [_Probe.of(call) for call in calls]
    graph = _graph_of(ctx, model) if probes else None
    # Where nothing jumps, the opposite nudge would move each value just as far.
    is_continuous = graph and model.precision == "f32" and _is_continuous(graph, model.signature)
    for attempt in _while_there_is_time(TRIES // 2):
        for probe in probes:
            opposites = _nudged(probe.call.inputs, step, [ctx.seed, attempt])
            for inputs in opposites[:1] if is_continuous and not attempt else opposites:
                probe.run(predict, inputs)
        if not any(probe.may_jump for probe in probes):
            break
    # No nudge of an input moves the scores of tokens or pixels, or those that are saturated.
    if graph and (shaken := _with_ties_broken(ctx, model, graph, step)):
        for _ in _while_there_is_time(TRIES):
            for probe in probes:
                probe.run(shaken, probe.call.inputs)
    return [probe.steady() for probe in probes]


def _while_there_is_time(most: int) -> Iterator[int]:
    deadline = time.process_time() + _SECONDS
    return takewhile(lambda _: time.process_time() < deadline, range(most))


def _graph_of(ctx: Context, model: Model) -> Graph | None:
    with contextlib.suppress(Exception):
        if read := ctx.backend(model).graph:
            return read(model)
    return None


def _is_continuous(graph: Graph, signature: Signature) -> bool:
    """Whether the values of its float inputs meet only operations that never jump."""
    moved = {spec.name for spec in signature.inputs if is_float(spec.dtype)}
    places: set[str] = set()
    for operation in graph.operations:
        if places.intersection(operation.inputs):
            return False
        if operation.kind != "Shape" and moved.intersection(operation.inputs):
            if operation.kind not in _CONTINUOUS:
                return False
            moved.update(operation.outputs)
            places.update(operation.outputs[1:] if operation.kind == "MaxPool" else ())
    return all(is_float(spec.dtype) for spec in signature.outputs)


def _with_ties_broken(ctx: Context, model: Model, graph: Graph, step: float) -> Predict | None:
    """Each call moves the scores that the graph ranks in another way."""
    if ctx.backend(model).takes_nudge and any(one.kind in _RANKING for one in graph.operations):
        with contextlib.suppress(Exception):  # A model may be too large to copy.
            return ctx.open(replace(model, settings={**model.settings, "nudge": Nudge(ties=step)}))
    return None


@dataclass
class _Probe:
    """One call, and which of its stored values have moved so far."""

    call: StoredCall
    moved: dict[str, Array]

    @classmethod
    def of(cls, call: StoredCall) -> "_Probe":
        return cls(call, {n: np.zeros(one.values.shape, bool) for n, one in call.answers.items()})

    @property
    def may_jump(self) -> bool:
        is_discrete = (not is_float(one.values.dtype) for one in self.call.answers.values())
        return any(is_discrete) or any(moved.any() for moved in self.moved.values())

    def run(self, predict: Predict, inputs: Tensors) -> None:
        outputs: Tensors = {}
        with contextlib.suppress(Exception):  # The nudge has left the model's domain.
            outputs = as_arrays(predict(as_arrays(inputs)))
        for name in self.moved.keys() & outputs.keys():
            self.moved[name] |= self.call.answers[name].errors_of(outputs[name]) > self.call.limit

    def steady(self) -> StoredCall:
        answers = {}
        for name, answer in self.call.answers.items():
            if not (moved := self.moved[name]).any():
                answers[name] = answer
            elif not moved.all():
                answers[name] = answer.only_at(answer.every_place[~moved.ravel()])
        return replace(self.call, answers=answers)


def _nudged(inputs: Tensors, step: float, seed: list[int]) -> list[Tensors]:
    """In opposite directions, so that one of the two crosses a near tie."""
    rng = np.random.default_rng(seed)
    there, back = dict(inputs), dict(inputs)
    for name, x in inputs.items():
        if is_float(x.dtype):  # A whole number may be an index or a flag.
            share = np.where(x == np.round(x), 0, rng.uniform(-step, step, x.shape))
            there[name] = np.asarray(x * (1 + share), x.dtype)
            back[name] = np.asarray(x * (1 - share), x.dtype)
    return [there, back] if any(is_float(x.dtype) for x in inputs.values()) else []
