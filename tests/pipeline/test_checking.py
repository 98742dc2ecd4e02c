import codecs
import subprocess
import sys
from pathlib import Path

import pytest

from commands import TOY, write
from convpipe import InputError
from convpipe.pipeline.reader import load
from convpipe.registry.plugins import Registry
from convpipe.system import libraries

HEAD = f"version: 1\nplugins: ['{TOY}']\n"


def read(text, **params):
    return load(write("p.yaml", HEAD + text), Registry(), params)


def mistakes(text, **params):
    with pytest.raises(InputError) as caught:
        read(text, **params)
    return str(caught.value).splitlines()


def argument(uses, line, **params):
    declared = "".join(f"  {name}: x\n" for name in params)
    pipeline = read(
        f"params:\n{declared}stages:\n  a:\n    uses: {uses}\n    with:\n      {line}", **params
    )
    return next(iter(pipeline.nodes["a"].arguments.values()))


def test_all_mistakes_are_reported_at_once_with_lines_and_suggestions():
    write("model.pb", "x")
    found = mistakes(
        """\
params: {folder: .}
stages:
  graph:
    uses: tf.load_graph
    with:
      path: modle.pb
      outputs: ["${fodler}"]
  ir:
    uses: openvino.convert
    with: {model: graph, precison: f16, precision: fp16}
    timeout: soon
  odd: {uses: openvino.lod}
  a: {uses: toy.join, with: {parts: [b]}}
  b: {uses: toy.join, with: {parts: [a, grpah]}}
  b: {uses: toy.write}
  bare: {uses: toy.read}
publsh: {}
"""
    )
    assert [line.replace(f"{Path.cwd()}/", "") for line in found] == [
        "p.yaml:8:13: modle.pb does not exist. Did you mean 'model.pb'?",
        "p.yaml:9:17: there is no parameter 'fodler'. Did you mean 'folder'?",
        "p.yaml:12:19: 'model' of openvino.convert takes saved_model or onnx or openvino, "
        "but 'graph' gives tf_graph. Add a stage such as tf.export_saved_model.",
        "p.yaml:12:26: openvino.convert has no option 'precison'. Did you mean 'precision'?",
        "p.yaml:12:52: 'precision' of openvino.convert: it should be 'f32' or 'f16', not 'fp16'. "
        "Did you mean 'f16'?",
        "p.yaml:13:14: 'timeout': it should be a valid number, not 'soon'.",
        "p.yaml:14:15: there is no stage 'openvino.lod'. Did you mean 'openvino.load'?",
        "p.yaml:15:3: there is a cycle: a -> b -> a. Remove one edge.",
        "p.yaml:16:37: no stage is called 'grpah'. Did you mean 'graph'?",
        "p.yaml:17:3: 'b' is already set on line 16. Remove or rename one.",
        "p.yaml:18:16: toy.read needs 'path'. Add it under 'with'.",
        "p.yaml:19:1: a pipeline has no key 'publsh'. Did you mean 'publish'?",
    ]


def test_a_missing_extra_comes_with_its_install_command(monkeypatch):
    monkeypatch.setattr(libraries, "installed", lambda module: module != "tensorflow")
    found = mistakes("stages: {a: {uses: tf.load_graph, with: {path: p.yaml, outputs: y}}}")
    assert found[0].endswith('Run: pip install "convpipe[tensorflow]"')


def test_checking_imports_no_framework(root):
    code = (
        "import sys; from convpipe.cli import app;"
        "app(['check', sys.argv[1]], standalone_mode=False);"
        "print(list({'tensorflow', 'openvino', 'sklearn', 'onnx', 'torch'} & set(sys.modules)))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, root / "pipelines/demo/digits.yaml"]
    )
    assert output.decode().splitlines()[-1] == "[]"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "utf-8-sig"),
        (b"", "utf-16"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
    ],
)
def test_files_work_in_any_encoding_and_with_any_line_ending(bom, encoding, newline):
    source = write("mes modèles/é x.txt", "x")
    text = HEAD + "stages:\n  a:\n    uses: toy.read\n    with:\n      path: é x.txt\n"
    source.with_name("p.yaml").write_bytes(bom + text.replace("\n", newline).encode(encoding))
    pipeline = load(source.with_name("p.yaml"), Registry())
    assert pipeline.nodes["a"].arguments["path"] == source.absolute()


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("rate: 1e-4", 1e-4),
        ("rate: '0.25'", 0.25),
        ("text: 1.10", "1.10"),
        ("text: 007", "007"),
        ("text: no", "no"),
        ("text: true", "true"),
        ("text: 2024-01-02", "2024-01-02"),
        ("text: $${literal}", "${literal}"),
    ],
)
def test_values_mean_what_was_typed(line, value):
    assert argument("toy.write", line) == value


