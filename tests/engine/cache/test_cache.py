import json
import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import convpipe
from commands import TOY, record_of, statuses, toy, write
from convpipe.engine.cache.keys import Keys
from convpipe.engine.cache.store import Store
from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.registry.plugins import Plugin, Registry


def run(pipeline, **options):
    return statuses(convpipe.run(pipeline, output="out", **options))


def cached(name):
    return list(Path("cache").rglob(name))


def overwrite_unnoticeably(path, content):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_unchanged_second_run_starts_no_worker(monkeypatch):
    pipeline = toy(
        a=("toy.write", {}),
        b=("toy.join", {"parts": ["a"]}),
        c=("toy.fallback", {"first": "refuse"}),
    )
    run(pipeline)
    monkeypatch.setattr(subprocess, "Popen", None)
    assert set(run(pipeline).values()) == {"cached"}


@pytest.mark.parametrize("size", [10, 3 << 20])
def test_a_file_changed_with_size_and_mtime_kept_reruns_what_depends_on_it(size):
    Path("in.txt").write_bytes(b"a" * size)
    pipeline = toy(
        other=("toy.write", {}),
        read=("toy.read", {"path": "in.txt"}),
        both=("toy.join", {"parts": ["other", "read"]}),
    )
    run(pipeline)
    overwrite_unnoticeably(Path("in.txt"), b"b")
    assert run(pipeline) == {"other": "cached", "read": "ran", "both": "ran"}


def test_options_the_seed_and_plugin_code_are_in_the_key():
    plugin = write("plugin.py", TOY.read_text() + "\ndef later():\n    import neighbour\n")
    write("neighbour.py", "A = 1")
    pipeline = toy(plugin=plugin, a=("toy.write", {}))
    assert run(pipeline) == {"a": "ran"}
    assert run(toy(plugin=plugin, a=("toy.write", {"text": "hello"}))) == {"a": "cached"}
    assert run(toy(plugin=plugin, a=("toy.write", {"text": "other"}))) == {"a": "ran"}
    assert run(pipeline, seed=1) == {"a": "ran"}
    write("neighbour.py", "A = 2")
    assert run(pipeline) == {"a": "ran"}


def test_a_file_named_by_depends_on_is_checked_on_each_hit():
    def follow(folder):
        pipeline = toy(a=("toy.follow", {"path": f"{folder}/pointer"}), publish={"a": "a"})
        return run(pipeline)["a"], Path("out/a/text.txt").read_text()

    for folder in ("one", "two"):
        write(f"{folder}/pointer", "target")
        write(f"{folder}/target", folder)
    assert [follow("one"), follow("one")] == [("ran", "one"), ("cached", "one")]
    assert follow("two") == ("ran", "two")
    write("one/target", "new")
    assert follow("one") == ("ran", "new")


def test_equal_calls_run_once_within_a_run_and_across_runs():
    options = {"tally": str(Path("tally").absolute())}
    file = write("p.yaml", json.dumps(toy(a=("toy.write", options), b=("toy.write", options))))
    command = [sys.executable, "-m", "convpipe", "run", file]
    runs = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait(120) for process in runs] == [0, 0, 0]
    assert Path("tally").read_text() == "ran\n"


def test_an_uncached_stage_runs_again_but_its_equal_result_is_reused():
    pipeline = toy(a=("toy.clock", {}), b=("toy.join", {"parts": ["a"]}))
    run(pipeline)
    assert run(pipeline) == {"a": "ran", "b": "cached"}


def test_no_cache_leaves_the_cache_alone():
    assert run(toy(a=("toy.write", {})), cache=False) == {"a": "ran"}
    assert not Path("cache").exists()


@pytest.mark.parametrize(("how", "workers"), [("refuse", 0), ("raise", 1), ("segfault", 1)])
def test_only_a_clean_refusal_is_cached(how, workers):
    for _ in range(2):
        with pytest.raises(convpipe.StageError) as caught:
            run(toy(a=("toy.misbehave", {"how": how})))
    assert caught.value.record["workers"] == workers


