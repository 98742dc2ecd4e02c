"""A converted generator writes what Transformers' own `generate` does."""

import functools
import json
from dataclasses import replace

import numpy as np
import onnx
import openvino as ov
import pytest
import torch

import convpipe
from converting import on_any_processor
from convpipe import InputError, LoadedGenerator, UnsupportedError
from convpipe.engine.output.layout import lay_out
from tiny_generators import built, loaded, padded_batch

pytestmark = pytest.mark.slow


def greedy(model, inputs, **options):
    return model.generate(**inputs, max_new_tokens=24, do_sample=False, **options).tolist()


def converted(bench, model, folder):
    source, inputs = loaded(bench, model, folder), padded_batch(model)
    both = [bench.run("convert", model=source, to=target) for target in ("openvino", "onnx")]
    for result in both:
        ours = convpipe.load(result.path).generate(**inputs, max_new_tokens=24)
        assert ours.tolist() == greedy(model, inputs)
    assert not on_any_processor(bench.warnings)
    return both


@pytest.mark.floors
def test_a_causal_model_has_the_files_and_tensors_that_loaders_expect(bench, tmp_path):
    ir, exported = converted(bench, built("mistral"), tmp_path / "source")
    network = ov.Core().read_model(ir.path / "openvino_model.xml")
    names = ["input_ids", "attention_mask", "position_ids"]
    assert [node.friendly_name for node in network.get_parameters()] == [*names, "beam_idx"]
    assert [port.any_name for port in network.inputs] == [*names, "beam_idx"]
    assert ([port.any_name for port in network.outputs], len(network.get_sinks())) == (
        ["logits"],
        4,
    )
    graph = onnx.load(exported.path / "model.onnx").graph
    cache = [f"{layer}.{part}" for layer in range(2) for part in ("key", "value")]
    assert [x.name for x in graph.input] == names + [f"past_key_values.{end}" for end in cache]
    assert [y.name for y in graph.output] == ["logits"] + [f"present.{end}" for end in cache]
    decoder = json.loads((exported.path / "genai_config.json").read_text())["model"]["decoder"]
    assert (decoder["num_key_value_heads"], decoder["head_size"]) == (2, 8)
    assert "config.json" in ir.companions and (ir.path / "config.json").is_file()
    assert [lay_out("model", m, {}).target for m in (ir, exported)] == [
        "model-openvino",
        "model-onnx",
    ]


@pytest.mark.parametrize("kind", ["bart", "whisper"])
def test_an_encoder_decoder_projects_its_encoder_s_output_once(bench, tmp_path, kind):
    ir, exported = converted(bench, built(kind), tmp_path / "source")
    assert (ir.path / "openvino_encoder_model.xml").is_file()
    decoder = onnx.load(exported.path / "decoder_model.onnx").graph
    assert "past_key_values.0.encoder.key" in [x.name for x in decoder.input]
    assert "encoder_hidden_states" not in [x.name for x in decoder.input]


def test_what_a_trace_would_bake_in_is_exported(bench, tmp_path):
    bench.run("convert", model=loaded(bench, built("gpt_neo"), tmp_path / "source"))
    assert [route["status"] for route in bench.result["routes"]] == ["failed", "passed"]


def test_a_state_other_than_keys_and_values_is_refused(bench, tmp_path):
    with pytest.raises(UnsupportedError, match=r"MambaForCausalLM keeps its state in .*--task"):
        loaded(bench, built("mamba"), tmp_path / "source")


@pytest.mark.parametrize(
    ("kind", "rules"),
    [
        ("llama", {"repetition_penalty": 1.7, "no_repeat_ngram_size": 2}),
        ("llama", {"eos_token_id": list(range(3, 30)), "min_new_tokens": 3}),
        ("llama", {"bad_words_ids": [[n] for n in range(40)], "begin_suppress_tokens": [50, 60]}),
        ("bart", {"forced_bos_token_id": 7, "encoder_no_repeat_ngram_size": 1, "min_length": 9}),
        ("llama", {"eos_token_id": list(range(3, 60)), "min_length": 20, "min_new_tokens": 1}),
        ("llama", {"encoder_no_repeat_ngram_size": 1}),
        ("bart", {"forced_bos_token_id": 7, "begin_suppress_tokens": list(range(96))}),
    ],
)
def test_the_rules_of_the_generation_config_are_kept(bench, tmp_path, kind, rules):
    model = built(kind)
    plain = greedy(model, inputs := padded_batch(model))
    model.generation_config.update(**rules)
    source = loaded(bench, model, tmp_path / "source")
    ours = LoadedGenerator(source.decoding, bench.open(source))
    assert ours.generate(**inputs, max_new_tokens=24).tolist() == greedy(model, inputs) != plain


