"""The calls that a check leaves for publishing are made up, small, and able to fail."""

from pathlib import Path

import numpy as np
import pytest

from convpipe_checks.verify import steady_answers, stored_calls
from onnx_models import VECTOR, saved


def checked(bench, y="np.tanh(x)", inputs=None, **options):
    source = bench.run("np.model", y=y, inputs=inputs)
    model = bench.run("np.convert", model=source)
    return model, bench.run("validate", reference=source, candidate=model, **options)


def test_they_are_the_same_whatever_the_users_data_is(bench):
    files = []
    for seed in (1, 2):
        x = np.random.default_rng(seed).normal(seed * 100, seed, (70, 3)).astype("f4")
        np.savez(own := Path(f"{seed}.npz"), x=x)
        for given in ({"example": own}, {"data": own}):
            model, verdict = checked(bench, "x * 2", **given)
            files.append(verdict.calls_for(model).read_bytes())
    assert files[:2] == files[2:]


def test_where_only_the_users_data_will_do_nothing_is_stored(bench):
    np.savez("own.npz", x=np.full((2, 3), 1e6, "f4") + np.eye(2, 3, dtype="f4") * 1e5)
    model, verdict = checked(bench, "np.sqrt(x - 1e5)", example=Path("own.npz"))
    assert verdict.status == "passed" and not verdict.calls_for(model).exists()
    assert "only the hashes" in bench.notes[-1]


def test_large_inputs_and_outputs_fit_and_a_fault_in_one_channel_still_shows(bench):
    shapes = {"x": (1, 640, 640, 3)}
    model, verdict = checked(bench, inputs=shapes)
    file = verdict.calls_for(model)
    assert file.stat().st_size < 1 << 20 and len(stored_calls.load(file).calls) == 3
    assert bench.run("verify.replay", model=model, calls=file).status == "passed"
    wrong = bench.run("np.model", y="np.tanh(x) * np.float32([1, 1.01, 1])", inputs=shapes)
    assert bench.run("verify.replay", model=wrong, calls=file).status == "failed"


@pytest.mark.parametrize(("y", "are_own"), [("x * 1.01", False), ("x * 3", True)])
def test_a_model_that_a_metric_vouches_for_gets_calls_too(y, are_own, bench):
    x = np.random.default_rng(0).normal(size=(200, 3)).astype("f4")
    np.savez("d.npz", x=x, labels=x.argmax(1))
    source, model = bench.run("np.model"), bench.run("np.model", y=y)
    model = type(model)(**{**vars(model), "precision": "int8"})
    verdict = bench.run("evaluate", models=[source, model], data=Path("d.npz"), max_drop=0.01)
    replay = bench.run("verify.replay", model=model, calls=verdict.calls_for(model))
    assert replay.status == "passed" and replay.read_figures().are_own_answers is are_own
    saturated = bench.run("np.model", y=f"np.clip({y}, -0.5, 0.5)")
    assert (
        bench.run("verify.replay", model=saturated, calls=verdict.calls_for(model)).status
        == "failed"
    )


def test_a_few_flipped_labels_in_a_large_map_are_a_small_error():
    labels = np.zeros((100, 200), np.int64)
    answer = stored_calls.answers_of({"y": labels})["y"]
    assert answer.error_of(np.eye(100, 200, 199, np.int64)) == pytest.approx(5e-5)
    assert answer.error_of(labels + 1) == 1 and answer.error_of(labels.T) == np.inf


@pytest.mark.parametrize(
    "y", ["np.argsort({}, axis=1)", "np.take_along_axis(x, np.argsort({}, axis=1), 1)"]
)
def test_a_ranking_that_rounding_decides_is_not_held_against_another_processor(y, bench):
    shapes = {"x": (1, 4000)}
    model, verdict = checked(bench, y.format("np.sin(x)"), shapes)

    def replayed(scores):
        other = bench.run("np.model", y=y.format(scores), inputs=shapes)
        return bench.run("verify.replay", model=other, calls=verdict.calls_for(model)).status

    assert replayed("np.sin(x * np.float32(3) / np.float32(3))") == "passed"
    assert replayed("np.sin(x.astype('f2').astype('f4'))") == "failed"


def test_nor_is_a_ranking_of_integer_inputs(bench):
    scores = np.random.default_rng(0).uniform(1, 1.05, (9, 2000)).astype("f4")

    def ranking(name, table):
        signature, body = "(int64[2] x) => (int64[2,2000] y)", "s = Gather(t, x) v, y = TopK(s, k)"
        return bench.run("load", path=saved(name, signature, body, t=table, k=[2000]))

    model = ranking("a.onnx", scores)
    calls = bench.run("validate", reference=model, candidate=model).calls_for(model)
    rounded = ranking("b.onnx", scores * np.float32(3) / np.float32(3))
    assert bench.run("verify.replay", model=rounded, calls=calls).status == "passed"
    wrong = ranking("c.onnx", scores.astype("f2").astype("f4"))
    assert bench.run("verify.replay", model=wrong, calls=calls).status == "failed"


@pytest.mark.parametrize(("operation", "nudges"), [("Relu", 1), ("Floor", 2)])
def test_only_a_graph_that_can_jump_is_nudged_both_ways(bench, operation, nudges):
    model = bench.run("load", path=saved("m.onnx", VECTOR, f"y = {operation}(x)"))
    predict, seen = bench.open(model), []
    inputs = {"x": np.full((1, 8), 0.5, "f4")}
    answers = stored_calls.answers_of(predict(inputs))
    call = stored_calls.StoredCall(label="a call", inputs=inputs, answers=answers, limit=1e-4)
    steady_answers.only_steady(
        bench._context(), model, lambda x: seen.append(x) or predict(x), [call]
    )
    assert len(seen) == nudges