@pytest.mark.parametrize(
    "damage",
    [
        lambda: overwrite_unnoticeably(cached("text.txt")[0], b"J"),
        lambda: cached("text.txt")[0].unlink(),
        lambda: cached("text.txt")[0].with_name("extra").touch(),
        lambda: cached("entry.json")[0].write_text("{"),
        lambda: (entry := cached("entry.json")[0]).write_text(
            entry.read_text().replace("0.5", "7")
        ),
    ],
)
def test_a_damaged_entry_is_rebuilt(damage):
    pipeline = toy(a=("toy.write", {}), publish={"a": "a"})
    run(pipeline)
    damage()
    assert run(pipeline) == {"a": "ran"}
    assert Path("out/a/text.txt").read_text() == "hello"


def test_a_source_that_changes_during_its_stage_is_not_cached():
    write("in.txt", "first")
    with pytest.raises(convpipe.InputError, match="changed during the run"):
        run(toy(a=("toy.misbehave", {"how": "edit", "path": "in.txt"})))
    assert not cached("entry.json")


def test_sources_are_copied_in_and_entries_share_files():
    source = write("in.txt", "text")
    run(toy(a=("toy.read", {"path": "in.txt"}), b=("toy.read", {"path": "${stages.a}/text.txt"})))
    assert [file.stat().st_nlink for file in cached("text.txt")] == [2, 2]
    assert source.stat().st_nlink == 1


def test_a_cache_that_was_moved_still_serves(monkeypatch):
    pipeline = toy(a=("toy.write", {}), b=("toy.join", {"parts": ["a"]}))
    run(pipeline)
    monkeypatch.setenv("CONVPIPE_CACHE_DIR", shutil.move("cache", "elsewhere"))
    assert set(run(pipeline).values()) == {"cached"}


def test_info_verify_and_prune():
    run(toy(a=("toy.write", {"text": "a"}), b=("toy.write", {"text": "b"}), c=("toy.write", {})))
    assert record_of("cache", "info")["entries"] == 3
    cached("text.txt")[0].write_text("damaged")
    assert record_of("cache", "verify", expect=1)["damaged"] == 1
    assert record_of("cache", "prune")["removed"] == 0
    os.utime(cached("entry.json")[0].parent, (0, 0))
    assert record_of("cache", "prune")["entries"] == 1
    assert record_of("cache", "prune", "--max-size", "1MB")["entries"] == 1
    assert record_of("cache", "prune", "--max-size", "1B")["entries"] == 0


def test_prune_spares_what_a_live_run_uses():
    from convpipe.engine.cache.store import Store

    with Store(Path("cache").absolute()).scratch():
        run(toy(a=("toy.write", {})))
        assert record_of("cache", "prune", "--all")["entries"] == 1
    assert record_of("cache", "prune", "--all")["entries"] == 0


GREETER = """
from convpipe import Context, Files, hookimpl, stage

@stage("NAME")
def greet(ctx: Context) -> Files:
    import greeting
    ctx.result["word"] = greeting.WORD
    return Files(ctx.out)

@hookimpl
def convpipe_stages():
    return [greet]
"""


def greeter(name):
    write(f"{name}/greeting.py", f"WORD = '{name}'")
    return write(f"{name}/plugin.py", GREETER.replace("NAME", name))


def test_a_local_module_runs_as_it_is_now_and_from_its_own_folder():
    def word(name, plugin):
        return convpipe.run(toy(plugin=plugin, a=(name, {})))["stages"][0]["result"]["word"]

    one, two = greeter("one"), greeter("two")
    py_compile.compile("one/greeting.py")
    overwrite_unnoticeably(Path("one/greeting.py"), b"WORD = 'new'")
    assert [word("one", one), word("two", two)] == ["new", "two"]
    with pytest.raises(convpipe.InputError, match=r"each import a greeting\.py of their own"):
        convpipe.run(toy(a=("one", {})) | {"plugins": [one, two]})


def test_an_edit_to_any_file_of_the_core_changes_the_key(root, monkeypatch):
    registry, store = Registry(), Store(Path("cache"))
    stage, edited = registry.stage("inspect"), []
    monkeypatch.setattr(store.digests, "of_file", lambda file: str(file in edited))
    # The built-in flows count as a plugin too, and must not be what changes the key.
    monkeypatch.setattr(Plugin, "code", lambda plugin: [])

    def key():
        return Keys(registry, store, Settings(), []).of_call(stage, {}, WorkerDevice("cpu")).value

    before = key()
    for file in (root / "convpipe").rglob("*.py"):
        edited[:] = [file]
        assert key() != before, file
