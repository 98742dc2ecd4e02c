"""`validate` on models that are NumPy functions, so that each fault can be planted exactly."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from commands import write
from convpipe import CheckError, InputError, Signature, TensorSpec
from convpipe.testing import Workbench

PLUGIN = """
from convpipe import Backend, Model, hookimpl

class Function(Model):
    pass

def opener(key):
    return lambda model, *, device, settings: lambda inputs: settings[key](**inputs)

def open_fresh(model, *, device, settings):
    function = settings["make"]()
    return lambda inputs: function(**inputs)

@hookimpl
def convpipe_backends():
    return [Backend(model_type=Function, open=open_fresh, open_scores=opener("scores"))]
"""
W = np.random.default_rng(0).normal(size=(8, 5)).astype("float32")


def spec(name, shape=(None, 8), dtype="float32", **more):
    return TensorSpec(name=name, dtype=dtype, shape=shape, **more)


X, Y = spec("x"), spec("y", None)


@pytest.fixture
def check(tmp_path):
    bench = Workbench(tmp_path, plugins=[write("functions.py", PLUGIN)])
    kind = next(kind for kind in bench._registry.backends if kind.kind == "function")

    def model(function, inputs=(X,), outputs=(Y,), scores=lambda **_: {}, make=None, **fields):
        settings = {"make": make or (lambda: function), "scores": scores}
        signature = Signature(inputs=inputs, outputs=outputs)
        return kind(tmp_path, signature=signature, settings=settings, **fields)

    def check(reference, candidate=None, *, inputs=(X,), outputs=(Y,), **options):
        sides = (reference, candidate or reference)
        pair = [s if isinstance(s, kind) else model(s, inputs, outputs) for s in sides]
        return bench.run("validate", reference=pair[0], candidate=pair[1], **options)

    check.model = model
    return check


def linear(x):
    return {"y": x @ W}


def test_equal_models_pass_with_the_figures_and_the_inputs_tried(check):
    verdict = check(linear, lambda x: {"y": (x.astype("float64") @ W).astype("float32")})
    assert verdict.status == "passed"
    assert 0 < verdict.figures["error"] < verdict.figures["limit"] == 1e-4
    assert verdict.figures["outputs"]["y"]["worst"].keys() == {
        "call",
        "index",
        "reference",
        "candidate",
    }
    assert {call["shapes"]["x"][0] for call in verdict.figures["calls"]} >= {1, 2, 3, 64}


def poisoned(x):
    y = x @ W
    y[0, 0] = np.nan
    return {"y": y}


@pytest.mark.parametrize(
    ("candidate", "said"),
    [
        (lambda x: {"y": x @ W * 1.001}, "is off by 0.001"),
        (poisoned, "NaN"),
        (lambda x: {"y": np.squeeze(x @ W)}, "has the shape [5]"),
        (lambda x: {"y": (x @ W).astype(int)}, "holds integers"),
        (lambda x: {"y": np.abs(x) @ W}, "is off by"),
        (lambda x: {"y": np.minimum(x, 50) @ W}, "is off by"),
        (lambda x: {"y": x.reshape(2, 8) @ W}, "The candidate fails on x[1, 8]"),
    ],
)
def test_a_wrong_candidate_fails(check, candidate, said):
    verdict = check(linear, candidate)
    assert verdict.status == "failed" and said in verdict.message


def test_a_fault_on_the_very_first_call_is_found(check):
    def make():
        calls = itertools.count()
        return lambda x: {"y": x @ W + (next(calls) == 0)}

    assert check(linear, check.model(None, make=make)).figures["outputs"]["y"]["worst"]["call"] == 0


def test_outputs_are_paired_by_name(check):
    a, b = spec("a", None), spec("b", None)
    reference = check.model(lambda x: {"a": x, "b": -x}, outputs=(a, b))
    reordered = check.model(lambda x: {"b": -x, "a": x}, outputs=(b, a))
    assert "outputs are in another order: b, a, and not a, b" in check(reference, reordered).message
    assert check(reference, reordered).status == "failed"
    assert check(reference, reordered, any_order=True).status == "passed"
    swapped = check.model(lambda x: {"a": -x, "b": x}, outputs=(a, b))
    assert "swapped" in check(reference, swapped).message
    assert check(reference, swapped, rename={"a": "b", "b": "a"}).status == "passed"
    assert "no output 'a'" in check(reference, check.model(linear)).message


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_floats_are_judged_by_their_own_scale(check, scale):
    def scaled(factor):
        return lambda x: {"y": np.tanh(x) @ W * np.float32(scale * factor)}

    assert check(scaled(1), scaled(1 + 1e-5)).status == "passed"
    assert check(scaled(1), scaled(1 + 1e-3)).status == "failed"


def test_one_huge_element_hides_no_error_in_the_rest(check):
    huge, error = np.float32([1e7, 0, 0, 0, 0]), np.float32([0, 0, 0.01, 0, 0])
    verdict = check(
        lambda x: {"y": np.tanh(x @ W) + huge}, lambda x: {"y": np.tanh(x @ W) + huge + error}
    )
    assert verdict.status == "failed"


def test_f16_has_a_limit_of_its_own(check):
    def halved(x):
        return {"y": x @ W.astype("float16").astype("float32")}

    assert check(linear, halved).status == "failed"
    assert check(linear, check.model(halved, precision="f16")).status == "passed"


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: {"y": np.ones_like(x)}, "did not vary"),
        (lambda x: {"y": 1e9 + np.tanh(x)}, "did not vary"),
        (lambda x: {"y": x[:0]}, "was empty"),
        (lambda x: {"y": x * np.nan}, "answered with NaN"),
    ],
)
def test_a_check_that_could_not_have_failed_is_inconclusive(check, function, said):
    verdict = check(function)
    assert verdict.status == "inconclusive"
    assert said in verdict.message and "--data" in verdict.message


def test_other_ranges_are_tried_when_nothing_varies(check):
    assert check(lambda x: {"y": np.maximum(x - 1000, 0)}).status == "passed"


def test_an_output_that_never_varies_is_compared_and_listed(check):
    outputs = (Y, spec("fixed", None))

    def with_fixed(value):
        return lambda x: {"y": x, "fixed": np.float32([value])}

    assert check(with_fixed(1), outputs=outputs).figures["unproven"] == ["fixed"]
    assert check(with_fixed(1), with_fixed(2), outputs=outputs).status == "failed"


def test_every_dynamic_axis_gets_two_sizes_that_the_reference_takes(check):
    def upscale(small, large):
        return {"y": small.repeat(2, 1).repeat(2, 2) + large}

    inputs = (spec("small", (None, None, None)), spec("large", (None, None, None)))
    figures = check(upscale, inputs=inputs).figures
    for axis in range(3):
        assert len({call["shapes"]["large"][axis] for call in figures["calls"]}) > 1


def test_an_axis_that_takes_one_size_is_reported(check):
    verdict = check(lambda x: {"y": x.reshape(2, 8)})
    assert verdict.status == "passed" and "just one size of axis 0 of x" in verdict.message


def test_a_mask_of_ones_in_the_example_is_varied(check):
    np.savez("e.npz", x=W.T[:2], mask=np.ones((2, 8), int))
    inputs = (X, spec("mask", dtype="int64"))
    verdict = check(
        lambda x, mask: {"y": x * mask}, lambda x, mask: {"y": x}, inputs=inputs, example="e.npz"
    )
    assert verdict.status == "failed"


@pytest.mark.parametrize("bounds", [None, (0, 49)])
def test_indices_stay_in_range_and_reach_beyond_the_first_rows(check, bounds):
    table, inputs = np.arange(50, dtype="float32"), (spec("x", dtype="int32", bounds=bounds),)
    assert check(lambda x: {"y": table[x]}, inputs=inputs).status == "passed"
    assert (
        check(lambda x: {"y": table[x]}, lambda x: {"y": table[x % 5]}, inputs=inputs).status
        == "failed"
    )


def classifier(check, weights, flip=False):
    def classes(x):
        scores = x @ weights
        return {"y": scores.shape[1] - 1 - scores[:, ::-1].argmax(1) if flip else scores.argmax(1)}

    outputs = (spec("y", (None,), "int64"),)
    return check.model(classes, outputs=outputs, scores=lambda x: {"y": x @ weights})


def test_the_floats_behind_discrete_outputs_are_compared(check):
    assert check(classifier(check, W)).status == "passed"
    verdict = check(classifier(check, W), classifier(check, W * 2))
    assert verdict.status == "failed" and "the floats behind y" in verdict.message


def test_a_near_tie_may_go_either_way_but_nothing_else(check):
    tied = np.hstack([W, W])
    verdict = check(classifier(check, tied), classifier(check, tied, flip=True))
    assert verdict.status == "passed" and verdict.figures["outputs"]["y"]["near_ties"] > 0
    wrong = classifier(check, W)
    wrong.settings["make"] = lambda: lambda x: {"y": (x @ W).argmin(1)}
    assert check(classifier(check, W), wrong).status == "failed"


def test_discrete_outputs_whose_floats_are_out_of_reach_need_real_data(check):
    blind = classifier(check, W)
    blind.settings["scores"] = lambda x: {}
    assert check(classifier(check, W), blind).status == "inconclusive"
    np.save("d.npy", np.random.default_rng(0).normal(size=(100, 8)))
    assert check(classifier(check, W), blind, data="d.npy").status == "passed"


def accumulator():
    total = np.zeros((1, 8), "float32")
    return lambda x: {"y": total.__iadd__(x).copy()}


def test_state_must_be_carried_explicitly(check):
    one = spec("x", (1, 8))
    reference = check.model(None, (one,), make=accumulator)
    assert "stateful or random" in check(reference, check.model(lambda x: {"y": x}, (one,))).message

    def explicit(step):
        return check.model(step, (one, spec("h", (1, 8))), (Y, spec("h_next", (1, 8))))

    assert check(reference, explicit(lambda x, h: {"y": x + h, "h_next": x + h})).status == "passed"
    assert check(reference, explicit(lambda x, h: {"y": x + h, "h_next": x})).status == "failed"


def test_a_random_reference_fails(check):
    assert "stateful or random" in check(lambda x: {"y": x + np.random.random()}).message


def test_rounding_excuses_a_made_up_input_only_where_the_reference_is_as_touchy(check):
    def touchy(x, nudge=1):
        return {"y": np.sin(np.float64(x) ** 2 * nudge).astype("float32")}

    verdict = check(touchy, lambda x: touchy(x, 1 + 1e-7))
    assert verdict.status == "passed" and verdict.figures["noisy_calls"] == [3]
    assert check(touchy, lambda x: {"y": touchy(x)["y"] * (x < 100)}).status == "failed"
    np.savez("e.npz", x=np.full((2, 8), 250.0))
    assert check(touchy, lambda x: touchy(x, 1 + 1e-7), example="e.npz").status == "failed"


def test_where_the_answers_vary_only_on_excused_calls_the_verdict_says_so(check):
    def touchy(x, nudge=1):
        return {"y": np.cos(1e5 * np.minimum(np.float64(x), 0) * nudge).astype("float32")}

    verdict = check(touchy, lambda x: touchy(x, 1 + 1e-8))
    assert verdict.status == "inconclusive" and "rounding alone moves" in verdict.message


def test_data_is_fitted_to_a_fixed_batch_and_flat_samples(check):
    np.savez("d.npz", images=np.arange(56, dtype="uint8").reshape(7, 2, 4), labels=np.zeros(7))
    figures = check(linear, inputs=(spec("x", (3, 8)),), data="d.npz").figures
    assert [call["shapes"]["x"] for call in figures["calls"] if not call["made_up"]] == [[3, 8]] * 4


@pytest.mark.parametrize(
    ("save", "said"),
    [
        (
            lambda: np.savez("e.npz", x=np.zeros((2, 7))),
            r"shape \[2, 7\], but the model takes x\[\?,8\]",
        ),
        (lambda: np.savez("e.npz", x=np.full((2, 8), np.nan)), "holds NaN"),
        (lambda: np.savez("e.npz", xx=W, z=W), "no array for the input 'x'. Did you mean 'xx'"),
        (lambda: np.savez("e.npz", x=np.array([{}])), "pickled"),
        (lambda: Path("e.npz").write_bytes(b"PK\x03\x04 and no more"), "cut short"),
        (lambda: Path("e.npz").touch(), "is empty"),
    ],
)
def test_a_bad_example_is_named(check, save, said):
    save()
    with pytest.raises(InputError, match=said):
        check(linear, example="e.npz")


def test_a_touchy_element_excuses_no_other(check):
    def both(ceiling):
        return lambda x: {"y": np.hstack([np.sin(x**3), np.minimum(x, ceiling) / 100])}

    assert check(both(100), both(50)).status == "failed"


def test_an_example_does_not_narrow_the_range_that_is_tried(check):
    np.savez("e.npz", x=np.linspace(0, 1, 16).reshape(2, 8))
    relu, relu6 = (lambda x: {"y": x.clip(0)}), (lambda x: {"y": x.clip(0, 6)})
    assert check(relu, relu6, example="e.npz").status == "failed"


@pytest.mark.parametrize(
    ("sizes", "precision"),
    [([640, 640, 640, 640, 1], "f16"), ([2e-6, 2e-6, 2e-6, 2e-6, 1e6], "f32")],
)
def test_small_channels_are_judged_beside_large_ones(check, sizes, precision):
    def boxes(signs):
        return lambda x: {"y": (2 + np.tanh(x @ W)) * np.float32(sizes) * signs}

    flipped = np.where(np.array(sizes) == min(sizes), -1, 1)
    assert check(boxes(1), check.model(boxes(flipped), precision=precision)).status == "failed"


@pytest.mark.parametrize("fill", [-1e4, -1e9, np.finfo("float32").min])
def test_a_mask_over_most_elements_hides_no_error_in_the_rest(check, fill):
    def best_alone(factor):
        def masked(x):
            y = x @ W
            return {"y": np.tanh(y) * factor + np.where(y == y.max(1, keepdims=True), 0, fill)}

        return masked

    assert check(best_alone(1), best_alone(1 + 1e-6)).status == "passed"
    assert check(best_alone(1), best_alone(1.1)).status == "failed"


def test_an_infinite_score_ties_with_no_finite_one(check):
    def choosing(index):
        def scores(x):
            return {"y": np.hstack([np.full((len(x), 1), np.inf), x])}

        def answer(x):
            return {"x2": 2 * x, "y": np.full(len(x), index)}

        outputs = (spec("x2"), spec("y", (None,), "int64"))
        return check.model(answer, outputs=outputs, scores=scores)

    assert check(choosing(0), choosing(3)).status == "failed"


def test_a_made_up_input_that_loops_for_ever_ends_the_check(check, monkeypatch):
    monkeypatch.setattr("convpipe_checks.validate.inputs.time_limit._LATER_SECONDS", 0.2)
    running = [True]

    def shrink(x):
        while running and x.max() < 0:
            pass
        return linear(x)

    try:
        with pytest.raises(CheckError, match=r"made-up input \(all negative\).*--example"):
            check(shrink)
    finally:
        running.clear()


def test_the_search_for_a_telling_input_leaves_settings_in_their_range(check):
    factors = []

    def detect(x, factor):
        factors.append(abs(factor))
        return {"y": np.zeros((0, 4), "float32")}

    assert check(detect, inputs=(X, spec("factor", ()))).status == "inconclusive"
    assert max(factors) < 5
