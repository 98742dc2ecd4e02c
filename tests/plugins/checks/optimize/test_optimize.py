import html
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser

import convpipe
from commands import stage_of, toy, warm_record_of
from convpipe import InputError, Samples, UnsupportedError
from convpipe_checks.optimize import variants

X = np.random.default_rng(0).normal(size=(400, 3)).astype("float32")


@pytest.fixture
def optimize(bench, planted_times):
    def optimize(labels=X.argmax(1), source=None, **options):  # noqa: B008
        np.savez("d.npz", x=X, labels=labels)
        source = source or bench.run("np.model")
        best = bench.run("optimize", model=source, data=Path("d.npz"), **options)
        return best, {row["name"]: row["outcome"] for row in bench.result["variants"]}

    return optimize


def test_the_fastest_within_the_budget_wins_and_each_loser_has_a_reason(optimize, bench):
    best, outcomes = optimize(max_drop=0.2)
    assert outcomes["fast static rough"] == "chosen" and outcomes["fast"] == "slower"
    assert "careful" not in str(outcomes) and "--keep-shapes" in bench.warnings[-1]
    assert best.signature.inputs[0].shape == (1, 3)


def test_a_searching_variant_is_tried_only_where_a_faster_one_missed_the_budget(optimize):
    best, outcomes = optimize(max_drop=0.01, keep_shapes=True)
    assert (outcomes["fast rough"], outcomes["fast careful"]) == (
        "over the accuracy budget",
        "chosen",
    )
    assert best.signature.inputs[0].shape == (None, 3)


def test_a_variant_of_another_scale_does_not_win_by_its_cosine(optimize):
    """`fast careful` gives 1.01 times the answer: a cosine of 1, but 5e-5 less likeness."""
    for max_drop, outcome in ((1e-3, "chosen"), (1e-5, "over the accuracy budget")):
        _, outcomes = optimize(metric="cosine", max_drop=max_drop, keep_shapes=True)
        assert outcomes["fast careful"] == outcome


def test_a_missed_latency_names_the_fastest_within_the_budget(optimize, bench):
    optimize(max_drop=0.01, keep_shapes=True)
    times = {row["name"]: row["latency"].get("p50_ms") for row in bench.result["variants"]}
    _, outcomes = optimize(max_drop=0.01, keep_shapes=True, max_latency=times["fast careful"])
    assert (outcomes["fast careful"], outcomes["fast"]) == ("chosen", "over the latency limit")
    said = r"At the fastest, fast careful takes .*\nfast rough is fast enough"
    with pytest.raises(convpipe.CheckError, match=said):
        optimize(max_drop=0.01, keep_shapes=True, max_latency=times["fast rough"])


def test_a_fixed_batch_is_timed_at_its_own_size(optimize, bench):
    source = bench.run("np.model", inputs="x[8,3]")
    optimize(source=source, max_drop=0.2)
    assert {r["latency"]["batch"] for r in bench.result["variants"] if r["latency"]} == {8}
    with pytest.raises(InputError, match="batches of 8"):
        optimize(source=source, batch_size=2)


def test_int8_must_keep_the_outputs_that_are_not_scored(optimize, bench):
    source = bench.run("np.model")
    outputs = (*source.signature.outputs, replace(source.signature.outputs[0], name="again"))
    source = replace(source, signature=replace(source.signature, outputs=outputs))
    _, outcomes = optimize(source=source, max_drop=0.2, keep_shapes=True)
    assert outcomes["fast rough"] == "changes the output 'again'"


def test_data_that_cannot_tell_models_apart_publishes_nothing(optimize):
    with pytest.raises(convpipe.CheckError, match="a wrong model could pass too"):
        optimize(labels=np.arange(400) % 3)


