"""`genai_config.json`, by which onnxruntime-genai loads a causal model's folder."""

import json
from pathlib import Path
from typing import Any

from convpipe import CapturedGenerator

_NO_LIMIT = 2048
"""The library needs a length, even of a model that has no limit."""


def write(captured: CapturedGenerator, folder: Path) -> None:
    decoding = captured.decoding
    if decoding.has_encoder:
        return
    keys = [spec for spec in captured.graphs["decoder"].inputs if spec.name.endswith(".key")]
    _, heads, _, head_size = keys[0].shape or ()
    context, ends = decoding.context or _NO_LIMIT, list(decoding.end_tokens) or [0]
    decoder: dict[str, Any] = {
        "filename": "model.onnx",
        "head_size": head_size,
        "num_key_value_heads": heads,
        "num_hidden_layers": len(keys),
        "inputs": {
            **{spec.name: spec.name for spec in decoding.signature.inputs},
            "past_key_names": "past_key_values.%d.key",
            "past_value_names": "past_key_values.%d.value",
        },
        "outputs": {
            "logits": "logits",
            "present_key_names": "present.%d.key",
            "present_value_names": "present.%d.value",
        },
        "session_options": {"provider_options": []},
    }
    config = {
        "model": {
            "type": "decoder",
            "context_length": context,
            "vocab_size": decoding.vocabulary,
            "eos_token_id": ends,
            "pad_token_id": ends[0] if decoding.pad_token is None else decoding.pad_token,
            "decoder": decoder,
        },
        "search": {
            "max_length": context,
            "past_present_share_buffer": False,
            "repetition_penalty": decoding.repetition_penalty,
        },
    }
    (folder / "genai_config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
