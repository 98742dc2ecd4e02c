import json
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import convpipe as command
from commands import stage_of, toy, warm_record_of, write
from onnx_models import VECTOR, saved

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)


def diagnosed(bench, reference, candidate=None, *, via=None, **options):
    source = bench.run("load", path=reference)
    other = bench.run("load", path=candidate) if candidate else source
    other = bench.run("openvino.convert", model=other, **via) if via is not None else other
    bench.run("diagnose", reference=source, candidate=other, **options)
    return bench.result, [cause["name"] for cause in bench.result["causes"]]


IMAGE = "(float[n,3,3,3] x) => (float[n,2,1,1] y)"
W, KERNEL = RNG.normal(size=(8, 8)), RNG.normal(size=(2, 3, 3, 3))


def test_f16_overflow_is_put_down_to_precision(bench):
    big = np.where(np.eye(8), 1e5, W)
    body = "a = MatMul(x, w) b = Relu(a) big = MatMul(b, v) y = Abs(big)"
    result, causes = diagnosed(
        bench, saved("m.onnx", VECTOR, body, w=W, v=big), via={"precision": "f16"}
    )
    assert (causes, result["first_divergence"]["layer"]) == (["f16 overflow"], "big")
    assert result["origin"] == {"kind": "precision", "stage": "openvino.convert"}


def test_int64_narrowing_is_put_down_to_the_converter(bench):
    body = "wide = Mul(x, k) y = Cast<to = 1>(wide)"
    model = saved("m.onnx", "(int64[n,8] x) => (float[n,8] y)", body, k=np.int64(2**30))
    assert diagnosed(bench, model, via={})[1] == ["int64 narrowing"]
    result, causes = diagnosed(bench, model, via={}, ranges="x=0:999")
    assert (causes, result["first_divergence"]["layer"]) == (["int64 narrowing"], "wide")
    assert result["origin"]["kind"] == "converter"


@pytest.mark.parametrize(
    ("cause", "signature", "right", "wrong"),
    [
        ("channel order", IMAGE, "y = Conv(x, k)", "z = Gather<axis = 1>(x, back) y = Conv(z, k)"),
        ("layout", IMAGE, "y = Conv(x, k)", "z = Transpose<perm = [0,3,1,2]>(x) y = Conv(z, k)"),
        (
            "outputs swapped",
            "(float[n,8] x) => (float[n,8] y, float[n,8] z)",
            "y = Sin(x) z = Cos(x)",
            "z = Sin(x) y = Cos(x)",
        ),
    ],
)
def test_a_fault_at_the_edge_blames_no_layer(bench, cause, signature, right, wrong):
    weights = {"k": KERNEL, "back": [2, 1, 0]}
    pair = [saved(f"{i}.onnx", signature, body, **weights) for i, body in enumerate((right, wrong))]
    result, causes = diagnosed(bench, *pair)
    assert (causes, result["first_divergence"], result["origin"]) == ([cause], None, None)


def test_another_layout_in_the_signature_is_named(bench):
    shapes = ("float[n,3,4,5] x", "float[n,4,5,3] x")
    pair = [saved(f"{i}.onnx", f"({x}) => (float[] y)", "y = Abs(x)") for i, x in enumerate(shapes)]
    assert diagnosed(bench, *pair)[1] == ["layout"]


def test_batch_statistics_are_train_mode(bench):
    weights = dict(zip("sbmv", RNG.uniform(0.5, 1.5, (4, 8)), strict=True))
    right = saved("a.onnx", VECTOR, "t = Tanh(x) y = BatchNormalization(t, s, b, m, v)", **weights)
    body = "t = Tanh(x) y, p, q = BatchNormalization<training_mode = 1>(t, s, b, m, v)"
    result, causes = diagnosed(bench, right, saved("b.onnx", VECTOR, body, **weights))
    assert (causes, result["first_divergence"]["operation"]) == (
        ["train mode"],
        "BatchNormalization",
    )


def test_a_baked_branch_is_traced_back_to_the_trace(bench):
    import torch_models

    source = torch_models.loaded(bench, torch_models.Branching, inputs="x[?,4]")
    traced = bench.run("torch.trace", model=source, bake_branches=True)
    bench.run(
        "diagnose", reference=source, candidate=bench.run("openvino.convert_torch", model=traced)
    )
    assert [cause["name"] for cause in bench.result["causes"]] == ["a branch baked in by tracing"]
    assert bench.result["origin"] == {"kind": "rewrite", "stage": "torch.trace"}


