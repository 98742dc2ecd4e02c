"""Models too large for protobuf, with its limit lowered to less than one tiny weight."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf.message import EncodeError

from convpipe import InputError, Nudge
from convpipe_onnx import plain_graph, protos, runtime
from onnx_models import saved

LIMIT = 12_000
V, W = np.random.default_rng(0).normal(size=(2, 128, 128)).astype("f4") / 8
X = np.random.default_rng(1).normal(size=(4, 128)).astype("f4")
HIDDEN = np.tanh(X @ V)
SCORES = HIDDEN @ W
LAYERS = "p = MatMul(x, v) h = Tanh(p) y = MatMul(h, w)"


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    serialise = onnx.ModelProto.SerializeToString

    def within_the_limit(proto, **options):
        if len(content := serialise(proto, **options)) > LIMIT:
            raise EncodeError("Failed to serialize proto")
        return content

    monkeypatch.setattr(protos, "ONE_FILE", LIMIT)
    monkeypatch.setattr(onnx.ModelProto, "SerializeToString", within_the_limit)


def large(body=LAYERS, output="float[n,128] y", change=lambda proto: None, batch="n", **weights):
    """Every tensor lies in the side file, however small."""
    proto = onnx.load(file := saved("m.onnx", f"(float[{batch},128] x) => ({output})", body))
    for name, values in ({"v": V, "w": W} | weights).items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    change(proto)
    options = {"location": "side", "size_threshold": 0, "convert_attribute": True}
    onnx.save(proto, file, save_as_external_data=True, **options)
    return file


def answer(bench, model, **inputs):
    (values,) = bench.open(model)(inputs or {"x": X}).values()
    return values


def test_it_is_cut_and_its_shapes_are_inferred(bench):
    file = large(f"{LAYERS} z = Reshape(y, sizes)", "float[1,2,64] z", batch=1, sizes=[-1, 2, 64])
    head = bench.run("load", path=file, inputs="x[4,128]", outputs="h")
    tail = bench.run("load", path=file, inputs="h[4,128]")
    assert str(tail.signature) == "h[4,128] float32 -> z[4,2,64] float32"
    assert [side.read_bytes() for side in head.path.glob("*.data")] == [V.tobytes()]
    np.testing.assert_allclose(
        answer(bench, tail, h=answer(bench, head)).ravel(), SCORES.ravel(), atol=1e-5
    )


def test_it_takes_another_opset_and_f16_weights(bench):
    model = bench.run(
        "onnx.convert", model=bench.run("load", path=large()), opset=21, precision="f16"
    )
    assert protos.opset_of(protos.read(model.file)) == 21
    assert [side.stat().st_size for side in model.path.glob("*.data")] == [W.nbytes]
    np.testing.assert_allclose(answer(bench, model), SCORES, atol=5e-3)


def test_it_is_quantised_in_both_ways(bench):
    source = bench.run("load", path=large())
    np.save("data.npy", X)
    data = bench.run("dataset", path=Path("data.npy").absolute(), model=source)
    for model in (
        bench.run("onnx.quantize", model=source, dataset=data),
        bench.run("onnx.quantize_weights", model=source),
    ):
        assert sum(side.stat().st_size for side in model.path.glob("*.data")) == W.nbytes / 2
        np.testing.assert_allclose(answer(bench, model), SCORES, atol=0.15)


def test_it_is_repaired(bench):
    body = "p = MatMul(x, v) h = Tanh(p) q = MatMul(h, w) d = Det(m) y = Mul(q, d)"
    model = bench.run(
        "onnx.rewrite", model=bench.run("load", path=large(body, m=np.eye(2, dtype="f4")))
    )
    assert "Det" not in {node.op_type for node in protos.read(model.file).graph.node}
    np.testing.assert_allclose(answer(bench, model), SCORES, atol=1e-5)


def test_it_is_nudged_and_shows_the_scores_behind_its_labels(bench):
    model = bench.run("load", path=large(f"{LAYERS} z = ArgMax<axis = 1>(y)", "int64[n,1] z"))
    flipped = Nudge(weight=lambda w: -w if np.array_equal(w, W) else w, ties=1e-7)
    for settings, expected in (
        ({}, SCORES),
        ({"nudge": Nudge()}, SCORES),
        ({"nudge": flipped}, -SCORES),
    ):
        scores = runtime.open_scores(model, "cpu", settings)({"x": X})["z"]
        np.testing.assert_allclose(scores, expected, atol=1e-5)
        assert list(answer(bench, replace(model, settings=settings)).ravel()) == list(
            expected.argmax(1)
        )


def test_a_fault_in_it_is_traced_and_cut_out(bench):
    source = bench.run("load", path=large())
    Path("side").unlink()
    wrong = bench.run(
        "load", path=large(LAYERS.replace("y = MatMul(h, w)", "y = Gemm<transB = 1>(h, w)"))
    )
    diagnosis = bench.run("diagnose", reference=source, candidate=wrong)
    (piece,) = diagnosis.path.rglob("model.onnx")
    assert [node.op_type for node in protos.read(piece).graph.node] == ["Identity", "Gemm"]
    assert [side.read_bytes() for side in piece.parent.glob("*.data")] == [W.tobytes()]


def test_checks_see_the_constants_on_the_disk(bench):
    model = bench.run("load", path=large())
    np.testing.assert_array_equal(plain_graph.read(model).constants["w"], W)


def in_a_function(proto):
    head = '<domain: "own", opset_import: ["" : 17]>'
    function = onnx.parser.parse_function(
        f"{head} Shift (a) => (b) {{ c = Constant() b = Add(a, c) }}"
    )
    value = onnx.numpy_helper.from_array(np.ones(128, "f4"))
    function.node[0].attribute.append(onnx.helper.make_attribute("value", value))
    proto.functions.append(function)
    proto.opset_import.add(domain="own", version=1)


def test_a_functions_constant_is_found_in_the_side_file(bench):
    file = large(f"{LAYERS} z = own.Shift(y)", "float[n,128] z", in_a_function)
    np.testing.assert_allclose(answer(bench, bench.run("load", path=file)), SCORES + 1, atol=1e-5)


def test_a_functions_constant_cannot_come_from_another_folder(bench):
    file = large(f"{LAYERS} z = own.Shift(y)", "float[n,128] z", in_a_function)
    proto = onnx.load(file, load_external_data=False)
    proto.functions[0].node[0].attribute[0].t.external_data[0].value = "../side"
    file.write_bytes(proto.SerializeToString())
    with pytest.raises(InputError, match="outside its own folder"):
        bench.run("load", path=file)


def test_side_files_may_be_links_as_in_a_hubs_cache(bench):
    file = large()
    Path("side").rename("blob")
    Path("side").symlink_to("blob")
    model = bench.run("load", path=file)
    os.link(next(model.path.glob("*.data")), "shared")
    np.testing.assert_allclose(
        answer(bench, bench.run("onnx.convert", model=model)), SCORES, atol=1e-5
    )
