"""Read the images of a folder, or those that a table lists."""

from collections.abc import Iterator
from pathlib import Path

from convpipe import Context, Model, Samples
from convpipe_checks.data.images import folders, lists
from convpipe_checks.data.images.decoding import Decoder
from convpipe_checks.data.images.settings import Recipe, pixels
from convpipe_checks.data.labels import exact_array
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.table import Table

_TABLES = ("labels.csv", "labels.tsv")


def read(ctx: Context, path: Path, model: Model, recipe: Recipe) -> Iterator[Samples]:
    options, spec = recipe.options, model.signature.inputs[0]
    folder = path if path.is_dir() else path.parent
    listing = _listing(ctx, path, model, options)
    ctx.note(listing.summary)
    rows = options.rows(len(listing.images))
    decoder = Decoder(recipe.mode, options, [file for file, _ in listing.images])
    for done, (file, label) in enumerate(listing.images[row] for row in rows):
        if path != folder or not file.resolve().is_relative_to(folder.resolve()):
            ctx.depends_on(file)
        name = file.relative_to(folder).as_posix() if file.is_relative_to(folder) else str(file)
        labels = None if label is None else exact_array([label])
        tensor = pixels(decoder.decode(file), recipe, str(file))
        yield Samples(names=[name], tensors={spec.name: tensor}, labels=labels)
        ctx.progress(done + 1, len(rows))
    for change, count in decoder.changes.items():
        ctx.note(f"{count:,} of the images {change}.")


def _listing(ctx: Context, path: Path, model: Model, options: Options) -> folders.Listing:
    if not (table := _table_in(path) if path.is_dir() else path):
        choice = folders.choose(path, model, options)
        if not (table := _table_in(choice.folder)):
            return folders.listing(ctx, path, choice, model, options)
    return lists.listing(ctx, Table.open(table, options, model.signature.inputs), model, options)


def _table_in(folder: Path) -> Path | None:
    tables = (file for file in folder.iterdir() if file.name.lower() in _TABLES and file.is_file())
    return min(tables, default=None)
