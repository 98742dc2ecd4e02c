"""Measure how far rounding moves the reference's answers.

The reference runs several times, with its weights, its inputs and its ties nudged by a few times
what rounding does to them. A recording of noise holds how far each element moved at most.
"""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convpipe import Context, Model, Nudge, Predict, Tensors
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays, as_real, is_float
from convpipe_checks.validate import logits, recorded_calls
from convpipe_checks.validate.options import INTEGERS
from convpipe_checks.validate.recorded_calls import RecordedCall

STEPS = {"f32": 2.0**-18, "f16": 2.0**-9, "bf16": 2.0**-6, "int8": 2.0**-9, "int4": 2.0**-9}
"""The largest share by which a value moves. That of f32 allows for the rounding of long sums."""
_INT8_STEP = 2.0**-7
"""What a quantised value moves besides, as a share of the largest one beside it."""
_SIGNIFICANT_BITS = {"f16": 11, "bf16": 8}
_SETTING = 8
"""A stored tensor of this size may be a threshold or a factor of a size."""
_THRESHOLDS = 4096
_SHORT, _LONGEST, _F32_SPACING = 64, 8192, 2.0**-22
"""A place takes two roundings: that of its scale or its frequency, and that of the product."""
_FAINT = 1e-3
MARGIN = 1.4
_STRAY_SHARE = 0.25


def record(
    ctx: Context,
    model: Model,
    calls: Sequence[RecordedCall],
    only: Collection[int],
    precision: str,
    tries: int,
    logits_limit: float | None = None,
    positional: bool = False,
) -> dict[str, Any]:
    """Save the noise on `only` these calls in `ctx.out`, and return the recording's fields."""
    silent = [index for index in only if _is_silent(calls[index])]
    found: dict[int, Noise] = {}
    nudged_weights = True
    for group in filter(None, (silent, [index for index in only if index not in silent])):
        measured, with_weights = measure(
            ctx, model, [calls[index] for index in group], precision, tries, logits_limit
        )
        found.update(zip(group, measured, strict=True))
        nudged_weights &= with_weights
    for index, one in found.items() if positional and precision == "f32" else ():
        times = _coarseness_of_positions(calls[index])
        one.moved = {name: times * far for name, far in one.moved.items()}
    for one in found.values():  # Any value may lie on the edge between two steps.
        one.moved |= {n: np.maximum(one.moved[n], step) for n, (step, _) in model.quantized.items()}
    recorded_calls.save(
        ctx.out,
        [
            RecordedCall(label=call.label, outputs=found[index].moved if index in found else {})
            for index, call in enumerate(calls)
        ],
    )
    reshaped = tuple((index, name) for index, one in found.items() for name in sorted(one.reshaped))
    return {"reshaped": reshaped, "nudged_weights": nudged_weights}


def _is_silent(call: RecordedCall) -> bool:
    """Then a logarithm sees little but its epsilon, which no nudge of a weight or an input moves.

    Libraries round it differently, even from place to place in one tensor.
    """
    signals = (x for x in call.inputs.values() if is_float(x.dtype) and x.size > _SETTING)
    return any(np.abs(x).max() < _FAINT for x in signals)


def _coarseness_of_positions(call: RecordedCall) -> float:
    """How many nudges the rounding of a place amounts to. An f32 holds place 8,192 to 2^-10."""
    longest = max((size for x in call.inputs.values() for size in x.shape[1:]), default=0)
    if not call.made_up or longest <= _SHORT:
        return 1.0
    return min(longest, _LONGEST) * _F32_SPACING / STEPS["f32"]


def behind(name: str) -> str:
    """The name of the scores or the logits that feed an output."""
    return f"the floats behind {name}"


@dataclass
class Noise:
    """What the nudges did to the answers to one call."""

    moved: Tensors = field(default_factory=dict)
    """How far each element moved at most. It is 1 for a discrete one that changed."""
    reshaped: set[str] = field(default_factory=set)

    def add(self, centre: Tensors, other: Tensors) -> None:
        for name, y in centre.items():
            far = self.moved.setdefault(name, np.zeros(y.shape))
            if name not in other:
                continue
            if other[name].shape != y.shape:
                self.reshaped.add(name)
            elif is_float(y.dtype):
                with np.errstate(all="ignore"):
                    gap = np.abs(other[name].astype(np.result_type(y, np.float64)) - y)
                self.moved[name] = np.where(np.isfinite(gap), np.maximum(far, gap), far)
            else:
                self.moved[name] = np.maximum(far, other[name] != y)


def measure(
    ctx: Context,
    model: Model,
    calls: Sequence[RecordedCall],
    precision: str,
    tries: int,
    logits_limit: float | None = None,
) -> tuple[list[Noise], bool]:
    """Also gives whether the weights were nudged. With `logits_limit`, it covers the logits."""
    nudger = _Nudger(np.random.default_rng(ctx.seed), precision, calls)
    if ctx.backend(model).takes_nudge:

        def run_nudged(moves: bool) -> _Runner:
            seed = int(nudger.rng.integers(1, 2**20))
            nudge = Nudge(weight=nudger.weight, ties=STEPS[precision], seed=seed)
            if all(map(_is_silent, calls)):
                nudge = replace(nudge, logarithms=_F32_SPACING)
            settings = {**model.settings, "nudge": nudge if moves else Nudge()}
            return _Runner(ctx, replace(model, settings=settings), calls, logits_limit)

        # A model may be too large to copy, or of a kind that its backend cannot change.
        with contextlib.suppress(Exception):
            return _noise(run_nudged, nudger, calls, tries), True
    plain = _Runner(ctx, model, calls, logits_limit)
    return _noise(lambda moves: plain, nudger, calls, tries), False


