"""A flow outside the core can do what `load` and `convert` do."""

import pytest

import convpipe
from commands import TOY, stage_of, write
from commands import convpipe as command
from onnx_models import saved

PLUGIN = """
from pathlib import Path

import convpipe as cp
from toy_plugin import Linear, convpipe_backends, linear

class Packed(Linear):
    pass

@cp.stage("acme.pack", role="convert")
def pack(ctx: cp.Context, model: Linear, level: int = 1) -> Packed:
    ctx.keep(model.path)
    ctx.result["level"] = level
    return Packed(ctx.out, signature=model.signature)

@cp.stage("acme.count", role="describe", internal=True)
def count(ctx: cp.Context, model: Linear) -> cp.Description:
    return cp.Description(ctx.out, parameters=1, operations={})

@cp.flow("acme.ship")
def ship(ctx: cp.FlowContext, path: Path) -> cp.Model:
    source = ctx.detect(path)
    model = ctx.submit(source.stage, **source.arguments).result()
    (describe,) = ctx.find("describe", type(model))
    ctx.result["parameters"] = ctx.submit(describe, model=model).result().parameters
    for step in ctx.routes(type(model), "packed")[0]:
        higher = {name: option.default + 1 for name, option in step.options.items()}
        model = ctx.submit(step, **{step.subject: model}, **higher).result()
    return model

@cp.hookimpl
def convpipe_stages():
    return [linear, pack, count, ship]

@cp.hookimpl
def convpipe_detect(path):
    if path.suffix == ".slope":
        arguments = {"slope": float(path.read_text())}
        return cp.Source(stage="toy.linear", arguments=arguments, format="a slope")
"""


def plugin():
    write("toy_plugin.py", TOY.read_text())
    return write("acme.py", PLUGIN)


def test_it_detects_a_source_finds_stages_and_follows_a_route():
    ship = {"uses": "acme.ship", "with": {"path": str(write("three.slope", "3"))}}
    record = convpipe.run({"version": 1, "plugins": [str(plugin())], "stages": {"ship": ship}})
    assert stage_of(record, "ship")["artifact"]["type"] == "packed"
    assert stage_of(record, "ship")["result"] == {"parameters": 1}
    assert stage_of(record, "ship/acme.pack")["result"] == {"level": 2}


def test_internal_stages_are_not_listed():
    listing = command("stages", "--plugin", plugin()).stdout
    assert "acme.pack" in listing
    assert "acme.count" not in listing


SEARCH = """
import convpipe as cp

@cp.flow("acme.search")
def search(ctx: cp.FlowContext, model: cp.Model, keep: str) -> cp.Model:
    made = {to: ctx.submit("convert", model=model, to=to).result() for to in ("openvino", "onnx")}
    return made[keep]

@cp.hookimpl
def convpipe_stages():
    return [search]
"""


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["openvino", "onnx"])
def test_a_flow_warns_only_about_the_type_that_it_keeps(keep):
    saved("m.onnx", "(double[n,8] x) => (double[n,8] y)", "y = Abs(x)")
    stages = {
        "source": {"uses": "load", "with": {"path": "m.onnx"}},
        "best": {"uses": "acme.search", "with": {"model": "source", "keep": keep}},
    }
    plugins = [str(write("search.py", SEARCH))]
    record = convpipe.run({"version": 1, "plugins": plugins, "stages": stages})
    said = " ".join(text for stage in record["stages"] for text in stage["warnings"])
    assert ("The openvino model runs float64 as float32" in said) == (keep == "openvino")
