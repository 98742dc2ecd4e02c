import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import convpipe
import killing
from commands import TOY, stage_of, toy, write
from commands import convpipe as command
from convpipe import ConvpipeError
from convpipe.engine.cache import store
from convpipe.engine.output import journal
from convpipe.engine.workers import job
from convpipe.system.libraries import NO_TELEMETRY


@pytest.mark.parametrize("victim", ["main", "worker"])
def test_a_kill_at_a_random_moment_loses_nothing(victim):
    killing.survive_kills(3, victim)


def test_eight_runs_share_one_cache_while_it_is_pruned():
    stages = {f"s{n}": ("toy.write", {"text": str(n), "tally": f"tally{n}"}) for n in range(4)}
    everything = ("toy.join", {"parts": list(stages)})
    gate = ("toy.meet", {"mine": "${name}", "other": "go"}, {"needs": "all"})
    document = {**toy({"text": "all"}, **stages, all=everything, gate=gate), "params": {"name": ""}}
    base = [sys.executable, "-m", "convpipe", "run", write("p.yaml", json.dumps(document))]
    runs = [subprocess.Popen([*base, f"--set=name=at{n}", "-o", f"out{n}"]) for n in range(8)]
    while len(list(Path().glob("at?"))) < 8:
        assert command("cache", "prune", "--all").returncode == 0
        assert all(run.poll() is None for run in runs)
    Path("go").touch()
    assert [run.wait() for run in runs] == [0] * 8
    assert {Path(f"out{n}/text/text.txt").read_text() for n in range(8)} == {"0123"}
    assert [Path(f"tally{n}").read_text() for n in range(4)] == ["ran\n"] * 4


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize(
    ("owner", "name", "said"),
    [
        (job, "write_json", "The cache folder .* cannot be written"),
        (store, "write_json", "The cache folder .* cannot be written"),
        (store.FileLock, "acquire", "The cache folder .* cannot be written"),
        (journal.os, "fsync", "out cannot be written"),
        (tempfile, "TemporaryFile", "The output folder .* cannot be written"),
    ],
)
def test_a_full_or_read_only_disk_is_named_and_the_old_model_stays(
    monkeypatch, code, owner, name, said
):
    convpipe.run(killing.pipeline(2), output="out")
    with (
        monkeypatch.context() as patch,
        pytest.raises(ConvpipeError, match=f"{said}: {os.strerror(code)}"),
    ):
        patch.setattr(owner, name, failing(code))
        convpipe.run(killing.pipeline(3), output="out")
    assert killing.published_slope() == 2


def test_a_disk_that_fills_during_a_stage_is_named():
    plugin = TOY.read_text().replace(
        'print("chatter")', 'raise OSError(28, "No space left on device")'
    )
    with pytest.raises(ConvpipeError, match=r"disk is full.*convpipe cache prune"):
        convpipe.run(toy(None, write("full.py", plugin).absolute(), a=("toy.write", {})))


def test_a_worker_that_is_killed_for_memory_runs_again_alone():
    killed = 'Path("tried").exists() or (Path("tried").touch(), os.kill(os.getpid(), 9))'
    plugin = write("hungry.py", TOY.read_text().replace('print("chatter")', killed)).absolute()
    record = convpipe.run(toy(None, plugin, a=("toy.write", {})), jobs=2)
    assert "ran again, alone" in stage_of(record, "a")["notes"][0]
    Path("tried").unlink()
    with pytest.raises(convpipe.StageError, match="lack of memory"):
        convpipe.run(toy(None, plugin, a=("toy.write", {"text": "other"})), jobs=1)


def test_a_cache_file_that_goes_during_the_run_publishes_nothing_wrong():
    def remove(event):
        if event.kind == "stage_finished" and event.stage["id"] == "check":
            shutil.rmtree(store.Store(store.default_folder()).entries)

    convpipe.run(killing.pipeline(2), output="out")
    record = convpipe.api.start(
        killing.pipeline(3), None, convpipe.api.RunOptions(output="out"), [remove]
    )
    assert "changed in the cache during the run" in record["errors"][0]
    assert killing.published_slope() == 2
    convpipe.run("p.yaml", output="out")
    assert killing.published_slope() == 3


WATCH = """
import json, os, sys

unseen = {"openvino", "nncf", "onnxruntime"}

def watch(event, arguments):
    library = event == "import" and arguments[0].partition(".")[0]
    library = library if library in unseen and not unseen.remove(library) else None
    if library or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        with open(os.environ["SEEN"], "a") as file:
            print(json.dumps([library or event, dict(os.environ)]), file=file)
        if not library:
            raise OSError("This test allows no connection.")

sys.addaudithook(watch)
"""


@pytest.mark.slow
def test_telemetry_is_off_in_every_process_with_a_fresh_home(tmp_path):
    import numpy as np
    import onnx

    proto = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[1,4] x) => (float[1,3] y)'
        "{y = MatMul(x, w)}"
    )
    weights, x = (np.random.default_rng(0).normal(size=n).astype("f4") for n in ((4, 3), (80, 4)))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(proto, "m.onnx")
    np.savez("d.npz", x=x, labels=(x @ weights).argmax(1))
    write("watch/sitecustomize.py", WATCH)
    (home := tmp_path / "home").mkdir()
    path = os.pathsep.join(filter(None, [str(tmp_path / "watch"), os.environ.get("PYTHONPATH")]))
    bare = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": path,
        "SEEN": str(tmp_path / "seen"),
    }
    for arguments in (
        ["convert", "m.onnx", "-o", "out"],
        ["evaluate", "m.onnx", "out/model.xml", "--data", "d.npz"],
        ["optimize", "m.onnx", "--data=d.npz", "--to=openvino", "--seconds=0.05", "--max-drop=0.1"],
    ):
        done = command(*arguments, env=bare)
        assert done.returncode == 0, done.stderr
    seen = [json.loads(line) for line in Path("seen").read_text().splitlines()]
    assert {name for name, _ in seen} == {"openvino", "nncf", "onnxruntime"}
    assert all(NO_TELEMETRY.items() <= environment.items() for _, environment in seen)
    assert not (home / "intel").exists()
