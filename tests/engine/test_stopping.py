"""Real signals to real runs. Each run sends its own, so that it comes at a known moment."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import convpipe
import killing
from commands import TOY, toy, write
from convpipe.engine.output import journal
from waiting import eventually

STOP = """
import os, signal, tempfile, psutil

@stage("toy.stop")
def stop(ctx: Context, group: bool = False) -> Files:
    tempfile.mkdtemp()
    for _ in range(2):  # As `timeout` does.
        (os.killpg if group else os.kill)(psutil.Process().parent().ppid(), signal.SIGTERM)
    time.sleep(600)
"""
COMMAND = ["-m", "convpipe", "run", "p.yaml", "-o", "out", "--no-cache", "--junit", "junit.xml"]
PROGRAM = "import convpipe; convpipe.run('p.yaml', output='out', cache=False); print('went on')"


def stopped(arguments, prefix=(), **options):
    """The exit status and the record of a run that has left nothing behind."""
    plugin = write("stop.py", TOY.read_text().replace("[write,", "[stop, write,") + STOP).absolute()
    write("p.yaml", json.dumps(toy(None, plugin, stop=("toy.stop", options))))
    (temporary := Path("temporary").absolute()).mkdir()
    done = subprocess.run(
        [*prefix, sys.executable, *arguments],
        env=os.environ
        | {"TMPDIR": str(temporary), "RUN_MARK": str(temporary), "CONVPIPE_START_METHOD": "fork"},
        start_new_session=True,
        capture_output=True,
        timeout=120,
    )
    assert b"Traceback" not in done.stderr and not done.stdout
    assert not [path for path in temporary.iterdir() if path.is_dir()]
    assert not list(Path("cache").glob("*/convpipe-*"))
    eventually(lambda: not killing.marked(str(temporary)))
    assert Path("out/run.json").exists(), done.stderr
    record = json.loads(Path("out/run.json").read_text())
    assert record["status"] == "error" and "stopped before" in Path("out/report.html").read_text()
    return done.returncode, record


@pytest.mark.parametrize("more", [[], pytest.param(["--cluster=local"], marks=pytest.mark.slow)])
def test_sigterm_to_the_group_ends_a_stage_cleanly(more):
    status, record = stopped([*COMMAND, *more], group=True)
    assert status == record["exit_status"] == 143
    assert [stage["status"] for stage in record["stages"]] == ["skipped"]
    assert "Terminated" in Path("junit.xml").read_text()


def test_process_1_does_not_miss_sigterm_during_its_imports():
    prefix = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs a process namespace")
    # With `-m`, this folder comes first on the path. Nothing of convpipe's runs without pluggy.
    write(
        "pluggy.py",
        """
        import os, signal, sys
        assert os.getpid() == 1
        os.kill(1, signal.SIGTERM)
        del sys.path[0], sys.modules["pluggy"]
        import pluggy
        """,
    )
    status, record = stopped(COMMAND, prefix)
    assert (status, record["stages"]) == (143, []) and Path("junit.xml").exists()


def test_a_program_ends_by_the_signal_once_the_run_has_cleaned_up():
    status, record = stopped(["-c", PROGRAM])
    assert (status, record["exit_status"]) == (-signal.SIGTERM, 143)


def test_a_program_keeps_its_own_handler():
    own = "import signal as s, sys; s.signal(15, lambda *_: (s.signal(15, s.SIG_IGN), sys.exit(7)))"
    assert stopped(["-c", f"{own}; {PROGRAM}"])[0] == 7


def test_a_run_in_another_thread_leaves_the_signals_alone():
    records = []
    thread = threading.Thread(target=lambda: records.append(convpipe.run(toy(a=("toy.write", {})))))
    thread.start()
    thread.join()
    assert records[0]["status"] == "passed" and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(("step", "slope"), [("_copy", None), ("write_json", 2)])
def test_a_signal_during_publishing_leaves_a_whole_model_or_none(step, slope, monkeypatch):
    def signalled(*arguments, work=getattr(journal, step)):  # noqa: B008
        monkeypatch.setattr(journal, step, work)
        signal.raise_signal(signal.SIGINT)
        work(*arguments)

    monkeypatch.setattr(journal, step, signalled)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            convpipe.run(killing.pipeline(2), output="out")
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGINT, before)
    record = json.loads(Path("out/run.json").read_text())
    assert (record["exit_status"], bool(record["published"])) == (130, bool(slope))
    assert killing.published_slope() == slope and not Path("out/.convpipe/staging").exists()
