"""Feed the models' answers to metrics, and compare each model with the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from convpipe import (
    Batch,
    Context,
    Dataset,
    InputError,
    Metric,
    Model,
    Samples,
    Tensors,
    results,
    suggest,
)
from convpipe_checks import pairing
from convpipe_checks.arrays import Array, as_arrays, is_float, numpy_dtype
from convpipe_checks.evaluate import intervals
from convpipe_checks.evaluate.metrics import agreement
from convpipe_checks.validate import recorded_calls

_BATCH = 32
_MOST_NAMED = 1000


@dataclass
class Scored:
    rows: dict[str, list[Array]] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    """The samples on which it disagrees with the first model."""
    broken: str | None = None
    """The first sample that it answered with NaN, or with an infinity that is its own."""

    def of(self, metric: Metric) -> Array:
        return np.concatenate(self.rows[metric.name])


def output_names(ctx: Context, models: Sequence[Model], wanted: str | None) -> list[str]:
    """Each model's name for the output that is scored."""
    first = models[0].signature
    own = [spec.name for spec in first.outputs]
    if wanted and wanted not in own:
        raise InputError(f"The model has no output '{wanted}'. {suggest(wanted, own)}")
    if not wanted and own[1:]:
        ctx.note(f"Scored '{own[0]}', the first output. --score overrides this.")
    return [pairing.output_like(first, model.signature, wanted or own[0]) for model in models]


def chosen_metrics(
    ctx: Context, names: Sequence[str] | None, dataset: Dataset, answers: Dataset, output: str
) -> list[Metric]:
    wanted = names or [usual_metric(dataset, answers, output)]
    chosen = list({metric.name: metric for metric in map(ctx.metric, wanted)}.values())
    if any(metric.needs_labels for metric in chosen):
        demand_every_class(dataset, answers, output)
    elif not names and wanted == ["agreement"]:
        ctx.note(
            "Without labels, scored agreement, which of a row of numbers sees only the largest. "
            "For embeddings, pass --metric cosine."
        )
    return chosen


def usual_metric(dataset: Dataset, answers: Dataset, output: str) -> str:
    spec = next(spec for spec in answers.specs if spec.name == output)
    axes = [size for size in spec.shape or () if size != 1]
    if (labels := dataset.labels) is None:
        return "cosine" if len(axes) > 1 and is_float(spec.dtype) else "agreement"
    wide = len([size for size in labels.shape or () if size != 1])
    seen, above_one = set[float](), 0.0
    for part in (batch.labels for batch in dataset.batches(256) if batch.labels is not None):
        if (part % 1 != 0).any():
            return "mae"
        seen.update(np.unique(part)[:10].tolist())
        above_one += np.mean(part > 1) * len(part) / dataset.samples
    # Whole numbers, such as ages, are no classes if the answer is a float for each of them.
    alike = is_float(spec.dtype) and len(axes) == wide and dataset.guessed_classes is None
    if alike and len(seen) > 2 and (above_one > 0.1 or min(seen) < -1):
        return "mae"
    return "dice" if wide > 1 else "top1"


def demand_every_class(dataset: Dataset, answers: Dataset, output: str) -> None:
    """Alphabetical numbers are the model's own only if no class is missing from the data."""
    spec = next(spec for spec in answers.specs if spec.name == output)
    axes = [size for size in spec.shape or () if size != 1] or [2]
    if is_float(spec.dtype) and axes[1:] == [] and dataset.guessed_classes not in (None, axes[0]):
        raise InputError(
            f"The data names {dataset.guessed_classes} classes, but '{output}' scores {axes[0]}, "
            "so their numbers are not known. List all the model's classes in order with "
            "--classes, or compare models without labels, with --metric agreement or cosine."
        )


