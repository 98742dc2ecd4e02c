"""`evaluate`, and the stage that judges for it."""

import builtins
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any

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
    StageError,
    Verdict,
    flow,
    results,
    stage,
)
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.data.options import Count
from convpipe_checks.evaluate import limits
from convpipe_checks.generators import evaluation as generator_evaluation
from convpipe_checks.infer import stages as infer_stages
from convpipe_checks.verify import stages as verify_stages

Drop = Annotated[float, Field(ge=0)]


@flow("evaluate")
def evaluate(
    ctx: FlowContext,
    models: list[Model],
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    metrics: list[str] | None = None,
    score: str | None = None,
    max_drop: Drop | None = None,
    min: float | None = None,
    max: float | None = None,
    names: list[str] | None = None,
    held_out: bool = False,
    batch_size: Count = infer_stages.BATCH_SIZE,
    store_calls: bool = True,
) -> Verdict:
    """Measure models' accuracy, and compare each with the first.

    `score` names the output. `max_drop`, `min` and `max` make it a check of the first metric; only
    `max_drop` vouches for a model. `names` are for the table. `held_out` leaves out the samples
    that `optimize` calibrates with. Generators are scored by their next tokens. With
    `store_calls`, a model that it vouches for is published with calls for `verify` to replay.
    """
    titles = titles_for(models, names)
    chosen = [ctx.metric(name) for name in metrics or []]
    if len(models) == 1 and max_drop is not None:
        raise InputError("'max_drop' (--max-drop) needs two models: the reference comes first.")
    if generate := generator_evaluation.are_generators(models):
        generator_evaluation.demand_comparable(models, metrics or [], score)
    baked.demand_alike(models)
    samples = data_stages.given(ctx, models[0], data, dataset)
    if samples.labels is None:
        for metric in (metric for metric in chosen if metric.needs_labels):
            raise InputError(f"{metric.name} needs labels, and the data has none.")
    if len(models) == 1 and not (samples.labels and (not chosen or chosen[0].needs_labels)):
        raise InputError("Without labels, a model can only be compared. Name the reference first.")
    if generate:  # No sample calibrates a generator, so none is held out.
        shares = generator_evaluation.answers(ctx, models, samples)
    else:
        if held_out:
            samples = ctx.submit(data_stages.split, dataset=samples, held_out=True).result()
        shares = []
        for title, one in zip(titles, models, strict=True):
            devices = infer_stages.devices_for(ctx, one)
            try:
                shares.append(infer_stages.answers(ctx, one, samples, devices, batch_size))
            except StageError as error:
                raise (type(error)(f"{title}: {error}") if names else error) from None
    verdict: Verdict = ctx.submit(
        judge,
        models=models,
        dataset=samples,
        answers=[share for own in shares for share in own],
        replicas=list(map(len, shares)),
        names=titles,
        metrics=metrics,
        score=score,
        max_drop=max_drop,
        min=min,
        max=max,
    ).result()
    for model in models[1:] if store_calls and verdict.status == "passed" else []:
        if model.digest in verdict.judged:
            verdict = verify_stages.with_stored_calls(ctx, verdict, models[0], model)
    return verdict


def titles_for(models: Sequence[Model], names: Sequence[str] | None) -> list[str]:
    if not models or (names and len(names) != len(models)):
        raise InputError("'models' needs one model or more, and 'names' one name for each.")
    titles = names or [f"{m.kind} {m.precision}".removesuffix(" f32") for m in models]
    return [f"{t} #{i + 1}" if titles.count(t) > 1 else t for i, t in enumerate(titles)]