def test_a_time_budget_bounds_the_search_and_the_next_run_goes_on(plugin, monkeypatch):
    def run(**options):
        shared = {"data": "d.npz", "max_drop": 0.01}
        search = {"model": "source", "keep_shapes": True, "seconds": 0.1, **shared, **options}
        check = {"models": ["source", "best"], "held_out": True, **shared}
        stages = {"source": ("np.model", {}), "best": ("optimize", search)}
        return convpipe.run(toy({"model": "best"}, plugin, **stages, check=("evaluate", check)))

    np.savez("d.npz", x=X, labels=X.argmax(1))
    record = run(time_budget=0.001)
    result = stage_of(record, "best")["result"]
    assert (
        result["chosen"] == "fast" and result["variants"][2]["outcome"] == "the time budget ran out"
    )
    assert "clearly beats plain f32" in stage_of(record, "best")["notes"][0]
    assert "Raise --time-budget" in stage_of(record, "best")["warnings"][0]
    assert record["published"][0]["verdict"] == "passed"
    record = run()
    assert stage_of(record, "best/convert")["status"] == "cached"
    calibration = stage_of(record, "best/fast.rough")["result"]["calibrated_on"]
    row = stage_of(record, "best/evaluate")["result"]
    assert (len(calibration), row["samples"]) == (100, 300)
    assert not set(calibration) & set(row["accuracy"][1]["changed_samples"])


