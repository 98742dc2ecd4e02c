"""Tiny .tflite files, written operator by operator, against LiteRT's interpreter."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from convpipe import InputError, UnsupportedError
from convpipe.testing import check_backend
from convpipe_tflite.flatbuffer import ABSENT, Flatbuffer

RNG = np.random.default_rng(0)


def options(kind, **fields):
    made = getattr(schema, f"{kind}OptionsT")()
    vars(made).update(fields)
    return made


def random(*shape):
    return RNG.normal(size=shape).astype("float32")


class Builder:
    def __init__(self, shape, dtype="float32"):
        content = schema.ModelT()
        content.version, content.operatorCodes = 3, []
        content.buffers, content.subgraphs = [schema.BufferT()], [schema.SubGraphT()]
        self.file = Flatbuffer(content)
        self.graph = self.file.main
        self.x = self.graph.add_tensor("x", shape, dtype)
        self.graph.inputs.append(self.x)

    def op(self, kind, inputs, shape, chosen=None, name="inner", dtype="float32"):
        inputs = [i if isinstance(i, int) else self.graph.add_constant(i) for i in inputs]
        result = self.graph.add_tensor(name, shape, dtype)
        self.graph.ops.append(self.graph.make(kind, inputs, [result], chosen))
        return result

    def quantised(self, index, scale, zero=0):
        steps = self.graph.tensors[index].quantization = schema.QuantizationParametersT()
        steps.scale, steps.zeroPoint = list(np.atleast_1d(scale)), [zero] * np.size(scale)
        return index

    def saved(self, folder, *outputs):
        self.graph.outputs[:] = outputs
        (path := folder / "m.tflite").write_bytes(self.file.to_bytes())
        return path


def verified(bench, source, stage="tflite.to_onnx"):
    verdict = bench.run("validate", reference=source, candidate=bench.run(stage, model=source))
    assert verdict.status == "passed", verdict.message
    return verdict.figures


def dense(b, x, rows=None):
    half = b.op("DEQUANTIZE", [random(3, 4).astype("float16")], (3, 4))
    return b.op("FULLY_CONNECTED", [x, half, random(3)], (rows, 3), options("FullyConnected"), "y")


@pytest.mark.floors
def test_f16_weights_and_a_dynamic_batch_convert_within_the_limit_of_f32(bench, tmp_path):
    b = Builder((None, 4))
    source = bench.run("load", path=b.saved(tmp_path, dense(b, b.x)))
    assert str(source.signature) == "x[?,4] float32 -> y[?,3] float32"
    check_backend(bench, source)
    for stage in ("tflite.to_onnx", "openvino.convert_tflite"):
        assert verified(bench, source, stage)["limit"] == 1e-4


def test_operators_that_tf2onnx_lacks_or_gets_wrong_are_rewritten(bench, tmp_path):
    b = Builder((1, 2, 4))
    clamped = options("Add", fusedActivationFunction=schema.ActivationFunctionType.RELU_N1_TO_1)
    outputs = [
        dense(b, b.x, rows=2),
        b.op("SOFTMAX", [b.x], (1, 2, 4), options("Softmax", beta=0.5)),
        b.op("ADD", [b.x, random(4)], (1, 2, 4), clamped),
        b.op("RELU_0_TO_1", [b.x], (1, 2, 4)),
        b.op("GELU", [b.x], (1, 2, 4), options("Gelu")),
        b.op("GELU", [b.x], (1, 2, 4), options("Gelu", approximate=True)),
        b.op("EMBEDDING_LOOKUP", [np.int32([0, 0]), b.x], (2, 2, 4)),
        b.op("DYNAMIC_UPDATE_SLICE", [b.x, random(1, 1, 2), np.int32([0, 1, 3])], (1, 2, 4)),
    ]
    assert len(verified(bench, bench.run("load", path=b.saved(tmp_path, *outputs)))["outputs"]) == 8


def test_a_transposed_convolution_of_mediapipe_converts(bench, tmp_path):
    b = Builder((1, 3, 3, 2))
    y = b.op("Convolution2DTransposeBias", [b.x, random(4, 2, 2, 2), random(4)], (1, 6, 6, 4))
    b.graph.ops[-1].customOptions = np.int32([1, 2, 2]).view(np.uint8)
    assert verified(bench, bench.run("load", path=b.saved(tmp_path, y)))["limit"] == 1e-4


def test_sparse_weights_are_made_dense(bench, tmp_path):
    b = Builder((2, 2))
    rows, columns = schema.DimensionMetadataT(), schema.DimensionMetadataT()
    rows.denseSize, columns.format = 2, schema.DimensionType.SPARSE_CSR
    columns.arraySegmentsType = columns.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    columns.arraySegments, columns.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
    columns.arraySegments.values, columns.arrayIndices.values = [0, 1, 2], [1, 0]
    b.graph.set_shape(stored := b.graph.add_constant(np.float32([3, 5])), (2, 2))
    sparsity = b.graph.tensors[stored].sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.dimMetadata = [0, 1], [rows, columns]
    y = b.op("MUL", [b.x, b.op("DENSIFY", [stored], (2, 2))], (2, 2), options("Mul"), "y")
    result = bench.run("tflite.to_onnx", model=bench.run("load", path=b.saved(tmp_path, y)))
    answer = bench.open(result)({"x": np.ones((2, 2), "float32")})["y"]
    np.testing.assert_array_equal(answer, [[0, 3], [5, 0]])


def integer_layer(folder, weights):
    b = Builder((1, 16), "int8")
    stored = b.quantised(b.graph.add_constant(weights), np.linspace(0.005, 0.01, 8))
    operands = [b.quantised(b.x, 0.01, -3), stored, ABSENT]
    y = b.op("FULLY_CONNECTED", operands, (1, 8), options("FullyConnected"), "y", "int8")
    return b.saved(folder, b.quantised(y, 0.03, 5))


def test_an_integer_model_keeps_its_types_and_is_judged_by_its_real_values(bench, tmp_path):
    weights = RNG.integers(-127, 128, (8, 16), "int8")
    source = bench.run("load", path=integer_layer(tmp_path, weights))
    assert str(source.signature) == "x[1,16] int8 -> y[1,8] int8"
    assert verified(bench, source)["limit"] == 0.1
    weights[0] //= 2
    wrong = bench.run("load", path=integer_layer(tmp_path, weights))
    assert bench.run("validate", reference=source, candidate=wrong).status == "failed"


def test_a_fused_lstm_carries_its_state_and_clips_its_cell(bench, tmp_path):
    b = Builder((1, 5, 4))
    kept = [b.graph.add_tensor("kept", (1, 3)) for _ in "hc"]
    for index in kept:
        b.graph.tensors[index].isVariable = True
    weights = [random(3, width) for width in (4, 3) for _ in "ifco"]
    operands = [b.x, *weights, *[ABSENT] * 3, *random(4, 3), ABSENT, ABSENT, *kept, *[ABSENT] * 4]
    tanh = schema.ActivationFunctionType.TANH
    chosen = options("UnidirectionalSequenceLSTM", fusedActivationFunction=tanh, cellClip=1.0)
    y = b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, (1, 5, 3), chosen, "y")
    source = bench.run("load", path=b.saved(tmp_path, y))
    names = [spec.name for spec in bench.run("convert", model=source).signature.outputs]
    assert names == ["y", "state_0_next", "state_1_next"]


def test_a_variable_becomes_state(bench, tmp_path):
    b = Builder((1, 4))
    handle = b.op("VAR_HANDLE", [], (), options("VarHandle", sharedName=b"sum"), dtype="resource")
    setup = schema.SubGraphT()
    b.file.content.subgraphs.append(setup)
    body = b.file.graphs[1]
    own = body.add_tensor("handle", (), "resource")
    body.ops.append(body.make("VAR_HANDLE", [], [own], options("VarHandle", sharedName=b"sum")))
    body.ops.append(body.make("ASSIGN_VARIABLE", [own, body.add_constant(random(1, 4))], []))
    b.graph.ops.insert(
        0, b.graph.make("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    )
    y = b.op("ADD", [b.op("READ_VARIABLE", [handle], (1, 4)), b.x], (1, 4), options("Add"), "y")
    b.graph.ops.append(b.graph.make("ASSIGN_VARIABLE", [handle, y], []))
    source = bench.run("load", path=b.saved(tmp_path, y))
    assert [spec.name for spec in source.state] == ["sum"]
    assert not verified(bench, source)["repeatable"]


def test_a_custom_operator_is_named_with_the_cut_that_leaves_it_out(bench, tmp_path):
    b = Builder((1, 4))
    path = b.saved(tmp_path, b.op("FlexErf", [dense(b, b.x, rows=1)], (1, 3), name="z"))
    with pytest.raises(InputError, match=r"(?s)FlexErf \(at 'z'\).*--output y$"):
        bench.run("load", path=path)
    shown = bench.run("tflite.describe", model=bench.run("load", path=path, incomplete=True))
    assert (shown.parameters, "FlexErf" in shown.obstacles[0]) == (15, True)
    cut = bench.run("load", path=path, outputs=["y"], inputs=["x[?,4]"])
    assert str(cut.signature) == "x[?,4] float32 -> y[?,3] float32"


def test_a_detectors_post_processing_runs_but_does_not_convert(bench, tmp_path):
    b = Builder((1, 6, 4))
    scores = b.op("LOGISTIC", [b.x], (1, 6, 4), name="scores")
    b.op("TFLite_Detection_PostProcess", [b.x, scores, abs(random(6, 4))], (), name="boxes")
    settings = dict.fromkeys(["x_scale", "y_scale", "h_scale", "w_scale"], 5.0)
    settings |= {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 3}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    last = b.graph.ops[-1]
    last.customOptions = list(flexbuffers.Dumps(settings))
    last.outputs += [b.graph.add_tensor(name, ()) for name in ("classes", "best", "count")]
    source = bench.run("load", path=b.saved(tmp_path, *last.outputs))
    assert source.signature.outputs[0].shape == (1, 2, 4)
    with pytest.raises(UnsupportedError, match=r"(?s)Detection_PostProcess.*--output scores"):
        bench.run("tflite.to_onnx", model=source)


def test_a_signature_gives_the_tensors_their_names(bench, tmp_path):
    b = Builder((1, 4))
    y, served = dense(b, b.x, rows=1), schema.SignatureDefT()
    served.signatureKey, served.inputs = b"encode", [schema.TensorMapT(b"words", b.x)]
    served.outputs = [schema.TensorMapT(b"code", y), schema.TensorMapT(b"echo", b.x)]
    b.file.content.signatureDefs = [served]
    source = bench.run("load", path=(path := b.saved(tmp_path, y, b.x)))
    assert list(bench.open(source)({"words": random(1, 4)})) == ["code", "echo"]
    with pytest.raises(InputError, match="--signature encode"):
        bench.run("load", path=path, signature="decode")


def test_a_file_that_is_cut_short_is_refused(bench, tmp_path):
    b = Builder((1, 4))
    path = b.saved(tmp_path, dense(b, b.x, rows=1))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        bench.run("load", path=path)


@pytest.mark.parametrize(("is_lost", "names"), [(False, "photo scores"), (True, "x y")])
def test_a_signature_that_lags_behind_its_graph_does_not_stop_it(bench, tmp_path, is_lost, names):
    b = Builder((1, 4), "uint8")
    b.quantised(b.x, 0.1, 128)
    inner = b.op("DEQUANTIZE", [b.x], (1, 4))
    half = b.op("RELU", [inner], (1, 4))
    floats = b.op("TANH", [half], (1, 4))
    y = b.quantised(b.op("QUANTIZE", [floats], (1, 4), name="y", dtype="uint8"), 1 / 255)
    served = schema.SignatureDefT(signatureKey=b"serving_default", subgraphIndex=0)
    served.inputs = [schema.TensorMapT(b"photo", inner)]
    served.outputs = [schema.TensorMapT(b"scores", half if is_lost else floats)]
    b.file.content.signatureDefs = [served]
    source = bench.run("load", path=b.saved(tmp_path, y))
    assert str(source.signature) == "{}[1,4] uint8 -> {}[1,4] uint8".format(*names.split())
    verified(bench, source)
