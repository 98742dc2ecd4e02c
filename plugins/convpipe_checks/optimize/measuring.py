"""The stages with which a search learns about this machine: what it has, and how fast it runs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from convpipe import (
    Artifact,
    Context,
    Dataset,
    Generator,
    InputError,
    Model,
    Tensors,
    results,
    stage,
)

if TYPE_CHECKING:
    from convpipe_checks.bench.statistics import Timings

TIE = 1.04
"""Two models whose times are within this factor are about as fast."""
_ROUGH_BLOCKS, _ROUGH_BLOCK = 3, 0.06
_MOST_ROUNDS = 9
"""What these cannot tell apart counts as a tie."""


class Abilities(Artifact):
    """What a model's runtime can use of this device, and what it would choose by itself."""

    features: tuple[str, ...]
    default_settings: dict[str, Any]
    """Those that differ from the model's own."""


class Times(Artifact):
    """A row for each model, and the median seconds of each of its blocks of calls."""

    rows: list[results.Timing]
    blocks: list[list[float]]


@stage("optimize.abilities", internal=True)
def abilities(ctx: Context, model: Model) -> Abilities:
    """Part of `optimize`: ask a model's runtime about this device."""
    defaults = ctx.runtime_defaults(model)
    return Abilities(
        ctx.out,
        features=tuple(ctx.processor_features(model)),
        default_settings=dict(defaults.settings) if defaults else {},
    )


@stage("optimize.time_roughly", cache=False, alone=True, internal=True)
def time_roughly(
    ctx: Context,
    model: Model,
    name: str,
    source: Artifact,
    call: Dataset,
    batch_size: int,
    seconds: float,
) -> Times:
    """Part of `optimize`: time one model for a moment, which is enough to tell a clear loser."""
    from convpipe_checks.bench.model_process import TimedModel
    from convpipe_checks.bench.statistics import Timings

    inputs = _inputs(name, model, source, call, batch_size)
    loaded = TimedModel(ctx, model, inputs, None, 1, _new_tokens(source))
    timings = Timings({**loaded.facts, "peak_memory_bytes": None})
    for _ in range(_ROUGH_BLOCKS):
        timings.add(*loaded.block(min(_ROUGH_BLOCK, seconds / _ROUGH_BLOCKS)))
    timings.facts |= loaded.token_figures()
    return _times(ctx, {name: (model, inputs)}, {name: timings}, batch_size)


@stage("optimize.time_in_turns", cache=False, alone=True, internal=True)
def time_in_turns(
    ctx: Context,
    models: list[Artifact],
    names: list[str],
    rivals: list[str],
    source: Artifact,
    call: Dataset,
    batch_size: int,
    seconds: float,
) -> Times:
    """Part of `optimize`: time the variants in turns, until the order of the `rivals` is known."""
    from convpipe_checks.bench import statistics, timed_blocks

    timed = {
        name: (model, _inputs(name, model, source, call, batch_size))
        for name, model in zip(names, models, strict=True)
        if isinstance(model, Model)
    }

    def is_settled(timings: Mapping[str, "Timings"]) -> bool:
        """Each rival is known to tie with the fastest, or known not to."""
        fastest = min((timings[name].medians for name in rivals), key=sum)
        ratios = (statistics.ratio(timings[name].medians, fastest) for name in rivals)
        return len(fastest) >= _MOST_ROUNDS or all(hi <= TIE or lo > 1 for _, lo, hi in ratios)

    def progress(share: float) -> None:
        ctx.progress(round(100 * min(share, 1)), 100)

    written = _new_tokens(source)
    timings = timed_blocks.measure(ctx, timed, 0, 1, seconds, progress, written, is_settled)
    return _times(ctx, timed, timings, batch_size)


def _inputs(name: str, model: Model, source: Artifact, call: Dataset, batch_size: int) -> Tensors:
    from convpipe_checks.bench import cases

    assert isinstance(source, Model)
    if (inputs := cases.batched(call.call(), source, model, batch_size)) is None:
        raise InputError(f"{name} takes no batch of {batch_size}. Leave --batch-size out.")
    return inputs


def _new_tokens(source: Artifact) -> int | None:
    from convpipe_checks.generators import timing

    return timing.new_tokens([source.decoding], None) if isinstance(source, Generator) else None


def _times(
    ctx: Context,
    timed: Mapping[str, tuple[Model, Tensors]],
    timings: Mapping[str, "Timings"],
    batch_size: int,
) -> Times:
    from convpipe_checks.bench import cases

    rows = [
        timings[name].timing(
            name=name,
            batch=batch_size,
            threads=None,
            mode="latency",
            shapes=[list(x.shape) for x in inputs.values()],
            file_bytes=cases.file_bytes(model),
        )
        for name, (model, inputs) in timed.items()
    ]
    return Times(ctx.out, rows=rows, blocks=[timings[name].medians for name in timed])