@stage("evaluate.judge", internal=True)
def judge(
    ctx: Context,
    models: list[Artifact],
    dataset: Dataset,
    answers: list[Dataset],
    replicas: list[int],
    names: list[str],
    metrics: list[str] | None = None,
    score: str | None = None,
    max_drop: Drop | None = None,
    min: float | None = None,
    max: float | None = None,
) -> Verdict:
    """Part of `evaluate`: score the recorded answers."""
    from convpipe_checks.evaluate import forecast, scoring, unscored_outputs
    from convpipe_checks.generators import next_tokens

    judged, flat = [model for model in models if isinstance(model, Model)], iter(answers)
    shares = [[share for share in islice(flat, count) if share.samples] for count in replicas]
    outputs = scoring.output_names(ctx, judged, score)
    amount, generate = f"{dataset.samples:,} samples", isinstance(judged[0], Generator)
    if isinstance(judged[0], Generator):
        chosen = next_tokens.metrics(ctx, metrics or [])
        scored, constant = next_tokens.score(judged[0], answers)
        amount = f"{scored[0].of(chosen[0])[:, 1].sum():,.0f} next tokens in {amount}"
    else:
        chosen = scoring.chosen_metrics(ctx, metrics, dataset, shares[0][0], outputs[0])
        guard = chosen[0].guard
        if guard and max_drop is not None and guard.name not in (own.name for own in chosen):
            chosen.append(guard)
        scored, constant = scoring.score(ctx, dataset, judged, shares, outputs, chosen)
    rows = [
        scoring.accuracy(name, own, scored[0], constant, chosen, ctx.seed)
        for name, own in zip(names, scored, strict=True)
    ]
    first = chosen[0]

    def pair_of(i: int) -> tuple[Any, Any]:
        reference, own = (scoring.each_answer(shares[k], outputs[k]) for k in (0, i))
        return reference, own

    for i in range(1, len(rows)) if max_drop is not None else ():
        answered = None if generate else pair_of(i)
        likely = forecast.expected_drop(first, dataset, answered, (scored[0], scored[i]), ctx.seed)
        # Where the samples are many, their own interval says more.
        likely = builtins.min(likely, limits.drops(rows[i].metrics[first.name], first)[2])
        far = None if generate else forecast.distance(*pair_of(i))
        rows[i] = replace(rows[i], expected_drop=likely, distance=far)
    broken = (
        f"{row.name} answers {row.broken_sample} with NaN or an infinity."
        for row in rows
        if row.broken_sample
    )
    faults = [*broken, *limits.Limits(max_drop, min, max).faults(rows, first)]
    status: Any = "failed" if faults else "passed"
    message = "\n".join(faults) or f"Scored {amount}."
    if not faults and max_drop is not None:
        message += f" No model lost more than {max_drop:g} of {first.name}."
        most = builtins.max(limits.drops(row.metrics[first.name], first)[2] for row in rows)
        if most > max_drop:
            message += f" With so few samples, the true drop may be up to {most:.4f}."
        if not scoring.least_drop(constant, scored[0], first, ctx.seed) > max_drop:
            status = "inconclusive"
            message = (
                f"A model that gives every sample the same answer has {first.name} "
                f"{first.combine(constant.of(first)):.4f} here, and {names[0]} has "
                f"{rows[0].metrics[first.name].value:.4f}, so a wrong model could pass too. "
                "Check the data's scaling and labels, or give more samples."
            )
            if max_drop >= 1 and first.higher_is_better:
                message += " The drop is absolute: for one point, write --max-drop 0.01."
    vouched = tuple(model.digest for model in judged[1:] if max_drop is not None)
    for i in range(1, len(judged)) if vouched and status == "passed" and not generate else ():
        pair, share = (judged[0], judged[i]), len(scored[i].changed) / dataset.samples
        if name := unscored_outputs.changed_output(pair, (shares[0], shares[i]), outputs[0], share):
            rows[i] = replace(rows[i], changed_output=name)
            vouched = tuple(digest for digest in vouched if digest != judged[i].digest)
            ctx.warn(f"{names[i]} changes the output '{name}', so this does not vouch for it.")
    # For `diagnose`: the model that lost most, and a sample that it changed.
    if faults and vouched:
        judges = [first, first.guard] if first.guard else [first]
        lost = [builtins.max(limits.drops(row.metrics[j.name], j) for j in judges) for row in rows]
        worst = builtins.max(range(1, len(rows)), key=lost.__getitem__)
        vouched = (judged[worst].digest,)
        if not generate:
            scoring.save_example(ctx, dataset, judged[0], scored[worst])
    found = results.Evaluation(
        samples=dataset.samples,
        metric=first.name,
        max_drop=max_drop,
        accuracy=rows,
        table=limits.table(rows),
    )
    return Verdict(
        ctx.out,
        status=status,
        message=message,
        figures=found.to_json(),
        judged=vouched,
        reference=judged[0].digest,
    )
