"""`dataset`, and the stages that it is made of."""

from dataclasses import replace
from pathlib import Path

from convpipe import (
    Artifact,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    InputError,
    Model,
    flow,
    stage,
)
from convpipe_checks.data.options import (
    Count,
    DecimalMark,
    Layout,
    Level,
    Lines,
    Number,
    Numbers,
    Options,
    Size,
)

_MOST_FOR_CALIBRATION = 300


@flow("dataset")
def dataset(
    ctx: FlowContext,
    path: DataPath,
    model: Model,
    label_column: str | None = None,
    text_columns: list[str] | None = None,
    header: bool | None = None,
    classes: list[str] | None = None,
    resize: Size | None = None,
    crop: Size | None = None,
    scale: Number | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    layout: Layout | None = None,
    bgr: bool = False,
    tokenizer: Path | None = None,
    max_length: Count | None = None,
    limit: Count | None = None,
    labels: bool = True,
    columns: list[str] | None = None,
    skip_columns: list[str] | None = None,
    lines: Lines | None = None,
    decimal: DecimalMark | None = None,
    background: str | None = None,
    white_level: Level | None = None,
) -> Dataset:
    """Read arrays, a table, images or a function's batches as inputs for `model`.

    Columns go by name, or by number from 0. `columns` feed the inputs in order, or as
    `INPUT=COLUMN`. `lines` is `FIRST:LAST`. `classes` gives the order of labels that are words.
    Values become `(x * scale - mean) / std`. `resize` is an image's shorter side, or its height and
    width. `limit` takes that many samples, spread over the data. A hub model brings its own
    tokenizer or image settings.
    """
    given = locals()
    options = Options(**{name: given[name] for name in Options.model_fields})
    found: Dataset = ctx.submit(
        read if path.exists() else collect, path=path, model=model, options=options
    ).result()
    ctx.result["samples"] = found.samples
    return found


def given(
    ctx: FlowContext, model: Model, data: Path | None, ready: Dataset | None, **options: object
) -> Dataset:
    """What a flow's `data` or `dataset` stands for."""
    if (data is None) == (ready is None):
        raise InputError("Give either 'data' (--data), a path, or 'dataset', the name of a stage.")
    return ready or ctx.submit(dataset, path=data, model=model, **options).result()


@stage("dataset.read", internal=True)
def read(ctx: Context, path: DataPath, model: Artifact, options: Options) -> Dataset:
    """Part of `dataset`: read a file or a folder."""
    from convpipe_checks.data import reading

    assert isinstance(model, Model)
    return reading.read(ctx, path, model, options)


@stage("dataset.collect", cache=False, internal=True)
def collect(ctx: Context, path: DataPath, model: Artifact, options: Options) -> Dataset:
    """Part of `dataset`: call a function. It runs every time, since it may read any file."""
    from convpipe_checks.data import reading

    assert isinstance(model, Model)
    return reading.read(ctx, path, model, options)


@stage("dataset.split", internal=True)
def split(ctx: Context, dataset: Dataset, held_out: bool) -> Dataset:
    """Take a random quarter of the samples, 300 at most, for calibration; or the held-out rest."""
    import numpy as np

    count = min(dataset.samples // 4, _MOST_FOR_CALIBRATION)
    if count < 2:
        raise InputError(f"{dataset.samples} samples are too few to calibrate and to judge with.")
    wanted = np.full(dataset.samples, held_out)
    wanted[np.random.default_rng(ctx.seed).choice(dataset.samples, count, False)] = not held_out
    marks = iter(wanted)
    parts = (b[[i for i in range(len(b)) if next(marks)]] for b in dataset.batches(32))
    share = Dataset.write(ctx.out, parts, whole_calls=dataset.whole_calls)
    return replace(share, guessed_classes=dataset.guessed_classes)
