"""Images in class folders, or listed in a table."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from convpipe import Context, InputError, Model, Samples, TensorSpec
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.data.columns import named_label
from convpipe_checks.data.companions import settings_in
from convpipe_checks.data.labels import Labels, number
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import Table, names_an_image

_UNREAD = (".heic", ".heif", ".avif", ".jp2", ".jxl", ".dcm", ".svg")
_TABLES = ("labels.csv", "labels.tsv")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
Listed = list[tuple[Path, float | None]]


@dataclass(frozen=True)
class Recipe:
    options: Options
    channels: int
    resample: int


def file_column(table: Table) -> int | None:
    cells = table.head[0] if table.head else []
    return next((i for i, cell in enumerate(cells) if names_an_image(cell)), None)


def settled(ctx: Context, model: Model, options: Options) -> Recipe:
    """The user's options over the model's own settings, and over what its input shows."""
    spec, own = model.signature.inputs[0], _hub_settings(model)
    if len(model.signature.inputs) != 1 or len(spec.shape or [0] * 4) != 4:
        raise InputError(f"The data holds images, but the model takes {spec}. Use an .npz file.")
    resample = own.pop("resample", Image.Resampling.BILINEAR)
    shape = spec.shape or (None,) * 4
    layout = options.layout or _layout(spec)
    channels, *sides = shape[1:] if layout == "nchw" else (shape[3], *shape[1:3])
    if (channels or 3) not in _MODES:
        raise InputError(f"An image cannot be {spec} in the layout {layout}. Check --layout.")
    if options.resize or options.crop:
        own |= {"resize": None, "crop": None}
    fallback = {"layout": layout, "scale": 1 / 255 if is_float(spec.dtype) else None}
    chosen = options.model_copy(update=fallback | own | options.model_dump(exclude_none=True))
    if None not in sides and not chosen.crop:
        chosen = chosen.model_copy(update={"resize": chosen.resize or sides, "crop": sides})
    steps = chosen.model_dump(include={"resize", "crop", "scale", "mean", "std"}, exclude_none=True)
    shown = ", ".join(f"{name} {np.round(value, 5).tolist()}" for name, value in steps.items())
    ctx.note(f"Images: {shown}, layout {layout}. The flags of those names override this.")
    return Recipe(chosen, channels or 3, resample)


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
        yield Samples(names=[name], tensors={spec.name: _pixels(file, recipe)}, labels=labels)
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


def _pixels(file: Path, recipe: Recipe) -> Array:
    options = recipe.options
    try:
        with Image.open(file) as opened:
            if opened.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a channel")
            image = ImageOps.exif_transpose(opened).convert(_MODES[recipe.channels])
    except Exception as error:
        raise InputError(
            f"{file} cannot be read as an image: {error}. Mend or remove it."
        ) from error
    if options.resize:
        height, width = options.resize[0], options.resize[-1]
        if len(options.resize) == 1:
            width, height = (int(side * width / min(image.size)) for side in image.size)
        image = image.resize((width, height), recipe.resample)
    if options.crop:
        height, width = options.crop[0], options.crop[-1]
        left, top = (image.width - width) // 2, (image.height - height) // 2
        if left < 0 or top < 0:
            raise InputError(f"{file} is smaller than the crop of {height}x{width}. Pass --resize.")
        image = image.crop((left, top, left + width, top + height))
    pixels = np.asarray(image).reshape(1, image.height, image.width, -1)
    pixels = pixels[..., ::-1] if options.bgr else pixels
    return pixels.transpose(0, 3, 1, 2) if options.layout == "nchw" else pixels


def _layout(spec: TensorSpec) -> str:
    shape = spec.shape or (None,) * 4
    first, last = (2 * (size in (1, 3)) or size == 4 for size in (shape[1], shape[3]))
    if first == last:
        raise InputError(f"Where are the channels of {spec}? Pass --layout nchw or --layout nhwc.")
    return "nchw" if first > last else "nhwc"


def _hub_settings(model: Model) -> dict[str, Any]:
    within = settings_in(model, "processor_config.json").get("image_processor")
    if not (saved := within or settings_in(model, "preprocessor_config.json")):
        return _timm_settings(settings_in(model, "config.json").get("pretrained_cfg") or {})

    def sides(size: Any, square: bool) -> list[int]:
        if isinstance(size, int):
            return [size] * (1 + square)
        return [size["height"], size["width"]] if "height" in size else [size["shortest_edge"]]

    found: dict[str, Any] = {"resample": saved.get("resample", Image.Resampling.BILINEAR)}
    cropped = saved.get("do_center_crop", False) and saved.get("crop_size")
    if saved.get("do_resize", True) and saved.get("size"):
        found["resize"] = size = sides(saved["size"], square=not cropped)
        if share := saved.get("crop_pct"):  # Large images are not cropped, but squeezed.
            found["resize"] = [int(size[0] / share)] if size[0] < 384 else [size[0]] * 2
            found["crop"] = size[:1]
    if cropped:
        found["crop"] = sides(cropped, square=True)
    found["scale"] = saved.get("rescale_factor", 1 / 255) if saved.get("do_rescale", True) else 1
    if saved.get("do_normalize", True):
        found |= {"mean": saved.get("image_mean"), "std": saved.get("image_std")}
    return found


def _timm_settings(saved: dict[str, Any]) -> dict[str, Any]:
    if "input_size" not in saved:
        return {}
    crop = list(saved["input_size"][1:])
    resize = [int(side / (saved.get("crop_pct") or 0.875)) for side in crop]
    keeps_ratio = crop[0] == crop[1] and saved.get("crop_mode") != "squash"
    filters = Image.Resampling.__members__
    return {
        "resample": filters.get(saved.get("interpolation", "").upper(), Image.Resampling.BILINEAR),
        "resize": resize[:1] if keeps_ratio else resize,
        "crop": crop,
        "mean": saved.get("mean"),
        "std": saved.get("std"),
    }
