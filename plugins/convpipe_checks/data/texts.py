"""From text to a model's inputs."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Tensors, TensorSpec
from convpipe_checks.data.options import Options

Texts = list[list[str]]
"""For each sample, one text or a pair."""

_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


def takes_text(specs: Sequence[TensorSpec]) -> bool:
    return any(spec.name == "input_ids" or spec.dtype == "string" for spec in specs)


def encoder(
    ctx: Context, model: Model, options: Options, every: Iterable[list[str]]
) -> Callable[[Texts], Tensors]:
    """Every sample gets one length: the model's, `max_length`, or that of the longest text."""
    specs = model.signature.inputs
    if specs[0].dtype == "string":
        return lambda texts: {s.name: np.array(texts)[:, i] for i, s in enumerate(specs)}
    tokenizer, settings = tokenizer_of(model, options)
    token = settings.get("pad_token") or (tokenizer.padding or {}).get("pad_token", "[PAD]")
    fixed = next((spec.shape[-1] for spec in specs if spec.shape and spec.shape[1:]), None)
    if not (length := options.max_length or fixed):
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(int(settings.get("model_max_length", 512)), 1 << 16))
        length = max(len(tokenizer.encode(*texts)) for texts in every)
        ctx.note(
            f"Padded each text to {length} tokens, as the longest has. --max-length overrides this."
        )
    token = token["content"] if isinstance(token, dict) else token
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(
        direction=settings.get("padding_side", "right"),
        pad_id=tokenizer.token_to_id(token) or 0,
        pad_token=token,
        length=length,
    )
    fields = {s.name: _FIELDS[s.name] for s in specs if s.name in _FIELDS} or {specs[0].name: "ids"}

    def encode(texts: Texts) -> Tensors:
        found = [tokenizer.encode(*sample) for sample in texts]
        return {
            name: np.array([getattr(e, field) for e in found]) for name, field in fields.items()
        }

    return encode


def tokenizer_of(model: Model, options: Options) -> tuple[Any, dict[str, Any]]:
    place = options.tokenizer or model.path
    file = place if options.tokenizer and place.is_file() else place / "tokenizer.json"
    if not file.is_file():
        raise InputError("The model takes tokens. Name its tokenizer.json with --tokenizer.")
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise InputError('Text needs tokenizers. Run: pip install "convpipe[hf]"') from None
    config = file.with_name("tokenizer_config.json")
    try:
        settings = json.loads(config.read_bytes()) if config.is_file() else {}
        return Tokenizer.from_file(str(file)), settings
    except Exception as error:
        raise InputError(f"{file} cannot be read as a tokenizer: {error}") from error
