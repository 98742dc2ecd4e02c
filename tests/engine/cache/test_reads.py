"""An edit to anything that a stage's code really read is a miss, and nothing else is."""

import os
import py_compile
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import statuses, toy, write

PLUGIN = """
import glob, importlib, importlib.util, multiprocessing, os, tempfile
from pathlib import Path
import numpy as np
from convpipe import Context, Files, hookimpl, stage
HERE = Path(__file__).parent
{top}

@stage("own", imports={imports})
def own(ctx: Context, path: Path | None = None) -> Files:
{body}
    ctx.result["value"] = value
    return Files(ctx.out)

@hookimpl
def convpipe_stages():
    return [own]
"""


def stage_that(body, top="", imports=()):
    """Gives a function that runs it, and tells its value and whether it ran."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    plugin = write("plugin/own.py", PLUGIN.format(body=body, top=top, imports=imports))

    def run(**options):
        stage = convpipe.run(toy(plugin=plugin, a=("own", options)), output="out")["stages"][0]
        return stage["result"]["value"], stage["status"]

    return run


def edit_unnoticeably(path, text):
    before = Path(path).stat()
    Path(path).write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setattr(
        sys, "path", [str(Path(folder).absolute()), *sys.path]
    )


BY_LOCATION = """
spec = importlib.util.spec_from_file_location("any", "lib/gains.py")
spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
value = module.GAIN
"""


@pytest.mark.parametrize(
    ("body", "imports"),
    [
        ("value = importlib.import_module('ga' + 'ins').GAIN", ()),
        ("from gains import GAIN as value", ("gains",)),
        (BY_LOCATION, ()),
    ],
    ids=["computed name", "declared", "by location"],
)
def test_a_module_counts_by_its_source_whatever_its_bytecode_says(on_path, body, imports):
    py_compile.compile(write("lib/gains.py", "GAIN = 1"))
    on_path("lib")
    run = stage_that(body, imports=imports)
    assert [run(), run()] == [(1, "ran"), (1, "cached")]
    edit_unnoticeably("lib/gains.py", "GAIN = 2")
    assert run() == (2, "ran")


def test_a_module_that_is_now_found_elsewhere_or_at_all_is_a_miss(on_path):
    run = stage_that(
        """
        try:
            value = importlib.import_module("kit.gains").GAIN
        except ImportError:
            value = 0
        """
    )
    assert run() == (0, "ran")
    on_path(write("one/kit/__init__.py", "").parents[1])
    assert run() == (0, "ran")
    write("one/kit/gains.py", "GAIN = 1")
    assert run() == (1, "ran")
    on_path(write("unrelated/other.py", "").parent)
    assert run() == (1, "cached")
    for gain, folder in ((2, "two"), (3, "plugin")):
        write(f"{folder}/kit/__init__.py", "")
        write(f"{folder}/kit/gains.py", f"GAIN = {gain}")
        on_path("two")
        assert run() == (gain, "ran")


FINDER = """
import pathlib, sys

class EditableFinder:
    def find_spec(name, path, target=None):
        if name == "gains":
            checkout = pathlib.Path(os.path.realpath("checkout"))
            return importlib.util.spec_from_file_location(name, checkout / "gains.py")

sys.meta_path.append(EditableFinder)
"""


def test_an_editable_install_with_a_finder_of_its_own_counts_by_its_source(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    run = stage_that("from gains import GAIN as value", top=FINDER)
    for gain, folder in ((1, "one"), (2, "one"), (3, "two")):
        write(f"{folder}/gains.py", f"GAIN = {gain}")
        Path("checkout").unlink(missing_ok=True)
        Path("checkout").symlink_to(folder)
        assert run() == (gain, "ran")
    assert run() == (3, "cached")


def test_an_installed_library_counts_by_its_version(on_path):
    write("site-packages/gains.py", "GAIN = 1")
    record = write("site-packages/acme_kit-1.0.dist-info/RECORD", "gains.py,,\n")
    write(record.with_name("METADATA"), "Name: acme-kit\nVersion: 1.0\n")
    on_path("site-packages")
    run = stage_that("from gains import GAIN as value")
    run()
    write("site-packages/gains.py", "GAIN = 22")
    assert run() == (1, "cached")
    record.parent.rename("site-packages/acme_kit-1.1.dist-info")
    assert run() == (22, "ran")


IN_A_FORK = """
ours, theirs = multiprocessing.Pipe()
if os.fork() == 0:
    theirs.send(Path("gain.txt").read_text())
    os._exit(0)
