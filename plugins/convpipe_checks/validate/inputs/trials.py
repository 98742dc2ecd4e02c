"""Try calls on the reference, and keep those that it takes."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from convpipe import CheckError, InputError, Predict, Tensors, TensorSpec
from convpipe_checks.arrays import Array, as_arrays, is_float
from convpipe_checks.validate.input_plan import EVERY_COLUMN, InputPlan
from convpipe_checks.validate.inputs import sizes, value_limits, values
from convpipe_checks.validate.inputs.sizes import Sizes
from convpipe_checks.validate.inputs.time_limit import TimeLimitedModel
from convpipe_checks.validate.inputs.values import Style
from convpipe_checks.validate.recorded_calls import RecordedCall

_UNKNOWN_WORDS = 0.25
_LARGEST_CALL = 1 << 22
"""In elements, of the inputs and the outputs."""


class Trials:
    def __init__(
        self, predict: Predict, specs: Sequence[TensorSpec], plan: InputPlan, rng: values.Rng
    ) -> None:
        self.model, self.plan, self.rng = TimeLimitedModel(predict), plan, rng
        self.limits = value_limits.for_inputs(specs, plan)
        self.specs = [self._bounded(spec) for spec in specs]
        self.calls: list[RecordedCall] = []
        self.highest = {spec.name: 1 for spec in specs}
        self.example: Tensors = {}
        self.styles = values.FROM_NOTHING
        self.refusal = ""
        self.seconds: dict[int, float] = {}
        """The least processor time of a call, by the number of elements in its inputs."""

    @property
    def base(self) -> Sizes:
        return sizes_of(self.calls[0].inputs)

    @property
    def smallest(self) -> Sizes:
        """The first call's sizes, with the least batch that the reference has taken."""
        batch = sizes.batch_axes(self.base, sizes.dynamic_axes(self.specs, self.base))
        taken = (x for call in self.calls for n, x in call.inputs.items() if (n, 0) in batch[:1])
        least = min((len(x) for x in taken if x.ndim and len(x)), default=1)
        alike = len({self.base[name][axis] for name, axis in batch}) == 1
        return sizes.changed(self.base, batch if alike else [], lambda size, axis: least)

    def took_two_sizes(self, axis: sizes.Axis) -> bool:
        name, index = axis
        return len({call.inputs[name].shape[index : index + 1] for call in self.calls}) > 1

    def run(self, inputs: Tensors) -> Tensors:
        return as_arrays(self.model.without_limit(as_arrays(inputs)))

    def run_given(self, call: RecordedCall) -> None:
        try:
            call.outputs = self.run(call.inputs)
        except Exception as error:
            raise InputError(f"The reference does not take {call.label}: {_gist(error)}") from error
        self.calls.append(call)
        self.example, self.styles = self.calls[0].inputs, values.FROM_EXAMPLE

    def draw(self, size: Sizes, style: Style) -> Tensors:
        drawn = {
            s.name: values.draw(
                self.rng, s, size[s.name], style, self.example.get(s.name), self.highest[s.name]
            )
            for s in self.specs
        }
        for name, words in self.plan.words.items():
            known = self.rng.choice([word.encode() for word in words], size[name])
            is_unknown = self.rng.random(size[name]) < _UNKNOWN_WORDS
            drawn[name] = np.where(is_unknown, drawn[name], known)
        return self.confined(drawn)

    def confined(self, inputs: Tensors) -> Tensors:
        ended = {
            spec.name: values.with_end_token(self.rng, inputs[spec.name], spec.end_token)
            for spec in self.specs
            if spec.end_token is not None
        }
        inputs = {**inputs, **ended}
        return {name: self.limits[name].applied(x) for name, x in inputs.items()}

    def attempt(self, size: Sizes, style: Style) -> RecordedCall | None:
        """A made-up call, unless the reference refuses it or answers with NaN."""
        inputs = self.draw(size, style)
        variants = (inputs, *map(self.confined, values.with_own_sizes(inputs)))
        return next(filter(None, (self.answered(x, style.name) for x in variants)), None)

    def answered(self, inputs: Tensors, label: str) -> RecordedCall | None:
        size, started = sizes_of(inputs), time.process_time()
        if broken := [one for one in self.plan.conditions if not one.holds_for(size)]:
            self.refusal = self.refusal or f"no size that was tried has {broken[0]}."
            return None
        try:
            outputs = as_arrays(self.model.within_limit(as_arrays(inputs), label))
        except CheckError:
            raise
        except Exception as error:
            self.refusal = self.refusal or _gist(error)
            return None
        spent = time.process_time() - started
        self.seconds[elements(size)] = min(spent, self.seconds.get(elements(size), spent))
        if self._has_new_nan(outputs):
            self.refusal = "it answered with NaN."
            return None
        return RecordedCall(label=label, inputs=inputs, outputs=outputs)

    def keep(self, inputs: Tensors, label: str, *, exact: bool = False) -> bool:
        if call := self.answered(inputs, label):
            self.calls.append(replace(call, exact=exact))
        return call is not None

    def add(self, guesses: Iterable[Sizes], styles: Sequence[Style]) -> bool:
        """Keep the first of these calls that the reference takes."""
        for size in guesses:
            for style in dict.fromkeys(styles):
                if call := self.attempt(size, style):
                    self.calls.append(call)
                    return True
        return False

    def _bounded(self, spec: TensorSpec) -> TensorSpec:
        """An integer with two known ends is drawn from all that lies between them."""
        if "int" not in spec.dtype:
            return spec
        low, high = self.limits[spec.name].of(EVERY_COLUMN)
        if high == np.iinfo(spec.dtype).max and None in self.plan.ranges.get(spec.name, [None]):
            return spec
        is_open = low == np.iinfo(spec.dtype).min
        return replace(spec, bounds=(int(min(0, high) if is_open else low), int(high)))

    def _has_new_nan(self, outputs: Tensors) -> bool:
        usual = self.calls[0].outputs if self.calls else {}
        return any(_has_nan(y) and not _has_nan(usual.get(name)) for name, y in outputs.items())


class Budget:
    """Processor time for calls that go beyond the least that a check tries.

    Unlike the clock, it hardly depends on how busy the machine is, or on its number of cores.
    """

    def __init__(self, trials: Trials, seconds: float) -> None:
        self.trials, self.ends = trials, time.process_time() + seconds

    def allows(self, size: Sizes) -> bool:
        """Judged by the calls so far, as if the cost grew in step with the inputs."""
        wanted, last = elements(size), self.trials.calls[-1]
        had = elements(sizes_of(last.inputs))
        if wanted * (1 + elements(sizes_of(last.outputs)) / had) > _LARGEST_CALL:
            return False
        costs = (spent * max(1, wanted / count) for count, spent in self.trials.seconds.items())
        return time.process_time() + min(costs, default=math.inf) < self.ends


def sizes_of(tensors: Tensors) -> Sizes:
    return {name: x.shape for name, x in tensors.items()}


def elements(size: Sizes) -> int:
    return max(1, sum(map(math.prod, size.values())))


def _has_nan(array: Array | None) -> bool:
    return array is not None and is_float(array.dtype) and bool(np.isnan(array).any())


def _gist(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return " ".join(lines[-3:])[:400] or type(error).__name__
