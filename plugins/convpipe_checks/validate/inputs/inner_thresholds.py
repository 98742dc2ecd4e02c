"""Calls on both sides of a threshold that lies deep in a model, as a detector's does.

Noise gives a detector all that it can find, or nothing. So a signal is faded until the number of
things that are found changes, which is where a score crosses its threshold.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from convpipe_checks.arrays import Array
from convpipe_checks.validate.inputs import ordinary, values
from convpipe_checks.validate.inputs.trials import Budget, Trials
from convpipe_checks.validate.recorded_calls import RecordedCall

Fader: TypeAlias = Callable[[float], RecordedCall | None]
"""Makes a call with a signal at this strength, while the budget lasts."""

_SECONDS = 2.0
_SIGNALS = 3
_STRENGTHS = (0.01, 0.25, 1.0, 4.0, 255.0)
_HALVINGS = 10
_NEAR, _FARTHER = (0.003, 0.02), (0.06, 0.25)
"""How far to either side, as a share of the strength. Rounding could decide the near ones."""


def add_calls(trials: Trials) -> None:
    budget = Budget(trials, _SECONDS)
    sides = _FARTHER if trials.plan.rounds_thresholds else _NEAR + _FARTHER
    for number in range(_SIGNALS if trials.plan.of_kind("decided") else 0):
        call_at = _fader(trials, budget, of_example=bool(trials.example) and number == 0)
        if (crossing := _crossing(call_at)) is not None:
            strengths = (crossing * (1 + sign * side) for side in sides for sign in (1, -1))
            trials.calls += filter(None, map(call_at, strengths))


def _fader(trials: Trials, budget: Budget, *, of_example: bool) -> Fader:
    inputs, parts = ordinary.unpadded(trials, trials.smallest), {}
    for use in trials.plan.of_kind("decided"):
        x = inputs[use.input].astype(float)
        level, peak = (np.median(x), np.ptp(x)) if trials.example else (0.0, 1.0)
        signal = x - level if of_example else peak * values.spots(trials.rng, x.shape)
        parts[use.input] = level, signal

    def call_at(strength: float) -> RecordedCall | None:
        if not budget.allows(trials.smallest):
            return None
        faded = {
            name: _in_type_of(inputs[name], level + strength * signal)
            for name, (level, signal) in parts.items()
        }
        return trials.answered(trials.confined(inputs | faded), "a signal near a threshold")

    return call_at


def _in_type_of(like: Array, x: Array) -> Array:
    return np.asarray(x.clip(0, 255) if like.dtype == np.uint8 else x, like.dtype)


def _crossing(call_at: Fader) -> float | None:
    """A strength at which the number of things that are found changes."""
    found = ((strength, _census(call)) for strength in _STRENGTHS if (call := call_at(strength)))
    for (weak, few), (strong, many) in pairwise(found):
        if few != many:
            for _ in range(_HALVINGS):
                if not (call := call_at(middle := (weak * strong) ** 0.5)):
                    break
                weak, strong = (middle, strong) if _census(call) == few else (weak, middle)
            return float(strong)
    return None


def _census(call: RecordedCall) -> list[tuple[int, int]]:
    """An output with a fixed number of slots fills the empty ones with 0 or -1."""
    numeric = (y for y in call.outputs.values() if y.dtype.kind in "biuf")
    return [(y.size, int(np.isin(y, (0, -1)).sum())) for y in numeric]
