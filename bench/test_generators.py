"""A generator against torch's own `generate`, and its conversion against optimum-cli's."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

import convpipe
from commands import record_of, stage_of
from peers import optimum_cli

NAME = "HuggingFaceTB/SmolLM2-135M"
PROMPT_TOKENS, NEW_TOKENS, ROUNDS = 64, 64, 5

# Each runtime has a process of its own, since the threads of one slow the other.
TIMED = """
import sys, time
import numpy as np

source, prompt_tokens, new_tokens = sys.argv[1], *map(int, sys.argv[2:])
tokens = np.random.default_rng(0).integers(100, 30000, (1, prompt_tokens))
inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
if source.startswith("hf:"):
    import torch, transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(source[3:], dtype=torch.float32)
    inputs = {name: torch.tensor(x) for name, x in inputs.items()}
else:
    import convpipe

    model = convpipe.load(source)
for _ in sys.stdin:
    began = time.perf_counter()
    written = model.generate(**inputs, max_new_tokens=new_tokens, min_new_tokens=new_tokens)
    assert written.shape[1] == prompt_tokens + new_tokens
    print(new_tokens / (time.perf_counter() - began), flush=True)
"""


@pytest.fixture(scope="module", autouse=True)
def downloaded():
    from huggingface_hub import snapshot_download

    snapshot_download(NAME, allow_patterns=["*.json", "*.txt", "*.safetensors"])


def tokens_per_second(*sources):
    """Of whole calls of `generate`, prompt included. They take turns; the first round warms up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    lengths = [str(PROMPT_TOKENS), str(NEW_TOKENS)]
    running = [
        subprocess.Popen([sys.executable, "-c", TIMED, s, *lengths], **pipes) for s in sources
    ]

    def rate(process):
        time.sleep(0.3)
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    try:
        rounds = [list(map(rate, running)) for _ in range(1 + ROUNDS)]
    finally:
        for process in running:
            process.communicate()
    return [statistics.median(own) for own in zip(*rounds[1:], strict=True)]


def test_a_generator_writes_2_times_as_fast_as_torch_and_3_with_int8(shared, once, figures):
    data = {"path": shared / "data/sst2-dev.tsv", "model": "source", "limit": 32}
    judging = {"models": ["source", "int8"], "dataset": "data", "max_drop": 0.1}
    stages = {
        "source": {"uses": "load", "with": {"path": f"hf:{NAME}", "task": "generate"}},
        "data": {"uses": "dataset", "with": data},
        "f32": {"uses": "convert", "with": {"model": "source"}},
        "int8": {"uses": "openvino_generator.int8", "with": {"model": "f32"}},
        "check": {"uses": "validate", "with": {"reference": "source", "candidate": "f32"}},
        "score": {"uses": "evaluate", "with": judging},
    }
    pipeline = {"version": 1, "stages": stages, "publish": {"f32": "f32", "int8": "int8"}}
    record = convpipe.run(pipeline, output="out")
    scores = stage_of(record, "score")["result"]["accuracy"][1]["metrics"]
    sources = (f"hf:{NAME}", "out/f32-openvino", "out/int8-openvino")
    torch, f32, int8 = once(tokens_per_second, *sources)
    figures(torch_tokens_s=torch, f32_tokens_s=f32, int8_tokens_s=int8)
    figures(f32_over_torch=f32 / torch, int8_over_torch=int8 / torch)
    figures(int8_agreement=scores["agreement"]["value"], int8_kl=scores["kl"]["value"])
    assert f32 / torch >= 2 and int8 / torch >= 3


def test_the_conversion_time_beside_optimum_s(once, figures):
    """Both write f32 weights. convpipe's time includes its check."""
    flags = ["--task", "text-generation-with-past", "--weight-format", "fp32"]
    command = [optimum_cli("optimum-intel"), "export", "openvino", "--model", NAME, *flags]
    began = time.perf_counter()
    subprocess.run([*command, "--disable-convert-tokenizer", "theirs"], check=True)
    between = time.perf_counter()
    once(record_of, "convert", f"hf:{NAME}", "--task", "generate", "-o", "ours", timeout=1800)
    figures(convpipe_s=time.perf_counter() - between, optimum_s=between - began)
    for folder in ("theirs", "ours/model-openvino"):
        assert Path(folder, "openvino_model.xml").is_file()
