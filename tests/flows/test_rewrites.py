"""`convert` tries a failed route again with the stages that have the role `rewrite`."""

import json
from pathlib import Path

import pytest

import convpipe
from commands import TOY, write
from convpipe.testing import Workbench

PLUGIN = """
from dataclasses import replace

import convpipe as cp
from toy_plugin import Linear, linear, open_linear

class Zipped(cp.Model):
    entry = "model.txt"

def slope_of(model):
    return float((model.path / "model.bin").read_text())

def with_slope(ctx, kind, model, slope):
    (ctx.out / "model.txt").write_text(kind.kind)
    (ctx.out / "model.bin").write_text(str(slope))
    return kind(ctx.out, signature=model.signature)

@cp.stage("acme.zip", role="convert")
def zip_(ctx: cp.Context, model: Linear) -> Zipped:
    "It lacks slopes from 10 on, and gets negative ones wrong, unless they are marked."
    slope, marked = slope_of(model), (model.path / "mark").exists()
    if slope >= 10 and not marked:
        raise cp.UnsupportedError("It is too steep.")
    if slope >= 100:
        raise cp.UnsupportedError("It is far too steep.")
    ctx.note("Zipped as marked." if marked else "Zipped as it was.")
    return with_slope(ctx, Zipped, model, slope if marked else abs(slope))

@cp.stage("acme.idle", role="rewrite")
def idle(ctx: cp.Context, model: Linear) -> Linear:
    if slope_of(model) == 200:
        raise ZeroDivisionError("oh no")
    return model

@cp.stage("acme.mark", role="rewrite")
def mark(ctx: cp.Context, model: Linear, to: str = "") -> Linear:
    if slope_of(model) == 12:
        raise cp.UnsupportedError("Nothing to repair.")
    ctx.note(f"Marked for {to}.")
    (ctx.out / "mark").touch()
    return with_slope(ctx, Linear, model, 14 if slope_of(model) == 13 else slope_of(model))

@cp.hookimpl
def convpipe_stages():
    return [linear, zip_, idle, mark]

@cp.hookimpl
def convpipe_backends():
    return [cp.Backend(model_type=kind, open=open_linear) for kind in (Linear, Zipped)]
"""


def plugin():
    write("toy_plugin.py", TOY.read_text())
    return write("acme.py", PLUGIN)


def routes_for(slope):
    bench = Workbench(Path("bench"), plugins=[plugin()])
    bench.run("convert", model=bench.run("toy.linear", slope=slope), to="zipped")
    return [(route["stages"], route["status"]) for route in bench.result["routes"]]


def test_a_route_that_works_is_not_rewritten():
    assert routes_for(2) == [(["acme.zip"], "passed")]


@pytest.mark.parametrize("slope", [11, -2], ids=["refused", "wrong"])
def test_a_route_that_fails_is_followed_again_with_the_rewrites_that_change_something(slope):
    assert routes_for(slope) == [(["acme.zip"], "failed"), (["acme.mark", "acme.zip"], "passed")]


def test_with_nothing_to_repair_the_first_refusal_stands_alone():
    with pytest.raises(convpipe.UnsupportedError, match=r"worked\. It is too steep\.$"):
        routes_for(12)


def test_a_wrong_rewrite_fails_the_check_against_the_untouched_source():
    with pytest.raises(convpipe.CheckError):
        routes_for(13)


def test_the_refusal_names_what_is_still_in_the_way_and_a_rewrite_that_crashed():
    with pytest.raises(convpipe.UnsupportedError) as refusal:
        routes_for(200)
    assert str(refusal.value).splitlines() == [
        "No route to zipped worked. It is far too steep.",
        "The rewrite acme.idle failed: ZeroDivisionError: oh no",
    ]


def test_the_evidence_names_the_repair_and_leaves_out_the_route_that_was_given_up():
    stages = {
        "source": {"uses": "toy.linear", "with": {"slope": -2}},
        "made": {"uses": "convert", "with": {"model": "source", "to": "zipped"}},
        "check": {"uses": "validate", "with": {"reference": "source", "candidate": "made"}},
    }
    pipeline = {"version": 1, "plugins": [str(plugin())], "stages": stages}
    convpipe.run({**pipeline, "publish": {"model": "made"}}, output="out")
    notes = json.loads(Path("out/model.txt.json").read_text())["notes"]
    assert {"Marked for zipped.", "Repaired by acme.mark.", "Zipped as marked."} <= set(notes)
    assert "Zipped as it was." not in notes


def test_an_inconclusive_end_is_not_explained_by_an_earlier_route_s_fault():
    unsure = PLUGIN.replace("else abs(slope))", "else slope + 1)")  # A slope of 0 proves nothing.
    write("toy_plugin.py", TOY.read_text())
    stages = {
        "source": {"uses": "toy.linear", "with": {"slope": 0}},
        "zipped": {"uses": "convert", "with": {"model": "source", "to": "zipped"}},
    }
    pipeline = {"version": 1, "plugins": [str(write("acme.py", unsure))], "stages": stages}
    with pytest.raises(convpipe.CheckError, match="did not vary") as refusal:
        convpipe.run(pipeline)
    calls = refusal.value.record["stages"]
    assert [c["result"]["verdict"] for c in calls if c["uses"] == "validate"] == [
        "failed",
        "inconclusive",
    ]
    assert "diagnose" not in [call["uses"] for call in calls]
