"""Images that a table lists, by their paths or by their names alone."""

import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from convpipe import Context, InputError, Model
from convpipe_checks.data.images.folders import Listing, files_below, split_of
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import label_column, summary
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.input_columns import width_of
from convpipe_checks.data.tables.label_column import Answer
from convpipe_checks.data.tables.names import names_an_image, words
from convpipe_checks.data.tables.records import demand_decoded
from convpipe_checks.data.tables.table import LINES_ADVICE, Table


class Finder:
    """Finds the file that a cell names. It looks through the table's folder once, if it must."""

    def __init__(self, table: Path) -> None:
        self.table, self.folder = table, table.parent

    def matches(self, cell: str) -> list[Path]:
        name = cell.replace("\\", "/")
        for form in ("NFC", "NFD"):
            if (file := self.folder / unicodedata.normalize(form, name)).is_file():
                return [file]
        given = PurePosixPath(_folded(name))
        found = self._by_name.get(given.name, [])
        if len(given.parts) == 1:
            found = [file for file in found if self._other_splits.isdisjoint(file.parents)]
        # A path from another machine still ends with the right folders.
        for depth, parent in enumerate(reversed(given.parts[:-1]), 2):
            alike = [f for f in found if _folded("".join(f.parts[-depth:][:1])) == parent]
            if not alike and depth == 2 and any(file.parent != self.folder for file in found):
                return []
            found = alike or found
        own = set(words(self.table.stem))  # train.csv goes with train_images/.
        near = [f for f in found if own & set(words(f.relative_to(self.folder).parts[0]))]
        return near or found

    @cached_property
    def _other_splits(self) -> set[Path]:
        """What train.csv lists and train/ lacks is not the file of that name in test/."""
        own = {split_of(word) for word in words(self.table.stem)} - {None}
        parents = {file.parent for files in self._by_name.values() for file in files}
        below = {up for p in parents for up in (p, *p.parents) if self.folder in up.parents}
        splits = {folder: split for folder in below if (split := split_of(folder.name))}
        if own.isdisjoint(splits.values()):
            return set()
        around = {up for folder, split in splits.items() if split in own for up in folder.parents}
        return {folder for folder, split in splits.items() if split not in own} - around

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for file in (file for file in files_below(self.folder) if names_an_image(file.name)):
            found[_folded(file.name)].append(file)
            found[_folded(file.stem)].append(file)
        return found


def lists_images(table: Table, model: Model, options: Options) -> bool:
    """Not if the numbers that the model takes are in the table: then a file's name is an id."""
    spec, *others = model.signature.inputs
    if table.pattern.is_text or len(table.pattern.numbers) >= (width_of(spec) or 1 << 30):
        return False
    if others or len(spec.shape or [0] * 4) != 4:
        return bool(table.pattern.images) and len(table.pattern.numbers) < 2
    return _file_column(table, Finder(table.path), options, by_stem=bool(spec.shape)) is not None


def listing(ctx: Context, table: Table, model: Model, options: Options) -> Listing:
    finder = Finder(table.path)
    if (files := _file_column(table, finder, options, by_stem=True)) is None:
        raise InputError(f"No column of {table.path} names image files, such as cat.jpg.")
    label = _label(table, files, model, options) if options.labels else None
    grouping = table.thousands_mark([label] if label else [], options)
    labels = label_column.labels_in(ctx, table, label, model, options) if label else None
    images: list[tuple[Path, float | None]] = []
    for where, cells in table.rows():
        name = demand_decoded(where, cells[files.index])
        if not (found := finder.matches(name)):
            advice = "" if names_an_image(name) else f" {LINES_ADVICE}"
            raise InputError(f"{where}: there is no image {table.path.parent / name}.{advice}")
        if len(found) > 1:
            raise InputError(
                f"{where}: '{name}' may be {found[0]} or {found[1]}. "
                "Put the table into the images' folder, or write the paths from its own."
            )
        value = labels.value(cells[label.index], where, grouping) if label and labels else None
        images.append((found[0], value))
    return Listing(images, summary.line(table, {"images": [files]}, label, options))


def _file_column(table: Table, finder: Finder, options: Options, *, by_stem: bool) -> Column | None:
    if options.columns:
        return table.column(options.columns[0].rpartition("=")[2])
    skipped = {column for given in options.skip_columns or [] for column in table.span(given)}
    columns = [column for column in table.columns if column not in skipped]
    if named := [column for column in columns if column.holds_images]:
        if len(named) == 1:
            return named[0]
        return next((c for c in named if len(finder.matches(c.given[0])) == 1), named[0])
    ids = [c for c in table.usable(options) if by_stem and 0 < c.distinct == len(c.given)]
    return next((c for c in ids if all(map(finder.matches, c.given[:3]))), None)


def _label(table: Table, files: Column, model: Model, options: Options) -> Column | None:
    spare = [column for column in table.usable(options) if column is not files]
    if named := label_column.by_name(table, spare, options):
        return named
    spare = [c for c in spare if not (c.is_blank or c.is_remarks or c.holds_images)]
    if len(spare) == 1:
        return None if spare[0].is_id and spare[0].is_unique and spare[0].index == 0 else spare[0]
    likely = label_column.among(spare, Answer.of(model))
    if spare and len(likely) != 1:
        raise label_column.unsure(table, likely or spare)
    return next(iter(likely), None)


def _folded(name: str) -> str:
    """Windows and macOS take a name in any case."""
    return unicodedata.normalize("NFC", name).casefold()
