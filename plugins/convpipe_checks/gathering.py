"""Outputs on disk: appended batch by batch, then joined. Only one batch is ever in memory."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convpipe import InputError
from convpipe_checks.calls import Array

Shares = Sequence[tuple[Path, int]]
"""Each replica's folder, and its number of batches."""


def append(folder: Path, output: int, batch: Array) -> None:
    with (folder / f"{output}.batches").open("ab") as file:
        np.save(file, batch, allow_pickle=False)


def join(folder: Path, names: Sequence[str], shares: Shares) -> None:
    """Write one .npy file for each output, and `outputs.json`, which gives each name's file."""
    files: dict[str, str] = {}
    for output, name in enumerate(names):
        stem = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[:100] or "output"
        while f"{stem}.npy".lower() in map(str.lower, files.values()):
            stem += f"_{output}"
        files[name] = f"{stem}.npy"
        _write(folder / files[name], name, output, shares)
    (folder / "outputs.json").write_text(json.dumps(files, indent=2) + "\n", encoding="utf-8")


def _write(target: Path, name: str, output: int, shares: Shares) -> None:
    # The header comes first, and the width of text is known only after the last batch.
    layouts = [(batch.dtype, batch.shape) for batch in _batches(output, shares)]
    dtype = np.result_type(*{dtype for dtype, _ in layouts})
    shapes = sorted({shape[1:] for _, shape in layouts})
    if len(shapes) > 1:
        raise InputError(
            f"The output '{name}' is {list(shapes[0])} for one sample and {list(shapes[1])} for "
            "another, so it does not fit one array. Load the model without that output."
        )
    header = {
        "descr": np.lib.format.dtype_to_descr(dtype),
        "fortran_order": False,
        "shape": (sum(shape[0] for _, shape in layouts), *shapes[0]),
    }
    with target.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for batch in _batches(output, shares):
            file.write(batch.astype(dtype, copy=False).tobytes())


def _batches(output: int, shares: Shares) -> Iterator[Array]:
    for folder, count in shares:
        if count:
            with (folder / f"{output}.batches").open("rb") as file:
                for _ in range(count):
                    yield np.lib.format.read_array(file)