def test_a_boolean_is_no_number():
    assert "not true" in mistakes("stages: {a: {uses: toy.write, with: {rate: true}}}")[0]


@pytest.mark.parametrize(
    "typed", ["['x[?, 3]', y:1]", "{x: [null, 3], 'y:1': }", "[{x: [-1, 3]}, y:1]"]
)
def test_inputs_and_shapes_can_be_written_in_several_ways(typed):
    pipeline = read(
        "stages: {a: {uses: tf.load_graph, with: {path: p.yaml, outputs: z, inputs: "
        + typed
        + "}}}"
    )
    assert pipeline.nodes["a"].arguments["inputs"] == {"x": [None, 3], "y:1": None}


def test_paths_start_at_the_file_but_set_values_at_the_working_directory(monkeypatch):
    for place in ("sub/data/x", "data/x", "home/x", "2024/x"):
        write(place, "x")
    text = "params: {d: data}\nstages:\n  a:\n    uses: toy.read\n    with:\n      path: ${d}/x"
    file = write("sub/p.yaml", HEAD + text)
    monkeypatch.setenv("HOME", str(Path("home").absolute()))

    def path(**params):
        found = load(file, Registry(), params).nodes["a"].arguments["path"]
        return found.relative_to(Path.cwd()).as_posix()

    assert [path(), path(d="data"), path(d="~")] == ["sub/data/x", "data/x", "home/x"]
    assert [path(d="2024"), path(d="sub\\data")] == ["2024/x", "sub/data/x"]


def test_anchors_and_merges_work():
    pipeline = read(
        """\
stages:
  a: &base
    uses: toy.write
    with: &options {text: one, rate: 1}
  b:
    <<: *base
    with: {<<: *options, text: two}
"""
    )
    assert pipeline.nodes["b"].arguments == {"text": "two", "rate": 1}


def bomb(first, refer):
    rows = (f"  p{n}: &p{n} [{', '.join([refer(n - 1)] * 9)}]" for n in range(1, 30))
    return "\n".join(["params:", f"  p0: &p0 {first}", *rows])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param("#" * (1 << 20), "limit of 1 MiB", id="size"),
        pytest.param("params: " + "[" * 100_000, "limit of 50 levels", id="depth"),
        pytest.param(
            "stages:\n" + "".join(f" s{n}: 1\n" for n in range(10_001)), "10,000", id="stages"
        ),
        pytest.param(bomb("x", lambda n: f"*p{n}"), "aliases expand", id="aliases"),
        pytest.param(bomb("x", lambda n: f"'${{p{n}}}'"), "parameters expand", id="params"),
        ("params: &a [*a]", "no anchor &a"),
        ("stages:\n\ta: 1", "Use spaces"),
        ("params: {a: ${b}/c}", "put quotes"),
        ("params: {a: !!python/object:os.system x}", "has no meaning"),
        ("---\nversion: 1", "second document"),
        ("stages: {a: {uses: toy.read, with: {path: '${stages.a}/../x'}}}", "leaves the files"),
        ("stages: {a: {uses: toy.write, with: {text: '${stages.a}/x'}}}", "it is not a path"),
        ("stages: {a: {uses: toy.write, needs: a}}", "cycle: a -> a"),
        ("stages: []", "there are no stages"),
    ],
)
def test_what_is_refused(text, said):
    assert said in "\n".join(mistakes(text))


def test_an_unknown_set_is_a_mistake():
    text = "params: {folder: a}\nstages: {a: {uses: toy.write}}"
    assert "Did you mean 'folder'?" in mistakes(text, foldr="b")[0]


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match="reads version 1, not 2"):
        load({"version": 2, "novelty": 1}, Registry())


@pytest.mark.parametrize(
    "name", ["../x", "/tmp/x", "a/../../x", "C:x", "..\\x", "~/x", ".", "run.json"]
)
def test_a_published_name_stays_in_the_output_folder(name):
    text = f"stages: {{a: {{uses: toy.write}}}}\npublish: {{'{name}': a}}"
    assert "cannot be published" in mistakes(text)[0]


@pytest.mark.parametrize(
    "sides", [None, "{reference: b, candidate: a}", "{reference: b, candidate: b}"]
)
def test_publishing_a_model_that_nothing_checks_is_a_mistake(sides):
    text = "publish: {m: b}\nstages:\n  a: {uses: toy.linear}\n"
    text += "  b: {uses: toy.convert, with: {model: a}}\n"
    text += f"  c: {{uses: validate, with: {sides}}}\n" if sides else ""
    assert "nothing checks it" in mistakes(text)[0]
    assert read(text + "allow_unverified: true").allow_unverified
