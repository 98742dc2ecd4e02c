import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import convpipe
from commands import convpipe as command
from commands import statuses, warm_record_of
from graphs import dense, old_dropout, saving, small_network, tf

pytestmark = pytest.mark.slow


def test_convert_publishes_each_target_and_saves_a_pipeline_that_repeats_it():
    with saving("my ${model}"):
        x, keep = tf.placeholder("float32", [None, 4], "x"), tf.placeholder("float32", [], "keep")
        tf.nn.softmax(dense(old_dropout(x, keep), "d", 3), name="y")
    flags = ["--to", "openvino,onnx", "--to", "saved_model", "--save-pipeline", "p.yaml"]
    done = command("convert", "my ${model}", *flags, "-o", "out")
    assert done.returncode == 0, done.stderr
    assert "'keep' is 1.0, since" in done.stderr and "Override: --const keep=VALUE" in done.stderr

    again = warm_record_of("run", "p.yaml", "-o", "again")
    assert set(statuses(again).values()) == {"cached"}
    assert again["published"] == json.loads(Path("out/run.json").read_text())["published"]
    source, ones = convpipe.load("my ${model}"), np.ones((5, 4))
    for path in ("out/model.xml", "out/model.onnx", "out/model"):
        np.testing.assert_allclose(convpipe.load(path)(x=ones)["y"], source(ones)["y"], rtol=1e-5)
    with pytest.raises(convpipe.InputError, match=r"takes x\[\?,4\]"):
        source(np.ones(4))

    assert command("compare", "my ${model}", "out/model.onnx").returncode == 0
    proto = onnx.load("out/model.onnx")
    proto.graph.node[-1].op_type = "LogSoftmax"
    onnx.save(proto, "wrong.onnx")
    assert (
        "'y' is off by"
        in warm_record_of("compare", "my ${model}", "wrong.onnx", expect=1)["errors"][0]
    )
    refusal = warm_record_of(
        "convert", "out/model.onnx", "--to", "onnx", "--precision", "f16", "-o", "out", expect=2
    )
    assert "a source of this run" in refusal["errors"][0]


def test_one_target_is_delivered_though_the_other_fails():
    header = '<ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>'
    graph = """g (float[n,2] x) => (float[n,n] y) {
        y = com.microsoft.CDist<metric = "sqeuclidean">(x, x)
    }"""
    onnx.save(onnx.parser.parse_model(header + graph), "source.onnx")
    with pytest.raises(
        convpipe.StageError, match="OpenVINO cannot convert these operations"
    ) as caught:
        convpipe.convert("source.onnx", to=["openvino", "onnx"], output="out")
    assert [item["path"] for item in caught.value.record["published"]] == ["model.onnx"]


def test_no_validate_publishes_as_unverified():
    record = warm_record_of(
        "convert", small_network(), "--no-validate", "--input", "x[1,4]", "-o", "out"
    )
    assert record["published"][0]["verdict"] == "unverified"
    assert not [stage for stage in record["stages"] if stage["uses"].startswith("validate")]


def test_inspect_shows_the_findings_and_what_is_in_the_way():
    folder = small_network()
    graph = (folder / "graph.pb").rename(Path("cache").with_name("graph.pb"))
    for file in folder.iterdir():
        file.unlink()
    shown = command("inspect", graph).stdout
    for expected in (
        "x[?,4] float32",
        "Parameters  51",
        "MatMul 2",
        "'y' is an output",
        "--weights PREFIX",
    ):
        assert expected in shown
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--to", "onxx"], "Did you mean 'onnx'"),
        (["--const", "keep"], "NAME=VALUE"),
        (["--precision", "int4"], "'f32' or 'f16'"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_runs(flags, said):
    record = warm_record_of("convert", small_network(), *flags, expect=2)
    assert said in record["errors"][0] and not record["stages"]
