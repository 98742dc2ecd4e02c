"""What the stages of `validate` hand to each other."""

from dataclasses import field

from convpipe_checks.verify.records import CandidateCalls


class Recording(CandidateCalls):
    """A model's answers to a sequence of calls, which `recorded_calls` reads and writes."""

    problem: str | None = None
    """Why no inputs could be found, or why the model could not answer."""
    failed_call: int = 0
    refused_sizes: str | None = None
    """Those of the failed call, if the model raised an error on it."""
    first_length: int = 0
    """What was guessed for the first call's dynamic axes other than the batch, if anything was."""
    repeatable: bool = True
    has_scores: bool = True
    one_size: tuple[str, ...] = ()
    """The dynamic axes for which the reference took a single size."""
    reshaped: tuple[tuple[int, str], ...] = ()
    """In a recording of noise: each call and output whose very shape a nudge changed."""
    nudged_weights: bool = False
    """In a recording of noise: whether the backend could move the weights too."""
    bounds: dict[str, tuple[int | float | None, int | float | None]] = field(default_factory=dict)
    """The values that made-up inputs were kept within."""
    large_calls: tuple[int, ...] = ()
    """Those with integers of 2^24 and more."""
    unclipped: tuple[int, ...] | None = None
    """The calls that a quantised candidate answered without its clipping, once that was tried."""
