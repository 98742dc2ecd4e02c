"""Real packages, installed by pip into environments of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from commands import convpipe, write
from installing import environment, install

CORPUS_JOB = """
import json, sys
from pathlib import Path
import numpy as np
from convpipe import UnsupportedError
from convpipe.testing import Workbench

corpus, bench, outcomes = Path(sys.argv[1]), Workbench(Path("bench")), {}
for entry in json.loads((corpus / "index.json").read_text()):
    if entry["expect"] == "convert":
        source = bench.run("load", path=corpus / entry["name"] / entry["entry"])
        try:
            bench.run("convert", model=source, to="litert")
            outcomes[entry["name"]] = "verified"
        except UnsupportedError as error:
            outcomes[entry["name"]] = str(error)
Path("outcomes.json").write_text(json.dumps(outcomes))
"""


def shell(programs, script):
    variables = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    tools = 'pytest() { python -m pytest -p no:cacheprovider "$@"; }'
    done = subprocess.run(
        ["bash", "-ec", f"{tools}\n{script}"], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["9lives", "my plugin", "onnx", "taken"])
def test_new_plugin_refuses_a_bad_name_and_overwrites_nothing(name):
    write("taken/README.md", "mine")
    assert convpipe("new-plugin", name).returncode == 2
    assert [str(file) for file in Path().rglob("*.*")] == ["taken/README.md"]


def test_new_plugin_takes_the_name_of_an_empty_working_directory():
    Path("my-kit").mkdir()
    assert convpipe("new-plugin", ".", cwd="my-kit").returncode == 0
    assert '"my_kit.greet"' in Path("my-kit/convpipe_my_kit/__init__.py").read_text()


def test_the_reference_is_up_to_date(root):
    written = subprocess.check_output([sys.executable, root / "docs/write_reference.py"], text=True)
    assert written == (root / "docs/reference.md").read_text(), "run `make reference`"


@pytest.fixture
def litert(root):
    programs = environment(root)
    install(programs, root / "plugins/external/convpipe-litert")
    return programs


@pytest.mark.slow
def test_litert_passes_its_own_tests_and_works_in_every_command(root, litert):
    import keras

    shell(litert, f"pytest '{root}/plugins/external/convpipe-litert'")
    keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3)]).save("m.keras")
    shell(
        litert,
        "convpipe convert m.keras --to litert -o out; convpipe compare m.keras out/model.tflite",
    )
    assert json.loads(Path("out/model.tflite.json").read_text())["verdict"] == "passed"
    shown = shell(litert, "convpipe inspect out/model.tflite")
    assert "x[?,4] float32" in shown and "FULLY_CONNECTED 1" in shown


@pytest.mark.slow
def test_most_of_the_corpus_verifies_as_litert_and_the_rest_is_refused(corpus, litert):
    shell(litert, f"python {write('job.py', CORPUS_JOB)} '{corpus}'")
    outcomes = json.loads(Path("outcomes.json").read_text())
    assert list(outcomes.values()).count("verified") >= 10
    refusals = [text for text in outcomes.values() if text != "verified"]
    assert all("no built-in form of these operations" in text for text in refusals), refusals
