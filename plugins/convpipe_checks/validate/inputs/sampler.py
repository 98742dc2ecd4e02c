"""Find inputs that exercise the reference, by trying them on it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from convpipe import CheckError, Context, InputError, Model, Predict, Tensors, TensorSpec
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays, is_float
from convpipe_checks.validate import batch_independence, recorded_calls
from convpipe_checks.validate.inputs import sizes, values
from convpipe_checks.validate.inputs.sizes import Sizes
from convpipe_checks.validate.inputs.time_limit import TimeLimitedModel
from convpipe_checks.validate.inputs.values import Style
from convpipe_checks.validate.recorded_calls import RecordedCall

_REPEATABLE = 1e-5
_CLEARLY_DIFFERENT = 2e-2
_INTEGER_RANGES = (3, 9, 99, 255, 999)


def record_reference(
    ctx: Context, model: Model, specs: Sequence[TensorSpec], given: list[RecordedCall]
) -> dict[str, Any]:
    """Save the calls and their answers in `ctx.out`, and return the recording's fields."""
    sampler = _Sampler(ctx.open(model), specs, np.random.default_rng(ctx.seed))
    for call in given:
        sampler.run_given(call)
    if not given and not sampler.find_first():
        recorded_calls.save(ctx.out, [])
        return {"problem": sampler.refusal}
    sampler.vary_values()
    one_size = sampler.vary_sizes()
    sampler.vary_until_it_shows()

    made, first = sampler.calls, sampler.calls[0]
    made.append(replace(first, label=f"{first.label}, again", outputs=sampler.run(first.inputs)))
    repeatable = not _differ(first.outputs, made[-1].outputs, _REPEATABLE)
    if repeatable and model.rebatched:
        batch_independence.demand_separate_samples(sampler.run, specs, made, model.rebatched)
    if not repeatable:
        # The inputs that were tried and dropped have left their mark on its state.
        fresh = ctx.open(model)
        for call in made:
            call.outputs = as_arrays(fresh(as_arrays(call.inputs)))
    has_scores = recorded_calls.add_scores(ctx, model, made)
    recorded_calls.save(ctx.out, made)
    return {"repeatable": repeatable, "has_scores": has_scores, "one_size": tuple(one_size)}


def any_inputs(ctx: Context, model: Model, specs: Sequence[TensorSpec]) -> Tensors:
    """One made-up call that the model takes."""
    sampler = _Sampler(ctx.open(model), specs, np.random.default_rng(ctx.seed))
    if not sampler.find_first():
        cause = f"The model took none of the made-up inputs: {sampler.refusal}"
        raise InputError(f"{cause}\nGive real ones with --example or --data.")
    return sampler.calls[0].inputs


class _Sampler:
    def __init__(self, predict: Predict, specs: Sequence[TensorSpec], rng: values.Rng) -> None:
        self.model, self.specs, self.rng = TimeLimitedModel(predict), specs, rng
        self.calls: list[RecordedCall] = []
        self.highest = {spec.name: 1 for spec in specs}
        self.example: Tensors = {}
        self.styles = values.FROM_NOTHING
        self.refusal = ""

    @property
    def base(self) -> Sizes:
        return _sizes_of(self.calls[0])

    def run(self, inputs: Tensors) -> Tensors:
        return as_arrays(self.model.without_limit(as_arrays(inputs)))

    def run_given(self, call: RecordedCall) -> None:
        try:
            call.outputs = self.run(call.inputs)
        except Exception as error:
            raise InputError(f"The reference does not take {call.label}: {_gist(error)}") from error
        self.calls.append(call)
        self.example, self.styles = self.calls[0].inputs, values.FROM_EXAMPLE

    def attempt(self, size: Sizes, style: Style) -> RecordedCall | None:
        """A made-up call, unless the reference refuses it or answers with NaN."""
        inputs = {
            s.name: values.draw(
                self.rng, s, size[s.name], style, self.example.get(s.name), self.highest[s.name]
            )
            for s in self.specs
        }
        tries = (self.answered(x, style) for x in (inputs, *values.with_own_sizes(inputs)))
        return next(filter(None, tries), None)

    def answered(self, inputs: Tensors, style: Style) -> RecordedCall | None:
        try:
            outputs = as_arrays(self.model.within_limit(as_arrays(inputs), style.name))
        except CheckError:
            raise
        except Exception as error:
            self.refusal = self.refusal or _gist(error)
            return None
        if self.has_new_nan(outputs):
            self.refusal = "it answered with NaN."
            return None
        return RecordedCall(label=style.name, inputs=inputs, outputs=outputs)

    def has_new_nan(self, outputs: Tensors) -> bool:
        usual = self.calls[0].outputs if self.calls else {}
        return any(_has_nan(y) and not _has_nan(usual.get(name)) for name, y in outputs.items())

    def add(self, guesses: Iterable[Sizes], styles: Sequence[Style]) -> bool:
        """Keep the first of these calls that the reference takes."""
        for size in guesses:
            for style in dict.fromkeys(styles):
                if call := self.attempt(size, style):
                    self.calls.append(call)
                    return True
        return False

    def find_first(self) -> bool:
        if not self.add(sizes.first_guesses(self.specs), self.styles[:1]):
            few = [size for size, _ in zip(sizes.first_guesses(self.specs), range(6), strict=False)]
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

    def vary_sizes(self) -> list[str]:
        """Try a batch of one, and two sizes of each dynamic axis. Returns those that take one."""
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
        return [f"axis {a[1]} of {a[0]}" for a in axes if not self.took_two_sizes(a)]

    def took_two_sizes(self, axis: sizes.Axis) -> bool:
        name, index = axis
        return len({call.inputs[name].shape[index : index + 1] for call in self.calls}) > 1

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


def _sizes_of(call: RecordedCall) -> Sizes:
    return {name: x.shape for name, x in call.inputs.items()}


def _same_shapes(a: RecordedCall, b: RecordedCall) -> bool:
    return all(y.shape == b.outputs[name].shape for name, y in a.outputs.items())


def _same_values(a: Array, b: Array) -> bool:
    return np.array_equal(a, b) or bool((a == b.flat[0]).all() and (b == b.flat[0]).all())


def _differ(a: Tensors, b: Tensors, limit: float) -> bool:
    return any(tensor_error.worst(y, b[name]) > limit for name, y in a.items())


def _has_nan(array: Array | None) -> bool:
    return array is not None and is_float(array.dtype) and bool(np.isnan(array).any())


def _gist(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return " ".join(lines[-3:])[:400] or type(error).__name__
