"""`bench`, and the stages that it is made of."""

import platform
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from convpipe import (
    Artifact,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    Generator,
    InputError,
    Model,
    Verdict,
    flow,
    results,
    stage,
)
from convpipe_checks.bench import limits, tables
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.data.options import Count
from convpipe_checks.evaluate.stages import titles_for
from convpipe_checks.generators.evaluation import are_generators

Mode = Literal["latency", "throughput"]
Seconds = Annotated[float, Field(gt=0, le=1e6)]


@flow("bench")
def bench(
    ctx: FlowContext,
    models: list[Model],
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    example: Path | None = None,
    batch_sizes: list[Count] | None = None,
    threads: list[Count] | None = None,
    modes: list[Mode] | None = None,
    seconds: Seconds = 10,
    baseline: Path | None = None,
    max_slowdown: limits.Share | None = None,
    names: list[str] | None = None,
    prompt_tokens: Count | None = None,
    new_tokens: Annotated[int, Field(ge=2)] | None = None,
    max_latency: limits.Milliseconds | None = None,
) -> Verdict:
    """Measure models' speed, and compare each with the first.

    Each model is timed in each setting until its median is stable, or for `seconds`. The inputs
    are made up unless you give some. `baseline`, the run.json of an earlier `bench`, makes it a
    check: `max_slowdown` is 10% unless you set it. `names` are for the table and the baseline.
    `max_latency` (20, 20ms or 0.02s) limits each model's median in each setting of latency mode.
    One call of a generator reads `prompt_tokens` (64) and writes `new_tokens` (32).
    """
    titles = titles_for(models, names)
    if not are_generators(models) and (prompt_tokens or new_tokens):
        raise InputError("--prompt-tokens and --new-tokens need a generator: --task generate.")
    if max_slowdown is not None and not baseline:
        raise InputError("'max_slowdown' needs a 'baseline' (--baseline run.json).")
    if max_latency and modes and "latency" not in modes:
        raise InputError("'max_latency' is measured in latency mode. Pass --mode both.")
    if baseline:
        tables.read_baseline(baseline)
    baked.demand_alike(models)
    if data or dataset:
        dataset = data_stages.given(ctx, models[0], data, dataset, limit=32, labels=False)
    lengths = {"prompt_tokens": prompt_tokens, "new_tokens": new_tokens}
    call = ctx.submit(inputs, models=models, dataset=dataset, example=example, **lengths).result()
    verdict: Verdict = ctx.submit(
        measure,
        models=models,
        call=call,
        names=titles,
        batch_sizes=batch_sizes,
        threads=threads,
        modes=modes,
        seconds=seconds,
        baseline=baseline,
        max_slowdown=0.1 if max_slowdown is None else limits.fraction(max_slowdown),
        new_tokens=new_tokens,
        max_latency=max_latency,
    ).result()
    return verdict


@stage("bench.inputs", internal=True)
def inputs(
    ctx: Context,
    models: list[Artifact],
    dataset: Dataset | None,
    example: Path | None,
    prompt_tokens: int | None = None,
    new_tokens: int | None = None,
) -> Dataset:
    """Part of `bench`: choose the inputs of the call that is timed."""
    from convpipe_checks.bench import cases
    from convpipe_checks.generators import timing

    if decodings := [model.decoding for model in models if isinstance(model, Generator)]:
        written = timing.new_tokens(decodings, new_tokens)
        call = timing.first_call(decodings, dataset, example, prompt_tokens, written)
    else:
        call = cases.one_call(ctx, [m for m in models if isinstance(m, Model)], dataset, example)
    return Dataset.of_call(ctx.out, call)


@stage("bench.measure", cache=False, alone=True, internal=True)
def measure(
    ctx: Context,
    models: list[Artifact],
    call: Dataset,
    names: list[str],
    batch_sizes: list[int] | None,
    threads: list[int] | None,
    modes: list[Mode] | None,
    seconds: float,
    baseline: Path | None,
    max_slowdown: float,
    new_tokens: int | None = None,
    max_latency: float | None = None,
) -> Verdict:
    """Part of `bench`: time the models, while no other stage runs."""
    from convpipe_checks.bench import cases
    from convpipe_checks.generators import timing

    if decodings := [model.decoding for model in models if isinstance(model, Generator)]:
        new_tokens = timing.new_tokens(decodings, new_tokens)
    named = {n: m for n, m in zip(names, models, strict=True) if isinstance(m, Model)}
    sizes, counts = batch_sizes or [0], threads or [0]
    modes = modes or ["latency"]
    rows = list(cases.rows(ctx, named, call.call(), sizes, counts, modes, seconds, new_tokens))
    if not rows:
        raise InputError("No model takes a batch of that size. Leave --batch-size out.")
    if any(row.noisy for row in rows):
        ctx.warn("The machine was too noisy to tell some models apart. Raise --seconds.")
    message = f"Timed {sum(row.calls for row in rows):,} calls on {platform.node()}."
    if new_tokens:
        main, shape = call.specs[0].name, rows[0].shapes[0][1:]
        read = f"{shape[0]} tokens" if main == "input_ids" else f"{main}{shape}"
        message += f" Each read {read} and wrote {new_tokens} tokens."
    if unstable := [row.name for row in rows if not row.stable]:
        message += f" Not stable within 2% in the time: {', '.join(dict.fromkeys(unstable))}."
    judged = [limits.against_latency(rows, names, max_latency)] if max_latency else []
    if baseline:
        earlier, cpu = tables.read_baseline(baseline)
        ctx.note(f"The baseline ran on {cpu}.")
        outcome, message, rows = tables.against(rows, earlier, max_slowdown)
        judged.append((outcome, message))
    else:
        judged.append(("passed", message))
    judged.sort(key=lambda one: ("failed", "inconclusive", "passed").index(one[0]))
    status: Any = judged[0][0]
    message = "\n".join(text for _, text in judged)
    found = results.Benchmark(
        host=platform.node(), latency=rows, table=tables.table(rows), max_latency_ms=max_latency
    )
    return Verdict(ctx.out, status=status, message=message, figures=found.to_json())
