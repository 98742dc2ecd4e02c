"""A model with conditions on its sizes raises an error outside them, in ONNX and as IR."""

import itertools
import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime as ort
import openvino as ov
import pytest

import convpipe
from convpipe import InputError, SizeCondition

SIDES = (("x", 0), ("x", 1))
SHORT = SizeCondition.bound("x", 1, high=5)
NOT_SIX = SizeCondition("s1 != 6", SIDES)
LARGE_ID = (1 << 30) + 1


@pytest.fixture
def source(bench, tmp_path):
    proto = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        g (float[N,T,32] x) => (float[N,T,32] y, bool[N,T,32] signs, int64 id) {{
            y = MatMul(x, w)
            signs = Less(x, y)
            id = Constant<value = int64 {{{LARGE_ID}}}>()
        }}""")
    weights = np.random.default_rng(0).normal(size=(32, 32)).astype("float32")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(proto, "plain.onnx")
    return bench.run("load", path=tmp_path / "plain.onnx")


def bounded(bench, source, stage, *conditions):
    signature = replace(source.signature, conditions=conditions)
    return bench.run(stage, model=replace(source, signature=signature))


def plain_runtime(model):
    if model.kind == "onnx":
        session = ort.InferenceSession(model.file)
        return lambda *sizes: session.run(None, {"x": np.ones((*sizes, 32), "float32")})
    compiled = ov.compile_model(model.file, "CPU")
    return lambda *sizes: compiled(np.ones((*sizes, 32), "float32")).to_tuple()


@pytest.mark.parametrize("stage", ["onnx.convert", "openvino.convert"])
@pytest.mark.parametrize(
    "expression",
    [
        "2 <= s1 <= 5",
        "s0 * s1 < 9 or s1 % 3 == 0",
        "(s0 - s1) // 2 != -1 and max(s0, s1) > min(s1, 3)",
        "s1 // s0 >= 2",
        "(s1 + 100000001) % 7 > 2",
    ],
)
def test_the_plain_runtime_raises_just_where_a_condition_fails(bench, source, stage, expression):
    model = bounded(bench, source, stage, SizeCondition(expression, SIDES), NOT_SIX)
    call = plain_runtime(model)
    for sizes in itertools.product((0, 1, 3), [*range(8), 7, 6, 6, 4]):
        if model.signature.holds_for({"x": sizes}):
            y, _, large = call(*sizes)
            assert (y.shape, large) == ((*sizes, 32), LARGE_ID)
        else:
            with pytest.raises(Exception, match="this model needs"):
                call(*sizes)


@pytest.mark.parametrize(
    "stages",
    [
        ["onnx.convert"],
        ["onnx.quantize_weights"],
        ["openvino.convert", "openvino.convert"],
        pytest.param(["openvino.convert", "openvino.quantize_weights"], marks=pytest.mark.slow),
    ],
    ids=" ".join,
)
def test_the_guard_is_passed_on_once_and_its_file_gives_it_back(bench, source, stages):
    model = bounded(bench, source, "onnx.convert", SHORT)
    for stage in stages:
        model = bench.run("load", path=bench.run(stage, model=model).file)
    assert model.signature.conditions == (SHORT,)
    assert model.signature.outputs == source.signature.outputs
    assert model.file.read_bytes().count(b"this model needs") == 1
    plain_runtime(model)(2, 5)
    with pytest.raises(Exception, match=r"needs x.shape\[1\] <= 5"):
        plain_runtime(model)(2, 6)


def test_openvino_keeps_the_guard_of_an_onnx_file_that_it_reads_itself(bench, source):
    model = bounded(bench, source, "onnx.convert", SHORT)
    compiled = ov.compile_model(model.file, "CPU")
    compiled(np.ones((1, 5, 32), "float32"))
    for length in (6, 6, 7):
        with pytest.raises(RuntimeError, match="Reshape"):
            compiled(np.ones((1, length, 32), "float32"))


def test_fixed_sizes_that_meet_a_condition_need_no_guard(bench, source):
    file = bounded(bench, source, "onnx.convert", SHORT).file
    fixed = bench.run("load", path=file, inputs="x[?,4,32]")
    assert not fixed.signature.conditions
    assert b"size_guard" not in fixed.file.read_bytes()


def test_damaged_conditions_are_refused(bench, source, tmp_path):
    proto = onnx.load(source.file)
    proto.metadata_props.add(key=SizeCondition.METADATA_KEY, value='[{"expression": "s0 ** 2"}]')
    onnx.save(proto, "damaged.onnx")
    with pytest.raises(InputError, match="damaged"):
        bench.run("load", path=tmp_path / "damaged.onnx")


def test_publishing_warns_of_the_sizes_that_hold(bench, source, tmp_path):
    file = bounded(bench, source, "onnx.convert", SHORT).file
    record = convpipe.convert(file, to="onnx", output="out", validate=False)
    evidence = tmp_path / "out" / "model.onnx.json"
    for warnings in (record["warnings"], json.loads(evidence.read_text())["warnings"]):
        assert "holds only where x.shape[1] <= 5" in warnings[-1]
