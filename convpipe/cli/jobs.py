"""`evaluate`, `bench` and `optimize`."""

from typing import Annotated, Any

import typer

from convpipe.cli.flags import (
    BakingFlags,
    DataFlags,
    Hints,
    ModelFile,
    PackageFlags,
    as_options,
    flag,
    listed,
    with_flags,
)
from convpipe.cli.run_flags import RunFlags, run_and_exit
from convpipe.commands import pipelines

Models = Annotated[
    list[str],
    typer.Argument(help="The hints apply to the first, and to those with the same file ending."),
]
Score = Annotated[
    str | None, flag("--score", "OUTPUT", "The output to score.  [default: the first]")
]
Seconds = Annotated[
    float | None, flag("--seconds", "S", "The longest that one model is timed in one setting.")
]
MaxLatency = Annotated[
    str | None, flag("--max-latency", "MS", "Fail if the median call takes longer: 20, 20ms, 0.5s.")
]


@with_flags
def evaluate(
    models: Models,
    metrics: Annotated[
        list[str] | None,
        flag("--metric", "NAME", "top1, top5, f1, roc_auc, mae, rmse, dice, iou, agreement, ..."),
    ] = None,
    score: Score = None,
    max_drop: Annotated[
        float | None, flag("--max-drop", "X", "Fail if a model is this much worse than the first.")
    ] = None,
    lowest: Annotated[float | None, flag("--min", "X", "Fail below this value.")] = None,
    highest: Annotated[float | None, flag("--max", "X", "Fail above this value.")] = None,
    batch_size: Annotated[int | None, flag("--batch-size", "N", "[default: 32]")] = None,
    *,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Measure models' accuracy on --data, and compare each with the first."""
    own: dict[str, Any] = {"metrics": listed(metrics), "score": score, "batch_size": batch_size}
    own |= {"max_drop": max_drop, "min": lowest, "max": highest}
    _run("evaluate", models, own, hints, reading, flags)


@with_flags
def bench(
    models: Models,
    batch_sizes: Annotated[list[str] | None, flag("--batch-size", "N,N", "[default: 1]")] = None,
    threads: Annotated[list[str] | None, flag("--threads", "N,N", "[default: all]")] = None,
    modes: Annotated[
        list[str] | None, flag("--mode", "MODES", "latency (the default), throughput, or both.")
    ] = None,
    seconds: Seconds = None,
    baseline: Annotated[
        str | None, flag("--baseline", "run.json", "Fail if slower than in this earlier run.")
    ] = None,
    max_slowdown: Annotated[str | None, flag("--max-slowdown", "N%", "[default: 10%]")] = None,
    max_latency: MaxLatency = None,
    prompt_tokens: Annotated[
        int | None, flag("--prompt-tokens", "N", "A generator reads this many.  [default: 64]")
    ] = None,
    new_tokens: Annotated[
        int | None, flag("--new-tokens", "N", "A generator writes this many.  [default: 32]")
    ] = None,
    *,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Measure models' speed, and compare each with the first."""
    both = ["latency", "throughput"] if modes == ["both"] else listed(modes)
    own: dict[str, Any] = {"batch_sizes": listed(batch_sizes), "threads": listed(threads)}
    own |= {"modes": both, "seconds": seconds, "baseline": baseline, "max_slowdown": max_slowdown}
    own |= {"prompt_tokens": prompt_tokens, "new_tokens": new_tokens, "max_latency": max_latency}
    _run("bench", models, own, hints, reading, flags)


@with_flags
def optimize(
    model: ModelFile,
    max_drop: Annotated[
        float, flag("--max-drop", "X", "The loss of accuracy to allow; 0.01 is one point.")
    ] = 0.01,
    metric: Annotated[str | None, flag("--metric", "NAME", "As for `evaluate`.")] = None,
    score: Score = None,
    to: Annotated[list[str] | None, flag("--to", "TARGETS", "The runtimes to try.")] = None,
    batch_size: Annotated[int | None, flag("--batch-size", "N", "[default: 1]")] = None,
    keep_shapes: Annotated[
        bool, typer.Option("--keep-shapes", help="Keep the dynamic axes dynamic.")
    ] = False,
    portable: Annotated[
        bool, typer.Option("--portable", help="Build no variant that needs VNNI or bf16.")
    ] = False,
    time_budget: Annotated[
        float | None, flag("--time-budget", "S", "Build no more variants after these seconds.")
    ] = None,
    seconds: Seconds = None,
    max_latency: MaxLatency = None,
    *,
    baking: BakingFlags,
    packaging: PackageFlags,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Publish the fastest form of a model that stays within an accuracy budget on --data."""
    own = {"max_drop": max_drop, "metric": metric, "score": score, "to": listed(to)}
    own |= {"batch_size": batch_size, "keep_shapes": keep_shapes, "portable": portable}
    own |= {"time_budget": time_budget, "seconds": seconds, "max_latency": max_latency}
    _run("optimize", [model], own, hints | baking | packaging, reading, flags)


def _run(
    job: str,
    models: list[str],
    own: dict[str, Any],
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    run_and_exit(
        job,
        lambda: (pipelines.job(job, models, as_options(hints, reading), own), {}),
        flags,
    )
