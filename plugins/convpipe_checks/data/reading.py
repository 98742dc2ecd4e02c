"""Choose the reader for a path, and store what it gives."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from convpipe import (
    Context,
    Dataset,
    Generator,
    InputError,
    Model,
    Samples,
    check_file,
    describe_file,
)
from convpipe_checks.data import arrays, fitting, functions, passages, rows, tables, texts
from convpipe_checks.data.images import baked
from convpipe_checks.data.images import files as image_files
from convpipe_checks.data.images import settings as image_settings
from convpipe_checks.data.options import Options


def read(ctx: Context, path: Path, model: Model, options: Options) -> Dataset:
    if isinstance(model, Generator):
        options = options.model_copy(update={"labels": False})
    if options.has_image_steps and baked.is_baked(model):
        raise InputError(
            "The model has its preprocessing baked in, so it would be done twice. "
            "Leave out --resize, --crop, --scale, --mean, --std and --bgr."
        )
    raw, options = _reader(ctx, path, passages.as_fed(model), options)
    parts = filter(len, raw)
    if (first := next(parts, None)) is None:
        raise InputError(f"{path} holds no samples. Save them along the first axis.")
    fitter = fitting.Fitter(ctx, path, passages.inputs_in(model, first), options, first)
    data = Dataset.write(ctx.out, map(fitter.fit, chain([first], parts)), whole_calls=fitter.whole)
    return replace(data, guessed_classes=ctx.result.get("guessed_classes"))


def _reader(
    ctx: Context, path: Path, model: Model, options: Options
) -> tuple[Iterator[Samples], Options]:
    """The raw samples, and the options with what the model itself says of images."""
    if path.suffix == ".py":
        raise InputError(f"Name the function that yields the batches: {path}:FUNCTION")
    if not path.exists():
        raw = functions.read(ctx, path, model, options)
    elif path.is_file() and _holds_arrays(path):
        raw = arrays.read(path, model.signature.inputs, options)
    elif isinstance(model, Generator) and texts.takes_text(model.signature.inputs):
        raw = passages.read(ctx, path, model, options)
    elif (
        path.is_file()
        and image_files.file_column(table := tables.Table.open(path, options)) is None
    ):
        raw = rows.read(ctx, table, model, options)
    else:
        recipe = image_settings.settled(ctx, model, options)
        return image_files.read(ctx, path, model, recipe), recipe.options
    if options.resize or options.crop or options.bgr:
        raise InputError(f"--resize, --crop and --bgr are for image files, and {path} has none.")
    return raw, options


def _holds_arrays(path: Path) -> bool:
    check_file(path)
    return path.suffix in (".npz", ".npy") or describe_file(path) in (
        "a zip archive",
        "a NumPy array",
    )
