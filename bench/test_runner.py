"""The runner's own cost for each stage, from 100 stages to 1,000."""

import time

import pytest

import convpipe
from commands import toy


def milliseconds_a_stage(count, **options):
    stages = {
        "text": ("toy.write", {"text": f"${{n}} of {count}"}),
        "copy": ("toy.join", {"parts": ["text"]}),
    }
    document = {**toy({"text": "copy"}, **stages), "matrix": {"n": list(range(count // 2))}}
    began = time.perf_counter()
    convpipe.run(document, output=f"out{count}", **options)
    return 1000 * (time.perf_counter() - began) / count


@pytest.mark.parametrize("cluster", [None, "local"])
def test_the_cost_of_a_stage_stays_flat(cluster, once, figures):
    milliseconds_a_stage(2, cluster=cluster)
    sizes = (100, 100, 1000, 1000)
    few, few_cached, many, many_cached = once(
        lambda: [milliseconds_a_stage(count, cluster=cluster) for count in sizes]
    )
    figures(ms_100=few, ms_1000=many, cached_ms_100=few_cached, cached_ms_1000=many_cached)
    assert many <= 1.25 * few and many_cached <= 1.25 * few_cached
