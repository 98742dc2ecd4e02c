"""The options that `validate` shares with its stages and with `diagnose`, and their defaults."""

from typing import Annotated

from pydantic import Field

from convpipe import Context, FlowContext, Model

Tolerance = Annotated[float, Field(gt=0, lt=1)] | None
SampleCount = Annotated[int, Field(ge=2)]


SAMPLES = 64
TRIES = 8
"""How often the reference is nudged, to measure its rounding."""
_LIMITS = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2, "int8": 1e-1, "int4": 1e-1}
"""A limit that int4 kept would prove nothing, so `evaluate` is what judges it."""
INTEGERS = ("int8", "int4")


def precision_of(reference: Model, candidate: Model) -> str:
    """The coarsest rounding that can set the two apart."""
    return max(reference.arithmetic, candidate.precision, key=_LIMITS.__getitem__)


def limit_for(reference: Model, candidate: Model, tolerance: float | None) -> float:
    return tolerance or _LIMITS[precision_of(reference, candidate)]


def as_run(ctx: Context | FlowContext, model: Model) -> Model:
    """With a warning if its device computes more coarsely, since the limit follows."""
    running = ctx.as_run(model)
    if running.arithmetic != model.arithmetic:
        ctx.warn(
            f"{running.device} cannot compute in {model.arithmetic}, so the model was checked "
            f"in {running.arithmetic}, and the limit allows for that."
        )
    return running
