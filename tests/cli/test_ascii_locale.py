import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from commands import record_of, toy, write

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="paths are always Unicode there")


@pytest.fixture(autouse=True)
def pipeline():
    path = str(write("modèle/é.txt", "read"))
    write("p.yaml", json.dumps(toy({"copy": "a"}, a=("toy.read", {"path": path}))))


def test_the_command_opens_a_path_with_accents_from_a_file():
    record_of("run", "p.yaml", "-o", "sortie-é", env=os.environ | ASCII)
    assert Path("sortie-é/copy/text.txt").read_text() == "read"


def test_a_program_is_told_how_to_open_it():
    command = [sys.executable, "-c", "import convpipe; convpipe.run('p.yaml')"]
    done = subprocess.run(command, env=os.environ | ASCII, capture_output=True, text=True)
    assert "Set PYTHONUTF8=1" in done.stderr.splitlines()[-1]
