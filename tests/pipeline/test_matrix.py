import json
import threading
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import convpipe as command
from commands import stage_of, statuses, toy, warm_record_of, write
from convpipe import InputError
from convpipe.engine.workers.local import LocalPool
from convpipe.engine.workers.slots import Slots
from convpipe.system import libraries


def run(matrix, publish=None, *, params=None, **stages):
    try:
        return convpipe.run(
            {**toy(publish, **stages), "matrix": matrix}, output="out", params=params
        )
    except convpipe.ConvpipeError as error:
        if error.record is None:
            raise
        return error.record


def cells(record):
    return {cell["name"]: cell["status"] for cell in record["cells"]}


def test_cells_share_equal_stages_and_publish_into_a_folder_each():
    record = run(
        {"a": ["x", "y"], "b": [1, 2.5]},
        {"text": "both"},
        clock=("toy.clock", {}),
        first=("toy.write", {"text": "${a}"}),
        second=("toy.write", {"text": "${b}"}),
        both=("toy.join", {"parts": ["first", "second", "clock"]}),
    )
    assert cells(record) == dict.fromkeys(["x-1", "x-2.5", "y-1", "y-2.5"], "passed")
    assert record["workers"] == len(statuses(record)) == 1 + 2 + 2 + 4
    assert record["cells"][3]["stages"] == ["clock", "first[y-1]", "second[x-2.5]", "both[y-2.5]"]
    assert Path("out/y-2.5/text/text.txt").read_text() == "y2.5the same"


def test_globs_find_files_and_cells_get_names_that_tell_them_apart():
    names = ["[1] é/a.txt", "[1] é/b.txt", "[1] é/b.csv", "[1] é/deep/a.txt", "[1] é/logs.txt"]
    for name in names:
        write(name, name)
    record = run({"file": "[1] é/**/*.*"}, {"copy": "read"}, read=("toy.read", {"path": "${file}"}))
    assert list(cells(record)) == ["1-é-a", "b.csv", "b.txt", "deep-a", "logs-2"]
    assert Path("out/deep-a/copy/text.txt").read_text() == names[3]
    record = run(
        {"file": "none"}, read=("toy.read", {"path": "${file}"}), params={"file": "*é/*.csv"}
    )
    assert [cell["values"] for cell in record["cells"]] == [{"file": names[2]}]


def test_a_bad_cell_stops_no_other_and_the_next_run_does_only_what_is_missing():
    models = [
        {"name": "good", "error": 0, "note": "a.txt"},
        {"name": "wrong", "error": 1, "note": "a.txt"},
        {"name": "lost", "error": 0, "note": "b.txt"},
    ]
    stages = {
        "note": ("toy.read", {"path": "${m.note}"}),
        "source": ("toy.linear", {}),
        "model": ("toy.convert", {"model": "source", "error": "${m.error}"}),
        "check": ("validate", {"reference": "source", "candidate": "model"}, {"needs": "note"}),
    }
    write("a.txt", "a")
    record = run({"m": models}, {"model": "model"}, **stages)
    assert cells(record) == {"good": "passed", "wrong": "failed", "lost": "error"}
    assert [item["path"] for item in record["published"]] == ["good/model.txt"]
    write("p.yaml", json.dumps({**toy({"model": "model"}, **stages), "matrix": {"m": models}}))
    assert "b.txt does not exist" in command("check", "p.yaml").stderr
    write("b.txt", "b")
    done = command("run", "p.yaml", "--json")
    assert json.loads(done.stdout)["workers"] == 1
    assert [line.split()[:2] for line in done.stderr.splitlines() if line.startswith("  lost")] == [
        ["lost", "passed"]
    ]


@pytest.mark.parametrize(
    ("matrix", "text", "said"),
    [
        ({"a": []}, "${a}", "no values for 'a'"),
        ({"a": "*.none"}, "${a}", r"no file matches .*\*\.none"),
        ({"a": [{"path": 1}]}, "${a.pth}", "Did you mean 'path'"),
        ({"a": [1, 2], "b": [1]}, "${a}", r"no stage uses \${b}"),
        ({"a": [1, 2], "exclude": [{"a": 1}]}, "${a}", "List the combinations that you want"),
        ({n: list(range(100)) for n in "abcd"}, "${a}", "100,000,000 cells are over the limit"),
    ],
)
def test_a_wrong_matrix_is_a_mistake(matrix, text, said):
    with pytest.raises(InputError, match=said):
        run(matrix, text=("toy.write", {"text": text}))


