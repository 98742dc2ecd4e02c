"""`genai_config.json`, by which onnxruntime-genai loads a generator's folder."""

import json
from pathlib import Path
from typing import Any

from convpipe import CapturedGenerator, Context, GeneratorGraph

_NO_LIMIT = 2048
"""The library needs a length, even of a model that has no limit."""
_FRAMES = 3000
"""The one length of a spectrogram that the library takes."""


def write(ctx: Context, captured: CapturedGenerator) -> None:
    decoding = captured.decoding
    model = _of_speech(captured) if decoding.has_encoder else _of_causal(captured)
    if model is None:
        ctx.note("onnxruntime-genai runs no model of this form, so there is no genai_config.json.")
        return
    context, ends = decoding.context or _NO_LIMIT, list(decoding.end_tokens) or [0]
    model |= {
        "context_length": context,
        "vocab_size": decoding.vocabulary,
        "eos_token_id": ends,
        "pad_token_id": ends[0] if decoding.pad_token is None else decoding.pad_token,
    }
    search = {
        "max_length": context,
        "past_present_share_buffer": False,
        "repetition_penalty": decoding.repetition_penalty,
    }
    _save(ctx.out / "genai_config.json", {"model": model, "search": search})
    if decoding.has_encoder and (sound := _sound_settings(captured.path)):
        _save(ctx.out / "audio_processor_config.json", sound)


def _of_causal(captured: CapturedGenerator) -> dict[str, Any] | None:
    decoder = _decoder(captured.graphs["decoder"], "model.onnx", "%d")
    return decoder and {"type": "decoder", "decoder": decoder}


def _of_speech(captured: CapturedGenerator) -> dict[str, Any] | None:
    """The library's one kind of encoder reads a spectrogram, and halves its length."""
    encoder = captured.graphs["encoder"]
    ((_, read, width),) = captured.graphs["projection"].sizes
    decoder = _decoder(captured.graphs["decoder"], "decoder_model.onnx", "%d.decoder")
    if not decoder or (encoder.inputs[0].shape or ())[2:] != (_FRAMES,) or 2 * read != _FRAMES:
        return None
    decoder["num_attention_heads"] = decoder["num_key_value_heads"]
    decoder["inputs"] |= _names("cross_past", "past_key_values.%d.encoder")
    outputs = _names("cross_present", "present.%d.encoder")
    return {
        "type": "whisper",
        "decoder": decoder,
        "encoder": {
            "filename": "encoder_model.onnx",
            "hidden_size": width,
            "inputs": {"audio_features": encoder.inputs[0].name},
            "outputs": {"encoder_hidden_states": encoder.outputs[0].name, **outputs},
        },
    }


def _decoder(graph: GeneratorGraph, file: str, layer: str) -> dict[str, Any] | None:
    """None unless keys and values have one shape."""
    past = [spec for spec in graph.inputs if spec.name.startswith("past_key_values.")]
    if len({spec.shape for spec in past}) > 1:
        return None
    _, heads, _, head_size = past[0].shape or ()
    own = {spec.name: spec.name for spec in graph.inputs if spec not in past}
    return {
        "filename": file,
        "head_size": head_size,
        "num_key_value_heads": heads,
        "num_hidden_layers": sum(spec.name.endswith(".key") for spec in graph.outputs),
        "inputs": {**own, **_names("past", f"past_key_values.{layer}")},
        "outputs": {"logits": "logits", **_names("present", f"present.{layer}")},
        "session_options": {"provider_options": []},
    }


def _names(role: str, pattern: str) -> dict[str, str]:
    return {f"{role}_{part}_names": f"{pattern}.{part}" for part in ("key", "value")}


def _sound_settings(folder: Path) -> dict[str, Any] | None:
    """How the library is to make the spectrogram, from the model's own settings."""
    for file in sorted(folder.glob("*processor_config.json")):
        whole = json.loads(file.read_bytes())
        own = whole.get("feature_extractor", whole)
        if own.keys() >= {"n_fft", "hop_length", "chunk_length", "feature_size"}:
            frames = {"n_fft": own["n_fft"], "hop_length": own["hop_length"]}
            steps = {
                "AudioDecoder": {},
                "STFTNorm": {**frames, "frame_length": own["n_fft"]},
                "LogMelSpectrum": {
                    **frames,
                    "chunk_size": own["chunk_length"],
                    "n_mel": own["feature_size"],
                },
            }
            operations = (
                {"name": kind, "type": kind, "attrs": attrs} for kind, attrs in steps.items()
            )
            return {"feature_extraction": {"sequence": [{"operation": one} for one in operations]}}
    return None


def _save(file: Path, settings: dict[str, Any]) -> None:
    file.write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
