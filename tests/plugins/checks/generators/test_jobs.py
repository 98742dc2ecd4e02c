"""Generators in `optimize`, `evaluate` and `bench`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from convpipe import InputError, results
from convpipe.report import snippets
from convpipe.testing import Workbench
from convpipe_checks.bench import tables
from convpipe_checks.generators import timing
from tiny_generators import built, loaded, save_tokenizer

pytestmark = pytest.mark.slow

WORDS = np.random.default_rng(0).integers(3, 97, (6, 40))
WIDE = {"vocab_size": 2000, "num_hidden_layers": 1}


def line(words):
    return " ".join(map(str, words))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@pytest.fixture(scope="module")
def bench(folder):
    return Workbench(folder / "bench")


@pytest.fixture(scope="module")
def source(bench, folder):
    save_tokenizer(folder / "source")
    return loaded(bench, built("llama", **WIDE), folder / "source")


@pytest.fixture(scope="module")
def text(folder):
    (folder / "text.txt").write_text("\n".join(map(line, WORDS)))
    return folder / "text.txt"


@pytest.fixture(scope="module", params=["openvino", "onnx"])
def forms(request, bench, source):
    plain = bench.run("convert", model=source, to=request.param, validate=False)
    return plain, *(bench.run(f"{plain.kind}.int{bits}", model=plain) for bits in (8, 4))


def passages(bench, source, name, content, **options):
    Path(name).write_text(content)
    data = bench.run("dataset", path=Path(name), model=source, **options)
    return {one.names[0]: one.tensors["input_ids"][0].tolist() for one in data.batches(1)}


def test_lines_paragraphs_and_cells_become_passages_with_no_padding(bench, source):
    lines = passages(bench, source, "a.txt", "\n5 6 7\r\n8\n\n")
    assert lines == {"a.txt:2": [1, 5, 6, 7], "a.txt:3": [1, 8]}
    prose = passages(bench, source, "b.txt", "5 6\n7 8 9\n\n4", max_length=4)
    assert list(prose.values()) == [[1, 5, 6, 7], [1, 8, 9], [1, 4]]
    table = passages(bench, source, "c.csv", "label,text\n0,5 6\n1,7")
    assert list(table.values()) == [[1, 5, 6], [1, 7]]


def test_the_scores_are_those_of_the_whole_distributions(bench, source, text, tmp_path):
    first, other = built("llama", **WIDE), built("llama", **WIDE)
    tokens = torch.tensor(np.insert(WORDS, 0, 1, axis=1))
    with torch.no_grad():
        other.lm_head.weight += 0.05 * torch.randn_like(other.lm_head.weight)
        p, q = (model(tokens).logits.log_softmax(-1) for model in (first, other))
    verdict = bench.run("evaluate", models=[source, loaded(bench, other, tmp_path)], data=text)
    agreement, kl = verdict.read_figures().accuracy[1].metrics.values()
    assert agreement.value == pytest.approx((p.argmax(-1) == q.argmax(-1)).double().mean().item())
    assert kl.value == pytest.approx((p.exp() * (p - q)).sum(-1).mean().item(), rel=0.05)
    assert agreement.interval[0] < agreement.difference < 0


@pytest.mark.floors
def test_fewer_bits_lose_more_and_max_drop_bounds_that(bench, source, forms, text):
    verdict = bench.run("evaluate", models=[source, *forms], data=text, max_drop=0.15)
    plain, int8, int4 = (row.metrics for row in verdict.read_figures().accuracy[1:])
    assert plain["agreement"].value == 1 and plain["kl"].value < 1e-5
    assert int8["agreement"].value > 0.85 and 1e-5 < int8["kl"].value < int4["kl"].value < 1
    assert verdict.status == "failed" and "int4 has agreement" in verdict.message


def test_a_quantised_folder_keeps_its_files_and_knows_how_it_was_judged(bench, forms):
    for form, precision in zip(forms, ("f32", "int8", "int4"), strict=True):
        assert {f.name for f in form.path.iterdir()} == {f.name for f in forms[0].path.iterdir()}
        again = bench.run("load", path=form.path, task="generate")
        assert (again.precision, again.settings) == (precision, form.settings)


def test_an_encoder_decoder_is_fed_what_the_reference_wrote(bench, tmp_path):
    source = loaded(bench, built("whisper"), tmp_path / "source")
    plain = bench.run("convert", model=source, to="onnx", validate=False)
    int8 = bench.run("onnx_generator.int8", model=plain)
    for graph in int8.path.glob("*.onnx"):
        assert "MatMulNBits" in {node.op_type for node in onnx.load(graph).graph.node}
    np.save("sounds.npy", np.random.default_rng(0).normal(size=(3, 8, 20)))
    verdict = bench.run("evaluate", models=[source, plain, int8], data=Path("sounds.npy"))
    _, exact, rounded = (row.metrics["kl"].value for row in verdict.read_figures().accuracy)
    assert exact < 1e-5 < rounded < 0.05 and "next tokens in 3 samples" in verdict.message


def test_what_a_generator_cannot_do_says_what_to_use(bench, source, text):
    np.save("foreign.npy", [[5, 2000]])
    pair = {"models": [source, source], "data": text}
    for job, arguments, advice in [
        ("infer", {"model": source, "data": text}, "generate"),
        ("diagnose", {"reference": source, "candidate": source}, "compare names the first step"),
        ("evaluate", {**pair, "metrics": ["top1"]}, "agreement and kl"),
        ("evaluate", {**pair, "data": Path("foreign.npy")}, "a token that the model lacks"),
        ("bench", {"models": [source], "prompt_tokens": 60}, "at most 64 tokens"),
    ]:
        with pytest.raises(InputError, match=advice):
            bench.run(job, **arguments)


def test_a_timed_call_writes_past_the_end_token(bench, source):
    decoding, predict, lengths = (
        replace(source.decoding, end_tokens=(*range(2000),)),
        bench.open(source),
        [],
    )

    def counted(call):
        lengths.append(call["attention_mask"].shape[1])
        return predict(call)

    timing.TimedWriter(decoding, counted, 3)(timing.first_call([decoding], None, None, 9, 3))
    assert lengths == [9, 10, 11]


def test_optimize_chooses_within_the_budget_and_gives_token_rates(bench, source, text):
    plain = bench.run("convert", model=source, to="onnx", validate=False)
    best = bench.run("optimize", model=plain, data=text, max_drop=0.15, seconds=0.02)
    search = results.Search.from_json(bench.result)
    outcomes = {variant.name: variant.outcome for variant in search.variants}
    assert list(outcomes) == ["source", "onnx", "onnx int8", "onnx int4"]
    assert outcomes["onnx int4"] != "chosen" and best.precision != "int4"
    assert {"First token ms", "Tokens/s", "kl"} <= set(search.table[0])
    row = search.variants[1].latency
    assert row.first_token_ms > 0 and row.tokens_per_second > 0 and row.new_tokens == 21
    assert tables.against([row], [row], 0.1)[0] == "passed"
    with pytest.raises(InputError, match="21 new tokens"):
        tables.against([row], [replace(row, new_tokens=8)], 0.1)


def test_the_report_s_snippet_writes_text(source, forms, capsys):
    files = [f"out/{file.name}" for file in shutil.copytree(forms[1].path, Path("out")).iterdir()]
    artifact = json.loads(source.file.read_text())
    item = {"stage": "s", "path": "out", "type": forms[1].kind, "files": files}
    run = {"stages": [{"id": "s", "artifact": artifact}], "published": [item]}
    exec(snippets.for_published(run)["out"], space := {})
    assert space["tokens"].shape == (1, 5 + 20) and capsys.readouterr().out.strip()