def test_calls_wait_until_their_memory_fits():
    slots, inside, release = Slots(4, memory=10), [], threading.Event()

    def call(name):
        with slots.taken(memory=20 if name == "huge" else 4):
            inside.append(name)
            release.wait()

    with slots.taken(memory=4), slots.taken(memory=4):
        threads = [threading.Thread(target=call, args=(name,)) for name in ("third", "huge")]
        for thread in threads:
            thread.start()
            thread.join(0.1)
        assert inside == []
    threads[1].join(0.1)
    assert "huge" not in inside
    release.set()
    for thread in threads:
        thread.join()
    assert inside == ["third", "huge"]


def test_a_stage_on_a_large_model_runs_alone(monkeypatch):
    alone, usual = [], LocalPool.run
    monkeypatch.setattr("convpipe.engine.workers.slots._LARGE", 1)
    monkeypatch.setattr(
        LocalPool, "run", lambda pool, job: alone.append(job.alone) or usual(pool, job)
    )
    convpipe.run(toy(made=("toy.linear", {}), new=("toy.convert", {"model": "made"})), output="out")
    assert alone == [False, True]


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "_control_groups", lambda: [tmp_path])
    for name, text in {
        "cpu.max": "50000 100000",
        "memory.max": "900",
        "memory.stat": "anon 200",
    }.items():
        write(name, text)
    assert (libraries.cores(), libraries.free_memory()) == (1, 700)


@pytest.fixture
def zoo():
    import onnx

    rng = np.random.default_rng(0)
    for name in ("first", "second"):
        proto = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]>'
            "g (float[n,4] x) => (float[n,3] y) {y = MatMul(x, w)}"
        )
        weights, x = (rng.normal(size=size).astype("f4") for size in ((4, 3), (80, 4)))
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        Path("zoo", name).mkdir(parents=True)
        onnx.save(proto, f"zoo/{name}/net.onnx")
        np.savez(f"zoo/{name}/test.npz", x=x, labels=(x @ weights).argmax(1))


@pytest.mark.slow
def test_convert_takes_several_models(zoo):
    write("zoo/broken.onnx", "no model")
    models = ["zoo/first/net.onnx", "zoo/broken.onnx", "zoo/second/net.onnx", "zoo/gone.h5"]
    record = warm_record_of("convert", *models, "-o", "out", "--save-pipeline", "p.yaml", expect=2)
    assert list(cells(record).values()) == ["passed", "error", "passed", "error"]
    assert Path("out/first-net/model.xml").exists() and Path("out/second-net/model.xml").exists()
    assert cells(warm_record_of("run", "p.yaml", expect=2)) == cells(record)


@pytest.mark.slow
def test_the_nightly_example_checks_accuracy_and_latency(zoo, root):
    flags = [root / "pipelines/zoo/nightly.yaml", "--set=zoo=zoo", "--set=seconds=0.05"]
    record = warm_record_of("run", *flags, "-o", "first")
    assert list(cells(record).values()) == ["passed"] * 4 and len(record["published"]) == 4
    for stage in (stage for stage in record["stages"] if stage["uses"] == "bench"):
        usual = 1e-9 if stage["id"] == "latency[second-onnx]" else 1e9
        stage["result"]["latency"][0] |= {"p50_ms": usual, "p50_interval_ms": [usual] * 2}
    write("baseline.json", json.dumps(record))
    record = warm_record_of("run", *flags, "--set=baseline=baseline.json", expect=1)
    assert list(cells(record).values()) == ["passed", "passed", "passed", "failed"]
    assert stage_of(record, "accuracy[second-onnx]")["status"] == "cached"


def test_brackets_beside_a_star_are_a_name_before_they_are_a_pattern():
    def matched(pattern):
        record = run({"file": pattern}, read=("toy.read", {"path": "${file}"}))
        return [cell["values"]["file"] for cell in record["cells"]]

    for name in ("zoo/a/m[1].txt", "zoo/a/m1.txt", "zoo/a/m2.txt"):
        write(name, "same")
    assert matched("zoo/*/m[1].txt") == ["zoo/a/m[1].txt"]
    assert matched("zoo/**/m[2-9].txt") == ["zoo/a/m2.txt"]
