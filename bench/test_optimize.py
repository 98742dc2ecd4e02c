"""`optimize` against OpenVINO's default conversion and torch, and `bench` against benchmark_app."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import convpipe
from commands import stage_of
from measuring import measured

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
    if not Path("default.xml").exists():
        subprocess.run([sys.executable, "-c", STOCK, name, "default.xml"], check=True)
    return Path("default.xml")


def beside_the_default(name, best, inputs):
    """The milliseconds of each, and their median ratio over blocks that take turns."""
    import openvino as ov

    default, ours = ov.compile_model(default_conversion(name)), convpipe.load(best)

    def block(model):
        time.sleep(0.1)  # The other's threads are still spinning.
        return statistics.median(timeit.repeat(lambda: model(inputs), number=1, repeat=25))

    pairs = 1e3 * np.array([(block(default), block(ours)) for _ in range(25)])
    return (*map(float, np.median(pairs, axis=0)), float(np.median(pairs[:, 0] / pairs[:, 1])))


def optimized(name, data, *flags, output="out"):
    """The published model, the winner's row, and the seconds of the whole process."""
    command = ["optimize", f"hf:{name}", "--data", data, "--max-drop", 0.01, *flags, "-o", output]
    seconds, _ = measured(sys.executable, "-m", "convpipe", *command)
    record = json.loads(Path(output, "run.json").read_text())
    rows = stage_of(record, "optimize")["result"]["variants"]
    winner = next(row for row in rows if row["outcome"] == "chosen")
    return Path(output, record["published"][0]["path"]), winner, seconds


def test_optimize_resnet(shared, latency, once, figures):
    default_conversion(RESNET)  # The download is no part of the search.
    best, winner, seconds = once(optimized, RESNET, shared / "data/animals")
    photo = {"pixel_values": np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype("f4")}
    default_ms, best_ms, over_default = beside_the_default(RESNET, best, photo)
    over_torch = latency(f"hf:{RESNET}", best, data=shared / "data/animals")[1]["speedup"]
    calls = 1e3 * seconds / default_ms
    figures(chosen=winner["name"], drop=winner.get("drop", 0.0), expected=winner["expected_drop"])
    figures(default_ms=default_ms, best_ms=best_ms, over_default=over_default)
    figures(over_torch=over_torch, seconds=seconds, calls_of_the_default=calls)
    assert over_default >= 1.8 and over_torch >= 3 and calls <= 9000


def test_optimize_resnet_holds_on_unseen_photos(shared, accuracy, once, figures):
    """The search gets every other photo. The rest judge, each also as its mirror image."""
    photos = shared / "data/animals"
    rows = [line.split(",") for line in (photos / "labels.csv").read_text().split()[1:]]
    for folder, own in ((Path("seen"), rows[::2]), (Path("unseen"), rows[1::2])):
        folder.mkdir()
        lines = ["file,label"]
        for file, label in own:
            shutil.copy(photos / file, folder)
            lines.append(f"{file},{label}")
            if folder.name == "unseen":
                ImageOps.mirror(Image.open(photos / file).convert("RGB")).save(f"unseen/{file}.png")
                lines.append(f"{file}.png,{label}")
        (folder / "labels.csv").write_text("\n".join(lines))
    best, winner, _ = once(optimized, RESNET, "seen")
    drop = -accuracy(f"hf:{RESNET}", best, data="unseen")[1]["metrics"]["top1"]["difference"]
    figures(chosen=winner["name"], expected=winner["expected_drop"], unseen_drop=drop)
    assert drop <= 0.01


def test_optimize_distilbert(shared, latency, once, figures):
    data = shared / "data/sst2-dev.tsv"
    default_conversion(DISTILBERT)
    best, winner, seconds = once(optimized, DISTILBERT, data, "--max-length", 64)
    ids = np.random.default_rng(0).integers(1000, 20_000, (1, 64))
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    default_ms, best_ms, over_default = beside_the_default(DISTILBERT, best, text)
    over_torch = latency(f"hf:{DISTILBERT}", best, data=data, max_length=64)[1]["speedup"]
    figures(chosen=winner["name"], drop=winner.get("drop", 0.0), expected=winner["expected_drop"])
    figures(default_ms=default_ms, best_ms=best_ms, over_default=over_default)
    figures(over_torch=over_torch, seconds=seconds)
    assert over_default >= 1.2 and over_torch >= 1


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
