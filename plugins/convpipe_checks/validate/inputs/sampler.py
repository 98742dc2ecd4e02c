"""Find inputs that exercise the reference, by trying them on it."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, cycle, islice
from typing import Any

import numpy as np

from convpipe import CheckError, Context, InputError, Model, Predict, Tensors, TensorSpec
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays, is_float
from convpipe_checks.batching import rebatched
from convpipe_checks.validate import recorded_calls
from convpipe_checks.validate.input_plan import InputPlan
from convpipe_checks.validate.inputs import (
    inner_thresholds,
    long_axes,
    named_axes,
    ordinary,
    sizes,
    special_values,
    values,
    vocabularies,
)
from convpipe_checks.validate.inputs.trials import Trials
from convpipe_checks.validate.recorded_calls import RecordedCall
from convpipe_checks.verify import made_up_calls

_REPEATABLE = 1e-5
_CALLS_WITH_STATE, _REPEATED_INPUTS, _SECONDS_OF_LATER_CALLS = 64, 5, 1.0
_CLEARLY_DIFFERENT = 2e-2
_INTEGER_RANGES = (3, 9, 99, 255, 999)
_BEYOND_THE_LEAST = (
    ordinary.add_calls,
    special_values.add_silence,
    special_values.add_thresholds,
    inner_thresholds.add_calls,
    special_values.add_table_rows,
    vocabularies.add_calls,
    long_axes.add_calls,
    long_axes.add_calls_beyond_edges,
    named_axes.add_calls,
)


def record_reference(
    ctx: Context,
    model: Model,
    specs: Sequence[TensorSpec],
    given: list[RecordedCall],
    plan: InputPlan,
) -> dict[str, Any]:
    """Save the calls and their answers in `ctx.out`, and return the recording's fields."""
    sampler = _Sampler(ctx.open(model), specs, plan, np.random.default_rng(ctx.seed))
    for call in given:
        sampler.run_given(call)
    if not given and not sampler.find_first():
        recorded_calls.save(ctx.out, [])
        return {"problem": sampler.refusal}
    sampler.vary_values()
    sampler.vary_sizes()
    sampler.vary_until_it_shows()
    for add in _BEYOND_THE_LEAST:
        sampler.rng = np.random.default_rng(ctx.seed + 1)  # A budget must not shift later values.
        add(sampler)
    first_large = len(sampler.calls)
    special_values.add_large_integers(sampler)
    large_calls = tuple(range(first_large, len(sampler.calls)))
    _warn_of_values(ctx, sampler)

    made, first = sampler.calls, sampler.calls[0]
    made.append(replace(first, label=f"{first.label}, again", outputs=sampler.run(first.inputs)))
    repeatable = not model.state and not _differ(first.outputs, made[-1].outputs, _REPEATABLE)
    if repeatable and plan.may_be_random:
        repeatable = not any(_differ(c.outputs, sampler.run(c.inputs), _REPEATABLE) for c in made)
    if repeatable and model.rebatched:
        rebatched.demand_separate_samples(sampler.run, specs, made, model.rebatched)
    if not repeatable:
        # The inputs that were tried and dropped have left their mark on its state.
        shown = {"state": True} if model.state else {}
        fresh = ctx.open(replace(model, settings={**model.settings, **shown}))
        for call in made:
            call.outputs = as_arrays(fresh(as_arrays(call.inputs)))
        made += _later_calls(fresh, made) if model.state else []
    has_scores = recorded_calls.add_scores(ctx, model, made)
    recorded_calls.save(ctx.out, made)
    with contextlib.suppress(CheckError):  # The verdict does not rest on these calls.
        # Beside the user's own inputs, even the made-up ones are variations of them.
        public = from_nothing(sampler.run, specs, plan, ctx.seed, sampler) if given else sampler
        made_up_calls.record(ctx, model, public, has_state=not repeatable)
    made_up_calls.record_private(ctx, model, first)
    guessed = [] if given else sizes.dynamic_axes(specs, sampler.base)
    lengths = set(guessed) - set(sizes.batch_axes(sampler.base, guessed))
    return {
        "first_length": min((sampler.base[name][axis] for name, axis in lengths), default=0),
        "repeatable": repeatable,
        "has_scores": has_scores,
        "one_size": tuple(sampler.axes_of_one_size()),
        "bounds": {name: ends for name, one in sampler.limits.items() if (ends := one.known())},
        "large_calls": large_calls,
    }


def _later_calls(predict: Predict, made: Sequence[RecordedCall]) -> list[RecordedCall]:
    """The first inputs again, so that an index wraps around and a short memory fills up."""
    later, deadline = [], time.process_time() + _SECONDS_OF_LATER_CALLS
    alike = [call for call in made if _same_shapes(call, made[0])][:_REPEATED_INPUTS]
    for call in islice(cycle(alike), max(_CALLS_WITH_STATE - len(made), 0)):
        if time.process_time() > deadline:
            break
        outputs = as_arrays(predict(as_arrays(call.inputs)))
        later.append(replace(call, label=f"{call.label}, later", outputs=outputs))
    return later


