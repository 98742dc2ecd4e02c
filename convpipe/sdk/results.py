"""What a check, an evaluation, a benchmark, a search or a diagnosis finds.

The fields are the keys in the run record and the evidence. One that has its default is left out
there. So a new field needs a default, and then older records still open.
"""

from collections.abc import Mapping
from dataclasses import field
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, WrapSerializer

from convpipe.files.json_values import plain
from convpipe.sdk.frozen import Frozen
from convpipe.sdk.signatures import Shape

__all__ = [
    "AddedLayer", "AtDefaults", "Benchmark", "Cause", "Check", "CheckedCall", "CheckedOutput",
    "Diagnosis", "Evaluation", "InputDomain", "Layer", "LayerError", "MatchedLayers",
    "ModelAccuracy", "Origin", "RankedLayer", "Replay", "Result", "Score", "Search", "Table",
    "Timing", "UnrepeatableReference", "VariantOutcome", "Verification", "VerifiedModel",
    "WorstElement", "WrongLayer", "read",
]  # fmt: skip

TAG = "result_kind"
Table: TypeAlias = list[list[Any]]
_NONE_AS_EMPTY = (
    BeforeValidator(lambda value: value or None),
    WrapSerializer(lambda value, write: write(value) or {}),
)


class Result(Frozen):
    """What a job found. As JSON, it holds its `kind` under the key `result_kind`."""

    kind: ClassVar[str]

    def to_json(self) -> dict[str, Any]:
        """For `Verdict.figures` or `ctx.result`."""
        kind: type = type(self)
        fields = _adapter(kind).dump_python(self, exclude_defaults=True, warnings=False)
        return {TAG: self.kind, **plain(fields)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Other keys are ignored. Raises ValueError if the data is not of this kind."""
        kind: type = cls
        result: Self = _adapter(kind).validate_python(data)
        return result


class WorstElement(Frozen):
    """Where an output differs most, and both models' values there."""

    call: int
    index: list[int]
    reference: Any
    candidate: Any


class CheckedOutput(Frozen):
    """One output of a check, over all calls."""

    error: float
    limit: float
    worst: WorstElement | None
    proven: bool
    """Whether it varied enough for a wrong model to fail."""
    near_ties: int


class CheckedCall(Frozen):
    """One call that a check tried. `inputs` says what they were."""

    inputs: str
    made_up: bool
    shapes: dict[str, list[int]]


class InputDomain(Frozen):
    """What a check tried of one input."""

    sizes: list[tuple[int, int]]
    """The least and the greatest size of each axis."""
    values: tuple[int | float, int | float] | None
    """The lowest and the highest value. None for text."""
    bounds: tuple[int | float | None, int | float | None] | None
    """The values that it may have, where a range, a table or a quantiser tells."""


class AtDefaults(Frozen):
    """How far off a model is under the settings that its runtime would choose by itself."""

    settings: dict[str, Any]
    error: float
    limit: float
    pinning_line: str


class Check(Result):
    """What `validate` found."""

    kind = "check"
    error: float
    limit: float
    outputs: dict[str, CheckedOutput]
    unproven: list[str]
    calls: list[CheckedCall]
    noisy_calls: list[int]
    """The made-up calls on which rounding alone explains the difference."""
    one_size: tuple[str, ...]
    """The dynamic axes for which the reference took a single size."""
    narrowed: dict[str, Shape]
    """The inputs for which the candidate takes fewer shapes than the reference."""
    state: tuple[str, ...]
    """The candidate's inputs that carry state which the reference keeps within itself."""
    repeatable: bool
    domain: dict[str, InputDomain] = field(default_factory=dict)
    """Where the verdict holds: what was tried of each input, on the calls that were compared."""
    conditions: tuple[str, ...] = ()
    """What must be true of the inputs' sizes. For other sizes, the candidate raises an error."""
    may_be_rounding: tuple[int, ...] = ()
    """Calls whose rounding is yet to be measured. The verdict is not final while there are any."""
    may_be_clipping: tuple[int, ...] = ()
    """Failed made-up calls that may lie beyond what a quantised candidate was calibrated for."""
    clipped_calls: tuple[int, ...] = ()
    """Those that do. They were compared with its clipping taken out, and are not in the domain."""
    saturated: tuple[str, ...] = ()
    """Outputs that look like probabilities, and whose logits have not been compared."""
    passing_tolerance: float | None = None
    """The tolerance that would pass, where rounding alone is why the check failed."""
    at_defaults: AtDefaults | None = None
    """None where the runtime's own settings are the model's, on the machine of the check."""
    noisy_error: float = 0.0
    """The largest error of a float output on the `noisy_calls`."""


class Replay(Result):
    """How a published model answered its stored calls. The error is the one nearest its limit."""

    kind = "replay"
    calls: int
    error: float
    limit: float
    are_own_answers: bool = False
    """Whether the stored answers are the model's own from where it was checked."""
    at_defaults: AtDefaults | None = None
    unmet_needs: tuple[str, ...] = ()
    """What the model needs of a processor, and this one lacks."""


class VerifiedModel(Frozen):
    """One published model, as `verify` found it."""

    path: str
    status: Literal["passed", "failed"]
    message: str
    intact_files: int = 0
    faulty_files: tuple[str, ...] = ()
    replay: Replay | None = None


class Verification(Result):
    """What `verify` found."""

    kind = "verification"
    device: str
    models: list[VerifiedModel]


class UnrepeatableReference(Result):
    """The reference is random or stateful, so that no candidate without state can pass."""

    kind = "unrepeatable_reference"
    repeatable: Literal[False]


class Score(Frozen):
    """A metric's value. Its difference from the first model's has a 95% interval."""

    value: float
    difference: float | None = None
    interval: tuple[float, float] | None = None


class ModelAccuracy(Frozen):
    """One model's scores, and the samples on which it disagrees with the first model."""

    name: str
    metrics: dict[str, Score]
    changed: int | None = None
    changed_samples: list[str] | None = None
    changed_output: str | None = None
    """An output that was not scored, and that differs from the first model's."""
    broken_sample: str | None = None
    """The first sample that it answered with NaN or an infinity."""
    expected_drop: float | None = None
    """What it will likely lose at most of the judged metric, on other samples like these."""
    distance: float | None = None
    """How far its scored answers are from the first model's, relative to their size."""


class Evaluation(Result):
    """What `evaluate` found. `metric` is the one that was judged."""

    kind = "evaluation"
    samples: int
    metric: str
    max_drop: float | None
    accuracy: list[ModelAccuracy]
    table: Table


class Timing(Frozen):
    """One model in one setting. `speedup` is over the first model, `slowdown` from a baseline."""

    name: str
    batch: int
    threads: int | None
    mode: str
    shapes: list[list[int]]
    file_bytes: int
    load_seconds: float
    first_call_ms: float
    peak_memory_bytes: int | None
    p50_ms: float
    p90_ms: float
    p99_ms: float
    p50_interval_ms: tuple[float, float]
    samples_per_second: float
    calls: int
    stable: bool
    percentiles_ms: Annotated[list[float], Field(min_length=101)]
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    noisy: bool | None = None
    slowdown: float | None = None
    new_tokens: int | None = None
    """How many tokens a generator wrote in each call."""
    first_token_ms: float | None = None
    tokens_per_second: float | None = None
    """Of the tokens after the first, over all rows of the batch."""


class Benchmark(Result):
    """What `bench` found."""

    kind = "benchmark"
    host: str
    latency: list[Timing]
    table: Table
    max_latency_ms: float | None = None


class VariantOutcome(Frozen):
    """One form of a model in a search. `drop` is how much worse it scores than the source."""

    name: str
    outcome: str
    accuracy: Annotated[Score | None, *_NONE_AS_EMPTY]
    latency: Annotated[Timing | None, *_NONE_AS_EMPTY]
    drop: float = 0.0
    expected_drop: float | None = None
    distance: float | None = None
    """These two are as in `ModelAccuracy`."""
    speedup_over_default: float | None = None
    """Over the search's `default`. That of `latency` is over the plain f32 conversion."""
    is_timed_roughly: bool = False
    """Whether it was timed only for a moment, and not in turns with the others."""
    processor_needs: tuple[str, ...] = ()


class Search(Result):
    """What `optimize` found. The first variant is the source."""

    kind = "search"
    metric: str
    max_drop: float
    chosen: str
    """Empty if no variant met `max_latency_ms`."""
    variants: list[VariantOutcome]
    table: Table
    max_latency_ms: float | None = None
    default: str | None = None
    """The row that is the plain conversion under its runtime's own settings."""


class Layer(Frozen):
    """A layer that a diagnosis names."""

    layer: str
    operation: str


class LayerError(Layer):
    """How far a layer's output is off."""

    error: float


class WrongLayer(Layer):
    """A layer at which the error jumps. The fault may also lie in one that it is fused with."""

    before: float
    after: float
    fused_with: list[str]


class AddedLayer(Layer):
    """A layer that only the candidate has, and the reference's layer that follows."""

    ahead_of: str


class RankedLayer(Layer):
    """How much error a quantised layer adds."""

    before: float
    after: float
    added: float


class MatchedLayers(Frozen):
    """How many of the reference's layers were paired."""

    by_name: int
    by_value: int
    of: int


class Origin(Frozen):
    """The step with which a fault came in."""

    kind: Literal["rewrite", "converter", "precision"]
    stage: str | None


class Cause(Frozen):
    """A likely cause of a mismatch. `remedy` gives the evidence, and what to do."""

    name: str
    remedy: str


class Diagnosis(Result):
    """What `diagnose` found."""

    kind = "diagnosis"
    first_divergence: WrongLayer | None
    pattern: Literal["jump", "gradual"] | None
    origin: Origin | None
    causes: list[Cause]
    limit: float
    message: str
    remarks: tuple[str, ...] = ()
    """The lines of the message that say more than the first wrong layer, origin and causes."""
    matched: MatchedLayers | None = None
    layers: list[LayerError] | None = None
    added: AddedLayer | None = None
    ranking: list[RankedLayer] | None = None
    table: Table | None = None
    reproducer: str | None = None


_KINDS = {kind.kind: kind for kind in Result.__subclasses__()}


def read(data: Mapping[str, Any]) -> Result | None:
    """The result that the tag names. None if there is no known tag, or the data does not fit it."""
    kind = _KINDS.get(str(data.get(TAG)))
    try:
        return kind.from_json(data) if kind else None
    except ValidationError:
        return None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
