import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import commands
import convpipe
from commands import record_of, stage_of, toy, write
from convpipe.commands import rerun_command
from convpipe.engine import runner
from reports import conversion, run, sections

ONE = toy(a=("toy.write", {}))


def test_the_record_has_each_stages_needs():
    record = run(conversion())
    needs = {stage["id"]: stage["needs"] for stage in record["stages"] if stage["needs"]}
    assert needs == {"made": ["source"], "check": ["source", "made"]}


def test_the_command_repeats_a_run_with_a_random_seed():
    write("my pipeline.yaml", json.dumps(ONE))
    first = record_of("run", "my pipeline.yaml", "--seed", "random", "--no-cache")
    wanted = f"convpipe run 'my pipeline.yaml' --no-cache --json --seed {first['seed']}"
    assert (first["command"], first["directory"]) == (wanted, str(Path.cwd()))
    again = record_of(*shlex.split(first["command"])[1:])
    assert stage_of(again, "a")["result"] == stage_of(first, "a")["result"]
    assert not Path("cache").exists()
    assert (
        rerun_command.command(["run", "--seed=1", "--", "-x"], 2) == "convpipe run --seed 2 -- -x"
    )


def test_a_python_caller_gets_the_equivalent_call():
    first = convpipe.run(ONE, output=Path("out"), seed="random", cache=False)
    assert first["command"].endswith(f"output='out', seed={first['seed']}, cache=False)")
    assert stage_of(eval(first["command"]), "a")["result"] == stage_of(first, "a")["result"]
    live = rerun_command.call("convert", {"model": object(), "example": [np.ones(2)]}, 0)
    assert live == "convpipe.convert(model, example=example, seed=0)"


def test_the_terminals_last_line_names_the_report():
    write("p.yaml", json.dumps(conversion(error=1)))
    done = commands.convpipe("run", "p.yaml", "-o", "out")
    assert done.stderr.splitlines()[-1].endswith("Report: out/report.html")


def test_an_interrupted_run_has_a_report(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(runner._Walk, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(ONE)
    assert sections()["header"].startswith("Interrupted")


def test_only_a_report_that_is_not_convpipes_is_kept():
    write("out/report.html", "mine")
    run(ONE)
    run(ONE)
    assert [file.read_text() for file in Path("out").glob("*.bak*")] == ["mine"]
    assert not list(Path("out").glob(".report*"))


def test_a_report_that_cannot_be_written_is_a_warning():
    Path("out/report.html").mkdir(parents=True)
    record = run(ONE)
    assert (record["status"], record["report"]) == ("passed", None)
    assert "report.html cannot be written" in record["warnings"][0]
    assert json.loads(Path("out/run.json").read_text()) == record


def test_the_report_tells_of_a_record_that_cannot_be_written():
    Path("out/run.json").mkdir(parents=True)
    run(ONE)
    assert "run.json cannot be written" in sections()["header"]


def test_templates_are_compiled_once_and_a_damaged_cache_does_no_harm(monkeypatch):
    run(ONE)
    with monkeypatch.context() as patch:
        patch.setattr("jinja2.Environment.compile", None)
        assert run(ONE)["warnings"] == []
    folder = Path("cache/v1/templates")
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:20])
    assert run(ONE)["warnings"] == []
    folder.rename("elsewhere")
    folder.touch()
    assert run(ONE)["warnings"] == []


@pytest.mark.parametrize("arguments", [["--help"], ["check", "p.yaml"]])
def test_a_command_that_runs_nothing_does_not_import_jinja(arguments):
    write("p.yaml", json.dumps(ONE))
    command = [sys.executable, "-X", "importtime", "-m", "convpipe", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imported and "jinja2" not in imported