def _warn_of_values(ctx: Context, trials: Trials) -> None:
    for name, limits in trials.limits.items():
        own = (call.inputs[name] for call in trials.calls if not call.made_up)
        low, high = limits.stated
        if name in trials.plan.ranges and any(((x < low) | (x > high)).any() for x in own):
            ctx.warn(f"Your own values of '{name}' leave its --range. They were used anyway.")
    clipped = {use.input for use in trials.plan.of_kind("quantised")} - trials.plan.ranges.keys()
    if clipped:
        ctx.warn(
            f"A quantiser clips {', '.join(sorted(clipped))} to the values that it was calibrated "
            "on, so no made-up value lay beyond those. State other values with --range."
        )


def from_nothing(
    predict: Predict,
    specs: Sequence[TensorSpec],
    plan: InputPlan,
    seed: int,
    earlier: Trials | None = None,
) -> Trials:
    """A few calls, if the model takes any. Of `earlier` trials, only the sizes and pace count."""
    sampler = _Sampler(predict, specs, plan, np.random.default_rng(seed))
    if earlier:
        sampler.model.slowest_for_each_element = earlier.model.slowest_for_each_element
        sampler.add([earlier.smallest], sampler.styles)
    if sampler.calls or sampler.find_first():
        for style in sampler.styles[1:3]:
            sampler.add([sampler.smallest], [style])
    return sampler


def any_inputs(ctx: Context, model: Model, specs: Sequence[TensorSpec]) -> Tensors:
    """One made-up call that the model takes."""
    plan = InputPlan(conditions=model.signature.conditions)
    sampler = _Sampler(ctx.open(model), specs, plan, np.random.default_rng(ctx.seed))
    if not sampler.find_first():
        cause = f"The model took none of the made-up inputs: {sampler.refusal}"
        raise InputError(f"{cause}\nGive real ones with --example or --data.")
    return sampler.calls[0].inputs


class _Sampler(Trials):
    """The calls that every check makes, whatever the graph says."""

    def find_first(self) -> bool:
        least = self.plan.least_length
        if not self.add(sizes.first_guesses(self.specs, least), self.styles[:1]):
            few = list(islice(sizes.first_guesses(self.specs, least), 6))
            if not self.add(few, [*self.styles[1:], *map(values.with_scalars, values.FAR_AFIELD)]):
                return False
        for spec in self.specs:
            if "int" in spec.dtype and not spec.bounds:
                self.widen(spec)
        return True

    def widen(self, spec: TensorSpec) -> None:
        """Find how large an integer input may be. A lone one may be a size, so it stays small."""
        ceiling = 9 if None not in (spec.shape or ()) and len(spec.shape or ()) < 2 else 999
        for top in (n for n in _INTEGER_RANGES if n <= min(ceiling, np.iinfo(spec.dtype).max)):
            narrower, self.highest[spec.name] = self.highest[spec.name], top
            if not (call := self.attempt(self.base, self.styles[0])):
                self.highest[spec.name] = narrower
                return
            self.calls[0] = call

    def vary_values(self) -> None:
        if len(self.calls) == 1:
            self.add([self.base], self.styles[1:] if not self.example else self.styles)
        if any(is_float(spec.dtype) for spec in self.specs):
            self.add([self.base], [values.NEGATIVE])
        for style in self.styles * 3:
            if not self.steady_inputs():
                break
            self.add([self.base], [style])

    def steady_inputs(self) -> bool:
        """Whether some input has held just one value, as a mask of ones does."""
        firsts = self.calls[0].inputs
        return any(
            x.size and all(_same_values(call.inputs[name], x) for call in self.calls)
            for name, x in firsts.items()
        )

    def vary_sizes(self) -> None:
        """Try a batch of one, and two sizes of each dynamic axis."""
        base, usual = self.base, self.styles[0]
        axes = sizes.dynamic_axes(self.specs, base)
        has_batch = any(axis == 0 for _, axis in axes)
        for batch, style in zip((1, 3), self.styles[2:], strict=True):
            guesses = sizes.with_batch(base, axes, batch) if has_batch else []
            if not self.add(guesses, [style, usual]):
                self.add([base], [style])
        for axis in axes:
            if not self.took_two_sizes(axis):
                self.add(sizes.varying(base, axes, axis), [usual])

    def axes_of_one_size(self) -> list[str]:
        axes = sizes.dynamic_axes(self.specs, self.base)
        return [f"axis {a[1]} of {a[0]}" for a in axes if not self.took_two_sizes(a)]

    def vary_until_it_shows(self) -> None:
        far = values.FAR_AFIELD
        if all(x.ndim == 0 for x in self.calls[0].inputs.values()):
            far = [values.with_scalars(style) for style in far]  # They are the data, not settings.
        for style in (*self.styles, *far):
            if self.answers_vary():
                return
            self.add([self.base], [style])

    def answers_vary(self) -> bool:
        def telling(call: RecordedCall) -> Tensors:
            floats = {name: y for name, y in call.outputs.items() if is_float(y.dtype)}
            return floats or call.outputs

        alike = (pair for pair in combinations(self.calls, 2) if _same_shapes(*pair))
        return any(_differ(telling(a), telling(b), _CLEARLY_DIFFERENT) for a, b in alike)


def _same_shapes(a: RecordedCall, b: RecordedCall) -> bool:
    return all(y.shape == b.outputs[name].shape for name, y in a.outputs.items())


def _same_values(a: Array, b: Array) -> bool:
    return np.array_equal(a, b) or bool((a == b.flat[0]).all() and (b == b.flat[0]).all())


def _differ(a: Tensors, b: Tensors, limit: float) -> bool:
    return any(tensor_error.worst(y, b[name]) > limit for name, y in a.items())