@pytest.fixture
def stress(bench, tmp_path):
    """Large positive weights and inputs, whose products saturate on AVX2 by default."""
    rng = np.random.default_rng(0)
    proto = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 12]> g (float[n,64] x) => (float[n,16] y)'
        "{ y = MatMul(x, w) }"
    )
    weights = rng.uniform(0.8, 1, (64, 16)).astype("float32")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(proto, "m.onnx")
    x = rng.uniform(0, 1, (40, 64)).astype("float32") ** 0.2
    np.save("x.npy", x)
    source = bench.run("load", path=tmp_path / "m.onnx")
    models = {"onnx": source, "openvino": bench.run("openvino.convert", model=source)}
    return models, bench.run("dataset", path=Path("x.npy"), model=source), x, x @ weights


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["quantize", "quantize_weights"])
@pytest.mark.parametrize("target", ["openvino", "onnx"])
@pytest.mark.floors
def test_int8_does_not_saturate(bench, stress, target, kind):
    models, dataset, x, wanted = stress
    options = {"dataset": dataset} if kind == "quantize" else {}
    result = bench.run(f"{target}.{kind}", model=models[target], **options)
    assert result.precision == "int8" and bench.result["quantized_tensors"]
    np.testing.assert_allclose(bench.open(result)({"x": x})["y"], wanted, rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openvino.quantize", "onnx.quantize", "onnx.quantize_weights"])
def test_the_full_range_is_right_and_says_what_it_needs_or_is_refused(bench, stress, name):
    models, dataset, x, wanted = stress
    options = {"model": models[name.partition(".")[0]], "full_range": True}
    options |= {} if "weights" in name else {"dataset": dataset}
    if "vnni" not in bench.run("optimize.abilities", model=options["model"]).features:
        with pytest.raises(UnsupportedError, match="finds no VNNI"):
            bench.run(name, **options)
        return
    result = bench.run(name, **options)
    assert result.processor_needs == ("vnni",)
    np.testing.assert_allclose(bench.open(result)({"x": x})["y"], wanted, rtol=0.01)
    assert bench.run("openvino.convert", model=result).processor_needs == ("vnni",)


@pytest.mark.slow
def test_verify_fails_where_the_full_range_saturates_and_warns_where_bf16_is_missing(
    bench, stress, monkeypatch
):
    if {"vnni", "bf16"} - set(
        bench.run("optimize.abilities", model=stress[0]["openvino"]).features
    ):
        pytest.skip("this processor lacks VNNI or bf16")
    check = {"reference": "source", "dataset": "data"}
    stages = {
        "source": ("load", {"path": "m.onnx"}),
        "data": ("dataset", {"path": "x.npy", "model": "source"}),
        "ir": ("openvino.convert", {"model": "source"}),
        "int8": ("openvino.quantize", {"model": "ir", "dataset": "data", "full_range": True}),
        "half": ("openvino.bf16", {"model": "ir"}),
        "weights": ("openvino.quantize_weights", {"model": "ir"}),
    }
    publish = {name: name for name in ("int8", "half", "weights")}
    stages |= {f"check_{name}": ("validate", {**check, "candidate": name}) for name in publish}
    stages = {name: {"uses": uses, "with": options} for name, (uses, options) in stages.items()}
    convpipe.run({"version": 1, "stages": stages, "publish": publish}, output="out")
    int8, half, _ = (json.loads(Path(f"out/{name}.xml.json").read_text()) for name in publish)
    assert (int8["processor_needs"], half["processor_needs"]) == (["vnni"], ["bf16"])
    assert half["settings"] == {"INFERENCE_PRECISION_HINT": "bf16"}
    assert "'INFERENCE_PRECISION_HINT': 'bf16'" in html.unescape(
        Path("out/report.html").read_text()
    )

    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    verify = {"verify": {"uses": "verify", "with": {"paths": ["out"]}}}
    with pytest.raises(convpipe.CheckError) as failure:
        convpipe.run({"version": 1, "stages": verify}, output="verified")
    failure.match(r"int8\.xml: .* saturate: it needs VNNI, .* is off by")
    assert not re.search(r"weights\.xml: .* But", str(failure.value))
    assert "Give the inputs' shapes" not in str(failure.value)
    assert "needs a processor with bf16" in Path("verified/run.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("target", ["openvino", "onnx"])
@pytest.mark.parametrize(("fill", "said"), [(0, "one value"), (np.nan, "s0 holds NaN")])
def test_data_that_would_ruin_a_calibration_is_refused(bench, stress, tmp_path, target, fill, said):
    samples = Samples(names=["s0", "s1"], tensors={"x": np.full((2, 64), fill, "float32")})
    with pytest.raises(InputError, match=said):
        dataset = convpipe.Dataset.write(tmp_path, [samples])
        bench.run(f"{target}.quantize", model=stress[0][target], dataset=dataset)


@pytest.mark.slow
@pytest.mark.floors
def test_accuracy_aware_int8_is_measured_again(bench, stress):
    options = {"model": stress[0]["openvino"], "dataset": stress[1], "metric": "cosine"}
    bench.run("openvino.quantize_within", **options, max_drop=0.01)
    assert bench.result["drop"] <= 0.01
    with pytest.raises(UnsupportedError, match=r"NNCF (left every|got no closer)"):
        bench.run("openvino.quantize_within", **options, max_drop=1e-10)


@pytest.mark.slow
def test_the_example_runs_all_three_jobs_on_real_runtimes(root):
    record = warm_record_of(
        "run", root / "pipelines/torch/jobs.yaml", "--set", "seconds=0.1", "-o", "out"
    )
    variants = stage_of(record, "best")["result"]["variants"]
    timed = {row["name"].removesuffix(" full-range") for row in variants if row["latency"]}
    forms = ("", " static", " static f16", " static quantize", " static quantize_weights")
    assert timed >= {"source", *(t + form for t in ("openvino", "onnx") for form in forms)}
    evidence = json.loads(Path("out", record["published"][0]["path"] + ".json").read_text())
    assert evidence["verdict"] == "passed" and evidence["checks"][0]["max_drop"] == 0.02
    assert len(stage_of(record, "speed")["result"]["latency"]) == 2


def test_a_variant_keeps_the_narrower_input_type_of_its_conversion(bench):
    source = bench.run("np.model")
    wide = tuple(replace(spec, dtype="float64", shape=(1, 3)) for spec in source.signature.inputs)
    fixed = replace(source.signature, inputs=wide)
    kept = variants.with_shapes(source.signature, fixed).inputs[0]
    assert (kept.dtype, kept.shape) == ("float32", (1, 3))
