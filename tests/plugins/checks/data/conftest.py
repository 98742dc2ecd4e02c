from dataclasses import replace
from pathlib import Path

import pytest


@pytest.fixture
def read(bench):
    """The samples of a path. `answer` is the shape of the model's output for one of them."""

    def read(path, inputs="x[?,3]", dtype="float32", model=None, answer=None, **options):
        model = model or bench.run("np.model", inputs=inputs, dtype=dtype)
        if answer:
            output = replace(model.signature.outputs[0], shape=(None, *answer))
            model = replace(model, signature=replace(model.signature, outputs=(output,)))
        dataset = bench.run("dataset", path=Path(path).absolute(), model=model, **options)
        return next(dataset.batches(1000))

    return read
