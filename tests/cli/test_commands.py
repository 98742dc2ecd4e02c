import json
import os
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from commands import convpipe, record_of, toy, write


@pytest.fixture
def file():
    pipeline = toy(a=("toy.write", {}), b=("toy.join", {"parts": ["a"]}), publish={"<b>": "b"})
    return write("p.yaml", json.dumps(pipeline))


def test_a_log_gets_plain_lines_and_no_chatter(file):
    done = convpipe("run", file)
    assert (done.returncode, done.stdout) == (0, "")
    assert "ran     b (toy.join)" in done.stderr
    assert "\x1b" not in done.stderr and "chatter" not in done.stderr
    assert "chatter" in convpipe("run", file, "-v", "--no-cache").stderr


def test_a_terminal_gets_live_progress(file):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "convpipe", "run", file]
    subprocess.run(
        command, stderr=theirs, env={**os.environ, "TERM": "xterm"}, timeout=120, check=True
    )
    assert b"\x1b[2K" in os.read(ours, 65536)


def test_json_is_one_document_even_for_a_mistake():
    record = record_of("run", write("p.yaml", "version: 1"), expect=2)
    assert (record["status"], record["stages"]) == ("error", [])
    assert "p.yaml:1:1: there are no stages" in record["errors"][0]


def test_check_says_whether_there_are_mistakes(file):
    assert convpipe("check", file).stdout == "p.yaml: no mistakes in its 2 stages.\n"
    assert convpipe("check", file, "--set", "novalue").returncode == 2
    assert record_of("check", "missing.yaml", expect=2)["status"] == "error"


def test_graph_draws_text_and_mermaid(file):
    assert "b  toy.join   <- a" in convpipe("graph", file).stdout
    chart = convpipe("graph", file, "--format", "mermaid").stdout
    assert "n0 --> n1" in chart and "#60;b#62;" in chart


def test_stages_lists_and_describes():
    assert "tf.restore_checkpoint" in convpipe("stages").stdout
    assert "f32 | f16" in convpipe("stages", "openvino.convert").stdout
    assert "Did you mean 'validate'?" in convpipe("stages", "valdate").stderr


def test_the_schema_takes_the_examples_and_refuses_a_misspelt_option(root):
    schema = json.loads(
        convpipe(
            "schema",
            *(f"--plugin={root}/pipelines/{p}.py" for p in ("demo/train_digits", "torch/training")),
        ).stdout
    )
    examples = [
        YAML(typ="safe").load(path) for path in sorted((root / "pipelines").rglob("*.yaml"))
    ]
    for example in examples:
        jsonschema.validate(example, schema)
    next(iter(examples[0]["stages"].values()))["with"]["precison"] = "f16"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(examples[0], schema)


def test_doctor_lists_plugins_and_libraries():
    facts = record_of("doctor")
    versions = {plugin["name"]: plugin["version"] for plugin in facts["plugins"]}
    assert versions["tensorflow"] == facts["convpipe"]
    assert facts["libraries"]["openvino"] in convpipe("doctor").stdout


def test_graph_needs_no_model_files(root):
    assert "tf.load_graph" in convpipe("graph", root / "pipelines/frozen_graph.yaml").stdout


def test_the_home_of_an_unknown_user_is_just_a_missing_path():
    assert convpipe("check", "~nobody-at-all/p.yaml").returncode == 2
