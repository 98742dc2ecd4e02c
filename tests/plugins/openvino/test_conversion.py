import shutil
import subprocess
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

from commands import write
from converting import on_any_processor
from convpipe import InputError, StageError, UnsupportedError
from graphs import dense, restored, saving, small_network, tf, verified_ir, weights

pytestmark = pytest.mark.slow

CROSS = """
import openvino.opset13 as ops
from openvino.frontend import ConversionExtension

def cross(node):
    a, b = node.get_input(0), node.get_input(1)
    def turn(x, order):
        return ops.gather(x, order, -1)
    left = ops.multiply(turn(a, [1, 2, 0]), turn(b, [2, 0, 1]))
    return ops.subtract(left, ops.multiply(turn(a, [2, 0, 1]), turn(b, [1, 2, 0]))).outputs()

extension = ConversionExtension("Cross", cross)
"""
LIBRARY = """
#include <openvino/core/extension.hpp>
#include <openvino/frontend/extension.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/divide.hpp>

static ov::OutputVector invert(const ov::frontend::NodeContext& node) {
    auto one = ov::op::v0::Constant::create(ov::element::f32, {}, {1});
    return std::make_shared<ov::op::v1::Divide>(one, node.get_input(0))->outputs();
}
OPENVINO_CREATE_EXTENSIONS(std::vector<ov::Extension::Ptr>(
    {std::make_shared<ov::frontend::ConversionExtension>("MatrixInverse", invert)}));
"""


@pytest.fixture
def source(bench):
    return restored(bench, small_network())


def graph_of(bench, build, shape=(None, 3), dtype="float32", outputs="y"):
    with saving() as folder:
        tf.identity(build(tf.placeholder(dtype, shape, "x")), "y")
    return restored(bench, folder, "graph.pb", outputs)


def test_weights_stay_f32_unless_f16_is_asked_for(bench):
    source = graph_of(bench, lambda x: x * np.float32([1e5, 1e-9, 1.2345]))
    answer = bench.open(verified_ir(bench, source))({"x": np.ones((1, 3), "float32")})["y"]
    np.testing.assert_array_equal(answer, np.float32([[1e5, 1e-9, 1.2345]]))
    half = verified_ir(bench, restored(bench, small_network("other")), precision="f16")
    assert half.precision == "f16" and 'element_type="f16"' in half.file.read_text()


def test_names_and_order_are_the_sources(bench):
    names = [f"out/{number}" for number in range(12)]
    with saving() as folder:
        z, a = (tf.placeholder("float32", [None, 2], name) for name in "za")
        tf.placeholder("float32", [1], "unused")
        for number, name in enumerate(names):
            tf.add(z * number, a, name)
        tf.identity(tf.get_default_graph().get_tensor_by_name("out/3:0"), "twin")
    outputs = [*names, "twin", "z"]
    ir = verified_ir(
        bench, restored(bench, folder, "graph.pb", outputs, inputs=["z", "unused", "a"])
    )
    network = ov.Core().read_model(ir.file)
    assert [port.any_name for port in network.inputs] == ["z", "unused", "a"]
    assert [port.any_name for port in network.outputs] == outputs
    assert str(Path.cwd()) not in ir.file.read_text()


def test_input_shapes_can_be_fixed(bench, source):
    assert (
        str(verified_ir(bench, source, inputs="x[5,4]").signature)
        == "x[5,4] float32 -> y[5,3] float32"
    )
    with pytest.raises(InputError, match=r"takes x\[\?,4\]"):
        verified_ir(bench, source, inputs="x[5,9]")


def test_unsupported_operations_are_all_named(bench):
    source = graph_of(bench, lambda x: tf.math.erfinv(tf.math.digamma(x)))
    with pytest.raises(UnsupportedError, match=r"Digamma.*Erfinv"):
        verified_ir(bench, source)


@pytest.mark.parametrize("given", ["extensions/cross.py", "extensions"])
def test_a_python_extension_converts_an_operation(bench, given):
    write("extensions/cross.py", CROSS)
    verified_ir(
        bench, graph_of(bench, lambda x: tf.cross(x, tf.tanh(x))), extensions=Path(given).absolute()
    )
    assert not on_any_processor(bench.warnings)


