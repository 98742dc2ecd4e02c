from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import pytest
from onnx import numpy_helper, parser

from converting import converted, names
from convpipe import InputError, UnsupportedError

pytestmark = pytest.mark.slow
W = np.random.default_rng(0).normal(size=(8, 8)).astype("float32")
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def model(
    text="g (float[N,8] x) => (float[N,8] y) { h = MatMul(x, w) y = Tanh(h) }", opset=17, **saving
):
    proto = parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> {text}')
    proto.graph.initializer.append(numpy_helper.from_array(W, "w"))
    onnx.save(proto, "m.onnx", **saving)
    return Path("m.onnx").absolute()


def test_external_data_is_taken_in_and_must_be_whole(bench):
    path = model(save_as_external_data=True, location="side.bin", size_threshold=0)
    source = bench.run("load", path=path)
    Path("side.bin").write_bytes(b"short")
    converted(bench, source)
    with pytest.raises(InputError, match=r"side\.bin is cut short"):
        bench.run("load", path=path)
    Path("side.bin").unlink()
    with pytest.raises(InputError, match="keeps its weights in"):
        bench.run("load", path=path)


def test_it_can_be_cut_and_given_shapes(bench):
    source = bench.run("load", path=model(), inputs="h[3,8]")
    assert str(converted(bench, source)[0].signature) == "h[3,8] float32 -> y[3,8] float32"
    assert names(bench.run("load", path=model(), outputs="h").signature.outputs) == ["h"]


def test_a_constant_branch_is_folded_when_the_route_fails(bench):
    text = """g (float[N,8] x, bool plain) => (float[N,8] y) {
        y = If(plain) <then_branch = a () => (float[N,8] p) { p = MatMul(x, w) },
                       else_branch = b () => (float[N,8] q) {
                           t = Transpose(x) s = MatMul(t, x) d = Det(s) q = Mul(x, d) }> }"""
    bench.run("convert", model=bench.run("load", path=model(text), constants={"plain": True}))
    routes = bench.result["routes"]
    assert [route["status"] for route in routes] == ["failed", "passed"]
    assert "Det" in routes[0]["error"] and routes[1]["stages"] == [
        "onnx.rewrite",
        "openvino.convert",
    ]
    with pytest.raises(UnsupportedError, match="Det"):
        bench.run("convert", model=bench.run("load", path=model(text)))


@pytest.mark.floors
def test_antialiased_resize_fails_its_check_and_is_then_repaired(bench):
    text = """g (float[1,1,32,32] x) => (float[1,1,8,8] y) <int64[4] s = {1, 1, 8, 8}>
        { y = Resize<mode = "linear", antialias = 1>(x, , , s) }"""
    bench.run("convert", model=bench.run("load", path=model(text, opset=18)))
    failed, passed = bench.result["routes"]
    assert "is off by" in failed["error"] and passed["stages"][0] == "onnx.rewrite"
    assert any("Resize (1)" in note for note in bench.notes)


def test_labels_alone_are_judged_by_their_scores(bench):
    text = "g (float[N,8] x) => (int64[N,1] y) { h = MatMul(x, w) y = ArgMax<axis = 1>(h) }"
    source = bench.run("load", path=model(text))
    verdict = bench.run("validate", reference=source, candidate=converted(bench, source)[0])
    assert verdict.figures["outputs"]["the floats behind y"]["proven"]


def test_a_file_that_is_cut_short_is_refused(bench):
    path = model()
    for size in (2, 30, path.stat().st_size - 6):
        Path("cut.onnx").write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="cut short"):
            bench.run("load", path=Path("cut.onnx").absolute())


def test_an_ir_from_elsewhere_is_a_source_and_its_weights_must_be_whole(bench):
    ov.save_model(ov.convert_model(model()), "m.xml")
    ir = bench.run("load", path=Path("m.bin").absolute())
    assert ir.precision == "f16"
    assert (
        bench.run("compare", reference=bench.run("load", path=model()), candidate=ir).status
        == "passed"
    )
    for content, said in ((LFS, "Git LFS pointer"), (b"short", "cut short")):
        Path("m.bin").write_bytes(content)
        with pytest.raises(InputError, match=said):
            bench.run("load", path=Path("m.xml").absolute())


def test_a_fixed_batch_size_is_replaced_only_if_the_samples_stay_apart(bench):
    text = "g (float[1,8] x) => (float[1,8] y) { h = MatMul(x, w) y = Softmax(h) }"
    source = bench.run("load", path=model(text), inputs="x[?,8]")
    assert str(converted(bench, source)[1].signature) == "x[?,8] float32 -> y[?,8] float32"
    with pytest.raises(InputError, match=r"takes x\[1,8\] float32, and not the shape of --input"):
        bench.run("load", path=model(text), inputs="x[1,7]")

    text = """g (float[1,8] x) => (float[1,8] y) {
        s = Constant<value = int64[2] {1, -1}>() h = MatMul(x, w) f = Reshape(h, s)
        y = Softmax(f) }"""
    for shape in ("x[?,8]", "x[4,8]"):
        with pytest.raises(InputError, match="'y' does not answer each sample on its own"):
            bench.run("convert", model=bench.run("load", path=model(text), inputs=shape))


@pytest.mark.parametrize(
    "text",
    [
        "g (float[N,8] x) => (int64[N,1] y) { y = ArgMax<axis = 1, select_last_index = 1>(x) }",
        "g () => (float[8,8] y) { y = Tanh(w) }",
    ],
)
def test_a_last_argmax_and_a_model_without_inputs_verify(bench, text):
    converted(bench, bench.run("load", path=model(text)), to=["openvino"])
