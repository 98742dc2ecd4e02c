"""`evaluate`, `bench` and `optimize`."""

from typing import Annotated, Any

from convpipe.cli.flags import (
    BakingFlags,
    DataFlags,
    Hints,
    ModelFile,
    PackageFlags,
    argument,
    as_options,
    flag,
    listed,
    with_flags,
)
from convpipe.cli.run_flags import RunFlags, run_and_exit
from convpipe.commands import pipelines

Models = Annotated[
    list[str],
    argument(
        "MODEL...",
        "Give one or more models, as files, folders or hf:NAME. The flags for loading a model "
        "apply to the first, and to those with the same file ending.",
    ),
]
Score = Annotated[
    str | None,
    flag(
        "--score", "OUTPUT", "Measure the accuracy on this output of the model.", "the first output"
    ),
]
MaxLatency = Annotated[
    str | None,
    flag(
        "--max-latency",
        "MS",
        "Fail if the median call takes longer than this, such as 20, 20ms or 0.5s.",
        "no limit",
    ),
]


@with_flags
def evaluate(
    models: Models,
    metrics: Annotated[
        list[str] | None,
        flag(
            "--metric",
            "NAME",
            "Measure top1, top5, f1, roc_auc, mae, rmse, dice or iou against the labels, or "
            "agreement, cosine, likeness or kl against the first model.",
            "top1 for classes, mae for numbers, dice for masks; without labels, agreement or "
            "cosine",
        ),
    ] = None,
    score: Score = None,
    max_drop: Annotated[
        float | None,
        flag(
            "--max-drop",
            "X",
            "Fail if a model's first metric is worse than the first model's by more than this. "
            "For an accuracy, 0.01 is one percentage point.",
            "no limit",
        ),
    ] = None,
    lowest: Annotated[
        float | None,
        flag("--min", "X", "Fail if the first metric is below this value.", "no limit"),
    ] = None,
    highest: Annotated[
        float | None,
        flag(
            "--max",
            "X",
            "Fail if the first metric is above this value, as suits an error such as mae.",
            "no limit",
        ),
    ] = None,
    batch_size: Annotated[
        int | None, flag("--batch-size", "N", "Run up to this many samples in each call.", "32")
    ] = None,
    *,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Measure the accuracy of models on your data.

    Each model is compared with the first, so name the original first. With --max-drop, --min or
    --max it is a check, which exits with 1 on a miss.
    """
    own: dict[str, Any] = {"metrics": listed(metrics), "score": score, "batch_size": batch_size}
    own |= {"max_drop": max_drop, "min": lowest, "max": highest}
    _run("evaluate", models, own, hints, reading, flags)


@with_flags
def bench(
    models: Models,
    batch_sizes: Annotated[
        list[str] | None,
        flag(
            "--batch-size",
            "N,N",
            "Time batches of each of these sizes.",
            "the model's fixed batch size, else 1",
        ),
    ] = None,
    threads: Annotated[
        list[str] | None,
        flag(
            "--threads",
            "N,N",
            "Time the models with each of these numbers of threads.",
            "the runtime's own choice",
        ),
    ] = None,
    modes: Annotated[
        list[str] | None,
        flag(
            "--mode",
            "MODES",
            "Measure latency (one call at a time), throughput (many at once), or both.",
            "latency",
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        flag(
            "--seconds", "S", "Time each model for at most this many seconds in each setting.", "10"
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        flag(
            "--baseline",
            "run.json",
            "Fail if a model is slower than in the earlier `bench` that wrote this file.",
            "none",
        ),
    ] = None,
    max_slowdown: Annotated[
        str | None,
        flag(
            "--max-slowdown",
            "N%",
            "Allow a model to be this much slower than in --baseline.",
            "10%",
        ),
    ] = None,
    max_latency: MaxLatency = None,
    prompt_tokens: Annotated[
        int | None,
        flag(
            "--prompt-tokens",
            "N",
            "Time a model that generates text on a prompt of this many tokens.",
            "64",
        ),
    ] = None,
    new_tokens: Annotated[
        int | None,
        flag(
            "--new-tokens",
            "N",
            "Have a model that generates text write this many tokens in each call.",
            "32",
        ),
    ] = None,
    *,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Measure the speed and the memory of models.

    Each model is compared with the first, and they take turns so that noise hits all alike. With
    --max-latency or --baseline it is a check, which exits with 1 on a miss.
    """
    both = ["latency", "throughput"] if modes == ["both"] else listed(modes)
    own: dict[str, Any] = {"batch_sizes": listed(batch_sizes), "threads": listed(threads)}
    own |= {"modes": both, "seconds": seconds, "baseline": baseline, "max_slowdown": max_slowdown}
    own |= {"prompt_tokens": prompt_tokens, "new_tokens": new_tokens, "max_latency": max_latency}
    _run("bench", models, own, hints, reading, flags)


@with_flags
def optimize(
    model: ModelFile,
    max_drop: Annotated[
        float,
        flag(
            "--max-drop",
            "X",
            "Allow the metric to get worse by this much. For an accuracy, 0.01 is one percentage "
            "point.",
            "0.01",
        ),
    ] = 0.01,
    metric: Annotated[
        str | None,
        flag(
            "--metric",
            "NAME",
            "Measure the accuracy by this metric, such as top1, top5, f1, roc_auc, mae, rmse, "
            "dice, iou, agreement or cosine.",
            "top1 for classes, mae for numbers, dice for masks; without labels, agreement or "
            "cosine",
        ),
    ] = None,
    score: Score = None,
    to: Annotated[
        list[str] | None,
        flag(
            "--to",
            "TARGETS",
            "Try only these runtimes, such as openvino or onnx, with commas.",
            "all that the model converts to",
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        flag(
            "--batch-size",
            "N",
            "Find the fastest variant for batches of this many samples.",
            "the model's fixed batch size, else 1",
        ),
    ] = None,
    keep_shapes: Annotated[
        bool,
        flag(
            "--keep-shapes",
            None,
            "Leave dynamic input sizes, such as the batch size, dynamic. Fixed ones can be faster.",
            "the result may take only one size",
        ),
    ] = False,
    portable: Annotated[
        bool,
        flag(
            "--portable",
            None,
            "Try no variant that needs a processor with VNNI or bf16, for a model that will run "
            "on other machines.",
            "it uses what this processor has",
        ),
    ] = False,
    time_budget: Annotated[
        float | None,
        flag(
            "--time-budget",
            "S",
            "Build no more variants after this many seconds. Timing them comes on top.",
            "no limit",
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        flag(
            "--seconds",
            "S",
            "Time each of the fastest variants for at most this many seconds.",
            "5",
        ),
    ] = None,
    max_latency: MaxLatency = None,
    *,
    baking: BakingFlags,
    packaging: PackageFlags,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Find the fastest form of a model that stays accurate enough.

    It converts the model, builds variants of it (int8, bf16, f16 weights, fixed shapes), times them
    on this machine and scores them on your data. It writes the fastest one that loses no more than
    --max-drop. Give it the original model: there is no need to run `convert` first.
    """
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
