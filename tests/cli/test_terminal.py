"""What a stranger reads: each command on a model that passes, one that fails and one refused."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from commands import convpipe as command
from commands import toy, write
from convpipe.cli import app
from convpipe.cli.printing import short_paths
from convpipe.cli.terminal import progress, tables
from convpipe.cli.terminal.screen import Screen
from convpipe.cli.terminal.wrapping import wrap
from convpipe.commands.start import RunOptions, start
from convpipe.registry.plugins import Registry
from convpipe.sdk import results
from onnx_models import VECTOR, saved

WEIGHTS = np.random.default_rng(0).normal(size=(8, 8))
STAGE_NAMES = [name for name in Registry().stages if "." in name]


@pytest.fixture
def shown(capsys, monkeypatch):
    """Run a command at 80 columns, and give what it printed."""
    monkeypatch.setenv("COLUMNS", "80")
    saved("right.onnx", VECTOR, "y = MatMul(x, w)", w=WEIGHTS)
    saved("wrong.onnx", VECTOR, "y = MatMul(x, w)", w=WEIGHTS.T)
    write("notes.txt", "no model")
    x = np.random.default_rng(1).normal(size=(400, 8)).astype("f4")
    np.savez("test.npz", x=x, labels=(x @ WEIGHTS).argmax(1))

    def run(line, expect=0):
        assert (app(line.split(), standalone_mode=False) or 0) == expect
        text = "".join(reversed(capsys.readouterr()))
        assert max(map(len, text.splitlines())) <= 80, text
        assert not [name for name in STAGE_NAMES if name in text], text
        assert not re.search(r"check_\w+|\bsource \(|\bmodel1\b", text), text
        assert str(Path.cwd()) not in text
        return text

    return run


@pytest.mark.slow
def test_a_conversion_ends_with_what_was_made_how_it_was_checked_and_the_next_step(shown):
    text = shown("convert right.onnx --to openvino,onnx -o out")
    assert text.startswith("Loaded right.onnx, an ONNX model (")
    ending = text[text.index("Published") :]
    assert re.findall(r"^Published (.*)\n  Same answers on \d+ calls", ending, re.M) == [
        "out/model.xml (verified)",
        "out/model.onnx (verified)",
    ]
    assert text.count("Tried x[") == text.count("The inputs were made up") == 1
    assert "Next: Time it with `convpipe bench out/model.xml out/model.onnx`." in ending
    assert re.search(r"\nPassed in [\d.]+ s\. Report: out/report\.html\n$", ending)
    assert "made up" not in shown("convert right.onnx --to onnx --data test.npz -o real")
    assert "Passed: 2 models are verified on cpu.\nNext: " in shown("verify out")

    Path("out/model.onnx").write_bytes(b"damaged")
    text = shown("verify out", expect=1)
    assert "model.xml" not in text and "1 of 2 models failed" in text
    assert text.endswith("Next: Do not serve a model that fails here.\n")


def test_an_unverified_model_is_never_said_to_have_passed(shown):
    text = shown("convert right.onnx --to onnx --no-validate -o out")
    assert "Published out/model.onnx (unverified)" in text and "Passed" not in text


def test_a_failed_check_names_the_difference_and_the_next_step(shown):
    text = shown("compare right.onnx wrong.onnx -o out", expect=1)
    assert "\nError: 'y' is off by" in text and "\nNext: Do not rely on the candidate" in text
    assert text.splitlines()[-1].startswith("Failed a check after")


@pytest.mark.parametrize(
    "line",
    [
        "convert notes.txt",
        "compare right.onnx notes.txt",
        "evaluate right.onnx notes.txt --data test.npz",
        "bench notes.txt",
        "optimize notes.txt --data test.npz",
        "inspect notes.txt",
    ],
)
def test_a_refusal_says_why_once_and_then_what_to_do(shown, line):
    text = shown(line, expect=2)
    assert text.count("Error: notes.txt is no model") == 1 and "skipped" not in text
    assert f"`convpipe {line.split()[0]} --help`" in text[text.index("Next: ") :]


@pytest.mark.slow
def test_an_error_that_both_targets_have_is_said_once(shown):
    saved("dead.onnx", VECTOR, "y = MatMul(x, w)", w=0 * WEIGHTS)
    text = shown("convert dead.onnx --to openvino,onnx", expect=1)
    assert text.count("Error: ") == 1 and "Error: onnx and openvino: The outputs did not" in text
    assert "\nInconclusive after " in text


def test_of_several_models_each_has_its_own_outcome(shown):
    text = shown("convert right.onnx notes.txt --to onnx -o out", expect=2)
    assert "Published out/right/model.onnx (verified)" in text and "Error: notes: " in text
    assert "Only a part was published" in text


def test_a_job_shows_its_table_within_the_width(shown):
    text = shown("evaluate right.onnx wrong.onnx --data test.npz --max-drop 0.01", expect=1)
    assert re.search(r"right\.onnx +top1 +1\.0000", text) and "\nNext: " in text
    text = shown("bench right.onnx wrong.onnx --seconds 0.1 -o times")
    assert "p50 ms" in text and "Speed-up" in text and "`--baseline times/run.json`" in text


def test_a_job_with_no_limit_is_not_said_to_have_passed(shown):
    text = shown("evaluate right.onnx wrong.onnx --data test.npz")
    assert "add --max-drop" in text and text.splitlines()[-1].startswith("Finished in")


def test_a_model_that_an_earlier_run_left_is_pointed_out(shown):
    assert "earlier" not in shown("convert right.onnx --to onnx -o out")
    text = shown("convert notes.txt --to onnx -o out", expect=2)
    assert "Warning: out/model.onnx is from an earlier run" in text


def test_a_reader_that_leaves_does_not_end_the_run():
    write("p.yaml", json.dumps(toy(a=("toy.write", {}), publish={"a": "a"})))
    reading, writing = os.pipe()
    os.close(reading)
    run = [sys.executable, "-m", "convpipe", "run", "p.yaml", "--json"]
    done = subprocess.run(run, stdout=subprocess.PIPE, stderr=writing, timeout=120)
    os.close(writing)
    assert done.returncode == 0 and json.loads(done.stdout)["published"]


def test_inspect_ends_with_the_command_that_converts(shown):
    assert shown("inspect right.onnx").endswith("run `convpipe convert right.onnx`.\n")


def test_an_error_that_names_no_model_is_given_its_subject(shown):
    write("broken.csv", "a,b\n1")
    text = shown("evaluate right.onnx --data broken.csv", expect=2)
    assert "broken.csv" in text[text.index("Error: ") :].splitlines()[0]


def test_a_log_keeps_each_sentence_on_one_line():
    write("notes.txt", "no model")
    lines = command("convert", "notes.txt").stderr.splitlines()
    assert all(line.endswith((".", "report.html")) for line in lines if line), lines


def test_a_log_is_told_what_still_runs(monkeypatch):
    monkeypatch.setattr(progress, "LONGEST_SILENCE_S", 0.05)
    log, registry = io.StringIO(), Registry()
    listener = progress.Progress(Screen(log), registry.stages, in_words=False)
    pipeline = toy(slow=("toy.misbehave", {"how": "hang"}, {"timeout": 1}))
    start(pipeline, {}, RunOptions(), [listener], registry)
    assert re.match(r"Still running slow \(toy\.misbehave\) \(\d+ s\)\.\n", log.getvalue())


def test_a_crash_in_a_pipeline_names_the_user_s_stage_and_its_log():
    write("p.yaml", json.dumps(toy(mine=("toy.misbehave", {"how": "raise"}))))
    said = command("run", "p.yaml", "-o", "out").stderr
    assert "Error: mine: " in said and "Log: out/logs/mine.log" in said


def test_wrapping_breaks_nothing_that_is_to_be_pasted():
    whole = ["`convpipe verify my out`", "--weights PREFIX", "[3, 0]", 'pip install "convpipe[hf]"']
    for width in range(10, 60):
        text = wrap(f"Try {' and then '.join(whole)}\n  code = line(a, b)", width, hanging="  ")
        assert all(part in text for part in [*whole, "\n    code = line(a, b)"]), width


def test_only_paths_below_the_working_directory_are_shortened():
    here = Path.cwd()
    said = short_paths(f"{here}/a, '{here}/b', {here}-2/c and /other{here}/d")
    assert said == f"a, 'b', {here}-2/c and /other{here}/d"


def test_a_wide_table_goes_on_in_another_block_and_loses_no_cell():
    rows = [["Model", *(f"column {n}" for n in range(12))], ["mine", *map(str, range(100, 112))]]
    text = tables.of_result({"table": rows}, 80)
    assert max(map(len, text.splitlines())) <= 80 and text.count("mine") == 2
    assert all(cell in text for row in rows for cell in row)


def test_a_wide_search_keeps_each_variant_s_speed_drop_and_outcome():
    score = results.Score(value=0.9, difference=-0.01, interval=(-0.02, 0.0))
    variant = results.VariantOutcome(
        name="openvino static quantize",
        outcome="It cannot be quantised, since " + "many words follow " * 8,
        accuracy=score,
        latency=None,
        drop=0.01,
        speedup_over_default=1.5,
    )
    search = results.Search(
        metric="top1", max_drop=0.1, chosen="", variants=[variant], table=[["x" * 99]]
    )
    text = tables.of_result(search.to_json(), 80)
    assert max(map(len, text.splitlines())) <= 80
    assert " ".join(text.split()).endswith(f"1.50x 0.0100 {variant.outcome.strip()}")
