"""Nothing made from a rejected model is published, and nothing else is held back."""

import json
from pathlib import Path

import convpipe
from commands import toy, write

PLUGIN = """
from convpipe import *

@stage("pack")
def pack(ctx: Context, model: Model) -> Files:
    ctx.keep(model.path)
    return Files(ctx.out)

@stage("serve")
def serve(ctx: Context, model: Model, tamper: bool = False, crash: bool = False) -> Package:
    assert not crash
    ctx.keep(model.path, "net/1")
    (ctx.out / "net/config.txt").write_text("settings")
    if tamper:
        (ctx.out / "net/1/model.bin").unlink()
    return Package(ctx.out, models={f"net/1/{model.entry}": model.digest})

@stage("judge")
def judge(ctx: Context, old: Model, new: Model, crash: bool = False) -> Verdict:
    assert not crash
    same = (old.path / "model.bin").read_text() == (new.path / "model.bin").read_text()
    status = "passed" if same else "failed"
    return Verdict(ctx.out, status=status, message="", judged=(new.digest,), reference=old.digest)

@flow("ship")
def ship(ctx: FlowContext, model: Model, errors: list[float]) -> Files:
    for error in errors:
        made = ctx.submit("toy.convert", model=model, error=error).result()
        ctx.submit(judge, old=model, new=made).result()
    return ctx.submit("toy.read", path=made.path / "model.bin").result()

@hookimpl
def convpipe_stages():
    return [pack, serve, judge, ship]
"""


def run(publish, matrix=None, **stages):
    """Publishes each of these stages under its own name. Gives the record."""
    pipeline = toy(source=("toy.linear", {}), **stages, publish={name: name for name in publish})
    pipeline["plugins"].append(str(write("own.py", PLUGIN)))
    pipeline |= {"diagnose": False, **({"matrix": matrix} if matrix else {})}
    try:
        return convpipe.run(pipeline, output="out")
    except convpipe.ConvpipeError as error:
        return error.record


def published(record):
    return {item["name"] for item in record["published"]}


def converted(error, model="source"):
    return ("toy.convert", {"model": model, "error": error})


def judged(new, old="source", **options):
    return ("judge", {"old": old, "new": new, **options})


def test_what_comes_of_a_failed_model_is_held_back_and_what_comes_of_its_sibling_is_not():
    record = run(
        ["packed", "zipped", "child", "right", "packed_right", "weights", "later"],
        wrong=converted(1),
        check=("validate", {"reference": "source", "candidate": "wrong"}),
        packed=("pack", {"model": "wrong"}),
        file=("toy.read", {"path": "${stages.wrong}/model.bin"}),
        zipped=("toy.join", {"parts": ["file"]}),
        child=converted(0, "wrong"),
        check_child=judged("child", "wrong"),
        right=converted(0),
        check_right=judged("right"),
        packed_right=("pack", {"model": "right"}),
        weights=("pack", {"model": "source"}),
        later=("toy.write", {}, {"needs": "wrong"}),
    )
    assert published(record) == {"right", "packed_right", "weights", "later"}
    assert not Path("out/packed").exists() and not record["warnings"]
    assert "'packed' was not published. It was made from 'wrong'" in " ".join(record["errors"])


def test_a_check_that_crashed_or_was_skipped_rejects_its_candidate_but_not_its_reference():
    record = run(
        ["packed_a", "packed_b", "weights"],
        a=converted(1),
        b=converted(2),
        broken=("toy.misbehave", {"how": "raise"}),
        unmade=(*converted(3), {"needs": "broken"}),
        crashed=judged("a", crash=True),
        skipped=(*judged("b"), {"needs": "broken"}),
        without_candidate=judged("unmade"),
        packed_a=("pack", {"model": "a"}),
        packed_b=("pack", {"model": "b"}),
        weights=("pack", {"model": "source"}),
    )
    assert published(record) == {"weights"}


def test_a_step_towards_a_failed_model_is_cleared_only_by_another_check():
    record = run(
        ["packed", "right"],
        step=converted(0),
        wrong=converted(1, "step"),
        right=converted(0, "step"),
        check_wrong=judged("wrong"),
        check_right=judged("right"),
        packed=("pack", {"model": "step"}),
    )
    assert published(record) == {"right"}


def test_a_flow_recovers_by_another_route_but_not_by_ignoring_a_verdict():
    record = run(
        ["careless", "recovered"],
        careless=("ship", {"model": "source", "errors": [1]}),
        recovered=("ship", {"model": "source", "errors": [1, 0]}),
    )
    assert (published(record), record["exit_status"]) == ({"recovered"}, 1)


def test_a_cell_answers_to_its_own_checks():
    record = run(
        ["packed"],
        matrix={"crash": [False, True]},
        shared=converted(0),
        check=judged("shared", crash="${crash}"),
        packed=("pack", {"model": "shared"}),
    )
    assert [cell["status"] for cell in record["cells"]] == ["passed", "error"]
    assert [bool(cell["published"]) for cell in record["cells"]] == [True, False]


def test_files_from_a_conversion_that_nothing_checks_are_published_with_a_warning():
    record = run(["packed"], made=converted(0), packed=("pack", {"model": "made"}))
    assert (published(record), record["exit_status"]) == ({"packed"}, 0)
    assert "made from 'made', which no check vouches for" in record["warnings"][0]


def test_a_package_passes_the_gate_of_its_model_and_never_holds_that_back():
    def stages(name, error, check=True, **serving):
        judging = {f"{name}_check": ("judge", {"old": "source", "new": name})} if check else {}
        made = {name: ("toy.convert", {"model": "source", "error": error})}
        return {**made, **judging, f"{name}_served": ("serve", {"model": name, **serving})}

    every = stages("right", 0) | stages("wrong", 1) | stages("unchecked", 2, check=False)
    every["tampered"] = ("serve", {"model": "right", "tamper": True})
    every["crashed"] = ("serve", {"model": "right", "crash": True})
    names = ["right", "right_served", "wrong_served", "unchecked_served", "tampered", "crashed"]
    record = run(names, **every)
    assert published(record) == {"right", "right_served"}
    evidence = json.loads(next(Path("out/right_served/net/1").glob("*.json")).read_text())
    assert evidence["verdict"] == "passed" and list(evidence["package"]) == ["../config.txt"]
