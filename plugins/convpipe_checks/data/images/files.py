"""Find and decode images in class folders, or listed in a table."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from convpipe import Context, InputError, Model, Samples
from convpipe_checks.data.columns import named_label
from convpipe_checks.data.images.settings import Recipe, pixels
from convpipe_checks.data.labels import Labels, number
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import Table, names_an_image

_UNREAD = (".heic", ".heif", ".avif", ".jp2", ".jxl", ".dcm", ".svg")
_TABLES = ("labels.csv", "labels.tsv")
Listed = list[tuple[Path, float | None]]


def file_column(table: Table) -> int | None:
    cells = table.head[0] if table.head else []
    return next((i for i, cell in enumerate(cells) if names_an_image(cell)), None)


def read(ctx: Context, path: Path, model: Model, recipe: Recipe) -> Iterator[Samples]:
    options, spec = recipe.options, model.signature.inputs[0]
    folder = path if path.is_dir() else path.parent
    beside = (file for file in folder.iterdir() if file.name.lower() in _TABLES)
    tables = sorted(beside) if path.is_dir() else [path]
    table = next((Table.open(file, options) for file in tables if file.is_file()), None)
    listed = (
        _listed(ctx, table, model, options) if table else _in_folders(ctx, path, model, options)
    )
    rows = options.rows(len(listed))
    for done, (file, label) in enumerate(listed[row] for row in rows):
        if (table and table.path == path) or not file.resolve().is_relative_to(folder.resolve()):
            ctx.depends_on(file)
        name = file.relative_to(folder).as_posix() if file.is_relative_to(folder) else str(file)
        labels = None if label is None else np.array([label])
        tensor = pixels(_decoded(file, recipe.mode), recipe, str(file))
        yield Samples(names=[name], tensors={spec.name: tensor}, labels=labels)
        ctx.progress(done + 1, len(rows))


def _listed(ctx: Context, table: Table, model: Model, options: Options) -> Listed:
    if (files := file_column(table)) is None:
        raise InputError(f"No column of {table.path} names image files, such as cat.jpg.")
    spare = [i for i in range(table.width) if i != files and any(row[i] for row in table.head)]
    spare = [i for i in spare if i not in table.named([""])]
    others = spare if (named := named_label(table, options)) is None else [named]
    if len(others) > 1 and options.labels:
        raise InputError(f"Name the column of {table.path} with the labels, with --label-column.")
    labels = table.labels(ctx, others[0], model, options) if others and options.labels else None
    listed: Listed = []
    for where, cells in table.rows():
        name = cells[files].replace("\\", "/")
        forms = (table.path.parent / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
        if (file := next((form for form in forms if form.is_file()), None)) is None:
            raise InputError(f"{where}: there is no image {table.path.parent / name}.")
        listed.append((file, labels.value(cells[others[0]], where) if labels else None))
    return listed


def _in_folders(ctx: Context, folder: Path, model: Model, options: Options) -> Listed:
    def shown(file: Path) -> bool:
        return not any(
            part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts
        )

    below = [file for top in folder.iterdir() for file in (top, *top.rglob("*")) if shown(file)]
    files = sorted(file for file in below if names_an_image(file.name) and not file.is_dir())
    if not files:
        raise InputError(f"{folder} holds no images. Name a data file, or a folder of images.")
    if unread := sorted(file for file in below if file.suffix.lower() in _UNREAD):
        ctx.warn(f"Left out {len(unread)} images such as {unread[0]}. Save them as PNG or JPEG.")
    loose = [file for file in files if file.parent == folder]
    if loose == files or not options.labels:
        return [(file, None) for file in files]
    if loose:
        raise InputError(f"{loose[0]} lies in no class folder. Move it into one.")
    classes = {top.name for top in folder.iterdir() if top.is_dir() and shown(top)}
    labels = Labels(ctx, () if None not in map(number, classes) else classes, model, options)
    return [(file, labels.value(file.relative_to(folder).parts[0], str(file))) for file in files]


def _decoded(file: Path, mode: str) -> Image.Image:
    try:
        with Image.open(file) as opened:
            if opened.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a channel")
            return ImageOps.exif_transpose(opened).convert(mode)
    except Exception as error:
        raise InputError(
            f"{file} cannot be read as an image: {error}. Mend or remove it."
        ) from error
