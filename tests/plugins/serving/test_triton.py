import json
from dataclasses import fields, replace

import numpy as np
import onnx
import onnxruntime as ort
import openvino as ov
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as triton

from convpipe import InputError, OnnxGenerator
from convpipe_serving.triton import backend_settings
from convpipe_serving.triton import config as config_text
from onnx_models import VECTOR, saved

CLASSIFIER = "(float[n,3] x) => (float[n,3] scores, int64[n] best)"
RANKS = "scores = Softmax(x) best = ArgMax<axis=1, keepdims=0>(x)"


def model_of(bench, signature=VECTOR, body="y = Relu(x)", to=None, **weights):
    model = bench.run("load", path=saved("model.onnx", signature, body, **weights))
    return bench.run("openvino.convert", model=model) if to else model


def config_in(package, name="model"):
    """Parsed as Triton does, and held to the file as its backends hold it."""
    folder = package.path / name
    config = text_format.Parse((folder / "config.pbtxt").read_bytes(), triton.ModelConfig())
    assert config.name == name
    if config.backend == "onnxruntime":
        session = ort.InferenceSession(folder / "1/model.onnx")
        sides = [
            [(p.name, [n if isinstance(n, int) else -1 for n in p.shape] or [1]) for p in ports]
            for ports in (session.get_inputs(), session.get_outputs())
        ]
    else:
        ir = ov.Core().read_model(folder / "1/model.xml")
        sides = [
            [(p.any_name, [n.max_length for n in p.partial_shape]) for p in ports]
            for ports in (ir.inputs, ir.outputs)
        ]
    batch = [-1] if config.max_batch_size else []
    assert sides == [
        [(t.name, [*batch, *(t.reshape.shape if t.HasField("reshape") else t.dims)]) for t in side]
        for side in (config.input, config.output)
    ]
    return config


def packaged(bench, model, **options):
    return config_in(bench.run("package.triton", models=[model], **options))


def parameters(config):
    return {key: value.string_value for key, value in config.parameters.items()}


def test_an_onnx_classifier_is_batched_on_the_cpu_with_labels_on_its_scores(bench):
    model = model_of(bench, CLASSIFIER, RANKS)
    package = bench.run("package.triton", models=[model], classes=["a", "b", "c"])
    config = config_in(package)
    assert package.models == {"model/1/model.onnx": model.digest}
    assert (config.max_batch_size, config.HasField("dynamic_batching")) == (8, True)
    assert [group.kind for group in config.instance_group] == [triton.ModelInstanceGroup.KIND_CPU]
    assert [(t.data_type, t.dims, t.label_filename) for t in config.output] == [
        (triton.TYPE_FP32, [3], "labels.txt"),
        (triton.TYPE_INT64, [1], ""),
    ]
    assert (package.path / "model/labels.txt").read_text() == "a\nb\nc\n"


def test_a_model_that_mixes_samples_is_not_batched_and_a_note_says_why(bench):
    config = packaged(bench, model_of(bench, body="y = Softmax<axis=0>(x)"))
    assert (config.max_batch_size, config.HasField("dynamic_batching")) == (0, False)
    assert any("Batching is off for 'model': a sample's 'y' changes" in n for n in bench.notes)


@pytest.mark.parametrize("options", [{"validate": False}, {"max_batch_size": 1}])
def test_batching_is_off_without_its_check(bench, options):
    assert packaged(bench, model_of(bench), **options).max_batch_size == 0


def test_scalars_strings_and_booleans_keep_their_types(bench):
    signature = "(double x, string[1,2] s, bool[1] b) => (double y, string[1,2] t, bool[1] c)"
    config = packaged(bench, model_of(bench, signature, "y = Neg(x) t = Identity(s) c = Not(b)"))
    for side in (config.input, config.output):
        assert [(t.data_type, t.dims, t.HasField("reshape")) for t in side] == [
            (triton.TYPE_FP64, [1], False),
            (triton.TYPE_STRING, [1, 2], False),
            (triton.TYPE_BOOL, [1], False),
        ]


def test_an_output_has_the_sizes_that_the_runtime_infers_and_not_those_of_the_file(bench):
    config = packaged(bench, model_of(bench, "(float[n,8] x) => (float[a,b] y)"))
    assert config.output[0].dims == [8]


def test_names_and_labels_stay_text(bench):
    odd = 'é "x"\\n\n} backend: "python" #\t\x01'
    proto = onnx.load(saved("odd.onnx", "(float[1,3] x) => (float[1,3] y)", "y = Relu(x)"))
    proto.graph.input[0].name = proto.graph.node[0].input[0] = odd
    onnx.save(proto, "odd.onnx")
    package = bench.run(
        "package.triton",
        models=[bench.run("load", path="odd.onnx")],
        named_after="../Café {net} v1.2.onnx",
        classes=['"ü"\\', "two\r\nlines", "猫"],
    )
    config = config_in(package, "Cafe-net-v1.2")
    assert (config.input[0].name, config.backend) == (odd, "onnxruntime")
    written = (package.path / "Cafe-net-v1.2/labels.txt").read_bytes().decode()
    assert written == '"ü"\\\ntwo lines\n猫\n'
    assert any("line break" in warning for warning in bench.warnings)


def test_a_name_that_is_no_folders_is_refused(bench):
    with pytest.raises(InputError, match="cannot name a served model"):
        packaged(bench, model_of(bench), name="../x")


