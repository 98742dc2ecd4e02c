"""What a search builds, what it scores, and which of the close variants it takes."""

from pathlib import Path

import numpy as np
import pytest

from convpipe import results
from convpipe.testing import Workbench
from convpipe_checks.bench import model_process, timed_blocks
from convpipe_checks.verify import replaying

X = np.random.default_rng(0).normal(size=(400, 3)).astype("float32")


@pytest.fixture
def bench(root, tmp_path):
    return Workbench(tmp_path / "bench", plugins=[root / "tests/support/tuned_plugin.py"])


@pytest.fixture
def search(bench, planted_times):
    def search(x=X, max_drop=0.05, **options):
        np.savez("d.npz", x=x, labels=x.argmax(1))
        options |= {"data": Path("d.npz"), "max_drop": max_drop, "keep_shapes": True}
        best = bench.run("optimize", model=bench.run("untuned.model"), **options)
        found = results.Search.from_json(bench.result)
        return best, found, {row.name: row for row in found.variants}

    return search


def test_of_two_that_are_about_as_fast_the_closer_wins_and_the_other_is_not_slower(search):
    best, found, rows = search()
    assert found.chosen == "tuned fine full-range" and best.processor_needs == ("vnni",)
    assert rows["tuned coarse"].latency.p50_ms < rows[found.chosen].latency.p50_ms
    assert rows["tuned coarse"].outcome == "as fast, but further from the source"
    assert rows["tuned fine full-range half"].outcome == "not clearly faster"


def test_a_clear_loser_is_only_drafted_and_timed(search, bench):
    heavy = search()[2]["tuned heavy"]
    assert (heavy.outcome, heavy.accuracy, heavy.is_timed_roughly) == ("slower", None, True)
    assert "Drafted heavy." in bench.notes and "Finished heavy." not in bench.notes


def test_speed_ups_are_quoted_against_the_runtimes_own_settings(search, bench):
    _, found, rows = search()
    assert rows[found.default].outcome == "the runtime's default"
    assert rows[found.chosen].speedup_over_default == pytest.approx(2)
    assert rows[found.chosen].latency.speedup == pytest.approx(4)
    assert "2.00 (2.00 to 2.00) times as fast as tuned at its defaults (half 1)" in bench.notes[-1]


@pytest.mark.parametrize(("features", "portable"), [("", False), ("vnni bf16", True)])
def test_no_variant_needs_what_the_processor_lacks_or_the_user_rules_out(
    search, monkeypatch, features, portable
):
    monkeypatch.setenv("TUNED_FEATURES", features)
    _, found, rows = search(portable=portable)
    assert found.chosen == "tuned coarse" and "tuned half" not in rows
    assert not any(row.processor_needs for row in rows.values())


def test_a_variant_that_was_only_lucky_does_not_win(search):
    """Every call is close, and the samples are those on which the noise happens to do no harm."""
    x = 1 + X / 50
    is_kept = (x + np.float32(0.01) * np.sin(1e3 * x)).argmax(1) == x.argmax(1)
    _, found, rows = search(x[is_kept], max_drop=0.01, portable=True)
    assert rows["tuned coarse"].drop == 0 and found.chosen == "tuned heavy"
    assert rows["tuned coarse"].outcome == "likely over the budget on unseen data"


def test_a_slow_spell_leaves_the_table_and_the_choice_readable(search, bench, monkeypatch):
    """The default's rough looks take ten times too long, and the blocks in turns are uneven."""
    steady, measure = model_process.TimedModel, timed_blocks.measure

    def disturbed(ctx, model, *others):
        timed = steady(ctx, model, *others)
        if model.settings and not model.processor_needs:
            timed.block = lambda _: ([0.1], 10)
        return timed

    def uneven(*arguments):
        timings = measure(*arguments)
        timings["tuned default"].medians[:2] = [0.001, 0.05]
        return timings

    monkeypatch.setattr(model_process, "TimedModel", disturbed)
    monkeypatch.setattr(timed_blocks, "measure", uneven)
    assert search()[2]["tuned heavy"].speedup_over_default == pytest.approx(0.01 / 0.012)
    assert ") times as fast as tuned at its defaults (half 1), but the machine" in bench.notes[-1]


def test_a_search_says_nothing_of_the_defaults_of_models_that_it_only_tried(
    search, bench, monkeypatch
):
    monkeypatch.setattr(replaying, "warn_if_over", lambda ctx, *_: ctx.warn("At its defaults"))
    search()
    assert "At its defaults" not in bench.warnings
    bench.run("convert", model=bench.run("untuned.model"), to="tuned")
    assert "At its defaults" in bench.warnings
