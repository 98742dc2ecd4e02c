"""Run a model over samples. Only one batch is ever in memory."""

from collections.abc import Iterator

from convpipe import Context, Dataset, InputError, Model, Samples
from convpipe_checks.arrays import as_arrays

_MOST_BYTES_ON_A_CPU = 2_500_000
"""Of a batch's inputs. Beyond it the layers' results outgrow the caches, and each sample slows."""


def answer(
    ctx: Context, model: Model, dataset: Dataset, start: int, stop: int, batch_size: int
) -> Iterator[Samples]:
    if start == stop:
        return
    ctx.progress(done := 0, stop - start)
    predict = ctx.open(model)
    if (model.device or ctx.device).lower() == "cpu":
        size = sum(x.nbytes for x in next(dataset.batches(1, start=start)).tensors.values())
        batch_size = min(batch_size, max(_MOST_BYTES_ON_A_CPU // max(size, 1), 1))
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