def weight_nudger(rng: np.random.Generator, precision: str) -> Callable[[Array], Array]:
    """For `Nudge.weight`, where no call has values on a threshold."""
    return _Nudger(rng, precision, []).weight


def reach(want: Array, moved: Array, overall: tensor_error.Magnitudes) -> Array:
    """For each element, the largest error that rounding explains."""
    if not is_float(want.dtype):
        return np.where(moved > 0, np.inf, 0.0)
    size = np.maximum(np.abs(want).astype(np.float64), tensor_error.scale(want, overall))
    return np.asarray(np.nan_to_num(MARGIN * moved / size))


def explains(errors: Array, reaches: Array, limit: float) -> bool:
    """Whether rounding explains each error over the limit.

    A few tries show only some of the elements that can move. So where many moved, a few more may.
    """
    stray = errors[errors > np.maximum(limit, reaches)]
    few = stray.size <= _STRAY_SHARE * np.count_nonzero(reaches > limit)
    return bool(few and stray.max(initial=0) <= reaches.max(initial=0))


class _Runner:
    """Gives a model's outputs, and those of the floats behind them that a check compares."""

    def __init__(
        self, ctx: Context, model: Model, calls: Sequence[RecordedCall], logits_limit: float | None
    ) -> None:
        only_discrete = not any(is_float(spec.dtype) for spec in model.signature.outputs)
        self.outputs, self.logits_limit = ctx.open(model), logits_limit
        self.steps = model.quantized
        self.inner: Predict | None = None
        if logits_limit:
            self.inner = ctx.open_logits(model)
        elif only_discrete and any(call.scores for call in calls):
            self.inner = ctx.open_scores(model)

    def run(self, inputs: Tensors, readings: dict[str, logits.Reading | None]) -> Tensors:
        """The first run of a call finds its `readings`."""
        answers = as_real(as_arrays(self.outputs(as_arrays(inputs))), self.steps)
        for name, z in as_arrays(self.inner(as_arrays(inputs))).items() if self.inner else ():
            if not self.logits_limit:
                answers[behind(name)] = z
                continue
            if name not in readings:
                readings[name] = logits.reading(answers[name], z, self.logits_limit)
            if read := readings[name]:
                answers[behind(name)] = read(z)
        return answers


class _Nudger:
    def __init__(
        self, rng: np.random.Generator, precision: str, calls: Sequence[RecordedCall]
    ) -> None:
        self.rng, self.precision = rng, precision
        exact = (x for call in calls if call.exact for x in call.inputs.values())
        self.thresholds = np.unique(
            np.concatenate([[], *(x.ravel() for x in exact if x.dtype.kind == "f")])
        )

    def weight(self, stored: Array) -> Array:
        """What may be a threshold is only rounded, or `>` and `>=` would pass for each other."""
        if stored.size <= _SETTING:
            return self.rounded(stored)
        moved = self.moved(stored, quantised=stored.ndim > 1)
        if stored.size > _THRESHOLDS:
            return moved
        return np.where(np.isin(stored, self.thresholds), self.rounded(stored), moved)

    def inputs(self, call: RecordedCall, attempt: int) -> Tensors:
        def nudged(x: Array) -> Array:
            if call.exact:  # A candidate may round the threshold, and the input or not.
                return self.rounded(x) if attempt % 2 else x
            # A whole number may be an index or a flag, and every precision holds it.
            return np.where(x == np.round(x), self.rounded(x), self.moved(x, quantised=True))

        return {name: nudged(x) if is_float(x.dtype) else x for name, x in call.inputs.items()}

    def moved(self, values: Array, *, quantised: bool) -> Array:
        own = {"float16": "f16", "bfloat16": "bf16"}.get(values.dtype.name, "f32")
        wide = values if own == "f32" else values.astype(np.float32)
        size = np.where(np.isfinite(wide), np.abs(wide), 0)
        step = size * max(STEPS[self.precision], STEPS[own])
        if quantised and self.precision in INTEGERS:
            step = step + _INT8_STEP * size.max(initial=0) * (size > 0)
        with np.errstate(over="ignore"):
            random = 2 * self.rng.random(values.shape, np.float32) - 1
            moved = np.asarray(wide + step * random).astype(values.dtype)
        return np.where(np.isfinite(moved), moved, values)

    def rounded(self, values: Array) -> Array:
        """To the precision's digits, but not to its range: an overflow is no rounding."""
        if values.dtype.kind != "f" or not (bits := _SIGNIFICANT_BITS.get(self.precision)):
            return values
        fractions, exponents = np.frexp(values.astype(np.float64))
        with np.errstate(over="ignore"):
            near = np.ldexp(np.round(fractions * 2**bits), exponents - bits).astype(values.dtype)
        return np.where(np.isfinite(near), near, values)


def _noise(
    runner: Callable[[bool], _Runner], nudger: _Nudger, calls: Sequence[RecordedCall], tries: int
) -> list[Noise]:
    # Not the recorded answers: a backend may nudge a traced graph, and a fault of that trace
    # would then pass for noise.
    still, found = runner(False), [Noise() for _ in calls]
    readings: list[dict[str, logits.Reading | None]] = [{} for _ in calls]
    centres = [still.run(call.inputs, known) for call, known in zip(calls, readings, strict=True)]
    del still
    for attempt in range(tries):
        nudged = runner(True)
        for call, known, centre, noise in zip(calls, readings, centres, found, strict=True):
            with contextlib.suppress(Exception):  # The nudge has left the model's domain.
                noise.add(centre, nudged.run(nudger.inputs(call, attempt), known))
    return found
