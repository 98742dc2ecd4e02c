"""Give a model its stored calls, with its own settings and with its runtime's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from convpipe import Context, Model, Predict, Tensors, results
from convpipe_checks.arrays import as_arrays
from convpipe_checks.verify.stored_calls import StoredCall


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The output of one call that is furthest from its stored answer."""

    call: StoredCall
    output: str = ""
    error: float = math.inf
    failure: str | None = None
    """What the model raised."""

    @property
    def share_of_limit(self) -> float:
        return self.error / self.call.limit

    def __str__(self) -> str:
        shapes = ", ".join(f"{name}{list(x.shape)}" for name, x in self.call.inputs.items())
        if self.failure:
            return f"it fails on {shapes}: {self.failure}"
        if math.isinf(self.error):
            return f"'{self.output}' has another shape or type, or a NaN, on {shapes}."
        amount = f"{self.error:.2g}, over the limit of {self.call.limit:.2g}"
        return f"'{self.output}' is off by {amount}, on {shapes}."


def difference(call: StoredCall, outputs: Tensors) -> Difference:
    errors = {
        name: answer.error_of(outputs[name]) if name in outputs else math.inf
        for name, answer in call.answers.items()
    }
    name = max(errors, key=errors.__getitem__, default="")
    return Difference(call=call, output=name, error=errors.get(name, 0.0))


def worst(predict: Predict, calls: Sequence[StoredCall]) -> Difference:
    return max(_differences(predict, calls), key=lambda one: one.share_of_limit)


def at_defaults(
    ctx: Context, model: Model, calls: Sequence[StoredCall]
) -> results.AtDefaults | None:
    """None where the runtime, left alone, would use the model's own settings."""
    if not calls or not (defaults := ctx.runtime_defaults(model)):
        return None
    try:
        left_alone = ctx.open(replace(model, settings={**model.settings, **defaults.settings}))
        found = worst(left_alone, calls)
    except Exception:  # Then its users need the line all the more.
        found = Difference(call=calls[0])
    return results.AtDefaults(
        settings=dict(defaults.settings),
        error=found.error,
        limit=found.call.limit,
        pinning_line=defaults.pinning_line,
    )


def warn_if_over(ctx: Context, found: results.AtDefaults | None) -> None:
    if found and found.error > found.limit:
        chosen = ", ".join(f"{name} {value}" for name, value in found.settings.items())
        effect = f"is off by {found.error:.2g}, over the limit of {found.limit:.2g}"
        effect = "fails" if math.isinf(found.error) else effect
        ctx.warn(
            f"Left to its defaults, the runtime uses {chosen} on this machine, and then "
            f"{effect}. To get the answers that were checked, open the model with:\n"
            f"  {found.pinning_line}"
        )


def _differences(predict: Predict, calls: Sequence[StoredCall]) -> Iterator[Difference]:
    for call in calls:
        try:
            outputs = as_arrays(predict(as_arrays(call.inputs)))
        except Exception as error:
            yield Difference(call=call, failure=" ".join(str(error).split())[-300:])
            return
        yield difference(call, outputs)