def score(
    ctx: Context,
    dataset: Dataset,
    models: Sequence[Model],
    answers: Sequence[Sequence[Dataset]],
    outputs: Sequence[str],
    metrics: Sequence[Metric],
) -> tuple[list[Scored], Scored]:
    """Each model's rows; and those of a model that gives every sample the same answer."""
    streams = list(map(each_answer, answers, outputs))
    opened = cache(lambda index: ctx.open(models[index]))
    source = cache(lambda: (ctx.backend(models[0]).open_native or (lambda _: None))(models[0]))
    scored, constant, done = [Scored() for _ in models], Scored(), 0
    steady: Array | None = None

    def predict(index: int, inputs: Tensors) -> Tensors:
        return _called_like(models[0], models[index], opened(index), inputs)

    def predict_steadily(inputs: Tensors) -> Tensors:
        assert steady is not None
        given = predict(0, inputs)
        return {**given, outputs[0]: np.resize(steady, given[outputs[0]].shape)}

    for samples in dataset.batches(_BATCH):
        given = [_stacked(list(islice(stream, len(samples))), samples) for stream in streams]
        reference = given[0]
        if steady is None:
            steady = reference.mean(0) if is_float(reference.dtype) else reference[0]
        shared: dict[str, Any] = {"samples": samples, "reference": reference, "source": source}
        for index, (result, output) in enumerate(zip(scored, given, strict=True)):
            batch = Batch(**shared, output=output, predict=partial(predict, index))
            _feed(result, batch, metrics)
            if index:
                result.changed += [
                    samples.names[int(i)] for i in np.flatnonzero(agreement(batch) < 1)
                ]
        if scored[1:]:
            same = np.resize(steady, reference.shape)
            _feed(constant, Batch(**shared, output=same, predict=predict_steadily), metrics)
        ctx.progress(done := done + len(samples), dataset.samples)
    return scored, constant


def accuracy(
    name: str, result: Scored, first: Scored, constant: Scored, metrics: Sequence[Metric], seed: int
) -> results.ModelAccuracy:
    scores = {}
    for metric in metrics:
        ours, theirs = result.of(metric), first.of(metric)
        own = results.Score(value=metric.combine(ours))
        if result is not first:
            difference = own.value - metric.combine(theirs)
            interval = intervals.interval(metric, ours, theirs, constant.of(metric), seed)
            own = replace(own, difference=difference, interval=interval)
        scores[metric.name] = own
    row = results.ModelAccuracy(name=name, metrics=scores, broken_sample=result.broken)
    if result is first:
        return row
    return replace(row, changed=len(result.changed), changed_samples=result.changed[:_MOST_NAMED])


def least_drop(result: Scored, first: Scored, metric: Metric, seed: int) -> float:
    """The least that it loses on data like this. An unseen sample would not help it pass."""
    differences = intervals.resampled(metric, result.of(metric), first.of(metric), seed)
    return float(np.nanquantile(-differences if metric.higher_is_better else differences, 0.025))


def save_example(ctx: Context, dataset: Dataset, reference: Model, result: Scored) -> None:
    wanted = result.broken or next(iter(result.changed), None)
    each = dataset.calls(reference, 1)
    recorded_calls.save_example(
        ctx.out, next(x for x, batch in each if wanted in (None, *batch.names))
    )


def _feed(result: Scored, batch: Batch, metrics: Sequence[Metric]) -> None:
    if is_float(batch.output.dtype):
        wrong = np.isnan(batch.output)
        if batch.output.shape == batch.reference.shape:
            wrong |= np.isinf(batch.output) & (batch.output != batch.reference)
        if wrong.any():
            result.broken = result.broken or batch.samples.names[int(np.argwhere(wrong)[0][0])]
    for metric in metrics:
        result.rows.setdefault(metric.name, []).append(np.asarray(metric.measure(batch)))


def each_answer(shares: Sequence[Dataset], output: str) -> Iterator[Array]:
    return (row for s in shares for batch in s.batches(_BATCH) for row in batch.tensors[output])


def _stacked(rows: list[Array], samples: Samples) -> Array:
    if len({np.shape(row) for row in rows}) > 1:
        raise InputError(
            f"The answers to {samples.names[0]} and the samples after it differ in shape, so they "
            "cannot be scored. Choose another output with --score."
        )
    return np.stack(rows)


def _called_like(first: Model, model: Model, predict: Any, inputs: Tensors) -> Tensors:
    """Call a model under the first one's names, and in batches of its own fixed size."""
    ours, theirs = first.signature, model.signature
    pairs = pairing.pair(ours, theirs, pairing.leftovers(ours, theirs, {}))
    if pairs.fault:
        raise InputError(pairs.fault)
    dtypes = {spec.name: numpy_dtype(spec.dtype) for spec in theirs.inputs}
    feed = {pairs.inputs[n]: x.astype(dtypes[pairs.inputs[n]]) for n, x in inputs.items()}
    count = len(next(iter(feed.values())))
    size = (theirs.inputs[0].shape or (None,))[0] or count
    rows = (np.arange(start, start + size) % count for start in range(0, count, size))
    parts = [as_arrays(predict({name: x[part] for name, x in feed.items()})) for part in rows]
    return {n: np.concatenate([p[own] for p in parts])[:count] for n, own in pairs.outputs.items()}
