"""Built-in metrics on single batches."""

import numpy as np
import pytest

from convpipe import Batch, Samples
from convpipe_checks.evaluate.metrics import built_in


@pytest.mark.parametrize("form", [np.asarray, lambda p: np.log(p) + 3], ids=["chances", "logits"])
def test_kl_is_the_divergence_from_the_reference(form):
    kl = next(metric for metric in built_in() if metric.name == "kl")
    samples = Samples(names=["only"], tensors={})
    batch = Batch(
        samples=samples, output=form([[0.9, 0.1]]), reference=form([[0.5, 0.5]]), predict=dict
    )
    assert kl.measure(batch) == pytest.approx([0.5 * np.log(0.5 / 0.9) + 0.5 * np.log(5)])
