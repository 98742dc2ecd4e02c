"""The check of a generator fails on faults in its cache, its mask and its positions."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from convpipe import Backend, OnnxGenerator
from convpipe.testing import Workbench
from convpipe_checks.generators.records import Difference, Replayed, Rounding
from tiny_generators import built, loaded

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    bench = Workbench(folder := tmp_path_factory.mktemp("generator"))
    source = loaded(bench, built("mistral"), folder / "source")
    return source, bench.run("convert", model=source, to="onnx")


def with_inputs_changed(model, folder, text):
    """The graph reads NAME_changed, which these nodes make, in place of the input NAME."""
    proto = onnx.load(shutil.copytree(model.path, folder) / "model.onnx")
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    made = {name for node in nodes for name in node.output}
    for node in proto.graph.node:
        node.input[:] = [f"{x}_changed" if f"{x}_changed" in made else x for x in node.input]
    for node in reversed(nodes):
        proto.graph.node.insert(0, node)
    onnx.save(proto, folder / "model.onnx")
    return replace(model, path=folder)


FAULTS = {
    "a prompt, then single steps: step 1": (
        '"past_key_values.1.value_changed" = Identity("past_key_values.0.value")'
    ),
    "a padded batch: the first call": (
        "one = Constant<value_int = 1>() attention_mask_changed = Max(attention_mask, one)"
    ),
    "a context of 60 tokens": (
        "most = Constant<value_int = 40>() position_ids_changed = Min(position_ids, most)"
    ),
}


@pytest.mark.parametrize("where", FAULTS, ids=["cache", "mask", "positions"])
def test_a_planted_fault_fails_where_it_first_shows(bench, pair, tmp_path, where):
    source, right = pair
    wrong = with_inputs_changed(right, tmp_path / "wrong", FAULTS[where])
    verdict = bench.run("validate", reference=source, candidate=wrong)
    assert verdict.status == "failed" and f"on {where}" in verdict.message


def test_a_mask_that_knows_only_padding_on_the_left_fails(bench, pair, tmp_path):
    text = """one = Constant<value_int = 1>() seen = CumSum(attention_mask, one)
        attention_mask_changed = Min(seen, one)"""
    wrong = with_inputs_changed(pair[1], tmp_path / "wrong", text)
    verdict = bench.run("validate", reference=pair[0], candidate=wrong)
    assert verdict.status == "failed" and "on a padded batch" in verdict.message


def test_positions_that_wrap_around_fail_though_near_ones_keep_their_distance(bench, tmp_path):
    model = built("llama", max_position_embeddings=1024, num_hidden_layers=1)
    source = loaded(bench, model, tmp_path / "source")
    text = "size = Constant<value_int = 512>() position_ids_changed = Mod(position_ids, size)"
    right = bench.run("convert", model=source, to="onnx")
    wrong = with_inputs_changed(right, tmp_path / "wrong", text)
    verdict = bench.run("validate", reference=source, candidate=wrong)
    assert verdict.status == "failed" and "on positions far apart" in verdict.message


def test_a_lost_window_fails_on_the_long_context(bench, pair, tmp_path):
    unlimited = loaded(bench, built("mistral", sliding_window=None), tmp_path / "unlimited")
    verdict = bench.run("validate", reference=pair[0], candidate=unlimited)
    assert verdict.status == "failed" and "a context of" in verdict.message


def test_a_runtime_that_ignores_beam_idx_fails(bench, pair, tmp_path):
    def open_deaf(model, **_):
        predict = bench.open(model)
        return lambda inputs: predict({n: x for n, x in inputs.items() if n != "beam_idx"})

    deaf = Workbench(tmp_path, backends=[Backend(model_type=OnnxGenerator, open=open_deaf)])
    verdict = deaf.run("validate", reference=pair[0], candidate=pair[1])
    assert verdict.status == "failed" and "rows that change places" in verdict.message


def test_the_user_s_own_prompts_are_tried_without_their_padding(bench, pair, tmp_path):
    np.savez(own := tmp_path / "own.npz", input_ids=[[5, 6, 0]], attention_mask=[[1, 1, 0]])
    verdict = bench.run("validate", reference=pair[0], candidate=pair[1], example=[own])
    first = next(call for call in verdict.read_figures().calls if not call.made_up)
    assert verdict.status == "passed" and first.shapes["input_ids"] == [1, 2]


@pytest.mark.parametrize(("plain_error", "status"), [(5e-5, "passed"), (2e-4, "failed")])
def test_rounding_excuses_the_user_s_own_calls_only_within_the_usual_measure(
    bench, pair, tmp_path, plain_error, status
):
    np.savez(own := tmp_path / "own.npz", input_ids=[[5, 6]])
    transcript = bench.run("generator.record", model=pair[0], example=[own], dataset=None)
    *same, last = range(len(transcript.turns))
    found = [Difference(turn=turn, error=0) for turn in same]
    found.append(Difference(turn=last, error=2e-4, plain_error=plain_error))
    (empty := tmp_path / "empty").mkdir()
    verdict = bench.run(
        "generator.judge",
        reference=pair[0],
        candidate=pair[1],
        transcript=transcript,
        replayed=Replayed(empty, differences=tuple(found)),
        tolerance=None,
        rounding=Rounding(empty, reach={transcript.turns[last].episode: 1e-3}),
    )
    assert verdict.status == status


def test_its_stored_calls_pass_on_it_and_fail_on_a_wrong_cache(pair, bench, tmp_path):
    source, model = pair
    calls = bench.run("validate", reference=source, candidate=model).calls_for(model)
    replay = bench.run("verify.replay", model=model, calls=calls)
    assert replay.status == "passed" and replay.read_figures().calls >= 20
    wrong = with_inputs_changed(model, tmp_path / "wrong", next(iter(FAULTS.values())))
    assert bench.run("verify.replay", model=wrong, calls=calls).status == "failed"
