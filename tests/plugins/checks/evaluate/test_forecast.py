import numpy as np
import pytest

from convpipe import Dataset, Samples
from convpipe_checks.evaluate import forecast, metrics

TOP = next(metric for metric in metrics.built_in() if metric.name == "top").with_option


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("classes", "form"),
    [(10, lambda z: z), (10, softmax), (2, lambda z: softmax(z)[:, 1:])],
    ids=["logits", "probabilities", "lone score"],
)
def test_300_samples_foretell_the_drop_better_than_their_labels_do(tmp_path, classes, form):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, (60_000, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    noisy = logits + rng.normal(0, 0.6, logits.shape)
    lost = (logits.argmax(1) == labels) * 1.0 - (noisy.argmax(1) == labels)
    expected, measured = [], []
    for rows in np.arange(3000).reshape(10, 300):
        samples = Samples(names=list(map(str, rows)), tensors={"x": rows}, labels=labels[rows])
        answers = (form(logits[rows]), form(noisy[rows]))
        dataset = Dataset.write(tmp_path, [samples])
        expected.append(forecast.expected_drop(TOP("1"), dataset, answers, None, 0))
        measured.append(lost[rows].mean())
    assert 0.9 * lost.mean() < np.mean(expected) < 1.7 * lost.mean()
    assert np.std(expected) < np.std(measured) / 2


def test_the_distance_is_relative_for_floats_and_a_share_for_classes():
    assert forecast.distance(np.full((4, 2), 50.0), np.full((4, 2), 51.0)) == pytest.approx(0.02)
    assert forecast.distance(np.arange(4), np.array([0, 1, 2, 9])) == 0.25


def test_a_few_clear_calls_do_not_foretell_that_none_will_change():
    """The leads are 1 to 12, and the errors 0.5, so one call in 50 would change."""
    want = np.stack([np.arange(1.0, 13), np.zeros(12)], 1)
    got = want + np.resize([[0.5, 0], [-0.5, 0]], want.shape)
    agreement = next(metric for metric in metrics.built_in() if metric.name == "agreement")
    assert 0.01 < forecast.expected_drop(agreement, None, (want, got), None, 0) < 0.03
