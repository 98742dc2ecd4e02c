"""Stream the rows of an .npz or .npy file."""

import contextlib
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from convpipe import InputError, Samples, TensorSpec, read_arrays, suggest
from convpipe_checks.arrays import Array
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.names import LABEL_NAMES

_PART_BYTES = 8 << 20


class _Rows:
    def __init__(self, file: IO[bytes]) -> None:
        version = np.lib.format.read_magic(file)
        header = getattr(np.lib.format, f"read_array_header_{min(version[0], 2)}_0")
        self.shape, by_column, self.dtype = header(file)
        if self.dtype.hasobject:
            raise ValueError("pickled")
        self.file, self.row_bytes = file, math.prod(self.shape[1:]) * self.dtype.itemsize
        self.whole = None
        if by_column:  # No row of it lies in one piece.
            self.whole = np.frombuffer(file.read(), self.dtype).reshape(self.shape, order="F")

    def read(self, start: int, count: int) -> Array:
        if self.whole is not None:
            return self.whole[start : start + count]
        data = self.file.read(count * self.row_bytes)
        return np.frombuffer(data, self.dtype).reshape(count, *self.shape[1:])


def read(path: Path, specs: Sequence[TensorSpec], options: Options) -> Iterator[Samples]:
    try:
        with contextlib.ExitStack() as stack:
            if zipfile.is_zipfile(path):
                archive = stack.enter_context(zipfile.ZipFile(path))
                files = {n.removesuffix(".npy"): archive.open(n) for n in archive.namelist()}
            else:
                files = {"": path.open("rb")}
            opened = {name: _Rows(stack.enter_context(file)) for name, file in files.items()}
            if (key := _label_key(path, list(opened), specs, options)) is not None:
                opened["labels"] = opened.pop(key)
            yield from _parts(path, opened, options)
    except InputError:
        raise
    except Exception as error:  # NumPy and zipfile have a dozen ways to say so.
        read_arrays(path)  # It knows the usual causes.
        raise InputError(f"{path} is cut short or damaged. Save it again.") from error


def _label_key(
    path: Path, keys: list[str], specs: Sequence[TensorSpec], options: Options
) -> str | None:
    if (given := options.label_column) is not None:
        if given not in keys:
            advice = suggest(given, keys) if any(keys) else "Save inputs and labels as an .npz."
            raise InputError(f"{path} has no array '{given}'. {advice}")
        return given
    inputs = {spec.name.removesuffix(":0") for spec in specs}
    spare = set(keys) - inputs if len(keys) > len(specs) else set()
    return next((name for name in ("labels", *LABEL_NAMES) if name in spare), None)


def _parts(path: Path, opened: dict[str, _Rows], options: Options) -> Iterator[Samples]:
    opened = {n: rows for n, rows in opened.items() if options.labels or n != "labels"}
    counts = {name: rows.shape[0] if rows.shape else 0 for name, rows in opened.items()}
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"{path} must hold as many samples in each array, but {found}.")
    total = max(counts.values(), default=0)
    step = min(4096, max(1, _PART_BYTES // max(1, sum(r.row_bytes for r in opened.values()))))
    wanted = options.rows(total)
    chosen = wanted if isinstance(wanted, range) else set(wanted)
    for start in range(0, total, step):
        count = min(step, total - start)
        tensors = {name: rows.read(start, count) for name, rows in opened.items()}
        names = [f"sample {start + row} of {path.name}" for row in range(count)]
        part = Samples(names=names, labels=tensors.pop("labels", None), tensors=tensors)
        yield part[[row for row in range(count) if start + row in chosen]]
