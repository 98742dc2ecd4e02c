"""What a file says about itself: its metadata, and the names of its axes."""

from dataclasses import replace

import numpy as np
import onnx
import openvino as ov
import pytest

from convpipe import OnnxModel
from convpipe_onnx import saving
from onnx_models import saved

PROPS = {"names": "{0: 'é', 1: \"<b>\"}\n", "a key/1": "32"}
AXES = [("batch", None), ("batch", None)]


@pytest.fixture
def source(bench):
    signature = "(float[batch,64] x) => (float[batch,64] y)"
    body = "p = MatMul(x, w) d = Det(m) y = Add(p, d)"
    file = saved(
        "m.onnx", signature, body, w=np.random.default_rng(0).random((64, 64)), m=np.eye(2)
    )
    onnx.helper.set_model_props(proto := onnx.load(file), PROPS)
    proto.doc_string = "mine"
    onnx.save(proto, file)
    return bench.run("load", path=file, outputs=["y"])


def axes_of(model):
    return [spec.axes for spec in (*model.signature.inputs, *model.signature.outputs)]


def test_an_onnx_model_keeps_them_through_every_stage(bench, source):
    np.save("data.npy", np.ones((4, 64), "f4").cumsum(0))
    data = bench.run("dataset", path=source.path.parents[2] / "data.npy", model=source)
    for model in (
        bench.run("onnx.convert", model=source, precision="f16", opset=19),
        bench.run("onnx.rewrite", model=source),
        bench.run("onnx.quantize", model=source, dataset=data),
        bench.run("onnx.quantize_weights", model=source),
    ):
        proto = onnx.load(model.file)
        assert PROPS.items() <= {(entry.key, entry.value) for entry in proto.metadata_props}
        assert proto.doc_string == "mine"
        assert axes_of(model) == axes_of(bench.run("load", path=model.file)) == AXES


def test_an_ir_takes_them_over_and_keeps_its_own(bench, source, tmp_path):
    repaired = bench.run("onnx.rewrite", model=source)
    network = ov.Core().read_model(bench.run("openvino.convert", model=repaired).file)
    network.set_rt_info("cat dog", ["model_info", "labels"])
    network.get_results()[0].set_layout(ov.Layout("NC"))
    ov.save_model(network, tmp_path / "own.xml", compress_to_fp16=False)
    ir = bench.run("load", path=tmp_path / "own.xml")
    for model in (
        bench.run("openvino.convert", model=ir, precision="f16"),
        bench.run("openvino.quantize_weights", model=ir),
    ):
        network = ov.Core().read_model(model.file)
        assert {key: network.get_rt_info(["framework", key]).astype(str) for key in PROPS} == PROPS
        assert network.get_rt_info(["model_info", "labels"]).astype(str) == "cat dog"
        assert network.get_results()[0].get_layout() == ov.Layout("NC")
        assert axes_of(model) == AXES
    fixed = bench.run("openvino.convert", model=ir, inputs="x[2,64]")
    assert not any(name for axes in axes_of(fixed) for name in axes)


def test_a_converters_file_gets_the_signatures_names_in_place_of_its_own(bench, source, tmp_path):
    inputs = (replace(source.signature.inputs[0], axes=("rows", None)),)
    outputs = (replace(source.signature.outputs[0], axes=()),)
    model = OnnxModel(tmp_path, signature=replace(source.signature, inputs=inputs, outputs=outputs))
    saving.save(model, onnx.load(source.file))
    assert axes_of(bench.run("load", path=model.file)) == [("rows", None), ("rows", None)]
