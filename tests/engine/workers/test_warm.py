"""Runs inside `convpipe.warm()` share hosts, and get what new hosts would give them."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import convpipe
from commands import stage_of, toy, write
from convpipe.engine.workers import shared_hosts
from waiting import eventually, gone

PLUGIN = """
    import os, tempfile
    from convpipe import Context, Files, hookimpl, stage

    @stage("NAME.look", cache=False)
    def look(ctx: Context) -> Files:
        left = os.listdir(tempfile.gettempdir())
        tempfile.mkstemp()
        ctx.result.update(
            host=os.getppid(), folder=os.getcwd(), left=left, word="first", hash=hash("a"),
            trusted=ctx.trust_code, cache=os.environ["CONVPIPE_CACHE_DIR"],
            colour=os.environ.get("COLOUR"),
        )
        return Files(ctx.out)

    @hookimpl
    def convpipe_stages():
        return [look]
"""


@pytest.fixture(autouse=True)
def outside_the_block_of_the_test_session(monkeypatch):
    monkeypatch.setattr(shared_hosts, "_OF_THE_PROCESS", shared_hosts.SharedHosts())


@pytest.fixture
def look(tmp_path):
    plugin = write(tmp_path / "plugins/looking.py", PLUGIN.replace("NAME", "local"))

    def run(uses="local.look", **options):
        return stage_of(convpipe.run(toy(None, plugin, a=(uses, {})), **options), "a")["result"]

    return run


def hang(**settings):
    return convpipe.run(toy(a=("toy.misbehave", {"how": "hang"}, settings)))


def hanging():
    """The host, the worker and the worker's child."""
    eventually(Path("pids").exists)
    return [int(pid) for pid in Path("pids").read_text().split()]


def test_a_shared_host_takes_on_each_run_and_ends_with_the_outer_block(look, tmp_path, monkeypatch):
    with pytest.raises(ZeroDivisionError), convpipe.warm():
        with convpipe.warm():
            first = look(trust_code=True)
        (other := tmp_path / "other").mkdir()
        monkeypatch.chdir(other)
        monkeypatch.setenv("CONVPIPE_CACHE_DIR", str(other))
        write(
            tmp_path / "plugins/looking.py", PLUGIN.replace("NAME", "local").replace("first", "2")
        )
        changed = {"folder": str(other), "cache": str(other), "trusted": False, "word": "2"}
        assert look() == first | changed and first["left"] == []
        raise ZeroDivisionError
    assert gone(first["host"])


def test_another_seed_or_variable_gets_its_own_host_and_few_are_kept(look, monkeypatch):
    with convpipe.warm():
        first, seeded = look(), look(seed=1)
        assert first["hash"] != seeded["hash"] and look() == first
        monkeypatch.setenv("COLOUR", "red")
        assert look()["colour"] == "red"
        assert gone(seeded["host"]) and not gone(first["host"])


def test_a_plugin_that_is_installed_or_edited_inside_the_block_counts(look, tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with convpipe.warm():
        look()
        source = write(site / "late_plugin.py", PLUGIN.replace("NAME", "late"))
        write(site / "late-1.dist-info/METADATA", "Name: late\nVersion: 1\n")
        write(site / "late-1.dist-info/entry_points.txt", "[convpipe]\nlate = late_plugin\n")
        assert look("late.look")["word"] == "first"
        source.write_text(source.read_text().replace("first", "second"))
        assert look("late.look")["word"] == "second"


def test_a_time_out_spares_the_host_and_a_crashed_host_is_replaced(look):
    with convpipe.warm():
        host = look()["host"]
        with pytest.raises(convpipe.StageError, match="timed out"):
            hang(timeout=0.3)
        assert look()["host"] == host
        os.kill(host, signal.SIGKILL)
        assert (another := look()["host"]) != host
    assert gone(another)


def test_ctrl_c_ends_the_jobs_of_its_run_and_not_those_of_another_thread(look):
    def interrupt():
        hanging(), eventually(Path("waiting").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    meeting = toy(a=("toy.meet", {"mine": "waiting", "other": "go"}))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as threads:
        try:
            with convpipe.warm():
                other = threads.submit(convpipe.run, meeting)
                threads.submit(interrupt)
                with pytest.raises(KeyboardInterrupt):
                    hang()
                host, *family = hanging()
                eventually(lambda: all(map(gone, family)))
                assert look()["host"] == host
            assert not gone(host)  # The other run still has it.
        finally:
            signal.signal(signal.SIGINT, usual)
            Path("go").touch()
    assert other.result()["exit_status"] == 0 and gone(host)


def test_no_host_outlives_a_program_that_is_killed_between_runs():
    script = f"""
        import os, convpipe, psutil
        with convpipe.warm():
            convpipe.run({toy(a=("toy.write", {}))})
            print(psutil.Process().children()[0].pid, flush=True)
            os.kill(os.getpid(), 9)
    """
    done = subprocess.run([sys.executable, write("script.py", script)], capture_output=True)
    eventually(lambda: gone(int(done.stdout)))
