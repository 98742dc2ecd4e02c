"""Tiny Transformers models that generate, with random weights."""

import tokenizers
import torch
import transformers

_CAUSAL = {
    "vocab_size": 97,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "initializer_range": 0.3,
}
_BOTH = {
    "vocab_size": 97,
    "d_model": 16,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
    "decoder_start_token_id": 2,
    "init_std": 0.3,
}
SETTINGS = {
    "llama": _CAUSAL,
    "mistral": {**_CAUSAL, "sliding_window": 20},
    "gpt_neo": {
        "vocab_size": 97,
        "hidden_size": 16,
        "num_layers": 1,
        "num_heads": 2,
        "attention_types": [[["local"], 1]],
        "window_size": 8,
        "max_position_embeddings": 64,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "initializer_range": 0.3,
    },
    "bloom": {
        "vocab_size": 97,
        "hidden_size": 16,
        "n_layer": 1,
        "n_head": 2,
        "initializer_range": 0.3,
    },
    "mamba": {"vocab_size": 97, "hidden_size": 16, "num_hidden_layers": 1},
    "bart": {**_BOTH, "max_position_embeddings": 64},
    "whisper": {
        **_BOTH,
        "num_mel_bins": 8,
        "max_source_positions": 10,
        "max_target_positions": 32,
        "begin_suppress_tokens": [2, 5],
        "suppress_tokens": [3],
    },
}
_CLASSES = {"bart": "AutoModelForSeq2SeqLM", "whisper": "AutoModelForSpeechSeq2Seq"}


def built(kind, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{**SETTINGS[kind], **changes})
    builder = getattr(transformers, _CLASSES.get(kind, "AutoModelForCausalLM"))
    return builder.from_config(config).eval()


def loaded(bench, model, folder):
    model.save_pretrained(folder)
    return bench.run("load", path=folder, task="generate")


def save_tokenizer(folder):
    """Its words are the numbers up to 96, each of which is its own token. A text begins with 1."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(n): n for n in range(97)}, "0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def padded_batch(model):
    torch.manual_seed(1)
    if model.main_input_name != "input_ids":
        return {model.main_input_name: torch.randn(2, 8, 20)}
    mask = torch.ones(2, 6, dtype=torch.int64)
    mask[0, slice(4, 6) if model.config.is_encoder_decoder else slice(0, 2)] = 0
    return {"input_ids": torch.randint(3, 97, (2, 6)), "attention_mask": mask}
