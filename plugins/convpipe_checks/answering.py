"""Run a model over samples, and join the answers. Only one batch is ever in memory."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convpipe import Context, Dataset, InputError, Model, Samples
from convpipe_checks.calls import as_arrays


def answer(
    ctx: Context, model: Model, dataset: Dataset, start: int, stop: int, batch_size: int
) -> Iterator[Samples]:
    if start == stop:
        return
    ctx.progress(done := 0, stop - start)
    predict = ctx.open(model)
    for inputs, batch in dataset.calls(model, batch_size, start=start, stop=stop):
        try:
            answers = as_arrays(predict(inputs))
        except Exception as error:
            cause = " ".join(str(error).split())[-400:]
            raise InputError(
                f"The model fails on the batch that starts with {batch.names[0]}: {cause}"
            ) from error
        outputs = {}
        for name in (spec.name for spec in model.signature.outputs):
            output = answers[name][None] if dataset.whole_calls else answers[name]
            fed = 1 if dataset.whole_calls else len(next(iter(inputs.values())))
            if output.shape[:1] != (fed,):
                raise InputError(
                    f"The output '{name}' has the shape {list(output.shape)} for a batch of {fed}, "
                    "so it has no row for each sample. Load the model without that output, or give "
                    "the data one more axis in front, so that each sample is a whole call."
                )
            outputs[name] = output[: len(batch)]
        yield Samples(names=batch.names, tensors=outputs)
        ctx.progress(done := done + len(batch), stop - start)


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
