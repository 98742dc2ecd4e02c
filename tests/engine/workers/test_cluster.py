"""Real schedulers and workers, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import pytest

from commands import TOY, convpipe, record_of, stage_of, toy, write
from convpipe.engine.workers import cluster_worker
from waiting import eventually, gone

pytestmark = pytest.mark.slow
DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

GATE = '''
@stage("toy.gate")
def gate(ctx: Context, name: str) -> Files:
    """While the file `shut` exists, the first call says where it runs, and hangs."""
    if name == "3" and Path("shut").exists() and not Path("pids").exists():
        Path("draft").write_text(f"{os.getpid()} {os.getppid()}")
        Path("draft").rename("pids")
        time.sleep(600)
    ctx.progress(1, 1)
    return Files(ctx.out)
'''


@pytest.fixture
def cluster(tmp_path):
    """Gives a function that starts a worker for each environment, and returns the address."""
    from distributed import Client

    (home := tmp_path / "cluster").mkdir()
    quiet = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    file = home / "scheduler.json"
    started = [
        subprocess.Popen(
            [*DASK, "scheduler", *LOOPBACK, "--port=0", "--scheduler-file", file], **quiet
        )
    ]

    def start(*environments):
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for extra in environments:
            command = [*DASK, "worker", address, *LOOPBACK, "--nthreads=1"]
            started.append(subprocess.Popen(command, env=os.environ | extra, **quiet))
        with Client(address) as client:
            client.wait_for_workers(len(environments), timeout=60)
        return address

    yield start
    for process in started:
        for one in (*psutil.Process(process.pid).children(recursive=True), process):
            one.kill()
        process.wait()


@pytest.fixture
def matrix():
    plugin = TOY.read_text() + GATE
    plugin += "\n\n@hookimpl(specname='convpipe_stages')\ndef more():\n    return [gate]\n"
    stages = {
        "gate": ("toy.gate", {"name": "${slope}"}),
        "source": ("toy.linear", {"slope": "${slope}"}, {"needs": "gate"}),
        "model": ("toy.convert", {"model": "source", "error": "${error}"}),
        "check": ("validate", {"reference": "source", "candidate": "model"}),
    }
    document = toy({"model": "model"}, write("gated.py", plugin).absolute(), **stages)
    return write(
        "p.yaml", json.dumps({**document, "matrix": {"slope": [2, 3, 4], "error": [0, 1]}})
    )


def outcome(record):
    published = {
        item["path"]: {n: sha for n, sha in item["files"].items() if not n.endswith(".json")}
        for item in record["published"]
    }
    return [(cell["name"], cell["status"], cell["error"]) for cell in record["cells"]], published


def test_a_lost_worker_changes_no_verdict_and_no_model(cluster, matrix):
    local = record_of("run", matrix, "--no-cache", expect=1)
    Path("shut").touch()
    command = [
        sys.executable,
        "-m",
        "convpipe",
        "run",
        matrix,
        "--json",
        "--cluster",
        cluster({}, {}),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        eventually(Path("pids").exists)
        stage, host = map(int, Path("pids").read_text().split())
        psutil.Process(host).parent().kill()
        record = json.loads(process.communicate(timeout=120)[0])
    assert outcome(record) == outcome(local) and len(record["published"]) == 3
    assert len(record["host"]["cluster"]["workers"]) == 2
    eventually(lambda: gone(stage) and gone(host))
    assert record_of("run", matrix, expect=1)["workers"] == 0


def test_no_stage_outlives_a_main_process_that_is_killed(cluster, matrix):
    Path("shut").touch()
    command = [sys.executable, "-m", "convpipe", "run", matrix, "--cluster", cluster({})]
    with subprocess.Popen(command) as process:
        eventually(Path("pids").exists)
        process.kill()
    assert eventually(lambda: all(gone(int(pid)) for pid in Path("pids").read_text().split()))


def test_a_worker_that_differs_is_named_before_anything_runs(cluster, tmp_path):
    write("old/numpy-0.1.dist-info/METADATA", "Name: numpy\nVersion: 1.26.0\n")
    path = os.pathsep.join([str(tmp_path / "old"), os.environ.get("PYTHONPATH", "")])
    address = cluster({"PYTHONPATH": path, "CONVPIPE_DISABLE_PLUGINS": "onnx"})
    done = convpipe(
        "run", write("p.yaml", json.dumps(toy(a=("toy.write", {})))), "--cluster", address
    )
    assert done.returncode == 2 and not Path("runs").exists()
    assert (
        "has numpy 1.26.0, but this machine has 2" in done.stderr
        and "has no plugin onnx" in done.stderr
    )
    assert cluster_worker.survey([], [str(tmp_path), "/nowhere"])["unseen"] == ["/nowhere"]


def test_a_plugin_that_a_worker_cannot_see_comes_from_its_copy(tmp_path):
    copy = str(write("copy/plugin.py", "x = 1").absolute())
    assert cluster_worker._visible(str(tmp_path / "unseen.py"), copy) == copy
    assert cluster_worker._visible(str(write("other.py", "x = 2")), copy) == copy
    assert cluster_worker._visible(str(write("same.py", "x = 1")), copy) == "same.py"


def test_an_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = convpipe(
            "run", write("p.yaml", json.dumps(toy(a=("toy.write", {})))), "--cluster", address
        )
    assert done.returncode == 2 and f"No Dask scheduler answers at {address}" in done.stderr


def test_a_local_cluster_listens_on_loopback_and_isolates_its_stages():
    stages = {
        "wait": ("toy.meet", {"mine": "here", "other": "go"}),
        "crash": ("toy.misbehave", {"how": "segfault"}),
        "hang": ("toy.misbehave", {"how": "hang"}, {"timeout": 1}),
        "model": ("toy.linear", {}),
        "speed": ("bench", {"models": "model", "seconds": 0.05}),
    }
    write("p.yaml", json.dumps(toy(**stages)))
    command = [
        sys.executable,
        "-m",
        "convpipe",
        "run",
        "p.yaml",
        "--cluster=local",
        "--json",
        "--no-cache",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        eventually(Path("here").exists)
        listening = [
            c for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"
        ]
        Path("go").touch()
        record = json.loads(process.communicate(timeout=120)[0])
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert "SIGSEGV" in stage_of(record, "crash")["error"]
    assert "timed out" in stage_of(record, "hang")["error"]
    assert stage_of(record, "speed")["result"]["host"] == socket.gethostname()


THREADS = """
@stage("toy.threads")
def threads(ctx: Context) -> Files:
    ctx.result.update({n: v for n, v in os.environ.items() if "NUM_THREADS" in n or "TRIM" in n})
    return Files(ctx.out)
"""


def test_stages_inherit_the_users_thread_limits_but_not_the_nannys(cluster, monkeypatch):
    for name in [name for name in os.environ if "NUM_THREADS" in name or "TRIM" in name]:
        monkeypatch.delenv(name)
    plugin = write("threads.py", TOY.read_text().replace("[write,", "[threads, write,") + THREADS)
    file = write("p.yaml", json.dumps(toy(None, plugin.absolute(), a=("toy.threads", {}))))
    record = record_of("run", file, "--cluster", cluster({"MKL_NUM_THREADS": "1"}))
    assert stage_of(record, "a")["result"] == {"MKL_NUM_THREADS": "1"}


def test_calls_share_a_host_but_a_benchmark_waits_for_them(tmp_path, monkeypatch):
    def benchmark():
        with cluster_worker._share_of_the_host(alone=True):
            order.append("benchmark")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    order, waiting = [], threading.Thread(target=benchmark)
    with cluster_worker._share_of_the_host(alone=False):
        with cluster_worker._share_of_the_host(alone=False):
            waiting.start()
        waiting.join(0.3)
        order.append("call")
    waiting.join()
    assert order == ["call", "benchmark"]
