"""Converting a hub model, with its check, beside peers that check less or nothing."""

import os
import shutil
import sys
from pathlib import Path
from statistics import median

import pytest

from measuring import measured
from peers import optimum_cli

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONVPIPE = Path(sys.executable).with_name("convpipe")
BY_HAND = Path(__file__).with_name("scripts") / "export_by_hand.py"
ROUNDS = int(os.environ.get("CONVPIPE_BENCH_ROUNDS", "3"))


@pytest.fixture(scope="module", autouse=True)
def downloaded():
    from huggingface_hub import snapshot_download

    snapshot_download(NAME, allow_patterns=["*.json", "*.txt", "*.safetensors"])


def medians(*commands):
    """They take turns, and each begins with no cache and no output."""

    def seconds(command):
        for folder in (os.environ["CONVPIPE_CACHE_DIR"], "out"):
            shutil.rmtree(folder, ignore_errors=True)
        Path("by_hand.bin").unlink(missing_ok=True)
        return measured(*command)[0]

    rounds = [list(map(seconds, commands)) for _ in range(ROUNDS)]
    return [median(own) for own in zip(*rounds, strict=True)]


def ours(target):
    return CONVPIPE, "convert", f"hf:{NAME}", "--to", target, "-o", "out"


def test_to_ir_against_optimum_and_a_plain_script(once, figures):
    optimum = optimum_cli("optimum-intel"), "export", "openvino", "--model", NAME, "out"
    times = once(medians, ours("openvino"), optimum, (sys.executable, BY_HAND, NAME))
    seconds, optimum_s, script_s = times
    figures(seconds=seconds, optimum_s=optimum_s, script_s=script_s)
    figures(of_optimum=seconds / optimum_s, of_script=seconds / script_s)
    assert seconds <= optimum_s and seconds <= 1.6 * script_s


def test_to_onnx_against_optimum(once, figures):
    optimum = optimum_cli("optimum-onnx"), "export", "onnx", "--model", NAME, "out"
    seconds, optimum_s = once(medians, ours("onnx"), optimum)
    figures(seconds=seconds, optimum_s=optimum_s, of_optimum=seconds / optimum_s)
    assert seconds <= optimum_s
