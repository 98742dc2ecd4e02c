"""Keep of each answer only the values that another processor's rounding will not change.

On made-up inputs many scores are all but equal, so rounding decides their order in a top-k, or
which box is kept. The check forgives that with the source at hand, which `verify` does not have.
"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from convpipe import Predict, Tensors
from convpipe_checks.arrays import Array, as_arrays, is_float
from convpipe_checks.validate import noise
from convpipe_checks.validate.options import INTEGERS, TRIES
from convpipe_checks.verify.stored_calls import StoredCall

_SECONDS = 5.0


def only_steady(
    predict: Predict, calls: Sequence[StoredCall], precision: str, seed: int
) -> list[StoredCall]:
    """`calls` have the model's own answers. An answer whose shape is unsteady is left out."""
    probes = [_Probe.of(call) for call in calls]
    deadline = time.process_time() + _SECONDS
    for attempt in range(TRIES // 2):
        for probe in probes:
            for inputs in _nudged(probe.call.inputs, precision, [seed, attempt]):
                probe.run(predict, inputs)
        if time.process_time() > deadline or not any(probe.may_jump for probe in probes):
            break
    return [probe.steady() for probe in probes]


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
        if all(np.array_equal(x, self.call.inputs[name]) for name, x in inputs.items()):
            return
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


def _nudged(inputs: Tensors, precision: str, seed: list[int]) -> tuple[Tensors, Tensors]:
    """In opposite directions, so that one of the two crosses a near tie."""
    rng = np.random.default_rng(seed)
    step = noise.STEPS["f32" if precision in INTEGERS else precision]
    there, back = dict(inputs), dict(inputs)
    for name, x in inputs.items():
        if is_float(x.dtype):  # A whole number may be an index or a flag.
            share = np.where(x == np.round(x), 0, rng.uniform(-step, step, x.shape))
            there[name] = np.asarray(x * (1 + share), x.dtype)
            back[name] = np.asarray(x * (1 - share), x.dtype)
    return there, back
