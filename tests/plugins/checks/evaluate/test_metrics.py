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


def test_a_nan_or_an_infinity_in_the_reference_agrees_only_with_itself():
    agreement = next(metric for metric in built_in() if metric.name == "agreement")
    reference = np.array([np.nan, np.nan, np.inf, np.inf, 1, 1])
    output = np.array([np.nan, 1, np.inf, 1, 1.005, 1.5])
    samples = Samples(names=list("abcdef"), tensors={})
    batch = Batch(samples=samples, output=output, reference=reference, predict=dict)
    assert agreement.measure(batch).tolist() == [1, 0, 1, 0, 1, 0]
