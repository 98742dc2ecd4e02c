"""Runs of each kind for the report's tests, and the text of a page."""

import html
import json
import re
from pathlib import Path

import numpy as np

import convpipe
from commands import TOY, toy
from convpipe import ConvpipeError, report

NUMPY = TOY.with_name("numpy_plugin.py")
DIAGNOSIS = {
    "result_kind": "diagnosis",
    "message": "The first wrong layer is conv2.\nMatched nothing on the cut.",
    "remarks": ["Matched nothing on the cut."],
    "first_divergence": {
        "layer": "conv2",
        "operation": "Conv",
        "before": 2e-7,
        "after": "inf",
        "fused_with": ["relu2"],
    },
    "pattern": "jump",
    "origin": {"kind": "precision", "stage": "toy.convert"},
    "causes": [{"name": "f16 overflow", "remedy": "Convert with --precision f32."}],
    "matched": {"by_name": 4, "by_value": 1, "of": 7},
    "limit": 1e-4,
    "layers": [
        {"layer": name, "operation": "Conv", "error": error}
        for name, error in {"in": 0.0, "conv1": 2e-7, "conv2": "inf", "conv3": "nan"}.items()
    ],
    "table": [["Layer", "Adds"], ["ranked", 0.5]],
    "reproducer": "diagnosis/check #1",
}


def run(pipeline, **options):
    try:
        return convpipe.run(pipeline, output="out", **options)
    except ConvpipeError as error:
        assert error.record, error
        return error.record


def conversion(error=0.0):
    return toy(
        {"model": "made"},
        source=("toy.linear", {}),
        made=("toy.convert", {"model": "source", "error": error}),
        check=("validate", {"reference": "source", "candidate": "made"}),
    )


def search():
    x = np.random.default_rng(0).normal(size=(400, 3)).astype("float32")
    np.savez("d.npz", x=x, labels=x.argmax(1))
    shared = {"data": "d.npz", "max_drop": 0.01}
    return toy(
        {"model": "best"},
        NUMPY,
        source=("np.model", {}),
        best=("optimize", {"model": "source", "keep_shapes": True, "seconds": 0.05, **shared}),
        check=("evaluate", {"models": ["source", "best"], "held_out": True, **shared}),
        speed=("bench", {"models": ["best"], "seconds": 0.05, "batch_sizes": [1, 2]}),
    )


def with_diagnosis(record, result=DIAGNOSIS):
    """The record, with this as its only diagnosis."""
    stages = [stage for stage in record["stages"] if "diagnose" not in stage["id"]]
    own = {"id": "check/diagnose", "uses": "diagnose", "parent": "check", "status": "ran"}
    return {**record, "stages": [*stages, {**stages[0], **own, "result": result}]}


def as_released(record):
    """The record as convpipe 0.1 wrote it."""

    def without_new_keys(values):
        return {k: v for k, v in values.items() if k not in ("result_kind", "remarks", "drop")}

    return json.loads(json.dumps(record), object_hook=without_new_keys)


def saved(record):
    (file := Path("out/report.html")).write_bytes(report.render(record))
    return file


def sections():
    """The words of the header and of each section of out/report.html, in the page's order."""
    page = Path("out/report.html").read_text(encoding="utf-8")
    found = re.findall(r'<(header|section)(?: id="(\w+)")?[^>]*>(.*?)</\1>', page, re.DOTALL)
    return {
        name or tag: " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())
        for tag, name, body in found
    }
