"""Every release must keep to the files in `v1/`. Add samples of a new version; never edit these."""

import contextlib
import shutil
from pathlib import Path

import convpipe
from commands import stage_of, toy
from convpipe import report
from stored_formats import assert_keeps, read

V1 = Path(__file__).with_name("v1")


def test_a_version_1_pipeline_runs_and_gives_what_version_1_files_hold():
    convpipe.run(V1 / "pipeline.yaml", output="out")
    stored, fresh = read(V1 / "run.json"), read("out/run.json")
    assert (fresh["version"], fresh["name"], fresh["seed"]) == (1, "sample", 7)
    for stage in (stage for stage in stored.pop("stages") if not stage["parent"]):
        assert_keeps(stage, stage_of(fresh, stage["id"]), stage["id"])
    assert_keeps(stored, fresh, "run")

    stored, fresh = read(V1 / "evidence.json"), read("out/0/model.txt.json")
    assert_keeps(stored, fresh, "evidence")
    for key in ("version", "verdict", "files"):
        assert fresh[key] == stored[key]


def test_a_version_1_record_serves_as_a_baseline_and_is_known_as_convpipes():
    Path("out").mkdir()
    shutil.copyfile(V1 / "run.json", "out/run.json")
    options = {"seconds": 0.05, "baseline": V1 / "run.json"}
    pipeline = toy(a=("toy.linear", {}), job=("bench", {"models": "a", **options}))
    with contextlib.suppress(convpipe.CheckError):  # This machine may be the slower one.
        convpipe.run(pipeline, output="out")
    assert "slowdown" in stage_of(read("out/run.json"), "job")["result"]["latency"][0]
    assert not list(Path("out").glob("*.bak"))


def test_a_version_1_record_gives_a_report():
    assert b"Published 1 verified model" in report.render(read(V1 / "run.json"))