def test_rounding_that_builds_up_blames_no_layer(bench):
    body = " ".join(
        f"m{i} = MatMul({f't{i - 1}' if i else 'x'}, w) t{i} = Sin(m{i})" for i in range(9)
    )
    model = saved("m.onnx", VECTOR, f"{body} y = Abs(t8)", w=W)
    result, causes = diagnosed(bench, model, via={"precision": "f16"})
    assert (result["pattern"], result["first_divergence"], causes) == ("gradual", None, [])
    assert result["origin"]["kind"] == "precision"


def test_a_layer_that_only_magnifies_rounding_is_cleared_by_its_cut(bench):
    right = saved("a.onnx", VECTOR, "a = Exp(x) b = Mul(a, far) y = Sin(b)", far=1e4)
    body = "e = Exp(x) a = Mul(e, nearly) b = Mul(a, far) y = Sin(b)"
    np.savez("e.npz", x=RNG.random((2, 8)))
    wrong = saved("b.onnx", VECTOR, body, far=1e4, nearly=1 + 2e-7)
    result, _ = diagnosed(bench, right, wrong, example=Path("e.npz"))
    assert (result["pattern"], result["first_divergence"]) == ("gradual", None)


def test_a_quantised_models_layers_are_ranked_by_the_error_that_they_add(bench):
    uneven = W * np.where(np.arange(8) == 0, 0, 1)[:, None]
    body = "a = MatMul(x, w) b = Mul(a, s) r = Relu(b) touchy = MatMul(r, u) "
    body += "t = Tanh(touchy) y = MatMul(t, w)"
    # NNCF takes the mean of the samples' ranges, which would clip a sample of only a few values.
    wide = VECTOR.replace("n,8", "n,512,8")
    path = saved("m.onnx", wide, body, w=W / 3, u=uneven / 3, s=[100.0, *[1] * 7])
    np.save("x.npy", RNG.normal(size=(8, 512, 8)))
    source = bench.run("load", path=path)
    dataset = bench.run("dataset", path=Path("x.npy"), model=source)
    quantised = bench.run(
        "openvino.quantize", model=bench.run("openvino.convert", model=source), dataset=dataset
    )
    bench.run("diagnose", reference=source, candidate=quantised, data=Path("x.npy"))
    assert bench.result["ranking"][0]["layer"] == "touchy", bench.result["table"]
    assert bench.result["origin"] == {"kind": "precision", "stage": "openvino.quantize"}


def test_a_failed_check_is_diagnosed_unless_the_user_says_no():
    body = "a = MatMul(x, w) b = {}(a) y = MatMul(b, w)"
    pair = [saved(f"{op}.onnx", VECTOR, body.format(op), w=W) for op in ("Relu", "Elu")]
    done = command("compare", *pair, "-o", "out")
    assert done.returncode == 1 and "The first wrong layer is 'b' (Relu)" in done.stderr
    result = stage_of(json.loads(Path("out/run.json").read_text()), "check/diagnose")["result"]
    assert result["matched"] == {"by_name": 3, "by_value": 0, "of": 3}
    assert {file.name for file in Path("out", result["reproducer"]).iterdir()} == {
        *("model.onnx", "inputs.npz", "expected.npy", "actual.npy", "reproduce.py")
    }
    record = warm_record_of("compare", *pair, "--no-diagnose", expect=1)
    assert not [stage for stage in record["stages"] if stage["uses"] == "diagnose"]


def test_a_diagnosis_that_runs_out_of_time_says_so():
    job = ("diagnose", {"reference": "a", "candidate": "b", "seconds": 0.001})
    stages = {"a": ("toy.linear", {}), "b": ("toy.convert", {"model": "a", "error": 1}), "job": job}
    write("p.yaml", json.dumps(toy(**stages)))
    assert "0.001 s ran out" in stage_of(convpipe.run("p.yaml"), "job")["result"]["message"]


def test_an_error_that_builds_up_beyond_rounding_is_not_blamed_on_it(bench):
    body = " ".join(f"t{i} = MatMul({f't{i - 1}' if i else 'x'}, w)" for i in range(40))
    turn = np.linalg.qr(W)[0]
    pair = [saved(f"{k}.onnx", VECTOR, f"{body} y = Abs(t39)", w=k * turn) for k in (1, 1.00002)]
    result, _ = diagnosed(bench, *pair)
    assert "more than rounding explains" in result["message"]
    assert (result["pattern"], result["origin"]) == (None, None)


def test_a_fault_in_a_quantised_model_is_not_blamed_on_its_precision(bench):
    right = saved("a.onnx", VECTOR, "y = MatMul(x, w)", w=W)
    body = "w = DequantizeLinear(q, step) y = MatMul(x, w)"
    wrong = saved("b.onnx", VECTOR, body, q=np.round(W.T / 0.03).astype("i1"), step=0.03)
    assert diagnosed(bench, right, wrong)[0]["origin"] is None
