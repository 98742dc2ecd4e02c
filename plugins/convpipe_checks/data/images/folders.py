"""Images in class folders, maybe below folders for the splits of a data set."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from convpipe import Context, InputError, Model
from convpipe_checks.data.labels import Labels, classes_of
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.label_column import Answer
from convpipe_checks.data.tables.names import names_an_image, words
from convpipe_checks.data.tables.numbers import number

_UNREAD = (".heic", ".heif", ".avif", ".jp2", ".jxl", ".dcm", ".svg", ".dng")
_OF_THE_SYSTEM = (".", "__MACOSX", "@eaDir")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout"), "test"),
}
_BESIDE_A_SPLIT = {"set", "data", "dataset", "images", "imgs", "img", "split"}


@dataclass(frozen=True)
class Listing:
    images: list[tuple[Path, float | None]]
    """Each with its label."""
    summary: str


@dataclass(frozen=True)
class Choice:
    folder: Path
    others: list[Path]
    """The splits that were not chosen."""


def files_below(folder: Path) -> list[Path]:
    below = (file for top in folder.iterdir() for file in (top, *top.rglob("*")))
    return sorted(file for file in below if _is_shown(file.relative_to(folder).parts))


def choose(folder: Path, model: Model, options: Options) -> Choice:
    """The folder whose own folders are classes: below an archive's wrapper, and in one split."""
    known = {name.lower() for name in options.classes or classes_of(model)}
    folder = _unwrapped(folder, known)
    tops = _subfolders(folder)
    if not _are_splits(tops, known):
        if options.labels and not {top.name.lower() for top in tops} <= known:
            _demand_classes(folder, tops, len(options.classes or ()) or Answer.of(model).count)
        return Choice(folder, [])
    inner = {top: _unwrapped(top, known) for top in tops}
    splits = [top for top in tops if split_of(top.name)]
    splits = [top for top in splits if _subfolders(inner[top])] or splits  # Those with labels.
    held_out = [top for top in splits if split_of(top.name) != "train"] or splits
    if len(held_out) > 1 and options.labels:
        raise InputError(
            f"{folder} holds the splits {', '.join(split.name for split in held_out)}. "
            f"Name one, as in --data {held_out[-1]}"
        )
    return Choice(inner[held_out[-1]], [inner[top] for top in tops if top != held_out[-1]])


def listing(ctx: Context, root: Path, choice: Choice, model: Model, options: Options) -> Listing:
    folder, below = choice.folder, files_below(choice.folder)
    files = [file for file in below if names_an_image(file.name) and not file.is_dir()]
    unread = [file for file in below if file.suffix.lower() in _UNREAD]
    if not files and unread:
        raise InputError(f"Images such as {unread[0]} cannot be read. Save them as PNG or JPEG.")
    if not files:
        raise InputError(f"{folder} holds no images. Name a data file, or a folder of images.")
    if unread:
        ctx.warn(f"Left out {len(unread)} images such as {unread[0]}. Save them as PNG or JPEG.")
    taken = len(options.rows(len(files)))
    count = f"{taken:,} of the {len(files):,}" if taken < len(files) else f"{taken:,}"
    start = f"Read {count} image{'s' * (len(files) > 1)} of {_shown(folder, root)}"
    others = ", ".join(_shown(other, root) for other in choice.others)
    end = f" Left out: {others} (--data can name one)." if others else ""
    loose = [file for file in files if file.parent == folder]
    if loose == files or not options.labels:
        return Listing([(file, None) for file in files], f"{start}, without labels.{end}")
    if loose:
        raise InputError(f"{loose[0]} lies in no class folder. Move it into one.")
    classes = _class_names(folder)
    # A small split may lack a class, which would shift the numbers of those after it.
    for theirs in map(_class_names, choice.others):
        classes = theirs if theirs > classes else classes
    labels = Labels(ctx, () if None not in map(number, classes) else classes, model, options)
    images: list[tuple[Path, float | None]] = [
        (file, labels.value(file.relative_to(folder).parts[0], str(file))) for file in files
    ]
    return Listing(images, f"{start}: labels from {len(classes):,} class folders.{end}")


def _unwrapped(folder: Path, classes: Collection[str]) -> Path:
    """A lone folder that holds only folders, or has its parent's name, is no class."""
    while len(tops := _subfolders(folder)) == 1 and not _has_own_images(folder):
        top = tops[0]
        if top.name.lower() in classes or number(top.name) is not None:
            break
        if top.name != folder.name and top.name.lower() not in _BESIDE_A_SPLIT:
            inside = _subfolders(top)
            if _has_own_images(top) or (len(inside) == 1 and not _subfolders(inside[0])):
                break
        folder = top
    return folder


def _are_splits(tops: list[Path], classes: Collection[str]) -> bool:
    """A train is also a vehicle, so one such name among others says nothing."""
    splits = {split_of(top.name) for top in tops if top.name.lower() not in classes} - {None}
    return len(splits) > 1 or (len(tops) == 1 and bool(splits))


def split_of(name: str) -> str | None:
    parts = words(re.sub(r"\d+|(?<=[a-z])set$", "", name))
    parts = [part for part in parts if part not in _BESIDE_A_SPLIT]
    return _SPLITS.get(parts[-1]) if 0 < len(parts) <= 2 else None


def _demand_classes(folder: Path, tops: list[Path], count: int | None) -> None:
    """Splits under other names show by the model's classes, which lie one level down."""
    inner = {top: {below.name for below in _subfolders(top)} for top in tops}
    for top, names in reversed(inner.items()) if len(tops) > 1 else ():
        is_shared = any(own and own <= names for other, own in inner.items() if other != top)
        is_split = is_shared or split_of(top.name)
        if len(names) == count and is_split and not any(map(split_of, names)):
            raise InputError(
                f"The classes of {folder} may be {', '.join(sorted(names)[:8])}, below folders "
                f"for splits. Then name one, as in --data {top}\n"
                f"If {top.name} is itself a class, list the classes with --classes."
            )


def _subfolders(folder: Path) -> list[Path]:
    """Those with images."""
    tops = (folder / name for name in sorted(_class_names(folder)))
    return [top for top in tops if any(names_an_image(file.name) for file in top.rglob("[!.]*"))]


def _class_names(folder: Path) -> set[str]:
    return {top.name for top in folder.iterdir() if top.is_dir() and _is_shown([top.name])}


def _has_own_images(folder: Path) -> bool:
    return any(names_an_image(file.name) for file in folder.glob("[!.]*") if file.is_file())


def _is_shown(parts: Iterable[str]) -> bool:
    return not any(part.startswith(_OF_THE_SYSTEM) for part in parts)


def _shown(folder: Path, root: Path) -> str:
    return (root.name / folder.relative_to(root)).as_posix()
