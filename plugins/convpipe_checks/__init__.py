"""Checks that need no framework: they see models only through their backends."""

from convpipe import Metric, Stage, hookimpl
from convpipe_checks.bake import stages as bake_stages
from convpipe_checks.batching import stages as batching_stages
from convpipe_checks.bench import stages as bench_stages
from convpipe_checks.data import stages as data_stages
from convpipe_checks.diagnose import flow as diagnose_flow
from convpipe_checks.diagnose import stages as diagnose_stages
from convpipe_checks.evaluate import stages as evaluate_stages
from convpipe_checks.generators import check as generator_check
from convpipe_checks.generators import evaluation as generator_evaluation
from convpipe_checks.infer import stages as infer_stages
from convpipe_checks.optimize import measuring as optimize_measuring
from convpipe_checks.optimize import stages as optimize_stages
from convpipe_checks.validate import flows as validate_flows
from convpipe_checks.validate import stages as validate_stages
from convpipe_checks.verify import stages as verify_stages


@hookimpl
def convpipe_stages() -> list[Stage]:
    modules = (
        validate_flows,
        validate_stages,
        verify_stages,
        generator_check,
        generator_evaluation,
        infer_stages,
        data_stages,
        bake_stages,
        evaluate_stages,
        batching_stages,
        bench_stages,
        optimize_stages,
        optimize_measuring,
        diagnose_flow,
        diagnose_stages,
    )
    return [value for m in modules for value in vars(m).values() if isinstance(value, Stage)]


@hookimpl
def convpipe_metrics() -> list[Metric]:
    from convpipe_checks.evaluate import metrics

    return metrics.built_in()
