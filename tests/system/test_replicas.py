import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import TOY, stage_of, toy, write

PROBE = TOY.with_name("probe_plugin.py")
X = np.arange(33, dtype="float32").reshape(11, 3)


def pipeline(model=None, x=X, **options):
    np.savez("data.npz", x=x, labels=np.zeros(len(x)))
    return toy(
        {"results": "out"},
        PROBE,
        model=("probe.echo", {"outputs": ["y"], **(model or {})}),
        out=("infer", {"model": "model", "data": "data.npz", **options}, {"timeout": 100}),
    )


def infer(document, **options):
    record = convpipe.run(document, output="out", **options)
    index = json.loads(Path("out/results/outputs.json").read_text())
    return record, {name: np.load(Path("out/results", file)) for name, file in index.items()}


def test_two_cpu_replicas_run_at_once_and_keep_the_order():
    record, outputs = infer(pipeline({"meet": 2}, batch_size=4), device="cpu,cpu", jobs=2)
    np.testing.assert_array_equal(outputs["y"], X, strict=True)
    shares = [s["result"]["samples"] for s in record["stages"] if s["uses"] == "infer.replica"]
    assert shares == [5, 6]


def test_each_replica_sees_only_its_own_gpu(nvml):
    sessions = nvml(0, 50, 0)
    document = pipeline({"outputs": ["where"]}, X[:3], devices="cuda:free:2,cpu")
    record, outputs = infer(document, device="auto")
    assert outputs["where"].tolist() == [b"cuda:0 GPU-a0", b"cuda:0 GPU-c0", b"cpu "]
    assert stage_of(record, "out")["result"]["devices"] == ["cuda:0", "cuda:2", "cpu"]
    assert sessions == ["closed"]


@pytest.mark.parametrize(
    ("shape", "x"), [([4, 3], X), ([1, 3], X), ([3], X), ([None, 3], X[:1]), ([4, 3], X[:1])]
)
def test_fixed_sizes_no_batch_axis_and_idle_replicas(shape, x):
    _, outputs = infer(pipeline({"shape": shape}, x, devices=["cpu", "cpu"]))
    np.testing.assert_array_equal(outputs["y"], x, strict=True)


def test_every_output_gets_a_file_of_its_own_and_text_is_not_cut():
    names = ["y", "Y", "../y", "text"]
    _, outputs = infer(pipeline({"outputs": names}, batch_size=2), device="cpu,cpu")
    assert list(outputs) == names
    assert len({file.name.lower() for file in Path("out/results").glob("*.npy")}) == 4
    assert outputs["text"].tolist() == [b"%d" % n for n in range(0, 33, 3)]


def test_an_npy_file_feeds_the_one_input():
    np.save("x.npy", X)
    run = ("infer", {"model": "model", "data": "x.npy"})
    _, outputs = infer(toy({"results": "out"}, model=("toy.linear", {}), out=run))
    np.testing.assert_array_equal(outputs["y"], 2 * X)


@pytest.mark.parametrize(
    ("model", "x", "options", "message"),
    [
        ({"outputs": ["total"]}, X, {}, "no row for each sample"),
        ({"outputs": ["square"]}, X, {"batch_size": 4}, "does not fit one array"),
        ({}, X[:0], {}, "holds no samples"),
        ({}, X[:, :2], {}, r"the model takes x\[\?,3\]"),
        ({}, X, {"devices": "cpu,cdua"}, "'cdua' is not a device"),
    ],
)
def test_what_cannot_be_split_or_joined_is_refused(model, x, options, message):
    with pytest.raises(convpipe.InputError, match=message):
        infer(pipeline(model, x, **options))


def test_a_terminal_shows_a_progress_row_for_each_replica():
    pty = pytest.importorskip("pty")
    write("p.yaml", json.dumps(pipeline({"meet": 2}, batch_size=2)))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "convpipe", "run", "p.yaml", "--device", "cpu,cpu", "-j2"]
    screen = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # That is how a terminal ends on Linux.
            while data := os.read(ours, 65536):
                screen += data
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", screen.decode())
    assert process.returncode == 0, text
    assert re.search(r"(.*answer a share of the samples +[1-9]\d%.*\n){2}", text), text
    assert "infer.replica" not in text