def test_another_cache_or_search_in_the_generation_config_is_no_obstacle(bench, tmp_path):
    model = built("llama")
    plain = greedy(model, inputs := padded_batch(model))
    ways = {"cache_implementation": "static", "prompt_lookup_num_tokens": 3, "penalty_alpha": 0.6}
    model.generation_config.update(**ways, stop_strings=["."])
    source = loaded(bench, model, tmp_path / "source")
    ours = LoadedGenerator(source.decoding, bench.open(source))
    assert ours.generate(**inputs, max_new_tokens=24).tolist() == plain
    assert "lacks stop_strings of" in bench.warnings[0]


def test_an_encoder_without_a_mask_reads_the_padding_as_transformers_does(bench, tmp_path):
    source = loaded(bench, model := built("bart"), tmp_path / "source")
    inputs = {"input_ids": torch.tensor([[5, 9, 1, 1, 1, 1], [8, 1, 1, 1, 1, 1]])}
    ours = LoadedGenerator(source.decoding, bench.open(source))
    masked = greedy(model, inputs, attention_mask=inputs["input_ids"] != 1)
    assert ours.generate(**inputs, max_new_tokens=24).tolist() == greedy(model, inputs) != masked


def test_what_it_cannot_generate_from_is_an_error_and_no_wrong_answer(bench, tmp_path):
    source = loaded(bench, built("llama"), tmp_path / "source")
    ours = LoadedGenerator(replace(source.decoding, end_tokens=()), bench.open(source))
    for arguments, message in [
        ({"input_ids": np.full((1, 60), 5), "max_new_tokens": 9}, "at most 64 tokens"),
        ({"input_ids": [[97]]}, "must lie in 0..96"),
        ({"input_ids": [[5]], "do_sample": True}, "greedily"),
        ({"input_ids": [[5]], "atention_mask": [[1]]}, "Did you mean 'attention_mask'"),
    ]:
        with pytest.raises(InputError, match=message):
            ours.generate(**arguments)


def test_an_autograd_function_is_traced_and_onnx_weights_can_be_f16(bench, tmp_path):
    source = loaded(bench, built("bloom"), tmp_path / "source")
    halved = bench.run("convert", model=source, to="onnx", precision="f16")
    assert [route["status"] for route in bench.result["routes"]] == ["passed"]
    stored = onnx.load(halved.path / "model.onnx").graph.initializer
    assert {x.data_type for x in stored if len(x.dims) == 2} == {onnx.TensorProto.FLOAT16}
    assert halved.decoding.precision == "f16"


def test_a_loop_over_a_length_is_not_traced(bench, tmp_path, monkeypatch):
    def in_parts(layer, x):
        parts = [x[:, start : start + 1024] for start in range(0, x.shape[1], 1024)]
        return torch.cat(parts, dim=1)

    model = built("llama")
    monkeypatch.setattr(type(model.model.layers[0].mlp), "forward", in_parts)
    with pytest.raises(UnsupportedError, match=r"bakes in .* range\(0, x.shape"):
        bench.run("torch.trace_generator", model=loaded(bench, model, tmp_path / "source"))


def test_a_model_that_counts_positions_in_its_own_way_is_refused(bench, tmp_path, monkeypatch):
    model = built("gpt_neo")
    usual = type(model).prepare_inputs_for_generation

    @functools.wraps(usual)
    def from_two(*args, **options):
        inputs = usual(*args, **options)
        return {**inputs, "position_ids": inputs["position_ids"] + 2}

    monkeypatch.setattr(type(model), "prepare_inputs_for_generation", from_two)
    with pytest.raises(UnsupportedError, match="in a way of its own"):
        loaded(bench, model, tmp_path / "source")


def test_limits_are_found_under_any_name(bench, tmp_path):
    limits = {"max_encoder_positions": 30, "max_decoder_seq_len": 50, "local_windows": [4, 9, 99]}
    source = loaded(bench, built("bart", **limits), tmp_path / "source")
    found = source.decoding
    assert (found.encoder_context, found.context, found.window) == (30, 50, 9)
    with pytest.raises(InputError, match="reads a length of 30, not 31"):
        LoadedGenerator(found, bench.open(source)).generate(np.full((1, 31), 5))
