"""A generator as modules that take and give flat rows of tensors, the cache among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, EncoderDecoderCache

from convpipe import Decoding, GeneratorGraph, TensorSpec
from convpipe_torch.generators import interface, steps

# Sizes that are equal, 0 or 1 would be merged or fixed. The example has a batch of 2.
_PAST, _NEW = 5, 3


@dataclass(frozen=True)
class FlatGraph:
    module: Any
    example: tuple[Any, ...]
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]

    @property
    def layout(self) -> GeneratorGraph:
        sizes = tuple(tuple(x.shape) for x in self.example)
        return GeneratorGraph(inputs=tuple(self.inputs), outputs=tuple(self.outputs), sizes=sizes)


class _Layer(DynamicLayer):  # type: ignore[misc]
    """Keeps every token: a window is left to the mask. It never asks whether it is empty."""

    def __init__(self, keys: Any = None, values: Any = None) -> None:
        super().__init__()
        self.keys, self.values, self.is_initialized = keys, values, keys is not None

    def update(self, keys: Any, values: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        if self.is_initialized:
            keys, values = torch.cat([self.keys, keys], -2), torch.cat([self.values, values], -2)
        self.keys, self.values, self.is_initialized = keys, values, True
        return keys, values

    def get_seq_length(self) -> Any:
        return self.keys.shape[-2] if self.is_initialized else 0


def _cache(tensors: Sequence[Any] = ()) -> Any:
    cache = DynamicCache()
    cache.layers = [_Layer(*pair) for pair in zip(tensors[::2], tensors[1::2], strict=True)]
    cache.layer_class_to_replicate = _Layer
    return cache


def _tensors(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class _Part(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, encoder_output: Any = None) -> None:
        """`encoder_output` is the class in which the model's encoder answers."""
        super().__init__()
        self.encoder_output = encoder_output
        self.model = model

    def encoded(self, hidden: Any, mask: Any) -> dict[str, Any]:
        return steps.encoded(self.encoder_output(last_hidden_state=hidden), mask)


