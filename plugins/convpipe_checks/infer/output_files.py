"""Join the replicas' answers into files. Only one batch is ever in memory."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convpipe import Dataset, InputError


def join(folder: Path, shares: Sequence[Dataset]) -> None:
    """Write one .npy file for each output, and `outputs.json`, which gives each name's file."""
    files: dict[str, str] = {}
    for index, name in enumerate(spec.name for spec in shares[0].specs):
        stem = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[:100] or "output"
        while f"{stem}.npy".lower() in map(str.lower, files.values()):
            stem += f"_{index}"
        files[name] = f"{stem}.npy"
        _write(folder / files[name], name, shares)
    (folder / "outputs.json").write_text(json.dumps(files, indent=2) + "\n", encoding="utf-8")


def _write(target: Path, name: str, shares: Sequence[Dataset]) -> None:
    def batches() -> Iterator[np.ndarray]:
        return (batch.tensors[name] for share in shares for batch in share.batches(32))

    # The header comes first, and the width of text is known only after the last batch.
    layouts = {(batch.dtype, batch.shape[1:]) for batch in batches()}
    dtype = np.result_type(*(dtype for dtype, _ in layouts))
    if len(shapes := sorted({shape for _, shape in layouts})) > 1:
        raise InputError(
            f"The output '{name}' is {list(shapes[0])} for one sample and {list(shapes[1])} for "
            "another, so it does not fit one array. Load the model without that output."
        )
    header = {
        "descr": np.lib.format.dtype_to_descr(dtype),
        "fortran_order": False,
        "shape": (sum(share.samples for share in shares), *shapes[0]),
    }
    with target.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for batch in batches():
            file.write(batch.astype(dtype, copy=False).tobytes())
