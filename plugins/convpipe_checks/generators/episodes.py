"""The sequences that a generator is led through. Each tries another use of its cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from convpipe import Decoding, InputError, Tensors, TensorSpec
from convpipe_checks.arrays import Array

DECODER_IDS = "decoder_input_ids"
_LONG = 300
"""Further than the distances that tables of relative positions tell apart."""
_CHUNK, _MOST_LOGITS = 256, 1 << 24
"""A long context is fed in parts, since a call gives logits for each of its tokens."""
_STEPS = 4
_ENDLESS = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A first call, then `parts` of tokens, then single steps with the reference's own choices."""

    label: str
    first: Tensors
    parts: Sequence[Array] = field(default_factory=list)
    steps: int = _STEPS
    swaps_rows: bool = False
    """Whether its rows change places between the steps, as those of a beam search do."""
    made_up: bool = True


def made_up(decoding: Decoding, seed: int) -> Iterator[Episode]:
    maker = _Maker(decoding, np.random.default_rng(seed))
    room = (decoding.context or _ENDLESS) - _STEPS
    short = min(7, room)
    yield Episode(label="a prompt, then single steps", first=maker.call([short]))
    lengths = [min(n, room) for n in (4, 11, 1)]
    yield Episode(label="a padded batch", first=maker.call(lengths))
    yield Episode(label="a second prompt, of one token", first=maker.call([1]))
    yield Episode(
        label="rows that change places",
        first=maker.call([short] * 3, one_source=True),
        swaps_rows=True,
    )
    window = decoding.window or 0
    wanted = max(_LONG, window + short)
    length = min(wanted, room)
    chunk = min(_CHUNK, _MOST_LOGITS // decoding.vocabulary)
    start = min(length, chunk) // 2 + 1
    rest = maker.tokens((1, max(length - start, 0)))
    yield Episode(
        label=f"a context of {length} tokens",
        first=maker.call([start], source_length=wanted),
        parts=[rest[:, at : at + chunk] for at in range(0, rest.shape[1], chunk)],
    )
    if length < room and decoding.context and not decoding.has_encoder:
        late = maker.call([short])
        late["position_ids"] += room - short
        yield Episode(label="the last positions", first=late)
        apart = maker.call([short])  # Rotations show only how far apart two tokens are.
        apart["position_ids"][:, short // 2 :] += room - short
        yield Episode(label="positions far apart", first=apart, steps=1)


def of_sample(decoding: Decoding, label: str, tensors: Tensors) -> Episode:
    """One row of the user's, without its padding."""
    inputs = dict(tensors)
    if "input_ids" in inputs:
        kept = inputs.get("attention_mask", np.ones_like(inputs["input_ids"])) != 0
        most = decoding.encoder_context if decoding.has_encoder else decoding.context
        tokens = inputs["input_ids"][kept][None, : (most or _ENDLESS) - _STEPS]
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    if decoding.has_encoder:
        inputs[DECODER_IDS] = np.array([decoding.start_tokens])
    else:
        inputs["position_ids"] = np.arange(inputs["input_ids"].shape[1])[None]
    specs = decoding.signature.inputs
    first = {spec.name: inputs[spec.name].astype(spec.dtype) for spec in specs}
    return Episode(label=label, first=first, made_up=False)


def first_call(decoding: Decoding, label: str, tensors: Tensors) -> Tensors:
    """The call that begins with a sample. OpenVINO would take a token that no table has."""
    main = decoding.signature.inputs[0]
    if main.name not in tensors or not main.takes(tensors[main.name].shape):
        raise InputError(f"{label} needs {main}.")
    call = of_sample(decoding, label, tensors).first
    if not (values := call[main.name]).size:
        raise InputError(f"{label} is empty. Leave it out.")
    if main.bounds and not main.bounds[0] <= values.min() <= values.max() <= main.bounds[1]:
        raise InputError(f"{label} has a token that the model lacks. Use the model's tokenizer.")
    return call


@dataclass
class _Maker:
    decoding: Decoding
    rng: np.random.Generator

    def tokens(self, shape: tuple[int, int], spec: TensorSpec | None = None) -> Array:
        """The first row ends with the last of the vocabulary."""
        inputs = self.decoding.signature.inputs
        _, highest = (spec or inputs[-1 if self.decoding.has_encoder else 0]).bounds or (0, 1)
        tokens = self.rng.integers(0, highest + 1, shape)
        tokens[:1, -1:] = highest
        return tokens

    def call(
        self, lengths: list[int], *, source_length: int | None = None, one_source: bool = False
    ) -> Tensors:
        shape = (len(lengths), max(lengths))
        mask = (np.arange(shape[1]) < np.array(lengths)[:, None]).astype(np.int64)
        if not self.decoding.has_encoder:
            mask = mask[:, ::-1].copy()
            if len(set(lengths)) > 1:  # A batch's second turn has padding in its midst.
                mask[np.argmax(lengths), 2:-2:3] = 0
            tokens, positions = self.tokens(shape), (mask.cumsum(axis=1) - 1) * mask
            return {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        if source_length:
            mask = np.ones((len(lengths), source_length), np.int64)
        source = self._source(mask)
        if one_source:  # Beams share what the encoder read.
            source = {name: np.repeat(x[:1], len(x), axis=0) for name, x in source.items()}
        start = np.tile(np.array(self.decoding.start_tokens), (shape[0], 1))
        more = self.tokens((shape[0], max(shape[1] - start.shape[1], 0)))
        return {**source, DECODER_IDS: np.concatenate([start, more], axis=1)}

    def _source(self, mask: Array) -> Tensors:
        spec, most = self.decoding.signature.inputs[0], self.decoding.encoder_context or _ENDLESS
        if spec.name == "input_ids":
            mask = mask[:, : most - _STEPS]  # Some tables of positions begin with spare rows.
            return {"input_ids": self.tokens(mask.shape, spec), "attention_mask": mask}
        # A sound of any length: long enough for strides, and another in each episode.
        sizes = (spec.shape or ())[1:]
        least, stride = (4000, 317) if len(sizes) == 1 else (40, 5)
        length = min(least + stride * mask.shape[1], most)
        shape = (len(mask), *(size or length for size in sizes))
        return {spec.name: self.rng.standard_normal(shape).astype(spec.dtype)}