def test_a_hub_models_labels_are_in_the_order_of_their_ids(bench):
    model = model_of(bench, "(float[1,11] x) => (float[1,11] y)")
    names = {str(n): f"class {n}" for n in sorted(range(11), key=str)}
    (model.path / "config.json").write_text(json.dumps({"id2label": names}))
    package = bench.run("package.triton", models=[replace(model, companions=("config.json",))])
    written = (package.path / "model/labels.txt").read_text()
    assert written.splitlines() == [f"class {n}" for n in range(11)]


@pytest.mark.parametrize("shape", ["1,4", "1,5,3", "1,3,5"])
def test_labels_stay_off_an_output_that_they_do_not_fit(bench, shape):
    model = model_of(bench, f"(float[{shape}] x) => (float[{shape}] y)")
    assert packaged(bench, model, classes=list("abc")).output[0].label_filename == ""
    assert any("no labels" in warning for warning in bench.warnings)


def test_the_user_chooses_where_labels_fit_two_outputs(bench):
    signature = "(float[1,4] x) => (float[1,4] box, float[1,4] scores)"
    model = model_of(bench, signature, "box = Relu(x) scores = Softmax(x)")
    unsure = packaged(bench, model, classes=list("abcd"))
    chosen = packaged(bench, model, classes=list("abcd"), classes_output="scores")
    assert [t.label_filename for t in (*unsure.output, *chosen.output)] == [
        "",
        "",
        "",
        "labels.txt",
    ]


def test_each_target_gets_a_name_and_the_settings_that_its_backend_takes(bench):
    onnx_model = replace(model_of(bench), settings={"threads": 2})
    ir = replace(model_of(bench, to="openvino"), settings={"threads": 3, "CACHE_MODE": "x"})
    package = bench.run("package.triton", models=[ir, onnx_model], name="net")
    assert parameters(config_in(package, "net-onnx")) == {"intra_op_thread_count": "2"}
    config = config_in(package, "net-openvino")
    assert parameters(config) == {"TARGET_DEVICE": "CPU", "INFERENCE_NUM_THREADS": "3"}
    assert config.max_batch_size == 0
    assert any("cannot take CACHE_MODE=x" in warning for warning in bench.warnings)
    assert any("cannot take INFERENCE_PRECISION_HINT=f32" in warning for warning in bench.warnings)


def test_weights_beside_an_onnx_file_come_along(bench, monkeypatch):
    monkeypatch.setattr("convpipe_onnx.protos.ONE_FILE", 1)
    model = model_of(bench, "(float[1,32] x) => (float[1,32] y)", "y = MatMul(x, w)", w=np.eye(32))
    package = bench.run("package.triton", models=[bench.run("onnx.convert", model=model)])
    assert config_in(package) and len(list(package.path.glob("model/1/weights-*.data"))) == 1


def test_explicit_state_is_left_to_each_client(bench):
    signature = "(float[n,8] x, float[n,8] h) => (float[n,8] h_next)"
    config = packaged(bench, model_of(bench, signature, "h_next = Add(x, h)"))
    assert [t.name for t in config.input] == ["x", "h"]
    assert any("Each client sends h itself" in warning for warning in bench.warnings)


def test_an_ir_that_keeps_its_own_state_is_refused(bench):
    x = ov.opset13.parameter([1, 2], np.float32, name="x")
    total = ov.opset13.add(x, ov.opset13.read_value(np.zeros((1, 2), "f4"), "total"))
    total.output(0).set_names({"y"})
    sinks = [ov.opset13.assign(total, "total")]
    ov.save_model(ov.Model([ov.opset13.result(total)], sinks, [x]), "sum.xml")
    with pytest.raises(InputError, match="share among its clients"):
        packaged(bench, bench.run("load", path="sum.xml"))


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("(float x) => (float y)", "has no scalars, and the model takes x.* Use --to onnx"),
        ("(double[2] x) => (double[2] y)", "has no float64 tensors"),
        ("(float[] x) => (float[] y)", "must know the rank of the input 'x'"),
    ],
)
def test_what_the_openvino_backend_cannot_take_is_refused_from_the_source(
    bench, signature, message
):
    source = model_of(bench, signature, "y = Neg(x)")
    with pytest.raises(InputError, match=message):
        bench.run("package.admit", model=source, servers=["triton"], to=["openvino"])


def test_an_extension_library_is_refused(bench):
    model = model_of(bench, to="openvino")
    (model.path / "ops.so").touch()
    with pytest.raises(InputError, match=r"needs ops\.so"):
        packaged(bench, model)


def test_an_output_that_the_openvino_backend_cannot_declare_is_refused(bench):
    model = model_of(bench, "(float[8] x) => (int64[1,k] y)", "y = NonZero(x)", to="openvino")
    with pytest.raises(InputError, match="'y' is dynamic up to a bound"):
        packaged(bench, model)


def test_a_generator_is_refused_from_its_source(bench):
    blank = {field.name: None for field in fields(OnnxGenerator)}
    with pytest.raises(InputError, match="A generator cannot be packaged"):
        bench.run("package.admit", model=OnnxGenerator(**blank), servers=["triton"])


def test_a_model_that_was_verified_through_cuda_is_served_there_without_tf32(bench):
    settings = backend_settings.for_onnx({}, "cuda:0")
    text = config_text.text("model", model_of(bench).signature, settings, 0, None)
    config = text_format.Parse(text, triton.ModelConfig())
    (cuda,) = config.optimization.execution_accelerators.gpu_execution_accelerator
    assert (cuda.name, dict(cuda.parameters)) == ("cuda", {"use_tf32": "0"})
    assert config.instance_group[0].kind == triton.ModelInstanceGroup.KIND_GPU