def test_an_extension_that_does_nothing_is_reported(bench, source):
    verified_ir(bench, source, extensions=write("cross.py", CROSS).absolute())
    (warning,) = on_any_processor(bench.warnings)
    assert warning == "The extension cross.py matched no operation of the model."
    with pytest.raises(InputError, match="defines no OpenVINO extension"):
        verified_ir(bench, source, extensions=write("none.py", "a = 1").absolute())


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_shared_library_converts_an_operation(bench):
    home = Path(ov.__file__).parent
    runtime = next(home.glob("libs/libopenvino.so*"))
    flags = [
        "-shared",
        "-fPIC",
        "-std=c++17",
        f"-I{home / 'include'}",
        "-DIMPLEMENT_OPENVINO_EXTENSION_API",
    ]
    subprocess.run(["g++", *flags, write("e.cpp", LIBRARY), runtime, "-o", "e.so"], check=True)
    source = graph_of(bench, lambda x: tf.matrix_inverse(x * x + 1), (None, 1, 1))
    verified_ir(bench, source, extensions=Path("e.so").absolute())


def test_load_records_the_device_and_precision_and_keeps_the_files(bench, source):
    ir = verified_ir(bench, source)
    loaded = bench.run("openvino.load", model=ir, device="cpu")
    assert bench.result == {"device": "CPU", "precision": "f32"}
    assert (loaded.digest, loaded.settings) == (ir.digest, {"INFERENCE_PRECISION_HINT": "f32"})
    with pytest.raises(InputError, match=r"no device NPU\.9\. This machine has: CPU"):
        bench.run("openvino.load", model=ir, device="NPU.9")
    bench.run("openvino.load", model=ir, device="auto:-GPU,-NPU")
    assert "CPU" in bench.result["device"]


def test_an_ir_that_does_not_compile_fails_to_load(bench):
    source = graph_of(bench, tf.squeeze, (None, None))
    ir = bench.run("openvino.convert", model=bench.run("tf.export_saved_model", model=source))
    with pytest.raises(StageError, match="does not compile"):
        bench.run("openvino.load", model=ir)


def test_answers_are_not_overwritten_by_the_next_call(bench, source):
    predict = bench.open(verified_ir(bench, source))
    first = predict({"x": np.zeros((1, 4), "float32")})["y"]
    kept = first.copy()
    predict({"x": np.ones((1, 4), "float32")})
    np.testing.assert_array_equal(first, kept)


def test_int64_beyond_32_bits_is_refused_not_wrapped(bench):
    ir = verified_ir(bench, graph_of(bench, lambda x: x + 1, dtype="int64"))
    with pytest.raises(InputError, match="beyond 32 bits"):
        bench.open(ir)({"x": np.full((1, 3), 3_000_000_000)})
    with pytest.raises(AssertionError, match="beyond 32 bits"):
        verified_ir(bench, graph_of(bench, lambda x: x + 3_000_000_000, dtype="int64"))


def test_a_classifier_with_only_labels_is_judged_by_its_scores(bench):
    source = graph_of(bench, lambda x: tf.argmax(dense(x, "d", 4) * weights("s", 1), 1))
    ir = verified_ir(bench, source)
    values = np.fromfile(ir.path / "model.bin", "float32")
    values[0] *= 1.02
    values.tofile(ir.path / "model.bin")
    assert "the floats behind y" in bench.run("validate", reference=source, candidate=ir).message


@pytest.mark.parametrize(("scaled", "precision"), [(False, "f32"), (True, "int8")])
def test_a_lookup_table_of_bytes_does_not_make_an_ir_int8(bench, scaled, precision):
    ops, table = ov.opset13, ov.opset13.constant(np.arange(256, dtype="uint8"))
    ids = ops.parameter([4], np.int32, name="ids")
    if scaled:
        table = ops.multiply(ops.convert(table, "f32"), np.float32(0.5))
    y = ops.convert(ops.gather(table, ids, 0), "f32")
    ov.save_model(ov.Model([y], [ids]), "table.xml", compress_to_fp16=False)
    assert bench.run("load", path=Path("table.xml")).precision == precision
