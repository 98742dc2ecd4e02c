"""No test here judges a time: the figures are planted, or only their form is looked at."""

import json
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter

import convpipe
from commands import TOY, stage_of, toy, write
from convpipe_checks.bench import limits, tables
from convpipe_checks.bench.statistics import Timings


def timed(*medians):
    timings = Timings(dict.fromkeys(["first_call_ms", "load_seconds", "peak_memory_bytes"], 1))
    for median in medians:
        timings.add([median] * 3, 1 / median)
    return timings


def row(*medians, mode="latency"):
    return timed(*medians).timing(1, name="m", threads=None, mode=mode, shapes=[[1]], file_bytes=1)


def test_a_slow_spell_of_the_machine_cancels_out_of_the_speedup():
    found = timed(1, 1, 3, 3, 1).with_speedup(row(1, 1), timed(2, 2, 6, 6, 2))
    assert found.speedup_interval == pytest.approx([2, 2]) and not found.noisy
    assert timed(1, 3, 1, 3, 2).with_speedup(row(1, 1, mode="throughput"), timed(*[2] * 5)).noisy
    assert timed(1, 1.01, 1, 1, 1).stable and not timed(1, 1.2, 1, 1, 1).stable


@pytest.mark.parametrize(
    ("medians", "status"),
    [([1.05] * 5, "passed"), ([1.2] * 5, "failed"), ([0.8, 1.2, 1.2, 2, 1], "inconclusive")],
)
def test_a_baseline_makes_it_a_check(medians, status):
    assert tables.against([row(*medians)], [row(*[1] * 5)], 0.1)[0] == status


@pytest.mark.parametrize("typed", [500, "500", "500ms", "500 ms", "0.5s", ".5 S", "5e5\u00b5s"])
def test_a_latency_is_read_as_people_type_it(typed):
    assert TypeAdapter(limits.Milliseconds).validate_python(typed) == 500


@pytest.mark.parametrize("typed", [0, "-1", "fast", "20m", "1,500", "nan", "1e999", True])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(ValueError, match="such as 20ms"):
        TypeAdapter(limits.Milliseconds).validate_python(typed)


@pytest.mark.parametrize(
    ("medians", "names", "status"),
    [
        ([1.05] * 5, ["m"], "passed"),
        ([1.2] * 5, ["m"], "failed"),
        ([0.8, 1.2, 1.2, 2, 1], ["m"], "inconclusive"),
        ([1.05] * 5, ["m", "untimed"], "inconclusive"),
    ],
)
def test_the_median_in_latency_mode_is_held_to_the_limit(medians, names, status):
    rows = [row(1, 1), row(*medians), row(9, 9, mode="throughput")]
    assert limits.against_latency(rows, names, 1100)[0] == status


def test_a_missed_latency_fails_the_run_and_is_in_the_report(plugin):
    job = ("bench", {"models": "a", "seconds": 0.05, "max_latency": "1e-6 us"})
    with pytest.raises(convpipe.CheckError, match="1e-09 ms is allowed") as caught:
        convpipe.run(toy(None, plugin, a=("np.model", {"pause": 0.005}), job=job), output="out")
    assert stage_of(caught.value.record, "job")["result"]["max_latency_ms"] == pytest.approx(1e-9)
    assert "1e-09 ms is allowed" in Path("out/report.html").read_text()


def test_a_latency_limit_needs_latency_mode(bench):
    with pytest.raises(convpipe.InputError, match="--mode both"):
        bench.run("bench", models=bench.run("np.model"), modes="throughput", max_latency=5)


def test_each_model_is_timed_in_its_own_process_in_each_setting(plugin):
    y = "(open(f'pids/{os.getpid()}-%s-{len(x)}', 'w').close(), x)[1]"
    Path("pids").mkdir()
    options = {"batch_sizes": [1, 4], "modes": ["latency", "throughput"], "seconds": 0.05}
    record = convpipe.run(
        toy(
            None,
            plugin,
            a=("np.model", {"y": y % "a"}),
            b=("np.model", {"y": y % "b", "inputs": "x[4,3]"}),
            job=("bench", {"models": ["a", "b"], "names": ["a", "b"], "threads": 2, **options}),
        )
    )
    rows = stage_of(record, "job")["result"]["latency"]
    assert [(r["name"], r["batch"], r["mode"][0], "speedup" in r) for r in rows] == [
        *[("a", 1, "l", False), ("a", 1, "t", False)],
        *[("a", 4, "l", False), ("b", 4, "l", True), ("a", 4, "t", False), ("b", 4, "t", True)],
    ]
    assert all(r["p50_ms"] <= r["p90_ms"] <= r["p99_ms"] and r["peak_memory_bytes"] for r in rows)
    pids = [file.name.split("-")[0] for file in Path("pids").iterdir() if file.name[-1] != "2"]
    assert len(set(pids)) == len(pids) == 6
    assert "b takes no batch of 1" in stage_of(record, "job/bench.measure")["warnings"][0]


def test_a_baseline_in_the_output_folder_is_kept(plugin):
    def pipeline(**options):
        job = ("bench", {"models": "a", "seconds": 0.05, **options})
        return toy(None, plugin, a=("np.model", {"pause": 0.005}), job=job)

    record = convpipe.run(pipeline(), output="out")
    stage_of(record, "job")["result"]["latency"][0] |= {"p50_ms": 1e6, "p50_interval_ms": [1e6] * 2}
    text = write("out/run.json", json.dumps(record)).read_text()
    record = convpipe.run(pipeline(baseline="out/run.json", max_slowdown="200%"), output="out")
    assert "+200% is allowed" in stage_of(record, "job")["result"]["message"]
    assert Path("out/run.json.bak").read_text() == text
    with pytest.raises(convpipe.InputError, match="write 10% for per cent"):
        convpipe.run(pipeline(baseline="out/run.json", max_slowdown=10))


def test_a_stage_that_runs_alone_overlaps_no_other():
    plugin = TOY.read_text().replace('@stage("toy.write")', '@stage("toy.write", alone=True)')
    plugin = plugin.replace('print("chatter")', "time.sleep(0.2)")
    stages = {f"s{n}": ("toy.write", {"text": str(n)}) for n in range(3)}
    record = convpipe.run(toy(None, write("alone.py", plugin).absolute(), **stages), jobs=3)
    starts = np.sort([stage["started"] for stage in record["stages"]])
    assert np.diff(starts).min() >= 0.2


def test_an_input_without_a_batch_axis_keeps_its_shape(bench):
    model = bench.run("np.model", y="x * w", inputs=["x[?,3]", "w[3]"])
    np.savez("call.npz", x=np.eye(3), w=np.ones(3))
    verdict = bench.run("bench", models=model, example=Path("call.npz"), seconds=0.01)
    assert verdict.figures["latency"][0]["shapes"] == [[1, 3], [3]]
