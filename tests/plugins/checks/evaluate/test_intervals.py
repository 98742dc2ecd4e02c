import numpy as np
import pytest
from scipy import stats

from convpipe import Batch, Metric, Samples
from convpipe_checks.evaluate import intervals, metrics

SHARE = Metric(name="share", measure=None)
BUILT_IN = {metric.name: metric for metric in metrics.built_in()}


@pytest.mark.parametrize("count", [5, 40, 1000])
@pytest.mark.parametrize("lost", [0, 1, 3])
def test_the_drop_in_an_accuracy_is_bounded_as_the_binomial_says(count, lost):
    right, ours = np.ones(count), (np.arange(count) >= lost).astype(float)
    low, high = intervals.interval(SHARE, ours, right, np.zeros(count), seed=0)
    assert -low == pytest.approx(stats.beta.ppf(0.975, lost + 1, count - lost), rel=0.08)
    assert high > -lost / count


@pytest.mark.parametrize(
    "name", ["accuracy", "f1", "roc_auc", "mae", "rmse", "agreement", "cosine"]
)
def test_an_unchanged_model_gets_an_interval_that_narrows_with_the_samples(name):
    def ends(count):
        rng, metric = np.random.default_rng(0), BUILT_IN[name]
        truth = rng.normal(size=(count, 3))
        answers = truth + rng.normal(size=truth.shape) / 2
        labels = truth.argmax(1) if metric.higher_is_better else truth
        samples = Samples(tensors={"x": truth}, names=list(map(str, range(count))), labels=labels)
        rows, wrong = (
            metric.measure(Batch(samples=samples, output=output, reference=answers, predict=None))
            for output in (answers, np.resize(answers.mean(0), answers.shape))
        )
        return intervals.interval(metric, rows, rows, wrong, seed=0)

    few, many = ends(20), ends(2000)
    assert few[0] < -0.05 and few[0] / 20 < many[0] < 0
    assert few[1] > 0.05 if BUILT_IN[name].needs_labels else few[1] == pytest.approx(0)