value = ours.recv()
"""


@pytest.mark.parametrize(
    ("body", "top"),
    [("value = GAIN", "GAIN = (HERE / '../gain.txt').read_text()"), (IN_A_FORK, "")],
    ids=["on import", "in a fork"],
)
def test_a_file_that_a_plugin_reads_counts_by_its_content(body, top):
    write("gain.txt", "1")
    run = stage_that(body, top)
    assert run() == ("1", "ran")
    write("gain.txt", "1")
    assert run() == ("1", "cached")
    edit_unnoticeably("gain.txt", "2")
    assert run() == ("2", "ran")


def test_weights_that_native_code_reads_count_too():
    import h5py
    from safetensors.numpy import save_file

    def save_h5(value):
        with h5py.File("w.h5", "w") as file:
            file["w"] = value

    run = stage_that(
        """
        import h5py, safetensors.numpy
        value = [safetensors.numpy.load_file("w.st")["w"], h5py.File("w.h5")["w"][()]]
        """
    )
    for first, second in ((1, 1), (2, 1), (2, 2)):
        save_file({"w": np.array([first])}, "w.st")
        save_h5(second)
        assert run() == ([[first], second], "ran")


def test_a_file_that_was_looked_for_or_listed_is_a_miss_once_it_is_there():
    run = stage_that("value = [os.path.exists('local.json'), glob.glob('parts/*')]")
    write("parts/a", "")
    assert run() == ([False, ["parts/a"]], "ran")
    write("local.json", "{}")
    assert run() == ([True, ["parts/a"]], "ran")
    Path("parts/a").rename("parts/b")
    assert run() == ([True, ["parts/b"]], "ran")


def test_what_a_stage_makes_for_itself_and_the_systems_files_spoil_no_hit(monkeypatch):
    run = stage_that(
        """
        if os.path.exists("/proc/uptime"):
            Path("/proc/uptime").read_text()
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
            np.save(f"{folder}/x.npy", 1), np.load(f"{folder}/x.npy"), Path(file.name).read_text()
        with open("diary.txt", "a") as diary:
            diary.write("ran")
        if not Path("download").exists():
            Path("draft").write_text("1")
            Path("draft").rename("download")
        value = Path("download").read_text()
        """
    )
    run()
    write("plugin/notes.txt", "unrelated")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        assert run() == ("1", "cached")
    write("download", "2")
    assert run() == ("2", "ran")


def test_a_file_that_changes_after_it_was_read_gives_no_hit():
    write("count", "0")
    run = stage_that("value = Path('count').read_text(); Path('count').write_text(value + '0')")
    assert [run(), run()] == [("0", "ran"), ("00", "ran")]


def test_equal_files_with_other_neighbours_are_other_calls_even_in_one_run():
    stage_that("value = path.with_name('gain.txt').read_text()")
    for name in "ab":
        write(f"{name}/model", "the same")
        write(f"{name}/gain.txt", name)
    calls = {name: ("own", {"path": f"{name}/model"}) for name in "ab"}
    record = convpipe.run(toy(plugin="plugin/own.py", **calls))
    assert {stage["result"]["value"] for stage in record["stages"]} == {"a", "b"}
    assert str(Path("a/gain.txt").absolute()) in record["sources"]


def test_a_source_that_was_moved_still_hits_if_nothing_beside_it_was_read():
    run = stage_that("value = path.read_text()")
    run(path=write("a/model", "text"))
    assert run(path=Path(shutil.move("a", "b"), "model")) == ("text", "cached")


NET = """
import importlib, json
from pathlib import Path
import torch

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.gain = json.loads(Path(__file__).with_name("config.json").read_text())
    def forward(self, x):
        beside, far = map(importlib.import_module, ("beside", "far"))
        return super().forward(x) + self.gain * beside.GAIN * far.GAIN
"""


@pytest.mark.slow
def test_no_stage_that_runs_a_models_code_gives_a_stale_hit(on_path):
    import torch

    torch.save({"weight": torch.ones(1, 2), "bias": torch.zeros(1)}, "net.pt")
    write("project/net.py", NET)
    write("project/config.json", "2")
    write("project/beside.py", "GAIN = 3")
    on_path(write("lib/far.py", "GAIN = 5").parent)
    hints = {"model_class": "project/net.py:Net", "inputs": ["x[?,2]"]}
    pipeline = toy(
        source=("load", {"path": "net.pt", **hints}),
        traced=("torch.trace", {"model": "source"}),
        check=("validate", {"reference": "source", "candidate": "traced"}),
        publish={"model": "traced"},
    )

    def run():
        record = convpipe.run(pipeline, output="out")
        return torch.jit.load("out/model.pt")(torch.zeros(1, 2))[0].item(), record

    assert run()[0] == 30
    assert set(statuses(run()[1]).values()) == {"cached"}
    write("project/config.json", "7")
    write("lib/far.py", "GAIN = 1")
    assert run()[0] == 21
