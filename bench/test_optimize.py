"""`optimize` against OpenVINO's default conversion and torch, and `bench` against benchmark_app."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from commands import record_of, stage_of

RESNET = "microsoft/resnet-50"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

STOCK = """
import sys, openvino as ov, torch, transformers

name, file = sys.argv[1:]
if "resnet" in name:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    example = {"pixel_values": torch.rand(1, 3, 224, 224)}
else:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    example = {key: torch.ones(2, 64, dtype=torch.int64) for key in ("input_ids", "attention_mask")}
    example["attention_mask"][0, 9:] = 0
ov.save_model(ov.convert_model(model.eval(), example_input=example), file)
"""


def default_conversion(name):
    subprocess.run([sys.executable, "-c", STOCK, name, "default.xml"], check=True)
    return Path("default.xml")


@pytest.mark.parametrize(
    ("name", "data", "flags", "over_default", "over_torch"),
    [
        (RESNET, "animals", ["--max-drop", 0.02], 1.8, 3),
        (DISTILBERT, "sst2-dev.tsv", ["--max-drop", 0.01, "--max-length", 64], 1.2, 1),
    ],
    ids=["resnet", "distilbert"],
)
def test_optimize(name, data, flags, over_default, over_torch, shared, latency, once, figures):
    command = ["optimize", f"hf:{name}", "--data", shared / "data" / data, *flags, "-o", "out"]
    record = once(record_of, *command, timeout=3600)
    best, result = (
        Path("out", record["published"][0]["path"]),
        stage_of(record, "optimize")["result"],
    )
    tokens = {"max_length": 64} if "--max-length" in flags else {}
    models = [f"hf:{name}", default_conversion(name), best]
    rows = latency(*models, data=shared / "data" / data, seconds=20, **tokens)
    torch_ms, default_ms, best_ms = (row["p50_ms"] for row in rows)
    drop = next(v for v in result["variants"] if v["outcome"] == "chosen")["accuracy"]
    figures(chosen=result["chosen"], accuracy=drop, seconds=record["seconds"])
    figures(torch_ms=torch_ms, default_ms=default_ms, best_ms=best_ms)
    figures(over_default=default_ms / best_ms, over_torch=torch_ms / best_ms)
    assert default_ms / best_ms >= over_default and torch_ms / best_ms >= over_torch


def test_the_median_agrees_with_benchmark_app(latency, once, figures):
    import openvino as ov

    network = ov.Core().read_model(default_conversion(RESNET))
    network.reshape([1, 3, 224, 224])
    ov.save_model(network, "static.xml")
    app = Path(sys.executable).with_name("benchmark_app")
    flags = ["-m", "static.xml", "-hint", "latency", "-t", "8"]

    def pair():
        text = subprocess.run(
            [app, *flags, "-infer_precision", "f32"], capture_output=True, text=True, check=True
        ).stdout
        ours = latency("static.xml", seconds=8)[0]["p50_ms"]
        return ours, float(re.search(r"Median: +([\d.]+) ms", text)[1])

    pairs = once(lambda: [pair() for _ in range(3)])
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    figures(ratio=ratio, bench_ms=pairs[-1][0], benchmark_app_ms=pairs[-1][1])
    assert 0.9 <= ratio <= 1.1
