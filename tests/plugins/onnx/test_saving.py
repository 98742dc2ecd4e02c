"""A third party's converter has its model finished and saved by the ONNX plugin."""

import numpy as np
import onnx
import pytest

from convpipe import Context, OnnxModel, Signature, TensorSpec, UnsupportedError, stage
from convpipe_onnx import protos

SIGNATURE = Signature(
    inputs=tuple(TensorSpec(name=n, dtype="float32", shape=(None, 32)) for n in ("unused", "x")),
    outputs=(TensorSpec(name="y", dtype="float32", shape=(None, 32)),),
)
W = np.random.default_rng(0).normal(size=(32, 32)).astype("float32")


@stage("acme.to_onnx", imports=["onnx"])
def to_onnx(
    ctx: Context, op: str = "MatMul", redeclare: bool = False, fold: bool = False
) -> OnnxModel:
    proto = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        g (float[N,32] x) => (float[N,32] y) {{ t = Transpose(w) y = {op}(x, t) }}""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    model = OnnxModel(ctx.out, signature=SIGNATURE)
    ctx.save(model, proto, redeclare=redeclare, fold=fold)
    return model


def test_an_input_that_the_converter_dropped_is_given_back_in_its_place(bench):
    graph = onnx.load(bench.run(to_onnx).file).graph
    assert str(protos.signature_of(graph)) == str(SIGNATURE)
    assert graph.input[1].type.tensor_type.shape.dim[0].dim_param == "N"


def test_it_can_be_redeclared_and_folded(bench):
    graph = onnx.load(bench.run(to_onnx, redeclare=True, fold=True).file).graph
    assert graph.input[1].type.tensor_type.shape.dim[0].dim_param == "x_0"
    assert [node.op_type for node in graph.node] == ["MatMul"]


def test_weights_too_large_for_one_file_go_beside_it(bench, monkeypatch):
    monkeypatch.setattr(protos, "ONE_FILE", W.nbytes)
    model = bench.run(to_onnx)
    assert [file.read_bytes() for file in model.path.glob("weights-*.data")] == [W.tobytes()]


@pytest.mark.parametrize("fold", [False, True])
def test_an_invalid_model_is_a_clean_refusal(bench, fold):
    with pytest.raises(UnsupportedError, match="Nonsense"):
        bench.run(to_onnx, op="Nonsense", fold=fold)


def test_weights_on_the_disk_go_into_one_file_as_protobuf_would_write_them(tmp_path):
    proto = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        g (float[N,32] x) => (float[N,32] y) { y = Gemm(x, w, b) }""")
    stored = {"w": W, "b": W[0], "unused": -W}
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(v, n) for n, v in stored.items())
    whole = proto.SerializeToString()
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="side")
    read = protos.read(tmp_path / "m.onnx")
    file = protos.write(read, tmp_path)
    (tmp_path / "side").unlink()
    assert onnx.load(file).SerializeToString() == whole
    assert onnx.load(protos.write(read, tmp_path)).SerializeToString() == whole
