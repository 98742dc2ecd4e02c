"""Checks that need no framework: they see models only through their backends."""

from convpipe import Metric, Stage, hookimpl
from convpipe_checks import inference, validation
from convpipe_checks.accuracy import stages as accuracy
from convpipe_checks.data import stages as data
from convpipe_checks.diagnosis import flow as diagnosing
from convpipe_checks.diagnosis import stages as diagnosis
from convpipe_checks.latency import stages as latency
from convpipe_checks.search import stages as search


@hookimpl
def convpipe_stages() -> list[Stage]:
    modules = (validation, inference, data, accuracy, latency, search, diagnosing, diagnosis)
    return [value for m in modules for value in vars(m).values() if isinstance(value, Stage)]


@hookimpl
def convpipe_metrics() -> list[Metric]:
    from convpipe_checks.accuracy import metrics

    return metrics.built_in()
