"""Run the real command, and write pipelines for it."""

import io
import json
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

from convpipe.cli import app

TOY = Path(__file__).with_name("toy_plugin.py")


def convpipe(*arguments, timeout=300, **options):
    command = [sys.executable, "-m", "convpipe", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert "Traceback" not in done.stderr or "-v" in arguments, done.stderr
    return done


def record_of(*arguments, expect=0, **options):
    done = convpipe(*arguments, "--json", **options)
    assert done.returncode == expect, done.stderr
    return json.loads(done.stdout)


def warm_record_of(*arguments, expect=0):
    """The command runs in this process, whose worker hosts have imported the frameworks already."""
    words = [*map(str, arguments), "--json"]
    with mock.patch("sys.argv", ["convpipe", *words]), redirect_stdout(printed := io.StringIO()):
        status = app(words, standalone_mode=False)
    record = json.loads(printed.getvalue())
    assert status == expect, record["errors"]
    return record


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def toy(publish=None, plugin=TOY, **stages):
    """A pipeline of toy stages. Each is `(uses, options)` or `(uses, options, settings)`."""
    nodes = {n: {"uses": s[0], "with": s[1], **(s[2] if s[2:] else {})} for n, s in stages.items()}
    return {"version": 1, "plugins": [str(plugin)], "stages": nodes, "publish": publish}


def statuses(record):
    return {stage["id"]: stage["status"] for stage in record["stages"] if not stage["parent"]}


def stage_of(record, name):
    return next(stage for stage in record["stages"] if stage["id"] == name)
