"""Every later release must open what 0.2.0 wrote, which is in `0.2.0/`. Never edit those files."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import stage_of, toy, warm_record_of
from convpipe import report, results
from stored_formats import assert_keeps, read

SAMPLES = Path(__file__).with_name("0.2.0")


@pytest.fixture(autouse=True)
def copied(isolated):
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)


@pytest.mark.slow
def test_each_published_model_verifies_by_its_stored_calls():
    record = warm_record_of("verify", "converted", "baked", "generator", "optimized")
    models = results.Verification.from_json(record["stages"][0]["result"]).models
    assert len(models) == 10 and all(model.replay.calls for model in models)


@pytest.mark.slow
def test_a_saved_pipeline_runs_into_its_old_folder_and_keeps_every_key():
    convpipe.run("pipeline.yaml", output="converted")
    assert not list(Path("converted").rglob("*.bak"))
    stored, fresh = read(SAMPLES / "converted/run.json"), read("converted/run.json")
    assert [item["path"] for item in fresh["published"]] == [
        item["path"] for item in stored["published"]
    ]
    evidence = (read(folder / "converted/model.onnx.json") for folder in (SAMPLES, Path()))
    assert_keeps(*evidence, "evidence")
    for name in ("source", "onnx", "check_onnx", "triton"):
        assert_keeps(stage_of(stored, name), stage_of(fresh, name), name)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["openvino", "onnx"])
def test_a_generator_writes_the_tokens_of_its_source(target):
    model = convpipe.load(f"generator/model-{target}")
    written = model.generate(input_ids=np.array([[3, 9, 4]]), max_new_tokens=6)
    assert written.tolist() == [[3, 9, 4, 7, 25, 16, 7, 12, 22]]


def test_a_baked_model_is_checked_against_its_source_by_the_settings_beside_it():
    record = warm_record_of("compare", "source.onnx", "baked/model.onnx")
    assert "Its pixels are PIL's" in stage_of(record, "check")["result"]["message"]


@pytest.mark.parametrize(
    ("folder", "stage", "kind", "said"),
    [
        ("converted", "check_onnx", results.Check, b"Published 4 verified models"),
        ("optimized", "optimize", results.Search, b"onnx quantize_weights"),
        ("optimized", "check", results.Evaluation, b"cosine"),
        ("timed", "bench", results.Benchmark, b"source.onnx"),
        ("failed", "check/diagnose", results.Diagnosis, b"MatMul"),
    ],
)
def test_a_record_s_results_are_read_and_reported(folder, stage, kind, said):
    record = read(f"{folder}/run.json")
    assert isinstance(results.read(stage_of(record, stage)["result"]), kind)
    assert said in report.render(record)


def test_a_record_serves_as_a_baseline():
    options = {"models": "a", "seconds": 0.05, "baseline": "timed/run.json"}
    pipeline = toy(a=("load", {"path": "source.onnx"}), job=("bench", options))
    with contextlib.suppress(convpipe.CheckError):  # This machine may be the slower one.
        convpipe.run(pipeline, output="out")
    assert "slowdown" in stage_of(read("out/run.json"), "job")["result"]["latency"][0]
