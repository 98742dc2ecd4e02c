import html
import re
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import stage_of, toy
from convpipe.report import graph, scales
from reports import DIAGNOSIS, as_released, conversion, run, saved, search, sections, with_diagnosis


def test_a_passed_run_leads_with_its_verdict_and_files():
    record = run(conversion())
    page = sections()
    assert list(page)[:3] == ["header", "published", "checks"]
    assert "every check passed. Published 1 verified model." in page["header"]
    assert "convpipe.load('model.txt')" in page["published"]
    assert page["checks"].count("0 within 0.0001") == 1
    assert "input x float32 [?, 3]" in page["signature"]
    assert record["published"][0]["files"]["model.bin"] in page["repeat"]
    assert record["command"] in page["repeat"]


def test_a_failed_check_shows_the_output_that_is_over_its_limit():
    run(conversion(error=1))
    page = sections()
    assert page["header"].startswith("Failed") and "Nothing was published" in page["header"]
    assert re.search(r"y 0\.\d+ over 0\.0001", page["checks"]) and "published" not in page


def test_a_crash_links_its_log_and_a_recovery_is_a_decision():
    run(toy(a=("toy.misbehave", {"how": "raise"}), b=("toy.fallback", {"first": "refuse"})))
    page = sections()
    assert "oh no" in page["header"] and "Went on without toy.misbehave" in page["decisions"]
    assert 'href="./logs/a.log"' in Path("out/report.html").read_text()


def test_a_diagnosis_comes_right_under_the_verdict():
    record = run(conversion(error=1))
    saved(with_diagnosis(record))
    page = sections()
    assert list(page)[:2] == ["header", "diagnosis"]
    for words in ("conv2 (Conv), fused with relu2", "2e-7 before it, inf after", "f16 overflow"):
        assert words in page["diagnosis"]
    assert "last of 4" in page["diagnosis"] and "ranked 0.5" in page["diagnosis"]
    assert 'href="./diagnosis/check%20%231"' in Path("out/report.html").read_text()
    assert "Matched nothing" in page["diagnosis"] and "layer is conv2" not in page["diagnosis"]
    empty = dict.fromkeys(DIAGNOSIS) | {"result_kind": "diagnosis", "causes": [], "limit": 1}
    empty |= {"message": "No layers match.", "remarks": ["No layers match."]}
    saved(with_diagnosis(record, empty))
    assert sections()["diagnosis"] == "Diagnosis check/diagnose No layers match."


def assert_drawn_alike_without_tags(record):
    """But for the timeline, which lists each result's keys."""
    pages = (saved(one).read_text() for one in (record, as_released(record)))
    tagged, untagged = (page.partition('<section id="pipeline">')[0] for page in pages)
    assert tagged == untagged


def test_a_failed_check_from_before_results_had_tags_gives_the_same_report():
    record = run(conversion(error=1))
    message = stage_of(record, "check/diagnose")["result"]["message"]
    assert message in record["errors"][0] and "The difference came in" in message
    page = sections()
    assert "The difference came in" not in page["header"] + page["diagnosis"]
    assert_drawn_alike_without_tags(record)


def test_cells_are_a_table_near_the_top():
    record = run(conversion())
    cell = {"name": "a", "values": {"rate": 1}, "status": "failed", "stages": ["made"]}
    saved({**record, "cells": [{**cell, "published": ["a/model.txt"], "error": "No luck."}]})
    assert "a failed rate=1 a/model.txt No luck." in sections()["cells"]
    saved({**record, "cells": []})
    assert "cells" not in sections()


@pytest.mark.parametrize("odd", [5, "text", [], {}, [[1], 2], [{"metrics": 1}], {"y": {}}, [[]]])
def test_any_result_shows_even_if_it_uses_the_keys_of_a_check(odd):
    record = run(toy(own=("toy.write", {"rate": 0.25})))
    assert "rate 0.25" in sections()["results"]
    keys = (
        "outputs",
        "latency",
        "variants",
        "accuracy",
        "table",
        "verdict",
        "message",
        "routes",
        "calls",
    )
    for tag in ({}, {"result_kind": "check"}, {"result_kind": odd}):
        record["stages"][0]["result"] = {**dict.fromkeys(keys, odd), "items": "mine", **tag}
        saved(record)
        assert "items mine" in sections()["results"]


def test_a_table_in_a_result_is_drawn_as_one():
    record = run(toy(own=("toy.write", {})))
    record["stages"][0]["result"] = {"table": [["Fruit", "Count"], ["pear", 3], ["fig"]]}
    assert '<td>pear</td><td class="figure">3</td>' in saved(record).read_text()


def test_a_search_shows_speed_against_accuracy_and_not_each_of_its_calls():
    record = run(search())
    page = sections()
    assert f"{stage_of(record, 'best')['result']['chosen']}: " in page["variants"]
    assert "over the accuracy budget" in page["variants"] and "p1 to p99" in page["variants"]
    assert page["accuracy"].count("Scored 300 samples") == 1
    assert page["latency"].count("p1 to p99") == 1 and "batch 2" in page["latency"]
    assert max(v.get("drop", 0) for v in stage_of(record, "best")["result"]["variants"]) > 0.01
    assert_drawn_alike_without_tags(record)


def test_the_dag_leaves_out_implied_edges_and_keeps_a_lane_for_long_ones():
    needs = {"a": "", "b": "a", "c": "ab", "d": "", "e": "cd"}
    nodes = [{"id": n, "needs": list(up), "status": "ran", "uses": "x"} for n, up in needs.items()]
    drawn = graph.lay_out(nodes)
    assert [edge.count("C") for edge in drawn["edges"]] == [1, 1, 1, 3]
    assert [node["name"] for node in drawn["nodes"] if node["y"] == 0] == ["a", "d"]


@pytest.mark.parametrize("values", [[0], [1.0, 1.01], [3, 40], [1e-9, 1e30], [5e-324, 1e308]])
def test_a_log_scale_has_ticks_and_a_place_for_every_float(values):
    scale = scales.Log(values, margin=0.05)
    assert 1 < len(scale.ticks()) < 9
    assert [scale(float(value)) for value in ("0", "inf", "nan")] == [0, 100, 100]


@pytest.mark.slow
def test_the_snippets_run_on_the_published_files(monkeypatch):
    import onnx.parser

    text = """<ir_version: 9, opset_import: ["": 17]>
    g (float[N, 3] x) => (float[N, 3] y) { y = Cos(x) }"""
    model = onnx.parser.parse_model(text)
    model.graph.input[0].name = model.graph.node[0].input[0] = "<script>'\")"
    onnx.save(model, "m.onnx")
    convpipe.convert("m.onnx", "openvino,onnx", output="out")
    monkeypatch.chdir("out")
    page = Path("report.html").read_text()
    snippets = [html.unescape(code) for code in re.findall("<pre>(.*?)</pre>", page, re.DOTALL)]
    assert len(snippets) == 2 and "<script" not in page and "'f32'" in snippets[0]
    for snippet in snippets:
        exec(snippet, scope := {})
        assert "convpipe" not in snippet and np.allclose(scope["outputs"][0], 1)