class _Causal(_Part):
    def forward(self, tokens: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        inputs = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        logits, cache = steps.step(self.model, _cache(past), **inputs)
        return (logits, *_tensors(cache))


class _Encoder(_Part):
    names: Sequence[str]

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return (
            steps.encode(self.model, dict(zip(self.names, inputs, strict=True))).last_hidden_state,
        )


class _Projection(_Part):
    """A whole step of the decoder. All but the projection is dead code, which converters drop."""

    def forward(self, hidden: Any) -> tuple[Any, ...]:
        tokens = torch.zeros(hidden.shape[0], _NEW, dtype=torch.int64)
        inputs = {steps.DECODER_IDS: tokens, **self.encoded(hidden, None)}
        _, cache = steps.step(self.model, EncoderDecoderCache(_cache(), _cache()), **inputs)
        return tuple(_tensors(cache.cross_attention_cache))


class _Decoder(_Part):
    has_mask: bool
    width: int
    """That of the encoder's output."""
    own_tensors: int
    """How many of the cache's tensors are those of the decoder's attention to itself."""

    def forward(self, tokens: Any, *rest: Any) -> tuple[Any, ...]:
        mask, past = (rest[0], rest[1:]) if self.has_mask else (None, rest)
        own, cross = past[: self.own_tensors], past[self.own_tensors :]
        cache = EncoderDecoderCache(_cache(own), _cache())
        cache.cross_attention_cache = _cache(cross)
        cache.is_updated = dict.fromkeys(range(len(cross) // 2), True)
        # With its keys and values in the cache, only the shape of the encoder's output counts.
        hidden = cross[0].new_zeros(cross[0].shape[0], cross[0].shape[2], self.width)
        inputs = {steps.DECODER_IDS: tokens, **self.encoded(hidden, mask)}
        logits, cache = steps.step(self.model, cache, **inputs)
        return (logits, *_tensors(cache.self_attention_cache))


@torch.no_grad()  # type: ignore[untyped-decorator]
def of_model(model: Any, decoding: Decoding, example: dict[str, Any]) -> dict[str, FlatGraph]:
    # The usual form of a mixture of experts loops over those that a call's tokens chose.
    model.set_experts_implementation("batched_mm")
    if decoding.has_encoder:
        return _of_encoder_decoder(model, decoding, example)
    ids = example["input_ids"]
    positions = torch.arange(_PAST + _NEW).repeat(2, 1)
    mask = torch.ones_like(positions)
    mask[0, 0] = 0  # A mask of all ones may be left out of the graph.
    module = _Causal(model).eval()
    _, *past = module(ids[:, :_PAST], mask[:, :_PAST], positions[:, :_PAST])
    graph = FlatGraph(
        module,
        _fresh(ids[:, :_NEW], mask, positions[:, _PAST:], *past),
        [*decoding.signature.inputs, *_specs("past_key_values.{}", "past_sequence", past)],
        [*decoding.signature.outputs, *_specs("present.{}", "total_sequence", past)],
    )
    return {"decoder": graph}


def _of_encoder_decoder(
    model: Any, decoding: Decoding, example: dict[str, Any]
) -> dict[str, FlatGraph]:
    masks = [example["attention_mask"]] if "attention_mask" in example else []
    for mask in masks:
        mask[0, -1] = 0
    output = steps.encode(model, example)
    hidden, kinds = output.last_hidden_state, (_Encoder, _Projection, _Decoder)
    encoder, projection, decoder = (kind(model, type(output)).eval() for kind in kinds)
    encoder.names = list(example)
    tokens = torch.full((2, _PAST), decoding.start_tokens[0])
    inputs = {steps.DECODER_IDS: tokens, **steps.encoded(output, None)}
    _, cache = steps.step(model, EncoderDecoderCache(_cache(), _cache()), **inputs)
    own, cross = _tensors(cache.self_attention_cache), _tensors(cache.cross_attention_cache)
    decoder.has_mask, decoder.width, decoder.own_tensors = bool(masks), hidden.shape[2], len(own)

    *read, written = decoding.signature.inputs
    states = TensorSpec(
        name="last_hidden_state",
        dtype="float32",
        shape=(None, None, hidden.shape[2]),
        axes=("batch", "encoder_sequence", None),
    )
    return {
        "encoder": FlatGraph(encoder, _fresh(*example.values()), read, [states]),
        "projection": FlatGraph(
            projection,
            _fresh(hidden),
            [replace(states, name="encoder_hidden_states")],
            _specs("present.{}.encoder", "encoder_sequence", cross),
        ),
        "decoder": FlatGraph(
            decoder,
            _fresh(tokens[:, :_NEW], *masks, *own, *cross),
            [
                replace(written, name="input_ids"),
                *(interface.tokens("encoder_attention_mask", "encoder_sequence", 1) for _ in masks),
                *_specs("past_key_values.{}.decoder", "past_sequence", own),
                *_specs("past_key_values.{}.encoder", "encoder_sequence", cross),
            ],
            [*decoding.signature.outputs, *_specs("present.{}.decoder", "total_sequence", own)],
        ),
    }


def _specs(pattern: str, length: str, tensors: Sequence[Any]) -> list[TensorSpec]:
    return [
        TensorSpec(
            name=f"{pattern.format(index // 2)}.{('key', 'value')[index % 2]}",
            dtype="float32",
            shape=(None, x.shape[1], None, x.shape[3]),
            axes=("batch", None, length, None),
        )
        for index, x in enumerate(tensors)
    ]


def _fresh(*tensors: Any) -> tuple[Any, ...]:
    """Two inputs that share their memory would be merged."""
    return tuple(x.clone(memory_format=torch.contiguous_format) for x in tensors)
