"""Whole processes, each beside its peer."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil
import pytest

from commands import write
from measuring import measured
from waiting import eventually, gone

SCRIPTS, BIN = Path(__file__).with_name("scripts"), Path(sys.executable).parent
CONVPIPE, BY_HAND = BIN / "convpipe", [sys.executable, SCRIPTS / "compare_by_hand.py"]


def resnet(folder, extra_megabytes=0):
    script = [sys.executable, SCRIPTS / "make_resnet.py", folder, str(extra_megabytes)]
    subprocess.run(script, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return resnet(tmp_path_factory.mktemp("resnet") / "model")


def to_both(model):
    return CONVPIPE, "convert", model, "--to", "openvino,onnx", "-o", f"out-{model.name}"


def test_both_targets_against_the_stock_chain(model, once, figures):
    chain = [
        (BIN / "ovc", model, "--output_model", "stock.xml", "--compress_to_fp16=False"),
        (sys.executable, "-m", "tf2onnx.convert", "--saved-model", model, "--output", "stock.onnx"),
        (*BY_HAND, model, "stock.xml", "stock.onnx"),
    ]
    times, peaks = zip(*(measured(*command, memory=True) for command in chain), strict=True)
    seconds, peak = once(measured, *to_both(model), memory=True)
    again = min(measured(*to_both(model))[0] for _ in range(3))
    figures(stock_s=sum(times), stock_gb=max(peaks), seconds=seconds, gb=peak, again_s=again)
    ratios = sum(times) / seconds, max(peaks) / peak, sum(times) / again
    figures(faster=ratios[0], smaller=ratios[1], again_faster=ratios[2])
    assert ratios[0] >= 3.5 and ratios[1] >= 4 and ratios[2] >= 50


def test_one_target_against_a_plain_script(model, once, figures):
    def pair():
        shutil.rmtree(os.environ["CONVPIPE_CACHE_DIR"], ignore_errors=True)
        return measured(CONVPIPE, "convert", model)[0], measured(*BY_HAND, model)[0]

    ours, theirs = map(median, zip(*once(lambda: [pair() for _ in range(5)]), strict=True))
    figures(seconds=ours, script_s=theirs, ratio=ours / theirs)
    assert ours <= theirs


def test_the_second_conversion_in_a_warm_block_against_the_first(once, figures):
    models = ["first.keras", "second.keras"]
    measured(sys.executable, SCRIPTS / "make_small_keras.py", *models)
    script = [sys.executable, SCRIPTS / "convert_warm.py", *models]
    first, second = map(float, once(subprocess.check_output, script).split())
    figures(first_s=first, second_s=second, ratio=second / first)
    assert second <= first / 3


def test_commands_that_run_nothing_against_importing_tensorflow(once, figures):
    def fastest(*command, **options):
        return min(measured(*command, **options)[0] for _ in range(3))

    good = Path(__file__).parents[1] / "pipelines/demo/digits.yaml"
    wrong = write("wrong.yaml", "version: 1\nstages: {a: {uses: openvino.convrt}}")
    commands = {
        "check": ["check", good],
        "stages": ["stages"],
        "help": ["--help"],
        "mistake": ["run", wrong],
    }
    times = once(lambda: {n: fastest(CONVPIPE, *c, statuses=(0, 2)) for n, c in commands.items()})
    peer = fastest(sys.executable, "-c", "import tensorflow")
    figures(**times, tensorflow=peer, ratio=peer / max(times.values()))
    assert max(times.values()) <= peer / 8


def test_the_corpus_in_one_command_against_one_command_each(shared, once, figures):
    index = json.loads((shared / "corpus/index.json").read_text())
    models = [shared / "corpus" / m["name"] / m["entry"] for m in index if m["expect"] == "convert"]
    options = {"statuses": (0, 1, 2, 3)}  # Without hints, one of them is refused.
    apart = sum(measured(CONVPIPE, "convert", m, "--no-cache", **options)[0] for m in models)
    together = once(measured, CONVPIPE, "convert", *models, "--no-cache", **options)[0]
    figures(models=len(models), apart_s=apart, together_s=together, faster=apart / together)
    assert apart / together >= 3


def test_ten_times_the_weights_cost_at_most_ten_times_as_much(model, tmp_path, once, figures):
    small = measured(*to_both(model), memory=True)
    large = once(measured, *to_both(resnet(tmp_path / "large", 930)), memory=True)
    figures(seconds=large[0], gb=large[1], time=large[0] / small[0], memory=large[1] / small[1])
    assert large[0] <= 10 * small[0] and large[1] <= 10 * small[1]


def test_a_model_of_over_2_gb_converts_to_both_targets(tmp_path, once, figures):
    seconds, peak = once(measured, *to_both(resnet(tmp_path / "huge", 2100)), memory=True)
    figures(seconds=seconds, gb=peak)
    for name in ("model.xml", "model.onnx"):
        evidence = json.loads(Path(f"out-huge/{name}.json").read_text())
        size = sum(Path("out-huge", file).stat().st_size for file in evidence["files"])
        assert evidence["verdict"] == "passed" and size > 2**31


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_large_generator_needs_at_most_three_times_its_weights(
    tmp_path, once, figures, precision
):
    folder = tmp_path / "llama"
    subprocess.run([sys.executable, SCRIPTS / "make_llama.py", folder], check=True)
    weights = 2 * sum(file.stat().st_size for file in folder.glob("*.safetensors")) / 1e9
    command = (*to_both(folder), "--task", "generate", "--precision", precision)
    seconds, peak = once(measured, *command, memory=True)
    figures(seconds=seconds, gb=peak, f32_weights_gb=weights, ratio=peak / weights)
    assert peak <= 3 * weights


def test_ctrl_c_stops_everything_within_2_seconds(model, once, figures):
    def interrupted(after):
        process = subprocess.Popen(
            [*to_both(model), "--no-cache"],
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        time.sleep(after)
        family, began = psutil.Process(process.pid).children(recursive=True), time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        eventually(lambda: all(gone(child.pid) for child in family))
        return time.perf_counter() - began

    whole = measured(*to_both(model), "--no-cache")[0]
    slowest = max(once(lambda: [interrupted(whole * tenths / 10) for tenths in range(1, 7)]))
    figures(slowest_s=slowest)
    assert slowest <= 2
