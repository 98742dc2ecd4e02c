"""Faults that only particular inputs show, each planted in a small ONNX graph."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest

from commands import convpipe
from convpipe import CheckError, InputError

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(300, 4)).astype("float32")
WEIGHTS = RNG.normal(size=(4, 3)).astype("float32")


def saved(name, text, **stored):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> g {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), key) for key, value in stored.items()
    )
    onnx.save(model, path := Path(f"{name}.onnx").absolute())
    return path


@pytest.fixture(params=["onnx", "openvino"])
def compare(bench, request):
    """Checks a graph against itself, and then against one with a change."""

    def verdict(reference, path, **options):
        candidate = bench.run("load", path=path)
        if request.param == "openvino":
            candidate = bench.run("openvino.convert", model=candidate)
        return bench.run("compare", reference=reference, candidate=candidate, **options)

    def compare(text, stored, *, old="", new="", changed=(), **options):
        reference = bench.run("load", path=(path := saved("right", text, **stored)))
        honest = verdict(reference, path, **options)
        assert honest.status == "passed", honest.message
        wrong = saved("wrong", text.replace(old, new), **{**stored, **dict(changed)})
        return verdict(reference, wrong, **options)

    return compare


def with_row_changed(table, row):
    return {"table": np.where(np.arange(len(table))[:, None] == row, -table, table)}


POOLED = """(int64[n, t] ids) => (float[n, 4] y) <int64[1] one = {1}> {
    rows = Gather(table, ids)
    y = ReduceMean<keepdims = 0>(rows, one)
}"""


@pytest.mark.parametrize("row", [0, 171, 299])
def test_a_small_table_is_covered_whole(compare, row):
    assert (
        compare(POOLED, {"table": TABLE}, changed=with_row_changed(TABLE, row)).status == "failed"
    )


def test_each_column_reaches_the_last_row_of_its_own_table(compare):
    text = """(float[n, 2] x) => (float[n, 4] y) <int64 first = {0}, int64 second = {1}> {
        ids = Cast<to = 7>(x)
        a = Gather<axis = 1>(ids, first)
        b = Gather<axis = 1>(ids, second)
        few = Gather(small, a)
        many = Gather(table, b)
        y = Add(few, many)
    }"""
    stored = {"small": TABLE[:3], "table": TABLE}
    assert compare(text, stored, changed=with_row_changed(TABLE, 299)).status == "failed"


def test_a_table_limits_no_other_part_of_its_input(compare):
    text = """(float[n, 300] x) => (float[n, 4] y) <int64 first = {0}, int64[1] last = {299}> {
        id = Gather<axis = 1>(x, first)
        row = Cast<to = 7>(id)
        rows = Gather(table, row)
        amount = Gather<axis = 1>(x, last)
        capped = Min(amount, most)
        y = Mul(rows, capped)
    }"""
    stored = {"table": TABLE, "most": np.float32(1e4)}
    assert compare(text, stored, changed={"most": np.float32(9e3)}).status == "failed"


STANDARDISED = """(float[n, 4] x) => (float[n, 3] y) {
    centred = Sub(x, mean)
    scaled = Div(centred, std)
    clipped = Clip(scaled, low, high)
    y = MatMul(clipped, weights)
}"""
PLACES = np.float32([5e4, 1990, 40.7, -3e3])
SCALES = {
    "mean": np.float32([5e4, 1990, 0, -3e3]),
    "std": np.float32([2e4, 10, 1e-3, 5]),
    "low": np.float32(-4),
    "high": np.float32(4),
    "weights": WEIGHTS,
}


def test_both_sides_of_a_clip_are_tried_at_each_features_own_scale(compare):
    shifted = {"mean": SCALES["mean"] + np.float32([0, 1, 0, 0])}
    assert compare(STANDARDISED, SCALES, changed=shifted).status == "failed"


def test_rounding_excuses_no_call_at_the_features_own_scale(bench):
    source = bench.run("load", path=saved("right", STANDARDISED, **{**SCALES, "mean": PLACES}))
    halved = STANDARDISED.replace(
        "centred = Sub(x, mean)", "m = Cast<to = 1>(mean) centred = Sub(x, m)"
    )
    rounded = saved("wrong", halved, **{**SCALES, "mean": PLACES.astype("float16")})
    verdict = bench.run("compare", reference=source, candidate=bench.run("load", path=rounded))
    assert verdict.status == "failed"
    for target in ("onnx", "openvino"):  # They keep the means in f32.
        bench.run("convert", model=source, to=target, precision="f16")


def test_a_logarithm_is_tried_on_silence(compare):
    text = """(float[n, 4] x) => (float[n, 4] y) {
        power = Mul(x, x)
        safe = Add(power, floor)
        y = Log(safe)
    }"""
    verdict = compare(text, {"floor": np.float32(1e-20)}, changed={"floor": np.float32(0)})
    assert verdict.status == "failed" and "all zeros" in verdict.message


THRESHOLD = """(float[n, 4] x) => (float[n, 3] y) {
    over = Greater(x, limit)
    flags = Cast<to = 1>(over)
    y = MatMul(flags, weights)
}"""
LIMITS = {"limit": np.float32([0.5, 0.5, 1234, 0.5]), "weights": WEIGHTS}


@pytest.mark.parametrize(
    "fault",
    [
        {"old": "Greater", "new": "GreaterOrEqual"},
        {"changed": {"limit": np.float32([0.5, 0.5, 1240, 0.5])}},
    ],
)
def test_a_threshold_gets_values_on_it_and_on_both_sides(compare, fault):
    assert compare(THRESHOLD, LIMITS, **fault).status == "failed"


def test_a_threshold_deep_in_the_graph_is_found_by_fading_a_signal(compare):
    text = """(float[1, 1, 16, 16] image) => (float[k] found) <int64[1] flat = {-1}> {
        edges = Conv(image, kernel)
        logits = Sub(edges, bias)
        scores = Sigmoid(logits)
        row = Reshape(scores, flat)
        best, where = TopK(row, few)
        sure = Greater(best, limit)
        places = NonZero(sure)
        kept = Reshape(places, flat)
        found = Gather(best, kept)
    }"""
    kernel = np.full((1, 1, 3, 3), 4, "float32")
    stored = {
        "kernel": kernel,
        "bias": np.float32(6),
        "few": np.int64([3]),
        "limit": np.float32(0.4),
    }
    verdict = compare(text, stored, changed={"limit": np.float32(0.42)})
    assert verdict.status == "failed" and "a signal near a threshold" in verdict.message


def test_no_made_up_value_leaves_a_range(compare):
    fault = {"changed": {"limit": np.float32([0.5, 0.5, 1240, 0.5])}}
    verdict = compare(THRESHOLD, LIMITS, **fault, ranges="x=0.1:1000")
    low, high = verdict.figures["domain"]["x"]["values"]
    assert verdict.status == "passed" and 0.1 <= low < 0.1001 and high == 1000
    assert "Tried x[1..64,4] from 0.1 to 1000." in verdict.message.splitlines()


def test_rows_that_end_in_padding_are_tried(compare):
    text = """(int64[n, t] ids) => (float[n, 1] y) <int64[1] one = {1}, int64 pad = {257}> {
        is_pad = Equal(ids, pad)
        marks = Cast<to = 1>(is_pad)
        count = ReduceSum(marks, one)
        y = Min(count, most)
    }"""
    verdict = compare(text, {"most": np.float32(1e6)}, changed={"most": np.float32(29)})
    assert verdict.status == "failed"


def test_an_additive_mask_gets_only_0_and_1(bench):
    text = """(float[n, t] x, int64[n, t] keep) => (float[n, t] y)
    <float one = {1}, float big = {-10000}> {
        kept = Cast<to = 1>(keep)
        dropped = Sub(one, kept)
        penalty = Mul(dropped, big)
        scores = Add(x, penalty)
        y = Softmax(scores)
    }"""
    model = bench.run("load", path=saved("masked", text))
    figures = bench.run("compare", reference=model, candidate=model).figures
    assert figures["domain"]["keep"]["values"] == [0, 1]
    assert "padded rows" in [call["inputs"] for call in figures["calls"]]


POSITIONS = """(float[n, t, 4] x) => (float[n, t, 4] y) <int64[1] zero = {0}> {
    length = Shape<start = 1, end = 2>(x)
    places = Slice(table, zero, length)
    y = Add(x, places)
}"""


def test_an_axis_is_tried_as_long_as_the_reference_takes_it(compare):
    verdict = compare(POSITIONS, {"table": TABLE}, changed=with_row_changed(TABLE, 299))
    assert verdict.status == "failed" and "x[1,300,4]" in verdict.message


def test_a_far_position_may_be_rounded_but_not_wrong(compare):
    text = """(float[n, t, 4] x) => (float[n, t, 3] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
        size = Shape(x)
        length = Gather(size, one)
        steps = Range(zero, length, one)
        held = Min(steps, most)
        column = Unsqueeze(held, last)
        places = Cast<to = 1>(column)
        angles = Mul(places, frequencies)
        waves = Sin(angles)
        both = Add(x, waves)
        y = MatMul(both, weights)
    }"""
    frequencies = np.float32([0.9, 0.7, 0.1, 0.01])
    stored = {"frequencies": frequencies, "most": np.int64(10**6), "weights": WEIGHTS}
    rounded = {"frequencies": np.nextafter(np.nextafter(frequencies, 1), 1)}
    verdict = compare(text, stored, changed=rounded)
    assert verdict.status == "passed" and verdict.figures["noisy_calls"]
    assert compare(text, stored, changed={"most": np.int64(2040)}).status == "failed"


HASHED = """(TYPE[n] user) => (float[n, 4] y) <TYPE rows = {300}> {
    row = Mod(user, rows)
    y = Gather(table, row)
}"""


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_large_integer_that_passes_through_a_float_is_caught(compare, dtype):
    np.savez("e.npz", user=[5, 1234])
    rounded = "rough = Cast<to = 1>(user)  back = CastLike(rough, user)  row = Mod(back, rows)"
    verdict = compare(
        HASHED.replace("TYPE", dtype),
        {"table": TABLE},
        old="row = Mod(user, rows)",
        new=rounded,
        example="e.npz",
    )
    assert verdict.status == "failed" and "--range user=" in verdict.message


@pytest.mark.parametrize("operation", ["Mod", "Mod<fmod = 1>", "Div"])
@pytest.mark.parametrize("divisor", [3, -7, 3600, 10**9 + 7])
def test_an_ir_divides_large_integers_exactly(bench, operation, divisor):
    text = f"(int64[n] x) => (int64[n] y) {{ y = {operation}(x, divisor) }}"
    path = saved("divides", text, divisor=np.int64(divisor))
    converted = bench.run("openvino.convert", model=bench.run("load", path=path))
    inputs = {"x": np.append(RNG.integers(-(2**31) + 1, 2**31, 999), 2**31 - 1)}
    (wanted,) = onnxruntime.InferenceSession(path).run(None, inputs)
    np.testing.assert_array_equal(ov.compile_model(converted.file, "CPU")(inputs)[0], wanted)


def test_a_narrower_type_is_a_warning_with_the_values_that_hold(bench):
    text = HASHED.replace("TYPE", "int64").replace(
        "row = Mod(user", "u = Add(user, rows) row = Mod(u"
    )
    source = bench.run("load", path=saved("shifted", text, table=TABLE))
    bench.run("convert", model=source, to="onnx")
    assert bench.warnings == []
    with pytest.raises(CheckError, match=r"(?s)beyond 32 bits.*--range"):
        bench.run("convert", model=source, to="openvino")
    np.savez("e.npz", user=[5, 12345678])
    bench.run("convert", model=source, to="openvino", example="e.npz")
    (warning,) = bench.warnings
    assert "runs int64 as int32" in warning and "to 2000000000." in warning


def test_the_difference_of_two_int64_inputs_may_be_one_of_milliseconds(bench):
    text = """(int64[n] now, int64[n] then) => (float[n] y) {
        elapsed = Sub(now, then)
        y = Cast<to = 1>(elapsed)
    }"""
    source = bench.run("load", path=saved("elapsed", text))
    with pytest.raises(CheckError, match="beyond 32 bits"):
        bench.run("convert", model=source, to="openvino")
    bench.run("convert", model=source, to="openvino", ranges=["now=0:2e9", "then=0:2e9"])
    assert bench.warnings[-1].endswith("Beyond that, it can be wrong with no error.")


def test_counts_whose_sum_overflows_32_bits_end_the_domain_lower(bench):
    text = """(int64[n, 4] counts) => (float[n, 4] y) {
        twice = Add(counts, counts)
        y = Cast<to = 1>(twice)
    }"""
    bench.run("convert", model=bench.run("load", path=saved("counts", text)), to="openvino")
    assert "from 0 to 100000000." in bench.warnings[-1]


def test_a_position_under_a_sine_stays_small(bench):
    text = "(int64[n] place) => (float[n] y) { angle = Cast<to = 1>(place) y = Sin(angle) }"
    model = bench.run("load", path=saved("rotary", text))
    figures = bench.run("compare", reference=model, candidate=model).figures
    assert figures["domain"]["place"]["values"][1] < 10**4


def test_integers_below_the_examples_are_tried(bench):
    text = "(int64[n] step) => (float[n] y) { angle = Cast<to = 1>(step) y = Sin(angle) }"
    model = bench.run("load", path=saved("timestep", text))
    np.savez("e.npz", step=[892, 952])
    figures = bench.run("compare", reference=model, candidate=model, example="e.npz").figures
    assert figures["domain"]["step"]["values"] == [0, 952]


def test_an_integer_that_sets_a_size_stays_small(bench):
    text = """(int64[n] count) => (float[m] y) <int64 zero = {0}, int64 one = {1}> {
        most = ReduceMax<keepdims = 0>(count)
        steps = Range(zero, most, one)
        y = Cast<to = 1>(steps)
    }"""
    model = bench.run("load", path=saved("counts", text))
    figures = bench.run("compare", reference=model, candidate=model).figures
    assert figures["domain"]["count"]["values"][1] < 10**4


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("xx=0:1", "no input 'xx' for --range. Did you mean 'x'"),
        ("x=1:0", "Write x=0:1"),
        ("x=0,5:1", "'0,5' is not a number"),
        ("x=0-1", "Write x=LOW:HIGH"),
        ("0:1", "Write NAME=LOW:HIGH"),
        (["x=0:1", "x=0:2"], "two ranges"),
    ],
)
def test_a_bad_range_is_named(bench, given, said):
    model = bench.run("load", path=saved("flags", THRESHOLD, **LIMITS))
    with pytest.raises(InputError, match=said):
        bench.run("compare", reference=model, candidate=model, ranges=given)


@pytest.mark.slow
def test_the_command_takes_a_range_and_gives_the_domain():
    path = saved("flags", THRESHOLD, **LIMITS)
    done = convpipe("convert", path, "--to", "onnx", "--range", "x=-2:2", "-o", "out")
    assert done.returncode == 0 and "Tried x[1..64,4] from -2 to 2." in done.stderr
    (check,) = json.loads(Path("out/model.onnx.json").read_text())["checks"]
    assert check["domain"] == {
        "x": {"sizes": [[1, 64], [4, 4]], "values": [-2, 2], "bounds": [-2, 2]}
    }


def test_an_input_that_is_searched_for_gets_the_tables_keys(compare):
    text = """(int64[n] id) => (float[n, 4] y) <int64 step = {977}, int64 zero = {0}> {
        rough = Div(id, step)
        count = Size(keys)
        place = Mod(rough, count)
        key = Gather(keys, place)
        is_known = Equal(key, id)
        row = Where(is_known, place, zero)
        y = Gather(table, row)
    }"""
    stored = {"keys": 977 * np.arange(300, 600) + 400, "table": TABLE}
    assert compare(text, stored, changed={"table": TABLE[[0] * 300]}).status == "failed"


def test_each_column_reaches_the_splits_of_a_tree_behind_a_scaler(bench):
    def tree(name, last_leaf):
        text = f"""<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]>
        g (float[n, 2] x) => (float[n, 1] y) {{
            z = ai.onnx.ml.Scaler<offset = [0.0, 500.0], scale = [1.0, 0.5]>(x)
            y = ai.onnx.ml.TreeEnsembleRegressor<
                n_targets = 1, nodes_treeids = [0, 0, 0, 0, 0], nodes_nodeids = [0, 1, 2, 3, 4],
                nodes_modes = ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
                nodes_featureids = [0, 0, 1, 0, 0], nodes_values = [0.0, 0.0, 9e4, 0.0, 0.0],
                nodes_truenodeids = [1, 0, 3, 0, 0], nodes_falsenodeids = [2, 0, 4, 0, 0],
                target_treeids = [0, 0, 0], target_nodeids = [1, 3, 4], target_ids = [0, 0, 0],
                target_weights = [1.0, 2.0, {last_leaf}]
            >(z)
        }}"""
        onnx.save(onnx.parser.parse_model(text), path := Path(name).absolute())
        return bench.run("load", path=path)

    right, wrong = tree("right.onnx", 3.0), tree("wrong.onnx", 4.0)
    assert bench.run("compare", reference=right, candidate=wrong).status == "failed"
